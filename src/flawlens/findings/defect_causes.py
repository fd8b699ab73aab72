"""Which characteristics and which metadata may explain a detector's failures, and why the others may not.

A cause must come before the failure. What follows from the outcome or from the truth, and what the labels or the
images cannot support, is no candidate.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from flawlens.features.catalogue import COLOUR_FEATURES, FEATURES
from flawlens.findings import candidates
from flawlens.findings.rivals import OBSCURE, ORDINARY, PLAIN
from flawlens.findings.rules import Column
from flawlens.findings.terms import CLASS_COLUMNS, HUE_COLUMNS, TERMS, Terms
from flawlens.notes import Account
from flawlens.runtime.arrays import Array
from flawlens.tables.clashes import users_name
from flawlens.tables.columns import codes_of
from flawlens.tables.grouping import Images

#: Of a prediction: what it is like wherever it lies, and what depends on where it lies.
OWN_SIZE = ("size", "length", "aspect_ratio")
PLACE = (*COLOUR_FEATURES, "position_x", "position_y", "border_distance")

_PLAIN = (*CLASS_COLUMNS, "size", "length")
_ORDINARY = (
    *("thickness", "elongation", "orientation", "position_x", "position_y", "border_distance"),
    *("contrast_magnitude", "contrast_to_noise", "nearest_distance"),
    *("brightness_mean", "background_brightness_mean", "image_brightness"),
    *("hue_mean", "hue_from_red"),
)
#: How hard each of our columns is to act on.
OBSCURITY = dict.fromkeys(FEATURES, OBSCURE) | dict.fromkeys(_ORDINARY, ORDINARY) | dict.fromkeys(_PLAIN, PLAIN)

_OUTLINE = (
    *("edge_count", "coverage", "angle_mean", "angle_mode", "edge_ratio", "sharpness"),
    *("followed_turns", "small_turns", "reversed_turns"),
)
_GREY = 16  # mean saturation below which images have no colour to speak of
_BLACK_TO_WHITE = 240  # grey levels
_FILLS_ITS_BOX = 0.85
_MOSTLY_BOXES = 0.7  # of the regions
_STRAY_BOXES = 0.05  # the share without any outline that a set of outlines may have
_STRAY_COLOUR = 0.02  # the share of coloured regions that a grey set may have
_FEWEST_GOOD = 10  # images rightly passed, before a column can be told to be the model's verdict
_MOSTLY_UNIQUE = 0.9  # a column with so many values for each image groups nothing
_MOST_VERDICTS = 50  # a column with more values is no verdict


def fitted(terms: Terms, rows: pl.DataFrame) -> Terms:
    """The terms, knowing what kind of images and predictions these rows come from."""
    scored = "confidence" in rows and bool(rows["confidence"].count())
    hues = {name: _values(rows, name) for name in HUE_COLUMNS if name in rows}
    return replace(terms, two_level=_two_level(rows), scored=scored, hues=hues)


def terms(target: str, rows: pl.DataFrame, mm_per_pixel: float | None) -> Terms:
    return fitted(replace(TERMS[target], mm_per_pixel=mm_per_pixel), rows)


def characteristics(rows: pl.DataFrame, of_predictions: bool) -> list[str]:
    """The catalogue's columns that may be causes in a table of true defects, or of predictions."""
    unfit = {"hue_mode", "background_hue_mode"}  # the mean hue is cut around the circle, and says the same
    if of_predictions:
        # Its neighbours and their count rise with every false alarm, and a hit's outline is the true defect's.
        unfit |= FEATURES.keys() - {*OWN_SIZE, *PLACE, "image_brightness"}
    if not _outlined(rows):
        unfit |= {*_OUTLINE, "elongation"}
    for zone in ("", "background_"):
        if not _has_colour(rows, zone):
            unfit |= {name for name in FEATURES if name.startswith(f"{zone}hue")} | {"hue_difference"}
    if not _has_colour(rows, "") and not _has_colour(rows, "background_"):
        unfit |= {name for name in FEATURES if "saturation" in name}
    if _two_level(rows):  # brightness then tells of the pattern nearby, and nothing of light or contrast
        unfit |= {*COLOUR_FEATURES, "image_brightness"}
    return [name for name in FEATURES if name in rows and name not in unfit]


def _values(rows: pl.DataFrame, name: str) -> Array:
    return rows[name].cast(pl.Float64).to_numpy()


