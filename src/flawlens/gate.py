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

    @property
    def passed(self) -> bool:
        return bool(self.checks) and all(check.status is Status.PASSED for check in self.checks)

    @property
    def text(self) -> str:
        """The verdict, and the checks that decided it."""
        if self.passed:
            return " ".join(["The gate passes.", *(check.text for check in self.checks)])
        failed = [check.text for check in self.checks if check.status is Status.FAILED]
        unproven = [check.text for check in self.checks if check.status is Status.UNPROVEN]
        return " ".join(["The gate fails." if failed else "The gate fails for lack of evidence.", *failed, *unproven])

    def to_dict(self) -> dict[str, Any]:
        return {"passed": self.passed, "text": self.text, "checks": [vars(check) for check in self.checks]}
