"""Where a classifier should look: each image's labelled regions, or one box for all."""

from dataclasses import replace
from pathlib import Path

from flawlens.arguments import require
from flawlens.imaging.image_set import ImageSet
from flawlens.imaging.samples import Region
from flawlens.labels import dataset
from flawlens.labels.label_set import LabelSet
from flawlens.notes import Account
from flawlens.options import ReaderOptions
from flawlens.words import count


def join(truth: LabelSet, pictures: ImageSet, options: ReaderOptions) -> dict[str, list[Region]]:
    require(not pictures.video, "IMAGES", "a folder, for --masks (a video takes --region)", pictures.video)
    own, sources = Account(), {sample.name: sample.image for sample in pictures.samples if sample.image is not None}
    samples = dataset.join(sources, truth, None, replace(options, unlabelled="good", as_is=True), own)
    turned = [sample.name for sample in samples if sample.undo > 1]
    pictures.account.notes += [note for note in own.notes if note.warning and "cannot be decoded" not in note.text]
    pictures.account.name(turned, "image", "labelled without its EXIF rotation, so its area is left out")
    areas = {sample.name: sample.truth for sample in samples if sample.truth and sample.undo == 1}
    pictures.account.add(f"The true area of {count(len(areas), 'image')} comes from {Path(truth.where).name}.")
    return areas
