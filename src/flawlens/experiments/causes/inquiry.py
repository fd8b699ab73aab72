"""The whole experiment: share out the runs, make the trials, and tie the verdicts to the findings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from flawlens.experiments.causes import erasure, limits, repairs, verdicts
from flawlens.experiments.causes.erasure import Erasure
from flawlens.experiments.causes.limits import Limit
from flawlens.experiments.causes.plans import Plan, Trait, plans
from flawlens.experiments.causes.repairs import Response
from flawlens.experiments.causes.survey import Surveyed, survey
from flawlens.experiments.causes.verdicts import Cause, Proof
from flawlens.experiments.subject import Case, Subject
from flawlens.findings.evidence import Finding

RUNS_PER_IMAGE = 2 * len(Trait) + 1 + erasure.RUNS_PER_IMAGE + limits.RUNS_PER_IMAGE  #: at most

_REPAIR_SHARE = 0.62  # of the runs
_ERASURE_SHARE = 0.3  # of the rest
_WITH_MISSES = 0.75  # of the images that are repaired and spoilt, where there are enough of both kinds
_MOST_IMAGES = 150  # for each kind of trial; more would hardly narrow a bound
_MOST_SURVEYED = 300  # images
_FEWEST_SURVEYED = 30
_MOST_DEFECTS = 2000  # where images are crowded, the edits would otherwise cost more than the model

_MISSES = ("missed", "escape")  # the targets of the findings that repairs can test
#: A change of contrast moves these, but not to the found defects' values. So it can bear them out, and not refute them.
_BY_THE_WAY = ("sharpness", "brightness_mean", "brightness_mode", "brightness_unique", "brightness_range")
_FEATURES = {
    Trait.CONTRAST: " ".join(["contrast contrast_magnitude contrast_to_noise brightness_difference", *_BY_THE_WAY]),
    Trait.SIZE: "size length thickness",
    Trait.COLOUR: "hue_mean hue_mode hue_from_red hue_difference saturation_mean saturation_mode saturation_difference",
    Trait.POSITION: "position_x position_y border_distance",
    Trait.NEIGHBOURS: "nearest_distance neighbour_distance defects_in_image",
}
_TRAITS = {feature: trait for trait, features in _FEATURES.items() for feature in features.split()}
_TRAITS_IN_AUDIT = {"area_share": Trait.SIZE}  # its other columns, such as `contrast`, are of the whole image


@dataclass(frozen=True, kw_only=True)
class TriedFinding:
    """A finding, and the causes of the misses that it covers."""

    number: int
    finding: Finding
    causes: list[Cause]

    @property
    def of_misses(self) -> bool:
        return self.finding.target in _MISSES

    @property
    def named(self) -> list[Cause]:
        """The causes that its conditions point to."""
        return [cause for cause in self.causes if cause.trait in self._traits]

    @property
    def unedited(self) -> bool:
        """Whether it names something that no edit set, such as a class, a shape or the brightness."""
        if any(condition.feature in _BY_THE_WAY for condition in self.finding.conditions):
            return True
        return not self._traits <= {cause.trait for cause in self.causes}

    @property
    def verdict(self) -> Proof:
        untried = [Proof.UNCLEAR] if self.unedited else []
        return verdicts.common([*untried, *(cause.verdict for cause in self.named)])

    @property
    def _traits(self) -> set[Trait | None]:
        traits = _TRAITS if self.finding.terms.ours else _TRAITS_IN_AUDIT
        return {traits.get(condition.feature) for condition in self.finding.conditions}


@dataclass(frozen=True, kw_only=True)
class Inquiry:
    subject: Subject
    defects: list[Surveyed]
    plans: list[Plan]
    responses: list[Response]
    causes: list[Cause]  #: of all misses, the strongest first
    findings: list[TriedFinding]
    erasure: Erasure | None
    limits: list[Limit]


def inquire(subject: Subject) -> Inquiry:
    """Run the model at most `subject.runs` times."""
    labelled = [case for case in subject.cases if any(not region.crowd for region in case.defects)]
    per_image = sum(len(case.defects) for case in labelled) / max(len(labelled), 1)
    most = min(max(_MOST_DEFECTS / max(per_image, 1), _FEWEST_SURVEYED), _MOST_SURVEYED)
    surveyed = _favouring_misses(labelled, int(most))
    defects = survey(subject, surveyed)
    runs = subject.runs

    planned = plans(defects, whole_images=subject.judge.whole_images, seed=subject.seed)
    responses = []
    if planned:
        cost = repairs.runs_per_image(planned)
        cases = _favouring_misses(surveyed, _affordable(_REPAIR_SHARE * runs, cost))
        responses = repairs.run(subject, cases, planned)
        runs -= cost * len(cases)
    causes, *of_findings = verdicts.judge(responses, subject.misses_of_findings, subject.seed)
    findings = [
        TriedFinding(number=number, finding=finding, causes=own)
        for number, (finding, own) in enumerate(zip(subject.findings, of_findings, strict=True), start=1)
    ]

    with_found = [case for case in surveyed if case.outcome.found.any()]
    cases = with_found[: _affordable(_ERASURE_SHARE * runs, erasure.RUNS_PER_IMAGE)]
    erased = erasure.run(subject, cases)
    runs -= erasure.RUNS_PER_IMAGE * len(cases)

    least = []
    if erased and erased.found.verdict is not Proof.CONFIRMED:  # else any defect is found, however faint
        # A verdict on a whole image does not say which of several defects was seen.
        cases = [case for case in with_found if len(case.defects) == 1 or not subject.judge.whole_images]
        least = limits.run(subject, cases[: _affordable(runs, limits.RUNS_PER_IMAGE)], defects)
    return Inquiry(
        subject=subject,
        defects=defects,
        plans=planned,
        responses=responses,
        causes=[_with_findings(cause, findings) for cause in causes],
        findings=findings,
        erasure=erased,
        limits=least,
    )


def _affordable(runs: float, per_image: int) -> int:
    return min(int(runs / per_image), _MOST_IMAGES)


def _favouring_misses(cases: Sequence[Case], most: int) -> list[Case]:
    """So many of the cases, in their order. Verdicts rest on the misses, which are often few."""
    without = [case for case in cases if not case.outcome.misses]
    with_misses = [case for case in cases if case.outcome.misses][: max(int(_WITH_MISSES * most), most - len(without))]
    chosen = {case.name for case in (*with_misses, *without[: most - len(with_misses)])}
    return [case for case in cases if case.name in chosen]


def _with_findings(cause: Cause, findings: Sequence[TriedFinding]) -> Cause:
    """What causes one finding's misses is a cause, even if they are few of all."""
    if cause.verdict is Proof.CONFIRMED or cause.outdone_by:
        return cause
    for tried in findings:
        for own in tried.causes:
            if own.trait is cause.trait and own.verdict is Proof.CONFIRMED:
                return replace(own, finding=tried.number)
    return cause
