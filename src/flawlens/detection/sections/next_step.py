"""How to go on from patterns to causes, where the predictions came from a model at hand."""

from collections.abc import Iterator
from dataclasses import dataclass

from flawlens.notes import Account
from flawlens.report.section import Section


@dataclass(frozen=True)
class NextStep(Section):
    template = "detection/next_step.html"
    anchor = "next"

    account: Account

    @property
    def command(self) -> str:
        return str(self.account.sides["predictions"].get("probe_command", ""))

    @property
    def shown(self) -> bool:
        return bool(self.command)

    def lines(self) -> Iterator[str]:
        if self.shown:
            yield "\nTo prove the causes by experiment on this model"
            yield f"  {self.command}"
