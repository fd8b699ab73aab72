"""What Ultralytics' data.yaml and Darknet's .data file declare: the classes, and where each split's images are."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from flawlens.errors import InputError, reading
from flawlens.imaging import image_files
from flawlens.imaging.names import SPLITS
from flawlens.labels import class_names
from flawlens.runtime.text import read_unicode

_SPLIT_KEYS = ("train", "val", "valid", "validation", "test", "minival")
_DARKNET_LINE = re.compile(r"^[ \t]*(\w+)[ \t]*=[ \t]*(.*?)\s*$", re.MULTILINE)
_IMAGES = "images"


@dataclass(frozen=True, kw_only=True)
class SplitFiles:
    """One split, as far as it was found."""

    images: list[str]  #: their paths from the root, or as a list wrote them if they are not there
    folders: list[Path]  #: those that hold the images, or would


@dataclass(frozen=True, kw_only=True)
class DataSettings:
    path: Path
    root: Path  #: the folder that the splits' paths start from
    names: dict[int, str]
    class_count: int | None
    splits: dict[str, SplitFiles]
    keypoint_values: int  #: how many numbers follow the box in a pose's row; 0 if it declares no poses
    masks_folder: str | None  #: what takes the place of `images` in the paths of semantic masks
    mask_mapping: dict[str, str]  #: the class id of each value of those masks

    def folders(self, kind: str = "labels") -> list[Path]:
        """The folders of every split's labels or masks that exist."""
        twins = (twin_folder(folder, kind) for split in self.splits.values() for folder in split.folders)
        return [folder for folder in dict.fromkeys(twins) if folder.is_dir()]


def twin_folder(images: Path, kind: str = "labels") -> Path:
    """Where YOLO looks for labels: the innermost `images` becomes `labels`. Without one, they lie beside the images."""
    parts = list(images.parts)
    if _IMAGES in parts:
        parts[len(parts) - 1 - parts[::-1].index(_IMAGES)] = kind
    return Path(*parts)


def read(path: Path, encoding: str | None) -> DataSettings:
    content = _darknet_keys(path, encoding) if path.suffix == ".data" else class_names.read_yaml(path, encoding)
    sources = {SPLITS.get(key, key): _texts(path, key, content[key]) for key in _SPLIT_KEYS if content.get(key)}
    root = _root(path, content, [source for listed in sources.values() for source in listed])
    with reading(f"{path}, kpt_shape", ValueError, TypeError):
        points, dimensions = map(int, _listed(content.get("kpt_shape", [0, 0])))
    with reading(f"{path}, label_mapping", ValueError, TypeError):
        mask_mapping = dict(content.get("label_mapping", {}))
    return DataSettings(
        path=path,
        root=root,
        names=class_names.in_yaml(path, content, encoding),
        class_count=class_names.class_count(path, content),
        splits={split: _split_files(root, listed, encoding) for split, listed in sources.items()},
        keypoint_values=points * dimensions,
        masks_folder=_texts(path, "masks_dir", content["masks_dir"])[0] if content.get("masks_dir") else None,
        mask_mapping=mask_mapping,
    )


def find(folder: Path, encoding: str | None) -> DataSettings | None:
    """The settings in or above a folder of labels. Where several files could be them, data.yaml or none."""
    for paths in class_names.files_around(folder, (*class_names.YAML_FILES, "*.data")):
        usual = [path for path in paths if path.name == class_names.USUAL_YAML]
        found = usual or [path for path in paths if path.is_file() and class_names.mentions(path, "names")]
        if found:
            return read(found[0], encoding) if len(found) == 1 else None
    return None


def _darknet_keys(path: Path, encoding: str | None) -> dict[str, Any]:
    """Only its splits: its list of names is found as any other is."""
    return {key: value for key, value in _DARKNET_LINE.findall(read_unicode(path, encoding)) if key in _SPLIT_KEYS}


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _texts(path: Path, key: str, value: object) -> list[str]:
    values = _listed(value)
    if not all(isinstance(text, str) for text in values):
        raise InputError(f"{path}: `{key}` must be a path, or a list of paths.")
    return [str(text).replace("\\", "/") for text in values]


def _root(path: Path, content: dict[str, Any], sources: Sequence[str]) -> Path:
    """`path`, from the file or from here. Sets are often moved, so the file's own folder is tried too."""
    home = _normal(path.parent)
    stated = _texts(path, "path", content.get("path") or ".")[0]
    if stated == ".":
        return home
    roots = [_normal(root) for root in (home / stated, Path(stated), home / PurePosixPath(stated).name, home)]
    existing = [root for root in roots if os.path.isdir(root)]  # noqa: PTH112 - which never raises
    return next((root for root in existing if any(_locate(root, source) for source in sources)), existing[0])


def _normal(path: Path) -> Path:
    """An absolute path with its links kept, since YOLO finds labels by the names in the path."""
    return Path(os.path.abspath(path))  # noqa: PTH100 - resolve would follow links


def _locate(root: Path, source: str) -> Path | None:
    """A file or folder that exists, or whose labels do."""
    for path in _readings(root, source):
        if os.path.exists(path) or os.path.isdir(twin_folder(path)):  # noqa: PTH110, PTH112 - which never raise
            return path
    return None


def _readings(root: Path, source: str) -> Iterator[Path]:
    """A path as written, and then each of its endings, for Roboflow's `../train` and for another machine's paths."""
    yield _normal(root / source)
    parts = PurePosixPath(source).parts
    for start in range(1, len(parts)):
        if parts[start:] != (_IMAGES,) or parts[:start] == ("..",):  # which alone would fit every split
            yield _normal(root.joinpath(*parts[start:]))


def _split_files(root: Path, sources: Sequence[str], encoding: str | None) -> SplitFiles:
    images, folders = [], []
    for source in sources:
        path = _locate(root, source)
        if path and path.is_file():
            listed = _listed_files(root, path, encoding)
            images += listed.images
            folders += listed.folders
        elif path:
            folders.append(path)
            prefix = path_from(root, path)
            images += [prefix + name for name in image_files.files(path)] if path.is_dir() else []
    return SplitFiles(images=images, folders=folders)


def _listed_files(root: Path, list_file: Path, encoding: str | None) -> SplitFiles:
    """A line that starts with `./` is relative to the list, and any other to where the training was started."""
    suffixes = tuple(image_files.SUFFIXES)
    images = []
    found: dict[str, Path | None] = {}
    prefixes: dict[str, str] = {}
    lines = map(str.strip, read_unicode(list_file, encoding).splitlines())
    for line in (line for line in lines if line.lower().endswith(suffixes)):
        written, slash, name = line.replace("\\", "/").rpartition("/")
        if written not in found:
            folder = _locate_folder([list_file.parent, root], written) if slash else None
            found[written] = folder
            prefixes[written] = path_from(root, folder) if folder else written + slash
        images.append(prefixes[written] + name)
    return SplitFiles(images=images, folders=[folder for folder in found.values() if folder])


def _locate_folder(starts: Sequence[Path], written: str) -> Path | None:
    return next(filter(None, (_locate(start, written) for start in starts)), None)


def path_from(root: Path, folder: Path) -> str:
    """What goes before the name of a file in a folder, to make its path from the root."""
    if folder == root:
        return ""
    return (folder.relative_to(root) if folder.is_relative_to(root) else folder).as_posix() + "/"
