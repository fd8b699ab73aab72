"""An inspector's verdicts on a set of images, and whether it looks at the right place."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import polars as pl

from flawlens.classifier import attention, class_labels, heatmaps, inspection, verdict_texts, wrong_verdicts
from flawlens.classifier.attention import Attention
from flawlens.classifier.class_labels import Known, Labelled
from flawlens.classifier.inspection import LOOKS, Look, Seen
from flawlens.classifier.networks.inspector import Card, Reading
from flawlens.classifier.verdicts import Rates, Verdicts
from flawlens.classifier.wrong_verdicts import WrongVerdicts
from flawlens.imaging import thumbnails
from flawlens.imaging.image_set import ImageSet
from flawlens.notes import Account
from flawlens.report.result import Result
from flawlens.runtime.arrays import Array
from flawlens.runtime.parallel import threads

_SHOWN, _MOST_PICTURES = 24, 400


@dataclass(frozen=True, repr=False)
class Audit(Result):
    """The result of `audit` and of `predict`."""

    command: str
    images: pl.DataFrame  #: the rows of images.csv
    verdicts: Verdicts | None  #: of the labelled images, if any
    rates: Rates | None
    unseen: bool
    attention: Attention | None
    reasons: WrongVerdicts
    mean_heat: dict[str, Array]  #: by predicted class
    look: Look
    pictures: ImageSet
    seed: int
    export: bytes = b""  #: the inspector to write

    @property
    def card(self) -> Card:
        return self.look.inspector.card

    @property
    def account(self) -> Account:
        return self.pictures.account

    def heatmaps(self, names: Iterable[str] | None = None) -> dict[str, Array]:
        """The heatmaps of these images, or of all, from 0 to 1 and at the size of the model's input."""
        wanted = list(self.images["image"] if names is None else names)
        return self.pictures.revisit(lambda *image: self.look.read(*image).heatmap, wanted, "Heatmaps")

    @property
    def confusion(self) -> list[list[int]]:
        """True by predicted class, of the images that the model decides. With `sent_by_class`, that is all of them."""
        decided = self.images.filter(pl.col("outcome") != "review").group_by("label", "predicted_label").len()
        sizes = {(true, called): size for true, called, size in decided.rows()}
        return [[sizes.get((true, called), 0) for called in self.card.classes] for true in self.card.classes]

    @property
    def sent_by_class(self) -> list[int]:
        sent = self.images.filter(outcome="review")["label"]
        return [int((sent == name).sum()) for name in self.card.classes]

    def summary(self) -> dict[str, Any]:
        own = {
            "command": self.command,
            "seed": self.seed,
            "model": msgspec.to_builtins(self.card),
            "images": len(self.images),
            "counts": verdict_texts.counts(self.images),
            "empty_heatmaps": int((self.images["red_ratio"] == 0).sum()),
            "unseen": self.unseen,
            "rates": self.rates and self.rates.to_dict(),
            "confusion": self.rates and self.confusion,
            "sent_to_a_person": self.rates and self.sent_by_class,
            "attention": self.attention and asdict(self.attention) | {"verdict": self.attention.verdict},
        }
        if self.rates and not self.unseen:  # on images that the model may know, they would bound nothing
            own["rates"] = {name: rate | {"low": None, "high": None} for name, rate in self.rates.to_dict().items()}
        return (
            own
            | self.reasons.causes.to_dict()
            | {"left_out": self.reasons.causes.left_out, "read": self.account.to_dict()}
        )

    def tables(self) -> dict[str, pl.DataFrame]:
        return {"images.csv": self.images}

    def write(self, folder: Path) -> None:
        super().write(folder)
        if self.export:
            (folder / "inspector.onnx").write_bytes(self.export)

    def lines(self) -> Iterator[str]:
        yield from self.account.lines(self.reasons.causes.left_out)
        yield from (f"  {title}: {text}" for title, text in verdict_texts.model(self.card).items())
        yield f"\n{verdict_texts.headline(self.images, self.rates)}"
        if self.rates:
            yield from (f"  {line}" for line in verdict_texts.rates(self.rates, self.unseen))
        if self.attention:
            yield f"  {verdict_texts.attention(self.attention)}"
        yield from (f"  {at}. {finding.text}" for at, finding in enumerate(self.reasons.causes.findings, start=1))

    def worst_first(self) -> pl.DataFrame:
        """Escapes, other wrong verdicts, right ones whose heat misses the true area, then the least certain."""
        rank = {"escape": 0, "false_reject": 1, "wrong_class": 1}
        top = pl.max_horizontal(pl.col(f"score_{name}") for name in self.card.classes)
        kind = pl.col("outcome").replace_strict(rank, default=2) if self.rates else pl.lit(2)
        order = [pl.col("_kind"), pl.when(pl.col("_kind") < 2).then(-top)]
        if "heat_on_area" in self.images:
            order.append(pl.when(pl.col("heat_on_area") < pl.col("area_share")).then(pl.col("heat_on_area")))
        if "verdict" in self.images and not self.rates:
            order.append(pl.col("verdict") == "pass")
        return self.images.with_columns(kind.alias("_kind")).sort([*order, top], nulls_last=True, maintain_order=True)

    def page(self) -> dict[str, Any]:
        """What the templates need beside the result."""
        ranked = self.worst_first()
        shown = ranked.filter(pl.int_range(pl.len()).over("_kind") < _SHOWN // (2 if self.rates else 1))
        examples = self.reasons.examples
        most = min(_MOST_PICTURES, thumbnails.SPARE_PIXELS // math.prod(self.pictures.first().shape[:2]))
        wanted = {*shown["image"], *ranked["image"][:most], *(name for some in examples for name in some)}
        drawn = self.pictures.revisit(self.look.pictures, wanted, "Drawing pictures")
        rows = {row["image"]: row for row in ranked.filter(pl.col("image").is_in(list(drawn))).iter_rows(named=True)}
        recipe = self.card.recipe
        return {
            "texts": verdict_texts,
            "drawn": drawn,
            "worst": [rows[name] for name in shown["image"] if name in rows],
            "examples": [[rows[name] for name in some if name in rows] for some in examples],
            "linked": {name: overlay for name, (_, overlay) in drawn.items()},
            "scatter": heatmaps.scatter(self.images, self.card.classes, self.card.good, drawn),
            "mean_heat": {name: heatmaps.mean(heat, recipe) for name, heat in list(self.mean_heat.items())[:12]},
        }

    def to_html(self) -> str:
        from flawlens.report import page

        return page.render("classifier/audit.html", result=self, audit=self, **self.page())


def build(command: str, look: Look, pictures: ImageSet, known: Known, unseen: bool, seed: int) -> Audit:
    card = look.inspector.card
    pictures.stated_bits = pictures.stated_bits or card.bits
    look = replace(look, thorough=command == "audit")
    seen = pictures.visit(look, "Inspecting")
    pictures.require_stated_bits()
    prints = {name: one.fingerprint for name, one in seen.items()}
    labelled = class_labels.describe(known, prints, pictures, card.classes)
    if unseen:
        class_labels.require_new(list(seen))
        class_labels.doubt_groups(labelled, pictures.account)
    return assemble(command, look, pictures, seen, labelled, unseen, seed)


def assemble(
    command: str, look: Look, pictures: ImageSet, seen: Mapping[str, Seen], known: Labelled, unseen: bool, seed: int
) -> Audit:
    card, account, images, labels = look.inspector.card, pictures.account, known.images, known.labels
    readings, (heat, chance) = (
        [one.reading for one in seen.values()],
        np.array([one.on_area for one in seen.values()]).T,
    )
    own = [
        pl.Series(name, [one.looks[at] for one in seen.values()]).fill_nan(None)
        for at, name in enumerate(LOOKS)
        if look.thorough
    ]
    if look.areas or look.region:
        own += [pl.Series("heat_on_area", heat, nan_to_null=True), pl.Series("area_share", chance, nan_to_null=True)]
    if pictures.video and pictures.video.rate:
        own.append(pl.Series("seconds", np.arange(len(seen)) / pictures.video.rate))
    grouped = images.table if look.thorough else images.table.drop("group")
    table = inspection.table(readings, labels, grouped, card, *own)

    predicted, risk, review = (
        np.array([getattr(one, name) for one in readings]) for name in ("predicted", "risk", "review")
    )
    verdicts, rates = None, None
    labelled = labels.is_not_null().to_numpy()
    if labelled.any():
        codes = known.codes(card.classes)[labelled]
        verdicts = Verdicts(codes, predicted[labelled], risk[labelled], images.group[labelled], card.good)
        rates = verdicts.rates(review[labelled])
        if rates.accuracy.high < 1 / len(card.classes):
            account.add("The model is worse than guessing. Is --classes in the order of its outputs?", warning=True)
    # A pass says that nothing was found, so its heat has no place where it should be.
    judged = (predicted != card.good) & (chance > 0) & (chance < 1)
    found = attention.attention(heat[judged], chance[judged], images.group[judged]) if judged.any() else None
    if (look.areas or look.region) and not found:
        account.add(
            "Where the heat falls is not tested: no rejected image has a true area that leaves some of it out.", True
        )
    empty = table["image"].filter(table["red_ratio"] == 0).to_list()
    account.name(empty, "image", "with an empty heatmap, and so a red ratio of 0", warning=False)
    reasons = WrongVerdicts()
    if rates and command != "predict":
        reasons = wrong_verdicts.explain(
            table, images, card, known.column, pictures.account, seed, threads(pictures.workers)
        )
    means = {name: _mean_heat(readings, at) for at, name in enumerate(card.classes) if at in predicted}
    return Audit(command, table, verdicts, rates, unseen, found, reasons, means, look, pictures, seed)


def _mean_heat(readings: Iterable[Reading], predicted: int) -> Array:
    return np.asarray(
        np.mean([one.heatmap for one in readings if one.predicted == predicted], axis=0, dtype=np.float32)
    )
