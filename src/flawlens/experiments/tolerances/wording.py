"""Tolerances in words."""

import math
from collections.abc import Iterator

from flawlens.experiments import independence
from flawlens.experiments.causes.units import FEWEST_GROUPS
from flawlens.experiments.tolerances.ladders import amount_text, title
from flawlens.experiments.tolerances.tolerance import Level, Support, Tolerance, Tolerances
from flawlens.words import count, listing, number, percent, sentence

_MOST_NAMED = 2  # of the narrow tolerances, in the answer


def points(share: float) -> str:
    """A difference between two rates."""
    return f"{number(100 * share, 3)} points"


def rise_text(share: float | None) -> str:
    return "–" if share is None else f"{round(100 * share, 1) + 0:+.1f}"


def bound_text(share: float | None) -> str:
    """Rounded up, so that it stays a bound."""
    return "–" if share is None else f"{math.ceil(1000 * share) / 10:+.1f}"


def error_names(tolerances: Tolerances) -> tuple[str, str]:
    misses = "escapes" if tolerances.whole_images else "misses"
    return misses, "false rejects" if tolerances.on_good_images else "images with a false alarm"


def range_text(tolerance: Tolerance) -> str:
    change = tolerance.change
    if not tolerance.held:
        return "no drift at all"
    if change.neutral == change.low:
        return f"up to {amount_text(change, tolerance.high)}"
    if change.neutral == change.high:
        return f"down to {amount_text(change, tolerance.low)}"
    return f"{number(tolerance.low)} to {amount_text(change, tolerance.high)}"


def cost_text(tolerances: Tolerances, tolerance: Tolerance, level: Level) -> str:
    """Such as `at 1 px, misses go from 23% to 58%`."""
    misses, false_rejects = error_names(tolerances)
    errors = level.worst
    name = misses if errors is level.misses else false_rejects
    rates = f"from {percent(errors.old / errors.rows)} to {percent(errors.new / errors.rows)}"
    return f"at {amount_text(tolerance.change, level.amount)}, {name} go {rates}"


def beyond_text(tolerances: Tolerances, tolerance: Tolerance) -> str:
    costs = [cost_text(tolerances, tolerance, level) for level in tolerance.beyond]
    return sentence("; ".join(costs)) if costs else "Nothing further was tried"


def answer(tolerances: Tolerances) -> str:
    """For the first screen."""
    narrow = tolerances.narrow
    if not narrow:
        return _without_narrow(tolerances)
    first = narrow[0]
    assert first.harmful_drift is not None
    cost = cost_text(tolerances, first, first.harmful_drift)
    which = "the narrowest" if narrow[1:] else "a narrow"
    text = f"{sentence(title(first.change))} has {which} tolerance{range_remark(tolerances, first)}: {cost}."
    if others := [title(tolerance.change) + range_remark(tolerances, tolerance) for tolerance in narrow[1:]]:
        text += f" Also narrow: {listing(others, _MOST_NAMED)}."
    return f"{text} {_too_little(tolerances)}" if tolerances.too_little else text


def range_remark(tolerances: Tolerances, tolerance: Tolerance) -> str:
    """To follow the change's name, where the data bears a range."""
    return "" if tolerances.too_little else f" ({range_text(tolerance)})"


def _too_little(tolerances: Tolerances) -> str:
    return f"There is too little data for a range: {_hits(tolerances)}, and it takes {FEWEST_GROUPS}."


def _without_narrow(tolerances: Tolerances) -> str:
    if tolerances.too_little:
        return _too_little(tolerances)
    doubtful = [
        title(tolerance.change)
        for tolerance in tolerances.by_change.values()
        if any(level.is_drift for level in tolerance.levels if level.rise >= tolerance.margin)
    ]
    if doubtful:
        return f"No ordinary drift clearly does harm, but more data might show it for {listing(doubtful, 7)}."
    tried = listing((title(tolerance.change) for tolerance in tolerances.by_change.values()), 7)
    return f"An ordinary drift of {tried} raised errors by less than {points(tolerances.margin)}."


def _hits(tolerances: Tolerances) -> str:
    return f"the model finds defects in only {count(tolerances.groups_with_hits, 'independent part')} of the sample"


def caveats(tolerances: Tolerances) -> Iterator[str]:
    """Where the data is too little."""
    supports = [tolerances.support(tolerance) for tolerance in tolerances.by_change.values() if tolerance.held]
    if tolerances.too_little:
        yield f"Too little data: {_hits(tolerances)}. Put none of these ranges in a control plan."
    elif Support.ESTIMATED in supports:
        more = "more images (--runs)" if tolerances.is_sample else "more labelled groups"
        yield (
            f"Where a range is estimated, the data is too little to prove a rise of under {points(tolerances.margin)}. "
            f"Rely on its bound, or try {more}."
        )
    if few_groups := independence.caveat(tolerances.cases):
        yield few_groups
    if tolerances.on_good_images and all(case.bad for case in tolerances.cases):
        yield "No image is good, so false rejects were not tested."
