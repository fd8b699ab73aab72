"""Cures in words."""

from flawlens.experiments.cures.cure import Cure, Cures, Verdict
from flawlens.experiments.cures.equal_alarms import Difference
from flawlens.words import listing, sentence

_MOST_NAMED = 3


def error_names(*, whole_images: bool) -> tuple[str, str]:
    return ("escapes", "false rejects") if whole_images else ("misses", "false alarms")


def effect(cure: Cure) -> str:
    """Such as `at equal false alarms, misses go from 40 to 33`."""
    misses, false_alarms = error_names(whole_images=cure.judge.whole_images)
    if cure.saves_false_alarms:
        return f"with no more {misses}, {false_alarms} go {_from_to(cure.false_alarms)}"
    return f"at equal {false_alarms}, {misses} go {_from_to(cure.misses)}"


def _from_to(difference: Difference) -> str:
    return f"from {difference.before:,.0f} to {difference.after:,.0f}"


def interval_text(difference: Difference) -> str:
    """An end that is just off zero does not read as zero."""
    low, high = (
        f"{end:+.1g}" if 1e-3 < abs(end) < 0.05 else f"{end:+.1f}" for end in (difference.low, difference.high)
    )
    return f"{low} to {high}"


def verdict_text(cure: Cure) -> str:
    return {Verdict.BETTER: "helps", Verdict.WORSE: "does harm", Verdict.UNCLEAR: "no clear change"}[cure.verdict]


def statement(cure: Cure) -> str:
    return f"{sentence(cure.treatment.title)} {verdict_text(cure)}: {effect(cure)}."


def gain(cures: Cures) -> str:
    if cures.winner:
        return statement(cures.winner)
    if not any(cures.as_it_is):
        return "The model makes no error on these images, so there is nothing to cure."
    return f"None of the {len(cures.tried)} changes that need no retraining clearly helps."


def harm(cures: Cures) -> str:
    """Empty if nothing clearly does any."""
    if not cures.harmful:
        return ""
    worst, *others = cures.harmful
    if not others:
        return statement(worst)
    verb = "does" if len(others) == 1 else "do"
    return f"{statement(worst)} So {verb} {listing((cure.treatment.title for cure in others), _MOST_NAMED)}."
