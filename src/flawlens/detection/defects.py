"""The tables of true defects and of predictions."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from flawlens.features.catalogue import FEATURES, PLACE_COLUMNS
from flawlens.features.image import NAMES
from flawlens.findings.evidence import Finding
from flawlens.labels.matching import Outcomes, Scene
from flawlens.runtime.arrays import Array

#: Columns that lead from a row back to its region. They are never written.
KEYS = ("_sample", "_region", "_true")

_DECIMALS = 4


def measurements(rows: Array) -> pl.DataFrame:
    """The columns of place and characteristics, from rows of `NAMES`."""
    columns = []
    for name in (*PLACE_COLUMNS, *FEATURES):
        # Rounded here, so that a finding selects the same rows from the written table as from this one.
        column = pl.Series(name, rows[:, NAMES.index(name)], nan_to_null=True).round(_DECIMALS)
        columns.append(column.cast(pl.Int64) if name in FEATURES and FEATURES[name].whole else column)
    return pl.DataFrame(columns)


def regions(images: pl.DataFrame, image: Array, measured: pl.DataFrame, outcome: dict[str, pl.Series]) -> pl.DataFrame:
    """A row per region: its image and group, the `outcome` columns, its measurements and its image's metadata."""
    of_image = images[image]
    names = of_image.select("image", "group")
    metadata = of_image.drop("image", "group")
    return pl.DataFrame([*names, *pl.DataFrame(outcome), *measured, *metadata])


def truth_table(images: pl.DataFrame, scene: Scene, outcomes: Outcomes, measured: pl.DataFrame) -> pl.DataFrame:
    """A row per true defect, with the prediction that found it."""
    found = outcomes.pair >= 0
    pairs = outcomes.pair[found]
    partners = scene.pairs.prediction[pairs]
    columns = {
        "label": _text(_names(scene, scene.truth_class)),
        "predicted_label": _text(_spread(_names(scene, scene.prediction_class[partners]), found, len(found), None)),
        "outcome": _text(outcomes.truth),
        "detail": _text(outcomes.detail),
        "iou": _numbers(_spread(scene.pairs.iou[pairs], found, len(found), np.nan)),
        "confidence": _numbers(_spread(_scores(scene)[partners], found, len(found), np.nan)),
        "dropped_confidence": _numbers(outcomes.dropped_confidence),
    }
    return regions(images, scene.truth_image, measured, columns | _keys(scene.truth_image, true=True))


def prediction_table(images: pl.DataFrame, scene: Scene, outcomes: Outcomes, measured: pl.DataFrame) -> pl.DataFrame:
    """A row per kept prediction, with the true defect that it found."""
    found = outcomes.pair >= 0
    pairs = outcomes.pair[found]
    partners = scene.pairs.prediction[pairs]
    kept = outcomes.prediction != "dropped"
    image = scene.prediction_image[kept]
    columns = {
        "label": _text(_spread(_names(scene, scene.truth_class[found]), partners, len(kept), None)[kept]),
        "predicted_label": _text(_names(scene, scene.prediction_class[kept])),
        "outcome": _text(outcomes.prediction[kept]),
        "detail": _text(np.full(len(image), None)),
        "iou": _numbers(_spread(scene.pairs.iou[pairs], partners, len(kept), np.nan)[kept]),
        "confidence": _numbers(_scores(scene)[kept]),
        "dropped_confidence": _numbers(np.full(len(image), np.nan)),
    }
    return regions(images, image, measured, columns | _keys(image, true=False))


def unmatched(predictions: pl.DataFrame) -> pl.DataFrame:
    return predictions.filter(pl.col("label").is_null())


def combined(*tables: pl.DataFrame) -> pl.DataFrame:
    """The rows of all these tables, image by image."""
    stacked = pl.concat(tables, how="diagonal_relaxed")
    order = np.argsort(stacked["_sample"].to_numpy(), kind="stable")
    return pl.DataFrame([column.gather(order) for column in stacked])  # to sort the whole would copy it twice


def with_findings(
    table: pl.DataFrame, findings: Sequence[Finding], searched: Mapping[str, pl.DataFrame]
) -> pl.DataFrame:
    """Add `findings`, the numbers of those among whose failures a row is, and `finding`, the strongest of them."""
    key = pl.struct(KEYS)
    numbers = [pl.lit(None, pl.Int64)]
    for number, finding in enumerate(findings, start=1):
        covered = searched[finding.target].filter(finding.failed_rows).select(key).to_series()
        numbers.append(pl.when(key.is_in(covered.implode())).then(pl.lit(number, pl.Int64)))
    every = pl.concat_str(numbers, separator=" ", ignore_nulls=True).replace("", None)
    marked = table.with_columns(finding=pl.coalesce(numbers), findings=every)
    return with_outcome_columns(table, marked.select("finding", "findings"))


def slices(findings: Sequence[Finding], searched: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    """For each finding the images that it covers, with how many of their rows it selects and how many fail."""
    covered = [pl.DataFrame(schema={"finding": pl.Int64, "image": pl.String, "failures": pl.Boolean})]
    for number, finding in enumerate(findings, start=1):
        rows = searched[finding.target].select(
            pl.lit(number, pl.Int64).alias("finding"), "image", failures=pl.Series(finding.failed_rows)
        )
        covered.append(rows.filter(finding.selected))
    by_image = pl.concat(covered).group_by("finding", "image", maintain_order=True)
    return by_image.agg(pl.len().alias("rows"), pl.sum("failures"))


def with_outcome_columns(table: pl.DataFrame, columns: pl.DataFrame) -> pl.DataFrame:
    """The table with more columns after its outcomes, and before its measurements."""
    place = table.columns.index("x")
    return pl.DataFrame([*table[:, :place], *columns, *table[:, place:]])


def _names(scene: Scene, class_ids: Array) -> Array:
    return np.asarray(np.array(scene.classes, dtype=object)[class_ids])


def _scores(scene: Scene) -> Array:
    return np.full(len(scene.prediction_class), np.nan) if scene.confidence is None else scene.confidence


def _spread(values: Array, places: Array, length: int, empty: float | None) -> Array:
    """A column that has the values at these places, and is empty elsewhere."""
    column = np.full(length, empty)
    column[places] = values
    return column


def _text(values: Array) -> pl.Series:
    return pl.Series(values.tolist(), dtype=pl.String)


def _numbers(values: Array) -> pl.Series:
    return pl.Series(values, nan_to_null=True)


def _keys(image: Array, *, true: bool) -> dict[str, pl.Series]:
    place_in_image = np.arange(len(image)) - np.searchsorted(image, image)
    return {
        "_sample": pl.Series(image),
        "_region": pl.Series(place_in_image),
        "_true": pl.Series(np.full(len(image), true)),
    }
