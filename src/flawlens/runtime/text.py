"""Files as text and as JSON."""

import codecs
import json
from pathlib import Path

from flawlens.errors import InputError, reading

MOST_BYTES = 2 * 1024**3

_CONTROL_CODES = b"\x0f\x14\x1a"  # of Q-DAS and DOS, which would pass for signs of a binary file
_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
#: Windows' own, for Western and Central Europe, Cyrillic, Turkish, Japanese, Chinese and Korean.
_CODE_PAGES = ("cp1252", "cp1250", "cp1251", "cp1254", "cp932", "gb18030", "big5", "cp949")


def read_bytes(path: Path, limit: int = MOST_BYTES) -> bytes:
    """A label file's or a table's content, within the limit on size."""
    with reading(path):
        if not path.is_file():
            raise InputError(f"{path}: {'this is not a file' if path.exists() else 'no such file or folder'}.")
        size = path.stat().st_size
        if size > limit:
            raise InputError(
                f"{path}: {size >> 20:,} MB is past the limit of {limit >> 20:,} MB for such a file. Split it."
            )
        return path.read_bytes()


def decode(data: bytes, path: Path, encoding: str) -> str:
    try:
        return data.decode(encoding).removeprefix("\ufeff")
    except LookupError as error:
        raise InputError(f"--encoding {encoding} is not a known encoding. Try utf-8 or cp1252.") from error
    except UnicodeError as error:
        raise InputError(f"{path}: this is not {encoding} text. Name its encoding with --encoding.") from error


def read_unicode(path: Path, encoding: str | None) -> str:
    """The text of a file whose format prescribes Unicode, such as JSON."""
    data = read_bytes(path)
    return decode(data, path, encoding or json.detect_encoding(data))


def read_text(path: Path, encoding: str | None) -> tuple[str, list[str]]:
    """The text of a file that a person or a spreadsheet saved, and a note if its encoding is a guess."""
    data = read_bytes(path)
    if encoding:
        return decode(data, path, encoding), []
    detected = _likeliest_encoding(data)
    if detected is None:
        raise InputError(f"{path}: this is not text in a known encoding. Name its encoding with --encoding.")
    is_guess = codecs.lookup(detected).name not in _UNICODE
    notes = [f"Its text is taken to be {detected} (--encoding overrides)."] if is_guess else []
    return decode(data, path, detected), notes


def _likeliest_encoding(data: bytes) -> str | None:
    """In a tie, the Western code page is the commonest."""
    words = _telling_lines(data)
    if not words:  # all is ASCII
        return "ascii"
    import chardet

    ranked = chardet.detect_all(
        words, ignore_threshold=True, max_bytes=len(words) + 1, include_encodings=_UNICODE + _CODE_PAGES
    )
    tied = [guess["encoding"] for guess in ranked if guess["confidence"] == ranked[0]["confidence"]]
    return "Windows-1252" if "Windows-1252" in tied else tied[0]


def _telling_lines(data: bytes) -> bytes:
    """Rows of plain numbers would drown the few words that show the encoding."""
    has_wide_characters = b"\0" in data
    if has_wide_characters:
        return data
    lines = [] if data.isascii() else data.translate(None, _CONTROL_CODES).splitlines()
    return b"".join(line + b"\n" for line in lines if not line.isascii())
