"""A model whose answer is a list of regions, with what is known of it."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from msgspec.structs import replace

from flawlens.errors import InputError
from flawlens.imaging.samples import Region, score
from flawlens.models.model import Model
from flawlens.notes import Note
from flawlens.options import Adaptations
from flawlens.runtime.arrays import Array

LOWEST_SCORE = 0.01  #: of the regions that are given
MOST_REGIONS = 300  #: from one run of a network

_NO_NUMBER = "the model gives NaN as a score, so nothing is known of this image. Check its export, in full precision."


@dataclass(frozen=True, kw_only=True)
class Detector:
    """A `Model`. It can be pickled, if a user's own callable within it can."""

    model: Model[list[Region]]
    name: str  #: its file's, or its callable's
    kind: str  #: in words
    path: str | None = None
    sha256: str | None = None
    classes: Mapping[int, str] = field(default_factory=dict)  #: the defects' names by id, where they are known
    resizes: bool = False  #: it brings every picture to a size of its own
    notes: Sequence[Note] = ()
    adaptations: Adaptations = Adaptations()  # noqa: RUF009 - it is frozen
    unadapted: Model[list[Region]] | None = None  #: what lies within the adaptations
    renamed: Mapping[str, str] = field(default_factory=dict)  #: the truth's names for its classes

    def __call__(self, pixels: Array, /) -> list[Region]:
        regions = self.model(pixels)
        if any(math.isnan(score(region)) for region in regions):
            raise InputError(_NO_NUMBER)
        if not self.renamed:
            return regions
        return [replace(region, label=self.renamed.get(region.label, region.label)) for region in regions]

    @property
    def where(self) -> str:
        return self.path or self.name

    @property
    def plain(self) -> "Detector":
        """The same without its adaptations."""
        return dataclasses.replace(self, model=self.unadapted or self.model, unadapted=None, adaptations=Adaptations())

    def calling(self, names: Mapping[str, str]) -> "Detector":
        """The same, with other names for some of the classes that it now gives."""
        changed = {old: new for old, new in names.items() if old != new}
        renamed = changed | {own: names.get(old, old) for own, old in self.renamed.items()}
        return dataclasses.replace(self, renamed=renamed)

    def facts(self) -> dict[str, object]:
        return {"name": self.name, "kind": self.kind, "sha256": self.sha256, "flags": self.adaptations.flags()}


def worth_keeping(scores: Array) -> Array:
    """The places of the scores above the lowest. One that is no number must not pass for a low one."""
    if np.isnan(scores).any():
        raise InputError(_NO_NUMBER)
    return np.flatnonzero(scores > LOWEST_SCORE)
