"""What an ONNX file turned out to be."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from flawlens.errors import InputError
from flawlens.imaging.samples import Region
from flawlens.models.detectors.feeding import Feed
from flawlens.models.onnx_model import Decoder
from flawlens.notes import Note


class ClassifierError(InputError):
    """A model that was given as a detector scores whole images."""

    def __init__(self, where: str) -> None:
        super().__init__(
            f"{where}: it gives a score for each class and no places, so it is a classifier, and it is no inspector. "
            "Judge it with `audit`, or make one from it with `audit --export` or `train --model`."
        )


@dataclass(frozen=True, kw_only=True)
class Recognised:
    feed: Feed
    decoder: Decoder[list[Region]]
    kind: str
    classes: Mapping[int, str] = field(default_factory=dict)
    notes: Sequence[Note] = ()
