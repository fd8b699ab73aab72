"""A classifier's results in words, for the terminal and the report."""

from dataclasses import dataclass

import polars as pl

from flawlens.classifier import image_table
from flawlens.classifier.attention import FEWEST_GROUPS, Attention, Focus
from flawlens.classifier.image_table import Disposition
from flawlens.classifier.inspector import Card, Target
from flawlens.classifier.networks.stage_names import NETWORK, kind_of, uses_heatmap
from flawlens.classifier.verdicts import VerdictRates
from flawlens.report.filters import Filter, selected
from flawlens.statistics.intervals import Rate, interval_text
from flawlens.words import at_most, count, listing, number, percent

WITH_BOUNDS = "Bounds are at 95%, and allow for images of one group failing together."
WITHOUT_BOUNDS = (
    "The model may have trained on these images, so no bounds are given. If it did not, audit with --unseen."
)
NO_GUARD = (
    "This inspector has no guard, so a frame with no part in it may pass. "
    "Make it again with train or audit --export, on images of the line."
)

#: The viewer's selection of the images whose predicted class is right, whether or not a person then looks.
NAMED_RIGHT = "named_right"

_STAGE_KINDS = {"linear": "linear SVM", "poly": "degree-5 SVM", "tree": "decision tree", "xgboost": "XGBoost"}
_DISPOSITIONS = {Disposition.PASS: "passed", Disposition.REJECT: "rejected", Disposition.REVIEW: "sent to a person"}
_FOCUS = {
    Focus.ELSEWHERE: "The model does not look at the true area, so it may be right for the wrong reason.",
    Focus.ON_TARGET: "The model looks at the true area.",
    Focus.UNCLEAR: "These images cannot show whether the model looks at the true area.",
}


def stage(name: str) -> str:
    if name == NETWORK:
        return "the network alone"
    inputs = "scores and red ratio" if uses_heatmap(name) else "scores"
    return f"{_STAGE_KINDS[kind_of(name)]} on {inputs}"


def model_facts(card: Card) -> dict[str, str]:
    classes = f"{listing(card.classes, 20)}, in this order"
    if card.good is not None:
        classes += f"; {card.good_name} passes"
    verdict = stage(card.stage)
    low, high = card.band or (0, 0)
    if low < high:
        verdict += f"; risks from {number(low, 3)} to {number(high, 3)} go to a person"
    if card.brightness:
        darkest, brightest = card.brightness
        verdict += f"; images of mean brightness under {darkest:.0f} or over {brightest:.0f} go to a person"
    facts = {
        "Classes": classes,
        "Input": str(card.recipe),
        "Heatmap": f"from {card.layer} ({' x '.join(map(str, card.layer_size))})",
        "Verdict": verdict,
    }
    if card.guard_images:
        facts["Guard"] = f"a frame unlike the {count(card.guard_images, 'image')} that it knows goes to a person"
    if card.target:
        facts["Target"] = f"{_limits(card.target)}: {'met' if card.target.met else 'not met'}"
    return facts


def missed_target(target: Target) -> str:
    return f"This inspector did not meet its target of {_limits(target)} when it was made: “{target.text}”"


def _limits(target: Target) -> str:
    limits = {"escapes": target.max_escape, "false rejects": target.max_false_reject}
    return listing(f"at most {number(100 * share)}% {kind}" for kind, share in limits.items() if share)


def headline(images: pl.DataFrame, rates: VerdictRates | None) -> str:
    if rates is None:
        return _headline_without_labels(images)
    parts = []
    if rates.escapes.rows:
        parts.append(f"{_tally(rates.escapes, 'bad image')} passed")
    if rates.false_rejects.rows:
        parts.append(f"{_tally(rates.false_rejects, 'good image')} rejected")
    if not parts:
        return f"{_tally(rates.accuracy, 'image')} got the right class"
    if rates.review.events:
        parts.append(f"{rates.review.events:,} sent to a person")
    return listing(parts)


