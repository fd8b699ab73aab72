"""The images that a new inspector is made from, and so the frames that it will decide by itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from flawlens.classifier import guard, strangers
from flawlens.classifier.class_labels import LabelledImages
from flawlens.classifier.inspector import Classification, Inspector
from flawlens.classifier.networks.assembly import Blueprint, StageNodes
from flawlens.imaging.image_set import ImageSet
from flawlens.runtime.arrays import Array
from flawlens.runtime.parallel import each, threads
from flawlens.words import count


@dataclass(frozen=True)
class Familiar:
    blueprint: Blueprint
    answers: Sequence[Classification]  #: of its draft
    labelled: LabelledImages
    images: ImageSet

    def inspector(self, stage_nodes: StageNodes | None = None, **card_changes: object) -> Inspector:
        """The file to ship."""
        if not self._guard:
            self.images.account.add(
                f"The inspector has no guard: that takes {guard.FEWEST_IMAGES} images or more, "
                f"and it has {count(len(self.answers), 'image')}. A frame with no part in it may pass.",
                warning=True,
            )
        return self.blueprint.finished(
            self._guard,
            stage_nodes,
            guard_images=len(self.answers) if self._guard else 0,
            brightness=self._usual_brightness(),
            bits=self.images.bits if self.images.deep else None,
            **card_changes,
        )

    def held_out_novelty(self, names: Sequence[str]) -> Array:
        if not self._guard:
            return np.full(len(names), np.nan)
        by_name = dict(zip(self.labelled.names, self._guard.held_out, strict=True))
        return np.array([by_name[name] for name in names])

    @cached_property
    def _guard(self) -> guard.Guard | None:
        if len(self.answers) < guard.FEWEST_IMAGES:
            return None
        card = self.blueprint.card
        predicted = np.array([answer.predicted for answer in self.answers])
        classes = np.where(self.labelled.has_label, self.labelled.codes(card.classes), predicted)
        known = guard.KnownImages(
            embeddings=np.array([answer.embedding for answer in self.answers]),
            names=self.labelled.names,
            group=self.labelled.images.group,
            bad=(classes != card.good) & (card.good is not None),
            rejected=predicted != card.good,
        )
        frames = strangers.frames(card.recipe.width, card.recipe.height)
        answers = each(self.blueprint.draft, frames, threads(self.images.workers))
        drawn = np.array([answer.embedding for answer in answers])
        return guard.Guard.fit(known, drawn, self.blueprint.embedding.source)

    def _usual_brightness(self) -> tuple[float, float]:
        """From halfway between black and the darkest image, to halfway between the brightest and white."""
        levels = [answer.brightness for answer in self.answers]
        return min(levels) / 2, (max(levels) + 255) / 2
