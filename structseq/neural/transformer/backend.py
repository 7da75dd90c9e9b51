"""PyTorch and transformers, whose absence names the extra that brings them."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from structseq._util.errors import InputError, MissingExtraError

try:
    import torch
    import torch.utils.checkpoint
    import transformers
    from safetensors import SafetensorError
    from tokenizers import Tokenizer
except ImportError as error:
    raise MissingExtraError(
        f"Pretrained encoders need PyTorch and transformers ({error}). "
        "Install them with: pip install 'structseq[transformers]'"
    ) from error

__all__ = ["SafetensorError", "Tokenizer", "choose_device", "quietly", "torch", "transformers"]

if sys.platform != "win32":
    # A forked process lacks OpenMP's threads, and would wait for them for ever.
    os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))


def choose_device(device: str | None) -> torch.device:
    """The named device or, for None, a GPU if there is one."""
    if device is None:
        return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    try:
        return torch.empty(0, device=device).device
    except (RuntimeError, AssertionError) as error:  # the latter from a build without CUDA
        raise InputError(f"device={device!r} cannot be used here: {error}") from error


@contextmanager
def quietly() -> Iterator[None]:
    """Hide the report that a checkpoint has a head which we do not use, and similar notes."""
    logging = transformers.logging
    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()
