"""From an inspector's answers on a set of images to its rates, its attention and the causes of its mistakes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from flawlens.classifier import class_labels, image_table, wording, wrong_verdicts
from flawlens.classifier.attention import FEWEST_CELLS, Attention, attention
from flawlens.classifier.audit_result import Audit, Command
from flawlens.classifier.class_labels import LabelledImages, Labelling
from flawlens.classifier.inspection import InspectedImage, Inspection
from flawlens.classifier.inspector import Classification, Inspector
from flawlens.classifier.verdicts import VerdictRates, Verdicts
from flawlens.classifier.wrong_verdicts import WrongVerdicts
from flawlens.imaging.image_set import ImageSet
from flawlens.runtime.parallel import threads


@dataclass(frozen=True, kw_only=True)
class Auditor:
    command: Command
    inspector: Inspector
    inspection: Inspection
    images: ImageSet
    unseen: bool = False  #: the model did not train on these images
    seed: int = 0

    def run(self, labelling: Labelling) -> Audit:
        """Inspect all the images, and judge the answers."""
        return self.judge(*self.inspect(labelling))

    def inspect(self, labelling: Labelling) -> tuple[list[InspectedImage], LabelledImages]:
        card = self.inspector.card
        if card.target and not card.target.met:
            self.images.account.add(wording.missed_target(card.target), warning=True)
        if self.command is Command.PREDICT and not card.guard_images:
            self.images.account.add(wording.NO_GUARD, warning=True)
        self.images.stated_bits = self.images.stated_bits or card.bits
        inspected = self.images.visit(self.inspection, "Inspecting")
        self.images.require_stated_bits()
        fingerprints = {name: image.fingerprint for name, image in inspected.items()}
        labelled = class_labels.describe(labelling, fingerprints, self.images, card.classes)
        if self.unseen:
            class_labels.refuse_training_folders(inspected)
            class_labels.warn_of_guessed_groups(labelled, self.images.account)
        return list(inspected.values()), labelled

    def judge(self, inspected: Sequence[InspectedImage], labelled: LabelledImages) -> Audit:
        card = self.inspector.card
        account = self.images.account
        table = image_table.build(inspected, labelled, card, self.inspection, self.images.video)
        answers = [image.classification for image in inspected]

        verdicts = self._verdicts(answers, labelled)
        rates = self._rates(verdicts, answers, labelled) if verdicts else None
        attention = self._attention(table, labelled) if self.inspection.areas else None
        empty = table["image"].filter(table["red_ratio"] == 0).to_list()
        account.name(empty, "image", "with an empty heatmap, and so a red ratio of 0", warning=False)
        if card.guard_images:
            unlike = table["image"].filter(table["novelty"] > 1).to_list()
            account.name(unlike, "image", "unlike those that the inspector learnt from (novelty over 1), for a person")
        reasons = WrongVerdicts()
        if rates and self.command is not Command.PREDICT:
            cores = threads(self.images.workers)
            reasons = wrong_verdicts.explain(table, labelled, card, account, seed=self.seed, threads=cores)
        return Audit(
            command=self.command,
            images=table,
            verdicts=verdicts,
            rates=rates,
            unseen=self.unseen,
            attention=attention,
            reasons=reasons,
            kept_heat={name: answer.heatmap for name, answer in zip(labelled.names, answers, strict=True)},
            inspector=self.inspector,
            inspection=self.inspection,
            image_set=self.images,
            seed=self.seed,
        )

    def _verdicts(self, answers: Sequence[Classification], labelled: LabelledImages) -> Verdicts | None:
        rows = labelled.has_label
        if not rows.any():
            return None
        card = self.inspector.card
        return Verdicts(
            labels=labelled.codes(card.classes)[rows],
            predicted=np.array([answer.predicted for answer in answers])[rows],
            risk=np.array([answer.risk for answer in answers])[rows],
            group=labelled.images.group[rows],
            good=card.good,
        )

    def _rates(self, verdicts: Verdicts, answers: Sequence[Classification], labelled: LabelledImages) -> VerdictRates:
        sent = np.array([answer.review for answer in answers])
        rates = verdicts.rates(sent[labelled.has_label])
        if rates.accuracy.high < 1 / len(self.inspector.card.classes):
            warning = "The model is worse than guessing. Is --classes in the order of its outputs?"
            self.images.account.add(warning, warning=True)
        return rates

    def _attention(self, table: pl.DataFrame, labelled: LabelledImages) -> Attention | None:
        """A pass says that nothing was found, so its heat has no place where it should be."""
        heat_share = table["heat_on_area"].to_numpy()
        area_share = table["area_share"].to_numpy()
        rejected = table["predicted_label"].ne_missing(self.inspector.card.good_name).to_numpy()
        testable = rejected & (area_share > 0) & (area_share < 1)
        if testable.any():
            coarse = max(self.inspector.card.layer_size[1:]) < FEWEST_CELLS
            return attention(heat_share[testable], area_share[testable], labelled.images.group[testable], coarse=coarse)
        self.images.account.add(
            "Where the heat falls is not tested: no rejected image has a true area that leaves some of it out.",
            warning=True,
        )
        return None
