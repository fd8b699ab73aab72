"""A run as the report's viewer gets it: the predictions in the page, and what links each row to its regions."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from msgspec.structs import replace

from flawlens.detection.run import Run
from flawlens.imaging.samples import Sample
from flawlens.runtime.arrays import Array

_MOST_UNDER_THRESHOLD = 25_000  # predictions in the page; the slider ends at the lowest of them
_MOST_REGIONS = 60_000  # true and kept, for the page to hold them all and so have a slider


@dataclass(frozen=True)
class Browsing:
    run: Run

    @cached_property
    def _left_out(self) -> float | None:
        """The highest score that is not in the page."""
        scores = self.run.scene.confidence
        if scores is None:
            return None
        dropped = np.sort(scores[~self.run.kept])
        return float(dropped[-_MOST_UNDER_THRESHOLD - 1]) if len(dropped) > _MOST_UNDER_THRESHOLD else None

    @cached_property
    def _included(self) -> Array:
        scene = self.run.scene
        lowest = None if self._left_out is None else np.nextafter(self._left_out, np.inf)
        return np.asarray(self.run.kept | scene.kept(lowest))

    @cached_property
    def _place(self) -> Array:
        """Of each prediction, among those of its image that are in the page."""
        before = np.cumsum(self._included) - self._included
        image = self.run.scene.prediction_image
        return np.asarray(before - before[np.searchsorted(image, image)])

    @cached_property
    def samples(self) -> list[Sample]:
        samples = self.run.detections.labels.samples
        if self._included.all():
            return samples
        included = iter(self._included.tolist())
        return [replace(one, predictions=[region for region in one.predictions if next(included)]) for one in samples]

    def linked(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Rows that have `defects.KEYS` of this run, with the viewer's links and what became of their parts."""
        scene = self.run.scene
        sample = rows["_sample"].to_numpy()
        region = rows["_region"].fill_null(0).to_numpy()
        true = rows["_true"].to_numpy()
        predicted = ~true & rows["_region"].is_not_null().to_numpy()
        kept = np.flatnonzero(self.run.kept)

        prediction = np.full(len(rows), -1)
        prediction[true] = self._nearest_predictions()[np.searchsorted(scene.truth_image, sample[true]) + region[true]]
        first_kept = np.searchsorted(scene.prediction_image[kept], sample[predicted])
        prediction[predicted] = self._place[kept[first_kept + region[predicted]]]
        return rows.with_columns(
            _defect=pl.when("_true").then("_region"),
            _prediction=pl.Series(prediction).replace(-1, None),
            part_outcome=self.part_outcomes().gather(sample),
        )

    def _nearest_predictions(self) -> Array:
        """For each defect the place of its match, or of the best that scored too low, or of any that touches it."""
        scene = self.run.scene
        pairs = scene.pairs
        is_match = np.isin(np.arange(len(pairs.iou)), self.run.outcomes.pair)
        is_too_low = np.zeros_like(is_match)
        if scene.confidence is not None:
            is_too_low = scene.confidence[pairs.prediction] == self.run.outcomes.dropped_confidence[pairs.truth]
        best_first = np.lexsort((pairs.iou, self.run.kept[pairs.prediction], is_too_low, is_match))[::-1]
        best_first = best_first[self._included[pairs.prediction[best_first]]]
        defects, first = np.unique(pairs.truth[best_first], return_index=True)
        nearest = np.full(len(scene.truth_class), -1)
        nearest[defects] = self._place[pairs.prediction[best_first[first]]]
        return nearest

    def part_outcomes(self) -> pl.Series:
        """What became of each sample's part, if it went wrong."""
        parts = self.run.parts
        rejected = parts.having(self.run.kept)
        outcomes = np.full(len(rejected), None)
        outcomes[parts.bad & parts.undetected(self.run.kept)] = "stopped_by_luck"
        outcomes[parts.bad & ~rejected] = "escape"
        outcomes[parts.good & rejected] = "false_reject"
        return pl.Series(outcomes.tolist(), dtype=pl.String).gather(self.run.dataset.images.part)

    @cached_property
    def lowest_threshold(self) -> float | None:
        """That the page can judge. None without scores, or if there is too much for a slider."""
        scene = self.run.scene
        scores = scene.confidence
        if scores is None or len(scene.truth_class) + np.count_nonzero(self.run.kept) > _MOST_REGIONS:
            return None
        if self._left_out is None:
            return float(scores.min(initial=0))
        return float(scores[scores > self._left_out].min(initial=np.nextafter(scores.max(), np.inf)))

    def slider(self) -> dict[str, Any] | None:
        """What the page needs to judge any threshold; see matching.js."""
        scene = self.run.scene
        scores = scene.confidence
        if scores is None or self.lowest_threshold is None:
            return None
        parts = self.run.parts
        return {
            "lowest": self.lowest_threshold,
            "lowestScore": float(scores[self._included].min(initial=scores.max())),
            "highest": max(1.0, float(scores.max())),
            "classes": [scene.classes[index] for index in np.unique(scene.prediction_class).tolist()],
            "parts": "".join(np.select([parts.bad, parts.good], ["b", "g"], "n")),
            "images": self._overlaps(),
        }

    def _overlaps(self) -> dict[int, tuple[int, list[Any], list[int]]]:
        """By sample: its part, its pairs in the order of matching, and its predictions that lie on a defect."""
        run = self.run
        scene = run.scene
        part = run.dataset.images.part.tolist()
        with_regions = np.union1d(scene.truth_image, scene.prediction_image[self._included]).tolist()
        images: dict[int, tuple[int, list[Any], list[int]]] = {index: (part[index], [], []) for index in with_regions}

        ranked = scene.ranked_pairs(run.point.iou, self._included[scene.pairs.prediction])
        image = scene.truth_image[scene.pairs.truth[ranked]]
        columns = (
            scene.pairs.truth[ranked] - np.searchsorted(scene.truth_image, image),
            self._place[scene.pairs.prediction[ranked]],
            (scene.same_class | (not run.by_class))[ranked],
            scene.pairs.iou[ranked].round(4),
        )
        for index, *pair in zip(image.tolist(), *(column.tolist() for column in columns), strict=True):
            images[index][1].append(pair)
        on_defect = run.parts.on_defect & self._included
        for index, place in np.column_stack([scene.prediction_image, self._place])[on_defect].tolist():
            images[index][2].append(place)
        return images
