"""What every reader returns: regions on images, with no pixels."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal, TypeAlias

from msgspec import Struct

from flawlens.runtime.arrays import Array

#: A label of this many pixels or fewer is probably noise.
SPECK = 9
#: The class of a region that its labeller left without one, in a file that has classes.
UNCLASSIFIED = "unclassified"

Box: TypeAlias = tuple[float, float, float, float]  #: x, y, width, height


class Polygons(Struct, frozen=True, gc=False):
    """The union of polygons, each a flat list x0, y0, x1, y1, ..."""

    parts: list[list[float]]


class Runs(Struct, frozen=True, gc=False):
    """COCO's run lengths, plain or compressed, down the columns of a frame whose corner is at `x`, `y`."""

    counts: str | list[int]
    height: int
    width: int
    x: int = 0
    y: int = 0
    whole: bool = True  #: the frame is the image; if its height is 0, the file left the size to the picture


Shape: TypeAlias = Polygons | Runs


class Region(Struct, frozen=True, gc=False):
    """A true or predicted defect, as its file gave it. It has a box, a shape or both."""

    label: str
    box: Box | None
    shape: Shape | None = None
    confidence: float | None = None
    crowd: bool = False


class ScoreMap(Struct, frozen=True, kw_only=True):
    """A model's score for every pixel, of which its regions are the peaks."""

    read: Callable[[], Array]  #: each pixel's score for any defect
    size: tuple[int, int]
    background: float  #: the score of an ordinary pixel, in the whole set
    median: float
    highest: float
    pointed: bool  #: only a few pixels have the highest score, so it is no plateau where the model is certain
    full_scale: int  #: the stored value that scores 1


class Page(Struct, frozen=True):
    """One picture of a TIFF stack."""

    path: Path
    place: int  #: of its directory in the file


#: A file, a page of one, or the pixels that the user holds in memory.
ImageSource: TypeAlias = Path | Page | Array


def score(region: Region) -> float:
    """A mask has no confidence, and counts as certain."""
    return 1.0 if region.confidence is None else region.confidence


class Sample(Struct, frozen=True):
    """An image with its labels."""

    name: str
    image: ImageSource | None
    width: int
    height: int
    truth: list[Region]
    predictions: list[Region]
    undo: int = 1  #: an EXIF orientation that the labelling tool did not apply
    #: Without the image its size may be a stand-in, for labels in pixels (open) or in shares of it (nominal).
    frame: Literal["known", "open", "nominal"] = "known"
    key: int | str | None = None  #: the truth's own id for the image
    maps: tuple[ScoreMap, ...] = ()  #: those that its predictions come from
    splits: frozenset[str] = frozenset()  #: those that it belongs to, such as val
    repeats: tuple[Region, ...] = ()  #: the true regions that its file has more than once

    @property
    def file(self) -> Path | None:
        """The one that holds its image."""
        if isinstance(self.image, Page):
            return self.image.path
        return self.image if isinstance(self.image, Path) else None
