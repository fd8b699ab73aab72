"""The tables of true defects and of predictions."""

import numpy as np
import polars as pl

from flawlens.features.catalogue import FEATURES, PLACE_COLUMNS
from flawlens.features.image import NAMES
from flawlens.labels.matching import Outcomes, Scene
from flawlens.runtime.arrays import Array

#: Columns that lead from a row back to its region. They are never written.
KEYS = ("_sample", "_region", "_true")


def measurements(rows: Array) -> pl.DataFrame:
    """The columns of place and characteristics, from rows of `NAMES`."""
    measured = pl.DataFrame(rows, NAMES, orient="row").fill_nan(None)
    whole = [name for name, feature in FEATURES.items() if feature.whole]
    # Rounded here, so that a finding selects the same rows from the written table as from this one.
    return measured.select(pl.col(*PLACE_COLUMNS, *FEATURES).round(4)).cast(dict.fromkeys(whole, pl.Int64))


def regions(images: pl.DataFrame, image: Array, rows: Array, outcome: dict[str, pl.Series]) -> pl.DataFrame:
    """A row per region: its image and group, the `outcome` columns, its measurements and its image's metadata."""
    own = images[image]
    parts = own.select("image", "group"), pl.DataFrame(outcome), measurements(rows), own.drop("image", "group")
    return pl.DataFrame([column for part in parts for column in part])


def _text(values: Array, present: Array | bool = True) -> pl.Series:
    return pl.Series(np.where(present, values, None).tolist(), dtype=pl.String)  # type: ignore[call-overload]


def _keys(image: Array, true: bool) -> dict[str, pl.Series]:
    region = np.arange(len(image)) - np.searchsorted(image, image)
    return dict(zip(KEYS, map(pl.Series, (image, region, np.full(len(image), true))), strict=True))


def with_outcomes(
    images: pl.DataFrame,
    scene: Scene,
    result: Outcomes,
    truth: Array,
    predicted: Array,
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The tables of the true defects and of the kept predictions, from the measurements of each."""
    classes, pairs, found = np.array(scene.classes, dtype=object), scene.pairs, result.pair >= 0
    scores = np.full(len(result.prediction), np.nan) if scene.confidence is None else scene.confidence
    partner, iou = np.append(pairs.prediction, -1)[result.pair], np.append(pairs.iou, np.nan)[result.pair]
    called = np.append(classes[scene.prediction_class], np.array([None]))
    true = {
        "label": _text(classes[scene.truth_class]),
        "predicted_label": _text(called[partner]),
        "outcome": _text(result.truth),
        "detail": _text(result.detail),
        "iou": pl.Series(iou, nan_to_null=True),
        "confidence": pl.Series(np.append(scores, np.nan)[partner], nan_to_null=True),
        "dropped_confidence": pl.Series(result.dropped_confidence, nan_to_null=True),
    }
    kept = result.prediction != "dropped"
    label, overlap = np.full(len(kept), None), np.full(len(kept), np.nan)
    label[partner[found]], overlap[partner[found]] = classes[scene.truth_class[found]], iou[found]
    image = scene.prediction_image[kept]
    guessed = {
        "label": _text(label[kept]),
        "predicted_label": _text(called[:-1][kept]),
        "outcome": _text(result.prediction[kept]),
        "detail": _text(label[kept], False),
        "iou": pl.Series(overlap[kept], nan_to_null=True),
        "confidence": pl.Series(scores[kept], nan_to_null=True),
        "dropped_confidence": pl.Series(np.full(len(image), np.nan), nan_to_null=True),
    }
    return (
        regions(images, scene.truth_image, truth, true | _keys(scene.truth_image, True)),
        regions(images, image, predicted, guessed | _keys(image, False)),
    )


def combined(truth: pl.DataFrame, predictions: pl.DataFrame) -> pl.DataFrame:
    """A row per true defect and per unmatched prediction, image by image."""
    return pl.concat([truth, predictions.filter(pl.col("label").is_null())]).sort("_sample", maintain_order=True)
