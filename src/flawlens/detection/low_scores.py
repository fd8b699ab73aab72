"""What lies under the threshold: the misses that a lower one would catch, and where the file's scores end."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from flawlens.detection.run import Run
from flawlens.runtime.arrays import Array
from flawlens.words import count, number, rounded_down, score_range

_EDGE = 10  # how many of the lowest scores show whether they end abruptly
_ALARMS_AT_EDGE = 2  # so many false alarms among those suggest that more lay below
_MANY_UNSEEN = 0.05  # and so does this share of defects with no prediction at all
_LEAST_GAP = 0.01  # between the threshold and the lowest score, for anything to be missing
_USUAL_CUT = 0.55  # exporters drop scores under 0.5 or less by default


@dataclass(frozen=True, kw_only=True)
class LowScores:
    missed: int
    under_threshold: list[float]  #: the scores of the misses that are only that, lowest first
    lowest: float  #: the lowest score in the file
    threshold: float  #: the lowest threshold in use
    cut: bool  #: the file seems to have been cut above the threshold, so it lacks predictions that would be kept
    complete: bool  #: every image or pixel has a score, so none can have been dropped

    @property
    def end(self) -> str:
        """The lowest score, as a threshold that keeps it."""
        return number(rounded_down(self.lowest, 3))

    @property
    def text(self) -> str:
        """The misses in a sentence or two."""
        if not self.missed:
            return ""
        scores = self.under_threshold
        floor = f" No prediction scores under {self.end}, so what lower thresholds would find is unknown."
        floor = "" if self.complete else floor
        if not scores:
            return f"No miss has a prediction that only scores too low.{floor}"
        spread = score_range(scores)
        if len(scores) > 2 and scores[0] < scores[-1]:
            spread += f" (median {number(rounded_down(float(np.median(scores)), 3))})"
        verb = "is" if len(scores) == 1 else "are"
        misses = count(self.missed, "miss", "misses")
        text = f"{len(scores):,} of {misses} {verb} only under the threshold, scoring {spread}."
        return text if len(scores) == self.missed else text + floor

    @property
    def caveat(self) -> tuple[str, ...]:
        """For a verdict on false rejects, since a cut does not always show."""
        if self.complete or self.lowest - self.threshold < _LEAST_GAP:
            return ()
        return (f"The file holds no score under {self.end}: if its export dropped any, nothing is claimed below that.",)

    @property
    def cut_text(self) -> str:
        return (
            f"The scores stop short at {self.end}, as if the file was cut there, so it does not show "
            f"what a threshold of {number(self.threshold)} would keep. Export the lower scores too, or state a "
            f"confidence of {self.end}."
        )

    def to_dict(self) -> dict[str, Any]:
        scores = self.under_threshold
        spread = {"lowest": scores[0], "median": float(np.median(scores)), "highest": scores[-1]} if scores else {}
        return {
            "misses_under_threshold": len(scores),
            "their_scores": spread,
            "lowest_in_file": self.lowest,
            "cut_above_threshold": self.cut,
        }


def of(run: Run) -> LowScores | None:
    """None where there are no scores."""
    scores = run.scene.confidence
    if scores is None:
        return None
    dropped = run.outcomes.dropped_confidence
    threshold = float(run.scene.limits(run.point.thresholds).min())
    complete = run.point.whole_images or run.detections.labels.from_maps
    return LowScores(
        missed=run.outcomes.counts()["missed"],
        under_threshold=np.sort(dropped[~np.isnan(dropped)]).tolist(),
        lowest=float(scores.min()),
        threshold=threshold,
        cut=not complete and _seems_cut(run, scores, threshold),
        complete=complete,
    )


def _seems_cut(run: Run, scores: Array, threshold: float) -> bool:
    """A model's own scores thin out towards their end. Those of a cut file crowd against it, errors among them."""
    edge = np.argsort(scores, kind="stable")[:_EDGE]
    lowest = scores.min()
    width = np.ptp(scores[edge])
    if len(edge) < _EDGE or not width or lowest - threshold < max(2 * width, _LEAST_GAP):
        return False
    alarms_at_edge = np.count_nonzero(run.outcomes.prediction[edge] == "false_alarm") >= _ALARMS_AT_EDGE
    defects_unseen = (run.outcomes.detail == "unseen").mean() >= _MANY_UNSEEN
    return bool(alarms_at_edge or (defects_unseen and lowest <= _USUAL_CUT))
