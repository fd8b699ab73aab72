"""Where a classifier should look: each image's labelled regions, or one box for all."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np

from flawlens.arguments import require
from flawlens.imaging.image_set import ImageSet
from flawlens.imaging.masks import rasterise
from flawlens.imaging.orientations import UPRIGHT
from flawlens.imaging.samples import Region
from flawlens.labels import dataset
from flawlens.labels.label_set import LabelSet
from flawlens.notes import Account
from flawlens.options import ReaderOptions
from flawlens.runtime.arrays import Array
from flawlens.words import count


@dataclass(frozen=True, kw_only=True)
class TrueAreas:
    by_image: Mapping[str, list[Region]] = field(default_factory=dict)
    everywhere: Region | None = None

    @classmethod
    def from_labels(cls, truth: LabelSet, images: ImageSet, options: ReaderOptions) -> Self:
        require(not images.video, "IMAGES", "a folder, for --masks (a video takes --region)", images.video)
        sources = {sample.name: sample.image for sample in images.samples if sample.image is not None}
        joining = Account()
        samples = dataset.join(sources, truth, None, replace(options, unlabelled="good", as_is=True), joining)
        account = images.account
        undecodable = sources.keys() - {sample.name for sample in samples}  # the pass will name these itself
        for note in joining.notes:
            if note.warning and not (note.items and undecodable.issuperset(note.items)):
                account.notes.append(note)
        turned = [sample.name for sample in samples if sample.undo > UPRIGHT]
        account.name(turned, "image", "labelled without its EXIF rotation, so its area is left out")
        by_image = {sample.name: sample.truth for sample in samples if sample.truth and sample.undo == UPRIGHT}
        account.add(f"The true area of {count(len(by_image), 'image')} comes from {Path(truth.where).name}.")
        return cls(by_image=by_image)

    def __bool__(self) -> bool:
        return bool(self.by_image or self.everywhere)

    def mask(self, name: str, pixels: Array) -> Array | None:
        """255 inside the image's true area; None if it has none."""
        regions = [self.everywhere] if self.everywhere else self.by_image.get(name)
        if not regions:
            return None
        height, width = pixels.shape[:2]
        mask = np.zeros((height, width), np.uint8)
        for region in regions:
            patch = rasterise(region, width, height)
            left, top, right, bottom = patch.edges
            mask[top:bottom, left:right] |= 255 * patch.mask
        return mask
