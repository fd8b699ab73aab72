"""What the files beside a set of masks say of its values: the classes, and which value is the background."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from flawlens.errors import InputError
from flawlens.labels import class_names
from flawlens.labels.formats.mask_values import Value, colour_value
from flawlens.options import ReaderOptions
from flawlens.runtime.text import read_unicode

_BACKGROUND = re.compile("background|^(bg|none|good|ok|normal)$", re.IGNORECASE)
_LABEL_MAP_ROW = re.compile(r"^([^#:\n][^:\n]*):\s*(\d+)\s*,\s*(\d+)\s*,\s*(\d+)", re.MULTILINE)
_PIXEL_VALUE_ROW = re.compile(r"^\s*(\d+)\s*,\s*(.+?)\s*$", re.MULTILINE)


@dataclass(frozen=True, kw_only=True)
class Legend:
    where: str = ""
    names: Mapping[int, str] = field(default_factory=dict)  #: of the ids, as listed
    colours: Mapping[str, Value] = field(default_factory=dict)  #: of the names, where the file gives them
    #: The ids are the masks' own values. In a bare list of names, the first may as well stand for the value 1.
    binding: bool = False

    @property
    def background_id(self) -> int | None:
        return background_among(self.names)


def background_among(names: Mapping[int, str]) -> int | None:
    return next((key for key, name in names.items() if _BACKGROUND.search(name)), None)


def stated(options: ReaderOptions) -> Legend:
    return Legend(where="--classes", names=dict(enumerate(options.classes)))


def find(folder: Path, options: ReaderOptions) -> Legend:
    """From CVAT's labelmap.txt, Roboflow's _classes.csv, --classes or a list of names, whichever comes first."""
    for path in (folder / "labelmap.txt", folder.resolve().parent / "labelmap.txt"):
        if os.path.lexists(path) and (legend := _label_map(path, options.encoding)).names:
            return legend
    for path in (folder / "_classes.csv", *sorted(folder.glob("*/_classes.csv"))):
        if path.is_file() and (legend := _pixel_values(path, options.encoding)).names:
            return legend
    if options.classes:
        return stated(options)
    names, source = class_names.find(folder, options.encoding)[:2]
    return Legend(where=str(source), names=names)


def _label_map(path: Path, encoding: str | None) -> Legend:
    rows = _LABEL_MAP_ROW.findall(read_unicode(path, encoding))
    colours = {name.strip(): colour_value(*map(int, colour)) for name, *colour in rows}
    if len(colours) < len(rows):
        raise InputError(f"{path}: it lists a label twice. Keep one row for each.")
    return Legend(where=str(path), names=dict(enumerate(colours)), colours=colours, binding=True)


def _pixel_values(path: Path, encoding: str | None) -> Legend:
    text = read_unicode(path, encoding)
    rows = _PIXEL_VALUE_ROW.findall(text) if text.lower().startswith("pixel value") else []
    return Legend(where=str(path), names={int(value): name for value, name in rows}, binding=True)