def _outlined(rows: pl.DataFrame) -> bool:
    """Whether the regions have outlines of their own. A box has none, also when it is stored as four corners."""
    corners = _values(rows, "edge_count")
    filled = _values(rows, "size") >= _FILLS_ITS_BOX * _values(rows, "length") * _values(rows, "thickness")
    without_outline = np.isnan(corners).sum()
    rectangles = ((corners == 4) & filled).sum()
    return bool(without_outline <= _STRAY_BOXES * len(rows) and rectangles < _MOSTLY_BOXES * len(rows))


def _has_colour(rows: pl.DataFrame, zone: str) -> bool:
    """Whether the regions, or their backgrounds, have a hue that more than a few stray pixels decide."""
    coloured = np.count_nonzero(_values(rows, f"{zone}saturation_mean") > _GREY)
    return bool(coloured >= _STRAY_COLOUR * len(rows) + 1)


def _two_level(rows: pl.DataFrame) -> bool:
    """Whether the images are black and white: most regions lie on clipped pixels, and those of both ends."""
    spans = np.fmax(_values(rows, "brightness_range"), _values(rows, "background_brightness_range"))
    both_ends = np.fmax(spans, _values(rows, "contrast_magnitude")) >= _BLACK_TO_WHITE
    return bool((both_ends & (_values(rows, "clipped_share") > 0.5)).sum() > 0.5 * len(rows))


def metadata(
    images: Images, truth: pl.DataFrame, predictions: pl.DataFrame, account: Account
) -> tuple[list[str], dict[str, str], dict[str, str]]:
    """The metadata columns that may be causes; those that are unusable; and those that restate, each with why."""
    table = images.table
    names = [name for name in table.columns[2:] if name not in (images.grouped_by, images.parts_by)]
    columns, left_out = candidates.choose(table, names, int(images.group.max()) + 1)
    if not images.grouped_by:
        for name in left_out:
            if table[name].n_unique() < _MOSTLY_UNIQUE * len(table):
                account.add(f"If images with the same {name} show the same part, add --group {name}.")
    defects = truth.filter(pl.col("outcome") != "ignored")
    largest = defects.sort("size", descending=True, maintain_order=True).unique("_sample", keep="first").sort("_sample")
    bad = np.bincount(largest["_sample"], minlength=len(table))
    true_class = codes_of(largest["label"])
    restating = {}
    for name, column in columns.items():
        if candidates.restates(column, bad):
            restating[name] = "it restates which images have defects"
            _conflicts(table, name, bad, account)
        elif column.levels is not None and candidates.restates(column.take(bad > 0), true_class):
            restating[name] = "it restates the true class"
        elif _records_the_model(column, predictions, bad):
            restating[name] = "it restates what the model predicted"
    return [name for name in columns if name not in restating], left_out, restating


def _records_the_model(column: Column, predictions: pl.DataFrame, bad: Array) -> bool:
    """Whether a column is the line's log of this model: its verdict, its highest score or its count.

    A cause can also tell which bad images are caught, but it does not tell those from the good ones, or say OK.
    """
    image = predictions["_sample"].to_numpy()
    counts = np.bincount(image, minlength=len(bad))
    highest = np.zeros(len(bad))
    np.maximum.at(highest, image, predictions["confidence"].fill_null(0).to_numpy())
    fired = counts > 0
    if column.levels is None and (
        candidates.follows(column, counts) or candidates.follows(column.take(fired), highest[fired])
    ):
        return True
    if not candidates.restates(column, fired.astype(np.int64)):
        return False
    from flawlens.labels.good_classes import sounds_good  # `reason` starts without OpenCV

    if any(sounds_good(str(level)) for level in column.levels or ()):
        return True
    right = fired == (bad > 0)
    rightly_passed = int(np.count_nonzero(right & ~fired))
    return rightly_passed >= _FEWEST_GOOD and candidates.restates(column.take(right), bad[right])


def _conflicts(table: pl.DataFrame, name: str, bad: Array, account: Account) -> None:
    """Point out images whose metadata goes with defects, but which have no label."""
    if table[name].dtype.is_float() or table[name].n_unique() > _MOST_VERDICTS:
        return
    marked = table.select("image", name, pl.Series("_bad", bad))
    odd = marked.filter(pl.col("_bad") == 0, pl.col("_bad").mean().over(name) > 0.5, pl.col(name).is_not_null())
    if not any(note.items == tuple(odd["image"]) for note in account.notes):
        remark = f"with no labelled defect, though the metadata's {users_name(name)} says bad; counted as good"
        account.name(odd["image"].to_list(), "image", remark)
