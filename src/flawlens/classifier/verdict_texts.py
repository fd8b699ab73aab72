"""A classifier's results in words, for the terminal and the report."""

import polars as pl

from flawlens.classifier.attention import FEWEST_GROUPS, Attention
from flawlens.classifier.networks.inspector import Card
from flawlens.classifier.verdicts import Rates
from flawlens.statistics.intervals import Rate, interval_text
from flawlens.words import at_most, count, listing, number, percent

_STAGES = {
    "network": "the network alone",
    "linear": "linear SVM",
    "poly": "degree-5 SVM",
    "tree": "decision tree",
    "xgboost": "XGBoost",
}


def stage(name: str) -> str:
    kind, _, heatmap = name.partition("+")
    return _STAGES[kind] + ("" if kind == "network" else " on scores and red ratio" if heatmap else " on scores")


def model(card: Card) -> dict[str, str]:
    passes = "" if card.good is None else f"; {card.classes[card.good]} passes"
    band = f"; risks from {number(card.band[0], 3)} to {number(card.band[1], 3)} go to a person" if card.band else ""
    if card.brightness:
        band += "; images of mean brightness under {:.0f} or over {:.0f} go to a person".format(*card.brightness)
    return {
        "Classes": f"{listing(card.classes, 20)}, in this order{passes}",
        "Input": str(card.recipe),
        "Heatmap": f"Grad-CAM at {card.layer} ({' x '.join(map(str, card.layer_size))})",
        "Verdict": stage(card.stage) + band,
    }


def counts(images: pl.DataFrame) -> dict[str, int]:
    return dict(images["verdict" if "verdict" in images else "predicted_label"].value_counts().sort(pl.nth(0)).rows())


def headline(images: pl.DataFrame, found: Rates | None) -> str:
    if found is None:
        fates = {"pass": "passed", "reject": "rejected", "review": "sent to a person"} if "verdict" in images else {}
        sizes = (f"{size:,} {fates.get(name, f'of class {name}')}" for name, size in counts(images).items())
        return f"{count(len(images), 'image')}: {listing(sizes, 10)}"
    sides = (found.escapes, "bad image", "passed"), (found.false_rejects, "good image", "rejected")
    told = [f"{rate.events:,} of {count(rate.rows, noun)} {verb}" for rate, noun, verb in sides if rate.rows]
    told += [f"{found.review.events:,} sent to a person"] * bool(told and found.review.events)
    return listing(told) or f"{found.accuracy.events:,} of {count(found.accuracy.rows, 'image')} got the right class"


def figures(found: Rates, unseen: bool) -> list[tuple[str, str, str]]:
    """A title, a value and its detail for each rate that has rows. Only unseen images give bounds."""

    def detail(rate: Rate, noun: str, one_sided: bool = False) -> str:
        bound = f"; at most {at_most(rate.high)}" if one_sided else f"; {interval_text(rate)}"
        return f"{rate.events:,} of {count(rate.rows, noun)}{bound * unseen}"

    rows = [
        ("Escapes", found.escapes, detail(found.escapes, "bad image", True)),
        ("False rejects", found.false_rejects, detail(found.false_rejects, "good image", True)),
        (
            "Right class, before review" if found.review.events else "Right class",
            found.accuracy,
            detail(found.accuracy, "image"),
        ),
    ]
    if found.review.events:
        rows.append(("Sent to a person", found.review, detail(found.review, "image")))
        rows.append(("Right where decided", found.decided_accuracy, detail(found.decided_accuracy, "image")))
    return [(title, percent(rate.value), text) for title, rate, text in rows if rate.rows]


SEEN = "The model may have trained on these images, so no bounds are given. If it did not, audit with --unseen."


def rates(found: Rates, unseen: bool) -> list[str]:
    return [f"{title}: {value} ({text})" for title, value, text in figures(found, unseen)] + [SEEN] * (not unseen)


def attention(found: Attention) -> str:
    lead = {
        "elsewhere": "The model does not look at the true area, so it may be right for the wrong reason.",
        "on_target": "The model looks at the true area.",
        "unclear": "These images cannot show whether the model looks at the true area.",
    }[found.verdict]
    spread = f"95% interval {number(found.low, 2)} to {number(found.high, 2)}"
    spread = spread if found.groups >= FEWEST_GROUPS else f"{count(found.groups, 'group')} cannot give an interval"
    return (
        f"{lead} On {count(found.images, 'rejected image')} it gets {percent(found.heat)} of the heat, against "
        f"{percent(found.chance)} by chance, and is {number(found.ratio, 2)} times as hot as the rest ({spread})."
    )
