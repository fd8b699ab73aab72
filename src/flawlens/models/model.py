"""What a model is, and how one is taken through a set of images."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Generic, Protocol, TypeVar

from flawlens.errors import InputError
from flawlens.imaging.samples import Sample
from flawlens.models.assumptions import Assumptions
from flawlens.runtime.arrays import Array

Answer = TypeVar("Answer", covariant=True)


class Model(Protocol[Answer]):
    """Any callable from one image to an answer, such as scores or regions.

    It gets 8-bit pixels, grey or BGR, from several threads at once. For a cluster it must be one that can be pickled.
    """

    def __call__(self, pixels: Array, /) -> Answer: ...


@dataclass(frozen=True)
class Inference(Generic[Answer]):
    """A model as the work of `ImageSet.visit`."""

    model: Model[Answer]
    assumptions: Assumptions = field(default_factory=Assumptions)
    #: By an image's name, the model that answers instead because it did not learn from that image.
    held_out: Mapping[str, Model[Answer]] = field(default_factory=dict)

    def __call__(self, sample: Sample, pixels: Array) -> Answer:
        try:
            self.assumptions.check(pixels)
            return self.held_out.get(sample.name, self.model)(pixels)
        except InputError as error:
            raise InputError(f"{sample.name}: {error}") from error
