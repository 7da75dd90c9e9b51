"""Checks on arguments, with messages that say what is valid."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

from structseq._util.errors import InputError, InputTypeError
from structseq._util.memory import memory_limit

_ALWAYS_FITS = 2**24  # so that a small prediction does not wait to ask the system


def suggest(name: object, valid: Collection[Any]) -> str:
    """A sentence that offers the nearest of the valid names, and lists them."""
    by_lower_case = {str(each).lower(): each for each in valid}
    from difflib import get_close_matches  # only errors need it

    nearest = get_close_matches(str(name).lower(), by_lower_case, n=1)
    guess = f"Did you mean {by_lower_case[nearest[0]]!r}? " if nearest else ""
    return f"{guess}Choose from: {', '.join(map(str, valid))}."


def check_choice(name: str, value: Any, valid: Collection[Any]) -> None:
    """Refuse a value that is not one of `valid`."""
    is_numpy_scalar = type(value).__module__ == "numpy" and value.shape == ()
    plain = value.item() if is_numpy_scalar else value
    if not any(isinstance(plain, type(each)) and plain == each for each in valid):
        raise InputError(f"{name}={value!r} is not valid. {suggest(value, valid)}")


def check_number(name: str, value: Any, low: float = 0.0, high: float = math.inf) -> None:
    """Refuse anything but a finite number from `low` to `high`, both included."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise InputTypeError(f"{name} must be a number, not {value!r}")
    if not (low <= float(value) <= high and math.isfinite(value)):
        limits = f"at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
        raise InputError(f"{name} must be a finite number, {limits}; got {value!r}")


def check_integer(name: str, value: Any, low: int = 1, high: float = math.inf) -> None:
    """Refuse anything but an integer from `low` to `high`, both included."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise InputTypeError(f"{name} must be an integer, not {value!r}")
    if not low <= int(value) <= high:
        limits = f"at least {low}" if high == math.inf else f"from {low} to {high}"
        raise InputError(f"{name} must be {limits}; got {value!r}")


def check_memory(n_bytes: float, what: str, remedy: str) -> None:
    """Refuse, before allocating it, something larger than the memory that this process may have."""
    if n_bytes > _ALWAYS_FITS and n_bytes > (limit := memory_limit()):
        needed = min(n_bytes, 1e300) / 2**30
        raise InputError(
            f"{what} would need {needed:,.1f} GiB, and this process may have "
            f"{limit / 2**30:,.1f} GiB. {remedy}"
        )


def check_validation_pair(X_val: object, y_val: object) -> None:
    if (X_val is None) != (y_val is None):
        raise InputError("give both X_val and y_val, or neither")
