"""Rows of captioned pictures, the same in every report."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from markupsafe import Markup

from flawlens.report import page

_ROW_HEIGHT = 250  # of a row of six in a notebook, in pixels


class Picture(NamedTuple):
    """A picture as a `data:` address. A crop of an image can carry outlines, which stay sharp and can be hidden."""

    source: str
    box: str = ""  #: the crop's place in the image, as an SVG viewBox
    truth: str = ""  #: SVG paths, in the image's coordinates
    predicted: str = ""
    dropped: str = ""  #: a prediction that scored under the threshold


@dataclass(frozen=True, kw_only=True)
class Tile:
    """One thing in a gallery: a picture, or several views of it, and its caption."""

    pictures: Sequence[Picture]
    title: str = ""  #: in bold
    remark: str = ""  #: beside the title
    details: Sequence[str] = ()  #: a line each
    image: str = ""  #: the name of the image that it comes from
    row: int | None = None  #: its place in the page's `Viewer`, which a click then opens
    #: `wrong` marks a mistake, and `computed` a picture that no camera took, such as a mean.
    kind: Literal["", "wrong", "computed"] = ""


@dataclass(frozen=True, repr=False)
class Gallery:
    """Pictures with captions. It shows in a notebook.

    Attributes
    ----------
    tiles
        Each has its `pictures`, a `title` and the name of its `image`.
    """

    tiles: Sequence[Tile]
    title: str = ""
    columns: int = 6
    aspect: float = 1.0  #: of each picture's frame: its width over its height

    def __len__(self) -> int:
        return len(self.tiles)

    def first_row(self) -> "Gallery":
        return replace(self, tiles=self.tiles[: self.columns])

    @property
    def outlined(self) -> bool:
        return any(picture.box for tile in self.tiles for picture in tile.pictures)

    def __html__(self) -> Markup:
        return page.render("report/gallery.html", gallery=self)

    def __repr__(self) -> str:
        return f"<Gallery of {len(self)}: {self.title}>" if self.title else f"<Gallery of {len(self)}>"

    def to_html(self) -> str:
        """The gallery as a page that needs no other file."""
        return page.alone(self.__html__(), self.title or "Pictures")

    def _repr_html_(self) -> str:
        rows = math.ceil(len(self) / self.columns)
        views = max((len(tile.pictures) for tile in self.tiles), default=1)
        height = min(800, 40 + rows * views * _ROW_HEIGHT * 6 // self.columns)
        return page.in_notebook(self.to_html(), f"height:{height}px")
