"""What `probe` gets for its question of why."""

from typing import TYPE_CHECKING

from flawlens.experiments.causes import wording
from flawlens.experiments.causes.inquiry import Inquiry, inquire
from flawlens.experiments.causes.sections import CausesSection, ErasureSection, LimitsSection
from flawlens.experiments.causes.verdicts import Proof
from flawlens.experiments.subject import Subject
from flawlens.experiments.trials import Trial
from flawlens.report.section import Section

if TYPE_CHECKING:
    from flawlens.report.gallery import Gallery


class Why:
    def __init__(self, inquiry: Inquiry) -> None:
        self.inquiry = inquiry
        self.causes = inquiry.causes
        self.headline = wording.headline(inquiry)
        self._causes = CausesSection(inquiry)
        self._erasure = ErasureSection(inquiry)
        self.sections: list[Section] = [self._causes, self._erasure, LimitsSection(inquiry)]

    @property
    def confirmed(self) -> list[str]:
        """The causes of the misses, the strongest first."""
        return [cause.trait.value for cause in self.causes if cause.verdict is Proof.CONFIRMED]

    @property
    def shortcut(self) -> bool:
        """Whether the model uses something other than the defects."""
        return self._erasure.shortcut

    @property
    def lead_strip(self) -> "Gallery | None":
        """The pictures that bear out the headline."""
        if self.shortcut:
            return self._erasure.galleries["erased"]
        return self._causes.galleries[f"{self.confirmed[0]} edits"] if self.confirmed else None

    @property
    def trials(self) -> list[Trial]:
        inquiry = self.inquiry
        return [
            *(trial for response in inquiry.responses for trial in response.trials),
            *(inquiry.erasure.trials if inquiry.erasure else ()),
            *(trial for limit in inquiry.limits for trial in limit.trials),
        ]


def why(subject: Subject) -> Why:
    """Run the model at most `subject.runs` times, and about 40 more when the pictures are drawn."""
    return Why(inquire(subject))
