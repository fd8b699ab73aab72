"""Where the training images are. Advice points there, since a model that learns the judged images cannot be judged."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

from flawlens.detection.reading import Inputs, JoinedLabels
from flawlens.imaging import image_files
from flawlens.imaging.names import Index, Name
from flawlens.labels import splits
from flawlens.labels.label_set import TrainingSet
from flawlens.labels.splits import TRAIN

#: Gives the command line that runs a step of `prepare` on the training set, whether or not its place is known.
PrepareCommand: TypeAlias = Callable[[TrainingSet | None, str], str]


def training_set(inputs: Inputs, labels: JoinedLabels) -> TrainingSet | None:
    """The files that hold a train split, if none of its images was judged."""
    truth = labels.truth
    if any(TRAIN in sample.splits for sample in labels.samples):
        return None
    if truth.training or not isinstance(inputs.images, str | Path) or not isinstance(inputs.truth, str | Path):
        return truth.training
    if TRAIN not in truth.splits and all(Name.of(entry.title).split != TRAIN for entry in truth.entries):
        return None
    index = Index(image_files.listed(inputs.images, truth.files))
    image_splits = splits.completed(splits.declared(truth, index), truth, index, {})
    if any(TRAIN in own for own in image_splits):
        return TrainingSet(images=Path(inputs.images), labels=Path(inputs.truth))
    return None
