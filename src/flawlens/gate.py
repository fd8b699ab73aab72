"""The one verdict of a gate. The exit code, the first sentence, the banner and summary.json all come from it."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any


class Status(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    UNPROVEN = "unproven"  #: the data cannot show it either way, which is no pass


@dataclass(frozen=True)
class Check:
    """One thing that a gate requires, and what the data say of it, in whole sentences."""

    name: str
    status: Status
    text: str


@dataclass(frozen=True)
class Gate:
    """A gate passes only if every one of its checks does."""

    checks: tuple[Check, ...]
    where: str = ""  #: what was judged, such as `at confidence 0.5`
    remarks: tuple[str, ...] = ()  #: sentences that follow the verdict and have no part in it

    @property
    def passed(self) -> bool:
        return bool(self.checks) and all(check.status is Status.PASSED for check in self.checks)

    @property
    def text(self) -> str:
        """The verdict, and the checks that decided it."""
        deciding = {status: [check.text for check in self.checks if check.status is status] for status in Status}
        where = f" {self.where}" if self.where else ""
        if self.passed:
            return " ".join([f"The gate passes{where}.", *deciding[Status.PASSED], *self.remarks])
        why = "" if deciding[Status.FAILED] else " for lack of evidence"
        reasons = [*deciding[Status.FAILED], *deciding[Status.UNPROVEN]]
        return " ".join([f"The gate fails{why}{where}.", *reasons, *self.remarks])

    def to_dict(self) -> dict[str, Any]:
        return {"passed": self.passed, "text": self.text, "checks": [vars(check) for check in self.checks]}