def _headline_without_labels(images: pl.DataFrame) -> str:
    counts = image_table.counts(images)
    if "verdict" in images:
        parts = [f"{size:,} {_DISPOSITIONS[Disposition(verdict)]}" for verdict, size in counts.items()]
    else:
        parts = [f"{size:,} of class {name}" for name, size in counts.items()]
    return f"{count(len(images), 'image')}: {listing(parts, 10)}"


def _tally(rate: Rate, noun: str) -> str:
    return f"{rate.events:,} of {count(rate.rows, noun)}"


@dataclass(frozen=True, kw_only=True)
class RateFigure:
    """One rate, as a summary shows it."""

    title: str
    value: str
    detail: str
    alarming: bool
    view: Filter | None  #: the images that it counts

    @property
    def line(self) -> str:
        return f"{self.title}: {self.value} ({self.detail})"


def figures(rates: VerdictRates, *, bounds: bool) -> list[RateFigure]:
    """Each rate that has rows."""
    shown = []

    def add(
        title: str, rate: Rate, noun: str, view: Filter, *, one_sided: bool = False, alarming: bool = False
    ) -> None:
        if not rate.rows:
            return
        detail = _tally(rate, noun)
        if bounds:
            detail += f"; at most {at_most(rate.high)}" if one_sided else f"; {interval_text(rate)}"
        value = percent(rate.value)
        shown.append(
            RateFigure(title=title, value=value, detail=detail, alarming=alarming, view=view if rate.events else None)
        )

    add("Escapes", rates.escapes, "bad image", {"outcome": "escape"}, one_sided=True, alarming=rates.escapes.events > 0)
    add("False rejects", rates.false_rejects, "good image", {"outcome": "false_reject"}, one_sided=True)
    if rates.review.events:
        add("Right class, before review", rates.accuracy, "image", selected(NAMED_RIGHT))
        add("Sent to a person", rates.review, "image", {"outcome": "review"})
        add("Right where decided", rates.decided_accuracy, "image", {"outcome": "correct"})
    else:
        add("Right class", rates.accuracy, "image", {"outcome": "correct"})
    return shown


def next_steps(rates: VerdictRates | None, found: Attention | None, card: Card) -> list[str]:
    """What to do where no finding has advice."""
    if rates is None:
        return ["Look at the images that did not pass, and at some that did: without labels, no rate is known."]
    steps = []
    if found and found.verdict is Focus.UNCLEAR and found.coarse:
        steps.append("The heatmap has too few cells. Audit the network again with an earlier, finer --layer.")
    if found and found.verdict is Focus.ELSEWHERE:
        steps.append("Find what the heatmaps mark in place of the defect, crop or vary it, and train again.")
    if rates.decided_accuracy.events < rates.decided_accuracy.rows:
        steps.append(
            "Go through the wrong verdicts, and mark those where the label is wrong. flawlens check ranks them."
        )
    if rates.escapes.events:
        option = "a lower --max-escape" if card.target and card.target.max_escape else "--max-escape"
        steps.append(f"For fewer escapes, flawlens train with {option} sends the doubtful images to a person.")
    return steps


def attention(found: Attention) -> str:
    spread = f"95% interval {number(found.low, 2)} to {number(found.high, 2)}"
    if found.groups < FEWEST_GROUPS:
        spread = f"{count(found.groups, 'group')} cannot give an interval"
    focus = _FOCUS[found.verdict]
    if found.verdict is Focus.UNCLEAR and found.coarse:
        focus = "The heatmap is too coarse to show whether the model looks at the true area."
    return (
        f"{focus} On {count(found.images, 'rejected image')} it gets {percent(found.heat)} of the "
        f"heat, against {percent(found.chance)} by chance, and is {number(found.ratio, 2)} times as hot as the rest "
        f"({spread})."
    )
