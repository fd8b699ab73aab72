"""Telling a label format from the files themselves."""

from pathlib import Path

import msgspec

from flawlens import images
from flawlens.errors import reading
from flawlens.formats import coco, mask_folder, yolo
from flawlens.formats.labels import LabelSet, Options
from flawlens.formats.text import read_unicode
from flawlens.parallel import Workers


def read_labels(source: object, options: Options, workers: Workers = None, *, predicted: bool = False) -> LabelSet:
    path = Path(str(source))
    if path.is_dir():
        if names := [name for name in images.files(path, frozenset({".txt"})) if yolo.is_label_file(name)]:
            return yolo.read(path, names, options)
        return mask_folder.read(path, images.files(path), options, workers)
    with reading(path, msgspec.MsgspecError):
        return coco.read(read_unicode(path, options.encoding), str(path), options)
