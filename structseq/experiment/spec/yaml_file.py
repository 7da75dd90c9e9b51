"""Reading YAML without PyYAML's surprises, and saying on which line a mistake is.

Plain values follow YAML 1.2, so `1e-3` is a number, `010` is ten and `NO` is text. `1:19` is the
list of 1 to 19. Keys are always text, and may not repeat. `{file: NAME}` is that file's text.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar

import yaml

from structseq._util.errors import InputError
from structseq.experiment.trials.objects import SettingError

MAX_BYTES = 2**20
MAX_DEPTH = 32
MAX_WRITTEN_VALUES = 20_000  # PyYAML takes most of a second over so many
MAX_VALUES = 200_000  # after aliases and ranges are expanded

_INTEGER = r"[-+]?[0-9]{1,30}"
_PLAIN_FORMS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": _INTEGER,
    "float": r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?",
    "range": f"{_INTEGER}:{_INTEGER}",
    "python": r"None",
    "merge": r"<<",
}
_NO_BREAK_SPACE = re.compile("(^ *|:)\u00a0", re.MULTILINE)  # as text from a web page has
_TAG = "tag:yaml.org,2002:"

Location = Sequence[str | int]


class _Composer(yaml.BaseLoader):
    """Parses text into nodes, and constructs nothing."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        None: [(_TAG + tag, re.compile(f"({form})$")) for tag, form in _PLAIN_FORMS.items()]
    }
    depth = 0
    n_values = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.depth > MAX_DEPTH:
            problem = f"it is nested more than {MAX_DEPTH} deep"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=self.get_mark())
        if self.n_values == MAX_WRITTEN_VALUES:
            problem = f"it has more than the limit of {MAX_WRITTEN_VALUES:,} keys and values"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=self.get_mark())
        self.n_values += 1
        self.depth += 1
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node


class YamlFile:
    """The `contents` of a YAML file, with the line of each value."""

    def __init__(self, path: Path) -> None:
        self.path, self.text = path, read_text(path)
        self._lines: dict[tuple[str | int, ...], int] = {}
        self._n_values = 0
        try:
            root = yaml.compose(self.text, _Composer)
        except yaml.MarkedYAMLError as error:
            mark = error.problem_mark or error.context_mark
            cause = ", ".join(filter(None, [error.context, error.problem]))
            if "'\\t'" in cause:
                cause = "YAML does not allow a tab here. Use spaces"
            elif "'`'" in cause:
                cause = "YAML does not allow a ` here. Remove any lines of ``` around the text"
            elif pasted := _NO_BREAK_SPACE.search(self.text):
                number = self.text.count("\n", 0, pasted.end()) + 1
                cause += f". Line {number} has a no-break space: replace it with a plain one"
            line = f", line {mark.line + 1}" if mark else ""
            raise InputError(f"{path}{line}: {cause}.") from None
        except yaml.YAMLError as error:
            raise InputError(f"{path} is not YAML: {str(error).splitlines()[0]}.") from None
        self.contents = None if root is None else self._value(root, ())

    def error(self, location: Location, message: str) -> ValueError:
        """An error that names the file, the line and the keys that lead to the mistake."""
        known = tuple(location)
        while known and known not in self._lines:
            known = known[:-1]
        line = f", line {self._lines[known]}" if known else ""
        keys = ".".join(map(str, location[:6]))
        return InputError(f"{self.path}{line}: {keys + ': ' if keys else ''}{message}")

    @contextmanager
    def at(self, *location: str | int) -> Iterator[None]:
        """Blame this place in the file for a bad value or a missing file in the block."""
        try:
            yield
        except SettingError as error:
            raise self.error((*location, *error.location), str(error)) from None
        except (ValueError, TypeError, OSError) as error:
            raise self.error(location, str(error)) from None

    def _count(self, n_values: int, location: Location) -> None:
        self._n_values += n_values
        if self._n_values > MAX_VALUES or len(location) > MAX_DEPTH:
            raise self.error(
                location,
                f"with aliases, ranges and files written out, the file has over {MAX_VALUES:,} "
                f"values or is nested more than {MAX_DEPTH} deep.",
            )

    def _value(self, node: yaml.Node, location: tuple[str | int, ...]) -> Any:
        self._count(1, location)
        self._lines.setdefault(location, node.start_mark.line + 1)
        match node.id, node.tag.removeprefix(_TAG):  # type: ignore[attr-defined]
            case "mapping", "map":
                return self._mapping(node, location)
            case "sequence", "seq":
                return [self._value(item, (*location, i)) for i, item in enumerate(node.value)]
            case "scalar", "str" | "merge":
                self._count(len(node.value) // 100, location)
                return node.value
            case "scalar", kind if re.fullmatch(_PLAIN_FORMS.get(kind, "(?!)"), node.value):
                return self._scalar(kind, node.value, location)
        raise self.error(location, f"the tag {node.tag} is not supported here.")

    def _scalar(self, kind: str, text: str, location: Location) -> Any:
        match kind:
            case "null":
                return None
            case "bool":
                return text.lower() == "true"
            case "int":
                return int(text)
            case "float" if abs(float(text)) < float("inf"):
                return float(text)
            case "float":
                raise self.error(location, f"{text} is too large a number.")
            case "python":
                raise self.error(location, 'write null for no value, or "None" for the word.')
        first, last = map(int, text.split(":"))
        if last < first:
            raise self.error(location, f"the range {text} is empty. Write {last}:{first}.")
        self._count(last - first, location)
        return list(range(first, last + 1))

    def _mapping(self, node: yaml.Node, location: tuple[str | int, ...]) -> Any:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self.error(location, "a key must be a name, not a list or a mapping.")
            place = (*location, key.value)
            self._lines[place] = key.start_mark.line + 1
            if key.value in own:
                raise self.error(place, "this key is given twice. Remove or rename one.")
            own[key.value] = self._value(value, place)
            if key.tag == _TAG + "merge":
                parents = own["<<"] if isinstance(own["<<"], list) else [own["<<"]]
                if not all(isinstance(parent, dict) for parent in parents):
                    raise self.error(place, "only mappings can be merged.")
                for parent in reversed(parents):
                    merged.update(parent)
        own.pop("<<", None)
        if own.keys() == {"file"} and isinstance(own["file"], str) and len(location) > 1:
            with self.at(*location):
                text = read_text(self.path.parent / Path(own["file"]).expanduser())
            self._count(len(text) // 100, location)
            return text
        return merged | own


def read_text(path: Path) -> str:
    """An experiment file, or a file that it includes."""
    if not path.is_file():
        raise FileNotFoundError(f"there is no file {path}.")
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_BYTES // 2**20} MiB.")
    try:
        return data.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: this is not UTF-8. Save it as UTF-8.") from None
