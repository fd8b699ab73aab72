"""The files that name class ids: data.yaml, classes.txt and Darknet's .names."""

import fnmatch
from pathlib import Path
from typing import Any

from flawlens.errors import InputError, reading
from flawlens.imaging import decoding
from flawlens.runtime.text import read_bytes, read_unicode

LISTS = ("classes.txt", "class_names.txt", "*.names")
_LEVELS = 3


def find(folder: Path, encoding: str | None) -> tuple[dict[int, str], Path | None, dict[str, Any]]:
    """The names in or above a folder of labels, the file that gave them, and that file's other settings."""
    folder = folder.resolve()
    for place in [folder, *folder.parents][:_LEVELS]:
        present = _listed(place)
        found = [
            (*content, place / name)
            for pattern in ("data.yaml", "*.yaml", "*.yml", *LISTS)
            for name in fnmatch.filter(present, pattern)
            if (content := read(place / name, encoding))[0]
        ]
        if found:
            names, settings, path = found[0]
            if path.name != "data.yaml" and (rivals := [other for given, _, other in found if given != names]):
                raise InputError(f"{path} and {rivals[0].name} name the classes differently. Settle it with --classes.")
            return names, path, settings
    return {}, None, {}


def _listed(place: Path) -> list[str]:
    try:
        return sorted(entry.name for entry in decoding.entries(place))
    except InputError as error:
        raise InputError(f"{place}: it may name the classes, and cannot be read. Name them with --classes.") from error


def read(path: Path, encoding: str | None) -> tuple[dict[int, str], dict[str, Any]]:
    if path.suffix.lower() not in (".yaml", ".yml"):
        return dict(enumerate(line.strip() for line in read_unicode(path, encoding).strip().splitlines())), {}
    if b"names" not in read_bytes(path).replace(b"\0", b""):  # some other program's settings
        return {}, {}
    import yaml

    with reading(path, yaml.YAMLError, ValueError):
        # Every value stays text: a class called `no` or `010` is not false or 8.
        settings = yaml.load(read_unicode(path, encoding), yaml.BaseLoader)
        names = settings.get("names") if isinstance(settings, dict) else None
        if not isinstance(names, list | dict):
            return {}, {}
        pairs = list(enumerate(names) if isinstance(names, list) else names.items())
        if not all(isinstance(name, str) and name.strip() for _, name in pairs):
            raise InputError(f"{path}: `names` must give one plain name for each class.")
        return {int(key): name.strip() for key, name in pairs}, settings
