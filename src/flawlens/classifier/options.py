"""What `audit`, `train` and `predict` are given, by subject."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from flawlens.classifier import class_table
from flawlens.classifier.class_labels import Labelling
from flawlens.findings.limits import ErrorLimits
from flawlens.imaging.image_set import ImageSet
from flawlens.inputs import FilePath, ImagesLike, TableLike, Workers
from flawlens.models.input_options import InputOptions
from flawlens.notes import Account
from flawlens.options import ReaderOptions
from flawlens.tables.reading import read_table

FROZEN = "dinov2"  #: the network of which only a linear stage learns

_EPOCHS = 25
_FEWEST_STEPS = 200  # so that a small set is still learnt
_MOST_STEPS = 6000  # so that a large one does not take hours


@dataclass(frozen=True, kw_only=True)
class ImageInputs:
    """The images, and where their classes and groups are found."""

    images: ImagesLike
    metadata: TableLike | None
    label: str | None
    group: str | None
    reader: ReaderOptions
    workers: Workers | None

    def image_set(self, skip: frozenset[Path] = frozenset()) -> ImageSet:
        return ImageSet.of(self.images, Account(), self.workers, self.reader.bits, skip)

    def labelling(self) -> Labelling:
        has_metadata = self.metadata is not None and not class_table.is_one(self.metadata)
        return Labelling(
            root=Path(self.images).resolve().name if isinstance(self.images, str | Path) else None,
            metadata=read_table(self.metadata, self.reader) if has_metadata else None,
            marks={} if self.label else class_table.find(self.images, self.metadata, self.reader),
            label=self.label,
            group=self.group,
        )


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """What the user states of a classifier."""

    classes: Sequence[str]
    good: str | None
    input: InputOptions
    layer: str | None
    output: str | None

    @property
    def given(self) -> list[str]:
        """The flags of the options that were not left out."""
        flags = ["--classes"] if self.classes else []
        others = {"--layer": self.layer, "--output": self.output, "--good": self.good}
        return flags + self.input.given + [flag for flag, value in others.items() if value is not None]


@dataclass(frozen=True, kw_only=True)
class TrainingOptions:
    """How the images are split, and what is asked of the second stage and the band."""

    folds: int
    test: str | None
    unseen: str | None
    stage: str
    limits: ErrorLimits
    review: float | None
    seed: int

    @property
    def unseen_selection(self) -> str | None:
        """--unseen, if it selects only some of the images."""
        return None if self.unseen == "all" else self.unseen


@dataclass(frozen=True, kw_only=True)
class LearningOptions:
    """How a pretrained network learns. None stands for the default."""

    network: str
    weights: FilePath | None = None
    paper: bool = False  #: the paper's optimiser, rates and batch, with no contrast layer and no averaged flips
    epochs: int | None = None
    batch: int | None = None
    learning_rate: float | None = None
    flips: bool = True

    @property
    def frozen(self) -> bool:
        return self.network == FROZEN

    @property
    def batch_size(self) -> int:
        return self.batch or (32 if self.paper else 16)

    def steps(self, images: int) -> int:
        steps = math.ceil((self.epochs or _EPOCHS) * images / self.batch_size)
        return steps if self.epochs else min(max(steps, _FEWEST_STEPS), _MOST_STEPS)
