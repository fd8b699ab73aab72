"""The images that a new inspector is made from, and so the frames that it will decide by itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from flawlens.classifier import guard
from flawlens.classifier.class_labels import LabelledImages
from flawlens.classifier.inspector import Classification, Inspector
from flawlens.classifier.networks.assembly import Blueprint, StageNodes
from flawlens.imaging.image_set import ImageSet
from flawlens.runtime.arrays import Array
from flawlens.words import count


@dataclass(frozen=True)
class Familiar:
    blueprint: Blueprint
    answers: Sequence[Classification]  #: of its draft
    labelled: LabelledImages
    images: ImageSet

    def inspector(self, stage_nodes: StageNodes | None = None, **card_changes: object) -> Inspector:
        """The file to ship."""
        if not self._tuned:
            self.images.account.add(
                f"The inspector has no guard: that takes {guard.FEWEST_IMAGES} images or more, "
                f"and it has {count(len(self.answers), 'image')}. A frame with no part in it may pass.",
                warning=True,
            )
        return self.blueprint.finished(
            self._tuned.guard if self._tuned else None,
            stage_nodes,
            guard_images=len(self.answers) if self._tuned else 0,
            brightness=self._usual_brightness(),
            bits=self.images.bits if self.images.deep else None,
            **card_changes,
        )

    def held_out_novelty(self, names: Sequence[str]) -> Array:
        if not self._tuned:
            return np.full(len(names), np.nan)
        by_name = dict(zip(self.labelled.names, self._tuned.held_out, strict=True))
        return np.array([by_name[name] for name in names])

    @cached_property
    def _tuned(self) -> guard.TunedGuard | None:
        if len(self.answers) < guard.FEWEST_IMAGES:
            return None
        good = self.blueprint.card.good
        labels = self.labelled.codes(self.blueprint.card.classes)
        return guard.tune(
            np.array([answer.moments for answer in self.answers]),
            self.blueprint.moments.layer_of_channel,
            names=self.labelled.names,
            group=self.labelled.images.group,
            bad=self.labelled.has_label & (labels != good) & (good is not None),
        )

    def _usual_brightness(self) -> tuple[float, float]:
        """From halfway between black and the darkest image, to halfway between the brightest and white."""
        levels = [answer.brightness for answer in self.answers]
        return min(levels) / 2, (max(levels) + 255) / 2
