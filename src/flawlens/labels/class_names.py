"""The files that name class ids: data.yaml, classes.txt and Darknet's .names."""

import fnmatch
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from flawlens.errors import InputError, reading
from flawlens.imaging import image_files
from flawlens.runtime.text import read_bytes, read_unicode

USUAL_YAML = "data.yaml"
YAML_FILES = (USUAL_YAML, "*.yaml", "*.yml")
_LISTS = ("classes.txt", "class_names.txt", "*.names")
_LEVELS = 3  # as from labels/val up to the set's own folder
_YAML_NULLS = ("", "~", "null")


class ClassNames(NamedTuple):
    names: dict[int, str]
    source: Path | None


def find(folder: Path, encoding: str | None) -> ClassNames:
    """The nearest names in or above a folder of labels."""
    for paths in files_around(folder, (*YAML_FILES, *_LISTS)):
        found = {path: names for path in paths if (names := read(path, encoding))}
        if found:
            source, names = next(iter(found.items()))
            rivals = [path for path in found if found[path] != names]
            if rivals and source.name != USUAL_YAML:
                raise InputError(
                    f"{source} and {rivals[0].name} name the classes differently. Settle it with --classes."
                )
            return ClassNames(names, source)
    return ClassNames({}, None)


def files_around(folder: Path, patterns: Sequence[str]) -> Iterator[list[Path]]:
    """The files that fit, in a folder and then in each of those just above it."""
    folder = folder.resolve()
    for place in [folder, *folder.parents][:_LEVELS]:
        try:
            present = sorted(entry.name for entry in image_files.entries(place))
        except InputError as error:
            problem = f"{place}: it may name the classes, and cannot be read. Name them with --classes."
            raise InputError(problem) from error
        yield list(dict.fromkeys(place / name for pattern in patterns for name in fnmatch.filter(present, pattern)))


def read(path: Path, encoding: str | None) -> dict[int, str]:
    """The names in a list or in a YAML file; none, if that holds some other program's settings."""
    if path.suffix.lower() not in (".yaml", ".yml"):
        return _listed(path, encoding)
    return in_yaml(path, read_yaml(path, encoding), encoding) if mentions(path, "names") else {}


def mentions(path: Path, key: str) -> bool:
    """Whether a file is worth parsing for a key, in any form of Unicode."""
    return key.encode() in read_bytes(path).replace(b"\0", b"")


def read_yaml(path: Path, encoding: str | None) -> dict[str, Any]:
    """The keys that have a value. Every value stays text: a class called `no` or `010` is not false or 8."""
    import yaml

    with reading(path, yaml.YAMLError, ValueError):
        content = yaml.load(read_unicode(path, encoding), yaml.BaseLoader)
    pairs = content.items() if isinstance(content, dict) else ()
    return {key: value for key, value in pairs if value not in _YAML_NULLS}


def in_yaml(path: Path, content: dict[str, Any], encoding: str | None) -> dict[int, str]:
    """`names` is a list, a mapping from ids or, in early versions of YOLO, the path of a list."""
    given = content.get("names")
    if isinstance(given, str) and given.endswith((".names", ".txt")):
        return _listed(path.parent / given, encoding)
    if isinstance(given, list):
        given = dict(enumerate(given))
    if not isinstance(given, dict):
        return {}
    if not all(isinstance(name, str) and name.strip() for name in given.values()):
        raise InputError(f"{path}: `names` must give one plain name for each class.")
    with reading(path, ValueError):
        names = {int(key): name.strip() for key, name in given.items()}
    if class_count(path, content) not in (None, len(names)):
        raise InputError(f"{path}: `nc` is {content['nc']}, but `names` has {len(names)}. Make the two agree.")
    return names


def class_count(path: Path, content: dict[str, Any]) -> int | None:
    with reading(f"{path}, nc", ValueError, TypeError, OverflowError):
        return int(float(content["nc"])) if "nc" in content else None


def _listed(path: Path, encoding: str | None) -> dict[int, str]:
    lines = read_unicode(path, encoding).strip().splitlines()
    return dict(enumerate(line.strip() for line in lines))
