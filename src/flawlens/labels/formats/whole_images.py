"""Labels with no outlines: a class or a score for each image, from a table or from folders."""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import polars as pl

from flawlens.errors import InputError
from flawlens.imaging import mask_files
from flawlens.imaging.samples import Region
from flawlens.labels.good_classes import sounds_good
from flawlens.labels.label_set import NO_CLASS, Entry, LabelSet, class_name, find_column, plain_key
from flawlens.words import count, listing

CLASS_COLUMNS = ("gtlabel", "truelabel", "truth", "groundtruth", "gt", "label", "class", "target", "isdefect")
#: Scores that rise with the chance of a defect, whatever verdict stands beside them.
_SCORE_COLUMNS = ("anomalyscore", "predscore", "imagescore", "defectscore")
_PREDICTED_COLUMNS = ("predlabel", "predictedlabel", "prediction", "predicted", "pred", "predictedclass")
_VERDICT_COLUMNS = (*_PREDICTED_COLUMNS, "label", "class")


def from_folders(folder: Path, names: Sequence[str]) -> LabelSet | None:
    """Photos that are sorted into a folder of good ones and others. The masks of good parts would be blank."""
    classes = {name: PurePosixPath(name).parent.name for name in names}
    good = next((name for name in names if sounds_good(classes[name]) and not name.endswith(".npy")), None)
    if good is None or "" in classes.values():
        return None
    pixels = mask_files.read_mask(folder / good).values
    if (pixels == pixels[0, 0]).mean() > 0.5:
        return None
    entries = [Entry(name=name, regions=[Region(label, None)]) for name, label in classes.items()]
    return LabelSet(where=str(folder), format="folders of images", entries=entries, lists_good=True, whole_images=True)


def read_classes(table: pl.DataFrame, image: str, column: str, where: str) -> LabelSet:
    """The truth: each image's class, or 1 for a defect and 0 for none."""
    labels = LabelSet(where=where, format="a class per image", entries=[], lists_good=True, whole_images=True)
    cells = table[column]
    _require_every_row(table, image, column, where)
    yes_or_no = cells.dtype == pl.Boolean or (cells.dtype.is_numeric() and set(cells.unique()) <= {0, 1})
    if cells.dtype.is_numeric() and not yes_or_no:
        found = listing(cells.unique().sort())
        raise InputError(f"{where}: {column} holds {found}. Write the classes' names, or 0 for good and 1 for bad.")
    for name, cell in table.select(image, column).iter_rows():
        label = NO_CLASS if yes_or_no else class_name(cell)
        regions = [] if yes_or_no and not cell else [Region(label, None)]
        labels.entries.append(Entry(name=str(name), regions=regions))
    meaning = "is 1 for an image with a defect" if yes_or_no else "gives each image's class"
    labels.notes.append(f"Its column {column} {meaning}.")
    return labels


def score_column(table: pl.DataFrame, image: str, where: str) -> str | None:
    """The column of scores that rise with the chance of a defect."""
    if named := find_column(table, *_SCORE_COLUMNS):
        return named
    shares = [name for name, kind in table.schema.items() if kind.is_float() and name != image]
    candidates = [name for name in shares if plain_key(name).startswith("score")] or shares
    if len(candidates) == 2:  # one for each class, such as score_OK and score_NOK
        candidates = [name for name in candidates if not sounds_good(name.rpartition("_")[2])] or candidates
    if len(candidates) > 1:
        raise InputError(f"{where}: any of {listing(candidates)} may be the images' score. Call it anomaly_score.")
    column = candidates[0] if candidates else find_column(table, "score")
    if column and _scores_its_verdict(table, column):
        raise InputError(
            f"{where}: {column} seems to say how sure each verdict is, good or bad. Give a score that rises with the "
            "chance of a defect, in a column called anomaly_score."
        )
    if column and not plain_key(column).startswith("score") and _is_apart_from_verdicts(table, column):
        raise InputError(
            f"{where}: no threshold on {column} gives its verdicts, so that is not their score. Give a score that "
            "rises with the chance of a defect, in a column called anomaly_score."
        )
    return column


def _is_apart_from_verdicts(table: pl.DataFrame, column: str) -> bool:
    """As a running time is. With a true score, the images of one verdict all score below the others."""
    verdict = find_column(table, *_PREDICTED_COLUMNS)
    if verdict is None or verdict == column:
        return False
    ranges = table.drop_nulls(column).group_by(verdict).agg(low=pl.min(column), high=pl.max(column)).sort("low")
    return len(ranges) > 1 and bool(ranges["high"][0] > ranges["low"][1])


def _scores_its_verdict(table: pl.DataFrame, column: str) -> bool:
    """A classifier's confidence in its own answer is never under chance, and is high whichever class it gives."""
    verdict = find_column(table, *_VERDICT_COLUMNS)
    scores = table[column]
    if verdict is None or not scores.dtype.is_float() or not scores.is_between(0, 1).all():
        return False
    by_verdict = table.group_by(verdict).agg(pl.col(column).median())[column]
    return len(by_verdict) > 1 and bool((by_verdict > 0.6).all()) and bool((scores >= 1 / len(by_verdict)).all())


def read_scores(table: pl.DataFrame, image: str, column: str, where: str) -> LabelSet:
    """Predictions: one score for each image."""
    _require_every_row(table, image, column, where)
    if not table[column].dtype.is_numeric():
        raise InputError(f"{where}: its column {column} must hold a number for each image.")
    entries = [
        Entry(name=str(name), regions=[Region(NO_CLASS, None, confidence=float(score))])
        for name, score in table.select(image, column).iter_rows()
    ]
    labels = LabelSet(where=where, format="a score per image", entries=entries, lists_good=True, whole_images=True)
    labels.notes.append(f"Its column {column} gives each image's score.")
    return labels


def _require_every_row(table: pl.DataFrame, image: str, column: str, where: str) -> None:
    empty = table.filter(pl.col(image).is_null() | pl.col(column).is_null())
    if len(empty):
        names = listing(empty[image].drop_nulls(), 3) or "no name"
        raise InputError(
            f"{where}: {image} or {column} is empty in {count(len(empty), 'row')} ({names}). Fill or remove them."
        )
