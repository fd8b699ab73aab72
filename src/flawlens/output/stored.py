"""Files that users keep between releases. Each states its format's version."""

from pathlib import Path
from typing import Any, TypeVar

import msgspec

from flawlens.errors import InputError, reading
from flawlens.output.job import SUMMARY
from flawlens.output.writers import SCHEMA, write_json
from flawlens.runtime.text import read_unicode

T = TypeVar("T")


def check_version(content: dict[str, Any], path: Path) -> None:
    version = content.get("schema", 1)
    if not isinstance(version, int) or version < 1:
        raise InputError(f"{path}: its schema must be a whole number from 1, not {version!r}.")
    if version > SCHEMA:
        raise InputError(f"{path}: it has schema {version}, and this release reads {SCHEMA}. Upgrade flawlens.")


def save(path: Path, kind: str, content: msgspec.Struct) -> None:
    write_json(path, {"schema": SCHEMA, "format": f"flawlens {kind}", **msgspec.to_builtins(content)})


def load(path: Path, kind: str, shape: type[T]) -> T:
    """Read what `save` wrote, from the file or from the folder that holds it as `<kind>.json`."""
    path = path / f"{kind}.json" if path.is_dir() else path
    with reading(f"{path}: not a whole {kind}.json", msgspec.MsgspecError):
        content = _content(path)
        if content.get("format") != f"flawlens {kind}":
            raise InputError(f"{path}: this is not a {kind}.json that flawlens wrote.")
        return msgspec.convert(content, shape)


def load_summary(path: Path, command: str, shape: type[T]) -> T:
    """Read a command's summary.json, from the file or from its folder."""
    path = path / SUMMARY if path.is_dir() else path
    with reading(f"{path}: not a summary.json of {command}", msgspec.MsgspecError, ValueError):
        content = _content(path)
        if content.get("command") != command:
            raise ValueError("another command wrote it")
        return msgspec.convert(content, shape)


def _content(path: Path) -> dict[str, Any]:
    content = msgspec.json.decode(read_unicode(path, None), type=dict[str, Any])
    check_version(content, path)
    return content
