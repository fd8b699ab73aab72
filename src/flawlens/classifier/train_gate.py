"""The gate of `train`, on verdicts that no stage or band was tuned on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from flawlens.classifier.verdicts import Rates, Verdicts
from flawlens.findings.limits import ErrorLimits, class_escapes
from flawlens.findings.parts import claim
from flawlens.gate import Check, Gate, Status
from flawlens.runtime.arrays import Array
from flawlens.words import count, listing, percent

_MOST = 0.5  # of the images of one kind
_AMONG_THE_GOOD = 0.9  # the quantile of the good images' risks under which a bad one does not stand out
_WEIGHT = {Status.PASSED: 0, Status.UNPROVEN: 1, Status.FAILED: 2}


@dataclass(frozen=True)
class Judged:
    """The images of the folds, or of the test."""

    verdicts: Verdicts
    sent: Array  #: to a person
    classes: tuple[str, ...]

    @cached_property
    def rates(self) -> Rates:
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
        labels, good = self.verdicts.labels, self.verdicts.good
        return {name: labels == at for at, name in enumerate(self.classes) if at != good and at in labels}


def gate(limits: ErrorLimits, folds: Judged, test: Judged | None, shipped: Judged) -> Gate:
    """The limits are judged on the test, or else on the folds.

    The rest can only speak against the model: the folds beside a test, and the `shipped` stage and band on the
    images that chose them.
    """
    judged = test or folds
    checks = [*_bounds(limits, judged), *_untested_classes(judged), *_not_looking(limits, judged, "")]
    if test:
        checks += [*_broken_in_the_folds(limits, folds), *_not_looking(limits, folds, " in the folds")]
    checks += _not_looking(limits, shipped, " with the band in the file")
    checks += _blind_classes([folds, test] if test else [folds])
    checks.append(_basis(judged, "--test" if test else "the folds"))

    weightiest: dict[str, Check] = {}
    for check in checks:
        earlier = weightiest.setdefault(check.name, check)
        if _WEIGHT[check.status] > _WEIGHT[earlier.status]:
            weightiest[check.name] = check
    remarks = tuple(text for name, text in _weak_classes(limits, judged) if f"class {name}" not in weightiest)
    return Gate(tuple(weightiest.values()), remarks=remarks)


def _weak_classes(limits: ErrorLimits, judged: Judged) -> Iterator[tuple[str, str]]:
    """The limit is on all bad images. Whoever signs should know of a class that clearly breaks it by itself."""
    for name, own in class_escapes(judged.passes, judged.bad_classes, judged.verdicts.group).items():
        if limits.max_escape is not None and own.low > limits.max_escape:
            yield name, f"Of class {name} alone, {own.events:,} of {own.rows:,} escape ({percent(own.value)})."


def _bounds(limits: ErrorLimits, judged: Judged) -> Iterator[Check]:
    bad, group = judged.verdicts.bad, judged.verdicts.group
    by_class = class_escapes(judged.passes, judged.bad_classes, group)
    for check in limits.checks(judged.rates.escapes, judged.rates.false_rejects, by_class):
        advice = ""
        if check.status is Status.UNPROVEN and check.name == "escapes":
            advice = _more_groups(judged.passes[bad], group[bad], limits.max_escape, "bad")
        elif check.status is Status.UNPROVEN and check.name == "false_rejects":
            advice = _more_groups(judged.rejects[~bad], group[~bad], limits.max_false_reject, "good")
        yield replace(check, text=check.text + advice)


def _more_groups(wrong: Array, group: Array, limit: float | None, kind: str) -> str:
    if not limit or not len(group):
        return ""
    group = np.unique(group, return_inverse=True)[1]
    more = claim(np.bincount(group, wrong), np.bincount(group), limit).groups
    return f" It would take at least {count(more, 'more group')} with {kind} images." if more else ""


def _untested_classes(judged: Judged) -> Iterator[Check]:
    if absent := [name for at, name in enumerate(judged.classes) if at not in judged.verdicts.labels]:
        yield Check("classes", Status.UNPROVEN, f"--test holds no image of class {listing(absent)}.")


def _not_looking(limits: ErrorLimits, judged: Judged, where: str) -> Iterator[Check]:
    """Any model meets a limit on escapes if it passes next to nothing, and one on false rejects if it passes all."""
    good, escapes = ~judged.verdicts.bad, judged.rates.escapes
    passed, sent, rejected = (int(fate[good].sum()) for fate in (judged.passes, judged.sent, judged.rejects))
    if sent + rejected > max(_MOST, limits.max_false_reject or 0) * good.sum():
        text = (
            f"It passes {passed:,} of {count(int(good.sum()), 'good image')}{where}, which is too few: "
            f"{sent:,} go to a person, and {rejected:,} are rejected."
        )
        yield Check("false_rejects", Status.FAILED, text)
    if limits.max_escape is None and escapes.value > _MOST:
        text = f"It passes {escapes.events:,} of {count(escapes.rows, 'bad image')}{where}."
        yield Check("escapes", Status.FAILED, text)


def _broken_in_the_folds(limits: ErrorLimits, folds: Judged) -> Iterator[Check]:
    """A test may be of easy lots. It does not outweigh folds that clearly break a limit."""
    sides = (
        ("escapes", folds.rates.escapes, limits.max_escape, "bad images escape"),
        ("false_rejects", folds.rates.false_rejects, limits.max_false_reject, "good images are rejected"),
    )
    for name, rate, limit, fate in sides:
        if limit is not None and rate.low > limit:
            seen = f"{rate.events:,} of {rate.rows:,} {fate} ({percent(rate.value)})"
            yield Check(name, Status.FAILED, f"In the folds {seen}, which is clearly over the limit.")


def _blind_classes(sets: list[Judged]) -> Iterator[Check]:
    """A band catches some images of a class that looks good to the model, but only as it catches good ones."""
    overlooked: dict[str, list[bool]] = {}
    for judged in sets:
        verdicts = judged.verdicts
        if verdicts.bad.all():
            continue
        like_good = verdicts.passed & (verdicts.risk <= np.quantile(verdicts.risk[~verdicts.bad], _AMONG_THE_GOOD))
        for name, rows in judged.bad_classes.items():
            overlooked.setdefault(name, []).extend(like_good[rows].tolist())
    for name, own in overlooked.items():
        if np.mean(own) > _MOST:
            text = f"It is blind to class {name}: {sum(own):,} of its {count(len(own), 'image')} score as good ones do."
            yield Check(f"class {name}", Status.FAILED, text)


def _basis(judged: Judged, source: str) -> Check:
    groups, review = count(len(np.unique(judged.verdicts.group)), "group"), judged.rates.review
    sent = f", with {percent(review.value)} of the images sent to a person" if review.events else ""
    return Check("basis", Status.PASSED, f"That is on the {groups} of {source}, if they fail independently{sent}.")
