"""The rows of label files in text, each of which knows where it stands."""

from pathlib import Path

from msgspec import Struct

from flawlens.errors import InputError
from flawlens.runtime.text import read_unicode

_SHOWN = 60  # characters of a row, in a message


class TextRow(Struct, gc=False):
    path: Path
    line: int
    cells: list[str]

    @property
    def shown(self) -> str:
        return " ".join(self.cells)[:_SHOWN]

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.path}, line {self.line}: {problem}.")


def read(path: Path, encoding: str | None) -> list[TextRow]:
    try:
        text = read_unicode(path, None)
    except InputError:  # --encoding may be meant for another file, so it is the second choice
        text = read_unicode(path, encoding)
    lines = enumerate(text.splitlines(), start=1)
    return [TextRow(path, number, cells) for number, line in lines if (cells := line.partition("#")[0].split())]


def number(cell: str) -> float | None:
    """Programs that follow the locale write a decimal comma."""
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return None
