from collections.abc import Callable

class PlainRows:
    def __init__(
        self,
        separator: str,
        width: int,
        doubtful: str,
        openings: tuple[str, ...],
        numbered: bool = False,
    ) -> None: ...
    def read(
        self, lines: list[str], positions: list[int], cells_of: Callable[[int], list[str] | None]
    ) -> tuple[list[int], list[int], dict[int, list[str]]]: ...

def extend_rows(lines: list[str], rows: list[int], endings: list[str]) -> None: ...
def replace_cells(
    lines: list[str], rows: list[int], position: int, values: list[str | None]
) -> None: ...
