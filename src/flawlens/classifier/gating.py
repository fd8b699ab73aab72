"""The gates of `train` and `audit`, on verdicts that no stage or band was tuned on."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property

import numpy as np

from flawlens.classifier.attention import Attention, Focus
from flawlens.classifier.inspector import Target
from flawlens.classifier.verdicts import VerdictRates, Verdicts
from flawlens.findings.limits import ErrorLimits, class_escapes
from flawlens.findings.parts import claim
from flawlens.gate import Check, Gate, Status
from flawlens.runtime.arrays import Array, renumbered
from flawlens.statistics.intervals import Rate
from flawlens.words import count, listing, percent

_MOST = 0.5  # more than this share of the images of one kind is most of them
_AMONG_THE_GOOD = 0.9  # the quantile of the good images' risks under which a bad one does not stand out
_GRAVITY = {Status.PASSED: 0, Status.UNPROVEN: 1, Status.FAILED: 2}


@dataclass(frozen=True)
class JudgedImages:
    """The labelled images of the folds, of the test, or of an audit."""

    verdicts: Verdicts
    sent: Array  #: to a person
    classes: tuple[str, ...]

    @cached_property
    def rates(self) -> VerdictRates:
        return self.verdicts.rates(self.sent)

    @property
    def passes(self) -> Array:
        return np.asarray(self.verdicts.passed & ~self.sent)

    @property
    def rejects(self) -> Array:
        return np.asarray(~self.verdicts.passed & ~self.sent)

    @property
    def bad_classes(self) -> dict[str, Array]:
        """The images of each that has any."""
        labels = self.verdicts.labels
        bad = {code: name for code, name in enumerate(self.classes) if code != self.verdicts.good}
        return {name: labels == code for code, name in bad.items() if code in labels}

    @cached_property
    def escapes_by_class(self) -> dict[str, Rate]:
        return class_escapes(self.passes, self.bad_classes, self.verdicts.group)


def of_training(limits: ErrorLimits, folds: JudgedImages, test: JudgedImages | None, shipped: JudgedImages) -> Gate:
    """The limits are judged on the test, or else on the folds.

    The rest can only speak against the model: the folds beside a test, and the `shipped` stage and band on the
    images that chose them.
    """
    judged = test or folds
    checks = [*_bounds(limits, judged), *_untested_classes(judged, "--test holds no image")]
    checks += _too_few_pass(limits, judged, "")
    if test:
        checks += _broken_in_the_folds(limits, folds)
        checks += _too_few_pass(limits, folds, " in the folds")
    checks += _too_few_pass(limits, shipped, " with the band in the file")
    checks += _blind_classes([folds, test] if test else [folds])
    checks.append(_basis(judged, "--test" if test else "the folds"))
    return _gate(checks, limits, judged)


def of_audit(limits: ErrorLimits, judged: JudgedImages, *, unseen: bool, attention: Attention | None) -> Gate:
    """Images that the model may have learnt from can only speak against it."""
    checks = [*_bounds(limits, judged), *_untested_classes(judged, "There is no image")]
    checks += _too_few_pass(limits, judged, "")
    checks += [*_blind_classes([judged]), _basis(judged, "these images")]
    if attention and attention.verdict is Focus.ELSEWHERE:
        text = "Its heat misses the true area, so it may be right for the wrong reason."
        checks.append(Check("attention", Status.FAILED, text))
    if not unseen:
        text = "The model may have trained on these images. If it did not, say so with --unseen."
        checks.append(Check("basis", Status.UNPROVEN, text))
    return _gate(checks, limits, judged)


def target(limits: ErrorLimits, gate: Gate | None) -> Target | None:
    """What an inspector records of its gate."""
    return Target(**asdict(limits), met=gate.passed, text=gate.text) if gate else None


def _gate(checks: list[Check], limits: ErrorLimits, judged: JudgedImages) -> Gate:
    by_name = _gravest(checks)
    remarks = [text for name, text in _weak_classes(limits, judged).items() if f"class {name}" not in by_name]
    remarks += limits.without_limit(judged.rates.escapes, judged.rates.false_rejects)
    return Gate(tuple(by_name.values()), remarks=tuple(remarks))


def _gravest(checks: Iterable[Check]) -> dict[str, Check]:
    """Of the checks of each name, the first that is as grave as any."""
    by_name: dict[str, Check] = {}
    for check in checks:
        earlier = by_name.setdefault(check.name, check)
        if _GRAVITY[check.status] > _GRAVITY[earlier.status]:
            by_name[check.name] = check
    return by_name


def _tally(rate: Rate, what_happens: str) -> str:
    return f"{rate.events:,} of {rate.rows:,} {what_happens} ({percent(rate.value)})"


def _clearly_over(rate: Rate, limit: float | None) -> bool:
    return limit is not None and rate.low > limit


def _weak_classes(limits: ErrorLimits, judged: JudgedImages) -> dict[str, str]:
    """The limit is on all bad images. Whoever signs should know of a class that clearly breaks it by itself."""
    return {
        name: f"Of class {name} alone, {_tally(escapes, 'escape')}."
        for name, escapes in judged.escapes_by_class.items()
        if _clearly_over(escapes, limits.max_escape)
    }


def _bounds(limits: ErrorLimits, judged: JudgedImages) -> Iterator[Check]:
    bad = judged.verdicts.bad
    group = judged.verdicts.group
    for check in limits.checks(judged.rates.escapes, judged.rates.false_rejects, judged.escapes_by_class):
        advice = ""
        if check.status is Status.UNPROVEN and check.name == "escapes":
            advice = _more_groups(judged.passes[bad], group[bad], limits.max_escape, "bad")
        elif check.status is Status.UNPROVEN and check.name == "false_rejects":
            advice = _more_groups(judged.rejects[~bad], group[~bad], limits.max_false_reject, "good")
        yield replace(check, text=check.text + advice)


def _more_groups(wrong: Array, group: Array, limit: float | None, kind: str) -> str:
    if not limit or not len(group):
        return ""
    group = renumbered(group)
    more = claim(np.bincount(group, wrong), np.bincount(group), limit).groups
    return f" It would take at least {count(more, 'more group')} with {kind} images." if more else ""


def _untested_classes(judged: JudgedImages, lacking: str) -> Iterator[Check]:
    absent = [name for code, name in enumerate(judged.classes) if code not in judged.verdicts.labels]
    if absent:
        yield Check("classes", Status.UNPROVEN, f"{lacking} of class {listing(absent)}.")


def _too_few_pass(limits: ErrorLimits, judged: JudgedImages, where: str) -> Iterator[Check]:
    """Any model meets a limit on escapes if it passes next to nothing."""
    good = ~judged.verdicts.bad
    total = int(good.sum())
    sent = int(judged.sent[good].sum())
    rejected = int(judged.rejects[good].sum())
    if sent + rejected > max(_MOST, limits.max_false_reject or 0) * total:
        text = (
            f"It passes {total - sent - rejected:,} of {count(total, 'good image')}{where}, which is too few: "
            f"{sent:,} go to a person, and {rejected:,} are rejected."
        )
        yield Check("false_rejects", Status.FAILED, text)


def _broken_in_the_folds(limits: ErrorLimits, folds: JudgedImages) -> Iterator[Check]:
    """A test may be of easy lots. It does not outweigh folds that clearly break a limit."""
    sentence = "In the folds {}, which is clearly over the limit."
    if _clearly_over(folds.rates.escapes, limits.max_escape):
        tally = _tally(folds.rates.escapes, "bad images escape")
        yield Check("escapes", Status.FAILED, sentence.format(tally))
    if _clearly_over(folds.rates.false_rejects, limits.max_false_reject):
        tally = _tally(folds.rates.false_rejects, "good images are rejected")
        yield Check("false_rejects", Status.FAILED, sentence.format(tally))


def _blind_classes(sets: list[JudgedImages]) -> Iterator[Check]:
    """A band catches some images of a class that looks good to the model, but only as it catches good ones."""
    overlooked: dict[str, list[bool]] = defaultdict(list)
    for judged in sets:
        verdicts = judged.verdicts
        if verdicts.bad.all():
            continue
        usual_risk = np.quantile(verdicts.risk[~verdicts.bad], _AMONG_THE_GOOD)
        looks_good = verdicts.passed & (verdicts.risk <= usual_risk)
        for name, rows in judged.bad_classes.items():
            overlooked[name] += looks_good[rows].tolist()
    for name, flags in overlooked.items():
        if np.mean(flags) > _MOST:
            share = f"{sum(flags):,} of its {count(len(flags), 'image')}"
            yield Check(f"class {name}", Status.FAILED, f"It is blind to class {name}: {share} score as good ones do.")


def _basis(judged: JudgedImages, source: str) -> Check:
    groups = count(len(np.unique(judged.verdicts.group)), "group")
    review = judged.rates.review
    sent = f", with {percent(review.value)} of the images sent to a person" if review.events else ""
    return Check("basis", Status.PASSED, f"That is on the {groups} of {source}, if they fail independently{sent}.")
