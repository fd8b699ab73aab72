"""Tables with a row for each image: its score, its class or, as in VisA, the file of its mask."""

from collections.abc import Mapping
from numbers import Real
from pathlib import Path

import polars as pl

from flawlens.errors import InputError
from flawlens.labels.formats import mask_folder, whole_images
from flawlens.labels.formats.bitmaps import Bitmap
from flawlens.labels.formats.mask_legend import Legend
from flawlens.labels.good_classes import sounds_good
from flawlens.labels.label_set import IMAGE_COLUMNS, NO_CLASS, Entry, LabelSet, find_column
from flawlens.labels.sources import files
from flawlens.options import ReaderOptions
from flawlens.runtime.parallel import Workers
from flawlens.tables.reading import read_table

_LEVELS_UP = 3  # VisA's tables lie one folder below the root that their paths start from


def read(source: object, options: ReaderOptions, workers: Workers, predicted: bool) -> LabelSet | None:
    """None if the source is no such table. A folder is never searched for these, since metadata looks the same."""
    if not is_table(source):
        return None
    table = read_table(source, options, of_labels=True)
    labels = _labels(table.frame, source, options, workers, predicted)
    if labels:
        labels.notes += table.notes
    return labels


def _labels(
    table: pl.DataFrame, source: object, options: ReaderOptions, workers: Workers, predicted: bool
) -> LabelSet | None:
    held = "The predictions" if predicted else "The truth"
    where = str(source) if isinstance(source, str | Path) else held
    image = find_column(table, *IMAGE_COLUMNS, "name", "img", "id")
    if image is None:
        return None
    if predicted:
        column = whole_images.score_column(table, image, where)
        return whole_images.read_scores(table, image, column, where) if column else None
    mask = find_column(table, "mask", "maskpath")
    column = find_column(table, *whole_images.CLASS_COLUMNS)
    if mask and isinstance(source, str | Path):
        rows = table.select(image=image, mask=mask, label=pl.col(column).cast(pl.String) if column else None)
        labels = _listed_masks(rows, Path(source), options, workers)
    elif column:
        labels = whole_images.read_classes(table, image, column, where)
    else:
        return None
    if split := find_column(table, "split"):
        for name, images in table.drop_nulls(split).group_by(split, maintain_order=True).agg(image).iter_rows():
            labels.splits[str(name)] = list(map(str, images))
    return labels


def is_table(source: object) -> bool:
    if isinstance(source, str | Path):
        return Path(source).is_file() and Path(source).suffix.lower() in files.TABLES
    return isinstance(source, pl.DataFrame | pl.LazyFrame) or hasattr(source, "iloc")


def as_table(source: object) -> object:
    """One number for each image's name, as a table of scores. Anything else stays as it is."""
    if isinstance(source, Mapping) and source and all(isinstance(value, Real) for value in source.values()):
        return pl.DataFrame({"image": list(map(str, source)), "anomaly_score": list(map(float, source.values()))})
    return source


def _listed_masks(rows: pl.DataFrame, path: Path, options: ReaderOptions, workers: Workers) -> LabelSet:
    """An image with no mask is good. In a mask, whatever is not black is a defect."""
    bitmaps = {}
    good = []
    for image, mask, label in rows.iter_rows():
        if mask is not None:
            found = _find(str(mask), path)
            bitmaps[str(image)] = Bitmap(source=found, where=str(found))
        elif label is None or label == "0" or sounds_good(label):
            good.append(Entry(name=str(image), regions=[]))
        else:
            raise InputError(f"{path}: {image} is labelled {label}, but has no mask.")
    labels = mask_folder.read_bitmaps(bitmaps, str(path), Legend(), options, workers, predicted=False)
    labels.rename(dict.fromkeys(labels.labels(), NO_CLASS))
    labels.entries += good
    labels.numbered = False
    labels.folder_classes = ()
    labels.lists_good = True
    labels.files = frozenset(Path(bitmap.where) for bitmap in bitmaps.values())
    return labels


def _find(mask: str, table: Path) -> Path:
    for folder in table.resolve().parents[:_LEVELS_UP]:
        path = folder / mask.replace("\\", "/")
        if path.is_file():
            return path.resolve()
    raise InputError(f"{table}: its mask {mask} lies neither beside it nor in the folders above.")
