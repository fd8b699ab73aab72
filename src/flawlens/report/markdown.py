"""A result as a short page of Markdown, for a pull request."""

import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from flawlens.version import __version__

if TYPE_CHECKING:
    from flawlens.report.result import Result

MOST_LINES = 12  #: under one heading
_MARKUP = re.compile(r"[\\`*_\[\]<>|~&$#]|:(?=//)|(?<=www)\.|^[-+=]|(?<=\d)\.(?= )")
_COLUMN_GAP = re.compile(r"\S {2,}\S")
_JOINER = "\u2060"  # unseen; after @ or #, it keeps a name from becoming a mention or a reference


def summary(result: "Result") -> str:
    paragraphs = [f"## {_text(result.title)}"]
    if result.gate:
        paragraphs.append(f"> **{_text(result.gate.text)}**")
    for heading, *lines in _blocks(result.brief_lines()):
        if heading:
            paragraphs.append(f"**{_text(heading)}**" if lines else _text(heading))
        if lines:
            paragraphs.append(_body(lines))
    inputs = [
        f"- {one.role}: {_text(one.name)} ({f'`{one.checksum[:12]}`' if one.checksum else one.remark})"
        for one in result.provenance.inputs
    ]
    settings = ", ".join(f"{name} {value}" for name, value in result.provenance.settings.items())
    record = "\n".join([*inputs, f"- settings: {_text(settings) or 'the defaults'}"])
    paragraphs.append(f"<details><summary>Inputs and settings</summary>\n\n{record}\n\n</details>")
    paragraphs.append(f"Made by flawlens {__version__} on {result.provenance.day}.")
    return "\n\n".join(paragraphs) + "\n"


def _blocks(lines: Iterable[str]) -> Iterator[list[str]]:
    """The terminal's lines as a heading, and the indented lines under it."""
    block = [""]
    for line in filter(str.strip, "\n".join(lines).splitlines()):
        if line.startswith(" "):
            block.append(line)
        else:
            yield block
            block = [line]
    yield block


def _body(lines: list[str]) -> str:
    shown = lines[:MOST_LINES]
    if len(lines) > len(shown):
        shown.append(f"  And {len(lines) - len(shown):,} more in the report.")
    if any(map(_COLUMN_GAP.search, shown)):
        return "\n".join(f"    {line}" for line in shown)
    return "\n".join(f"- {_text(line)}" for line in shown)


def _text(words: str) -> str:
    """Names from users' files must stay text."""
    escaped = _MARKUP.sub(r"\\\g<0>", " ".join(words.split()))
    return escaped.replace("@", f"@{_JOINER}").replace("#", f"#{_JOINER}")
