"""The results by class: rates, AP, thresholds, the confusion matrix and the kinds of miss."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from flawlens.detection.evaluation import ClassResult
from flawlens.detection.sections.confusion import Confusion
from flawlens.report.section import Section
from flawlens.statistics.intervals import Rate
from flawlens.words import natural, sentence

if TYPE_CHECKING:
    from flawlens.detection.explanation import Explanation
    from flawlens.report.svg import Chart

_MOST_UNFOLDED = 12  # classes
_MISS_MEANINGS = {
    "low_confidence": "A prediction fits, but scored under the threshold",
    "merged": "Covered by a prediction that another defect took",
    "split": "Covered by several predictions, none enough alone",
    "mislocated": "A prediction touches it, but overlaps too little",
    "unseen": "No prediction in the file fits, and no kept one touches it",
}


@dataclass(frozen=True, kw_only=True)
class MissKind:
    name: str
    title: str
    meaning: str
    misses: int
    share: float


@dataclass(frozen=True)
class ResultsByClass(Section):
    template = "detection/classes.html"
    anchor = "results"
    link = "Results"

    COUNT_TITLES: ClassVar = {
        "missed": "Missed",
        "misclassified": "Wrong class",
        "false_alarm": "False alarms",
        "duplicate": "Duplicates",
        "escapes_without_luck": "Escapes without luck",
        "false_rejects": "False rejects",
    }

    result: "Explanation"

    @property
    def by_class(self) -> bool:
        return self.result.point.mode != "detection"

    @property
    def classes(self) -> list[ClassResult]:
        return sorted(self.result.evaluation.classes, key=lambda result: natural(result.name))

    @property
    def is_long(self) -> bool:
        return len(self.result.evaluation.classes) > _MOST_UNFOLDED

    @property
    def confusion(self) -> Confusion:
        return Confusion(self.result.evaluation, self.by_class)

    def miss_kinds(self) -> list[MissKind]:
        """The commonest first."""
        kinds = [
            MissKind(
                name=kind,
                title=sentence(kind.replace("_", " ")),
                meaning=_MISS_MEANINGS[kind],
                misses=misses,
                share=misses / max(self.result.counts["missed"], 1),
            )
            for kind, misses in self.result.evaluation.miss_kinds.items()
        ]
        return sorted(kinds, key=lambda kind: -kind.misses)

    def interval_chart(self, rate: Rate) -> "Chart":
        from flawlens.report import sparks

        return sparks.interval(rate)

    def summary(self) -> dict[str, Any]:
        evaluation = self.result.evaluation
        thresholds = self.result.class_thresholds
        return {
            "classes": [result.to_dict() for result in evaluation.classes],
            "confusion": evaluation.confusion,
            "miss_kinds": evaluation.miss_kinds,
            "average_precision": {
                "ap": evaluation.overall.ap,
                "ap50": evaluation.overall.ap50,
                "ap75": evaluation.ap75,
            },
            "predictions_beyond_ap_cap": evaluation.beyond_cap,
            "class_thresholds": thresholds and thresholds.to_dict(),
        }
