"""Which columns of the table of defects the report's viewer shows, and under which headings."""

from collections.abc import Callable, Mapping, Sequence

import polars as pl
from msgspec.structs import replace

from flawlens.detection.browsing import Browsing
from flawlens.detection.crops import Cropper
from flawlens.detection.run import Run
from flawlens.features.catalogue import FEATURES, PLACE_COLUMNS
from flawlens.findings.evidence import Finding
from flawlens.report.filters import Selection
from flawlens.report.viewer import LINKS, Viewer
from flawlens.runtime.arrays import Array

_MOST_METADATA = 12  # columns, beside those that findings name

_TITLES = {
    "change": "Change",
    "outcome": "Outcome",
    "detail": "Kind of miss",
    "label": "True class",
    "predicted_label": "Predicted",
    "confidence": "Score",
    "dropped_confidence": "Score under threshold",
    "iou": "IoU",
    "candidate_outcome": "New outcome",
    "candidate_detail": "New kind of miss",
    "candidate_predicted_label": "New class",
    "candidate_confidence": "New score",
    "candidate_dropped_confidence": "New score under threshold",
    "old_part_outcome": "Its part, by the old model",
    "part_outcome": "Its part",
    "findings": "Finding",
    "size": "Area (px)",
    "contrast": "Signed contrast",
}
_OLD_TITLES = {
    "outcome": "Old outcome",
    "detail": "Old kind of miss",
    "predicted_label": "Old class",
    "confidence": "Old score",
    "dropped_confidence": "Old score under threshold",
    "iou": "Old IoU",
    "part_outcome": "Its part, by the new model",
}
_WORDS = ("change", "outcome", "detail", "candidate_outcome", "candidate_detail", "old_part_outcome", "part_outcome")


def build(
    rows: pl.DataFrame,
    cropper: Cropper,
    findings: Sequence[Finding],
    *,
    old: Run | None,
    selections: Mapping[str, Selection],
    extra_work: Mapping[int, Callable[[Array], object]],
) -> Viewer:
    """With an `old` run, the rows are those of a comparison, and the cropper is the new model's."""
    run = cropper.run
    assert run
    browsing = Browsing(run)
    samples = [
        replace(sample, image=held.image) if held.file else sample  # the demo moves its files
        for sample, held in zip(browsing.samples, cropper.samples, strict=True)
    ]
    model = "candidate_" if old else ""
    is_old_alarm = ~pl.col("_true") & pl.col(f"{model}outcome").is_null()
    linked = browsing.linked(
        rows.with_columns(
            _region=pl.when(~is_old_alarm).then("_region"),
            _earlier=pl.when(is_old_alarm).then("_region"),
            _suggested=pl.when(pl.col(f"{model}outcome") == "misclassified").then(f"{model}predicted_label"),
        )
    )
    if old:
        linked = linked.with_columns(old_part_outcome=Browsing(old).part_outcomes().gather(rows["_sample"]))
    named = [condition.feature for finding in findings for condition in finding.conditions]
    images = run.dataset.images.table.drop("image")
    own = [name for name in dict.fromkeys([*_TITLES, *named, *PLACE_COLUMNS]) if name in linked and name not in images]
    metadata = [name for place, name in enumerate(images.columns) if place <= _MOST_METADATA or name in named]
    titles = {name: FEATURES[name].title.capitalize() for name in named if name in FEATURES} | _TITLES
    return Viewer(
        rows=pl.DataFrame([linked[name] for name in (*own, *LINKS)]),
        samples=samples,
        about_images=pl.DataFrame([images[name] for name in metadata if name not in own]),
        name="defects",
        filters=["change", f"{model}outcome", "label", f"{model}detail", "part_outcome", "findings"],
        caption=[
            "change",
            f"{model}outcome",
            "label",
            f"{model}predicted_label",
            f"{model}detail",
            f"{model}confidence",
            f"{model}dropped_confidence",
        ],
        titles=titles | _OLD_TITLES if old else titles,
        words=_WORDS,
        selections=selections,
        parts=run.dataset.images.part,
        thresholds=run.point.thresholds,
        earlier=[sample.predictions for sample in old.samples] if old else (),
        marking="images" if run.point.whole_images else "regions",
        slider=None if old else browsing.slider(),
        bits=run.dataset.bits,
        workers=run.dataset.inputs.workers,
        decoded=cropper.samples,
        extra_work=extra_work,
    )
