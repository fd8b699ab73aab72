"""How far the labels, and not the model, may be at fault."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from flawlens.detection.checking.leaks import Leaks
from flawlens.detection.checking.of_run import SuspectFailures
from flawlens.detection.sections.illustrations import SUSPECTS
from flawlens.report.filters import Filter, selected
from flawlens.report.section import Section
from flawlens.words import count, listing, percent

_WORDS = {
    "missed": ("miss", "misses"),
    "misclassified": ("wrong class", "wrong classes"),
    "false_alarm": ("false alarm", ""),
}


@dataclass(frozen=True)
class LabelDoubts(Section):
    template = "detection/label_doubts.html"
    anchor = "labels"

    failures: SuspectFailures | None
    leaks: Leaks | None

    @property
    def suspects(self) -> int:
        return sum(self.failures.suspects.values()) if self.failures else 0

    @property
    def shown(self) -> bool:
        return bool(self.suspects)

    @property
    def view(self) -> Filter:
        return selected(SUSPECTS)

    @property
    def text(self) -> str:
        assert self.failures
        kinds = listing(count(size, *_WORDS[outcome]) for outcome, size in self.failures.suspects.items() if size)
        share = percent(self.suspects / self.failures.failures)
        return (
            f"{self.suspects:,} of {count(self.failures.failures, 'failure')} ({share}) lie where the label is a "
            f"suspect: {kinds}. They count against the model here. flawlens check looks closer, and ranks them."
        )

    def summary(self) -> dict[str, Any]:
        failures = self.failures and {
            "failures": self.failures.failures,
            "suspects": self.suspects,
            **self.failures.suspects,
        }
        return {"suspects": failures, "leaks": self.leaks and self.leaks.to_dict()}

    def lines(self) -> Iterator[str]:
        if self.shown:
            yield "\nAre the labels right?"
            yield f"  {self.text}"
