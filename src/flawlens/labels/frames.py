"""The frame that an image's labels lie in: the picture's size, the size that they state, or a stand-in."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

from flawlens.errors import InputError
from flawlens.imaging import headers, orientations
from flawlens.imaging.samples import Polygons, Runs
from flawlens.labels.label_set import Entry

_NOMINAL_SIDE = 1000  # for labels in shares of a size that nobody states
_FARTHEST = 100_000  # no camera gives this many pixels a side, so such a coordinate is refused where it is placed


class Frame(NamedTuple):
    width: int
    height: int
    kind: Literal["known", "open", "nominal"] = "known"  #: as a sample's `frame`
    undo: int = 1  #: an EXIF orientation that the labelling tool did not apply
    has_picture: bool = False


def of(
    name: str,
    header: headers.Header | None,
    sides: Sequence[tuple[str, list[Entry]]],
    usual_size: tuple[int, int] | None,
) -> Frame:
    """`sides` are the label files, each with its entries for this image. All must agree on the size."""
    stated = [(where, size) for where, entries in sides for size in map(_stated_size, entries) if size]
    first_size = stated[0][1] if stated else None
    if header:
        frame = _of_picture(header, first_size)
    elif size := first_size or usual_size:
        frame = Frame(*size)
    else:
        return _stand_in(name, [entry for _, entries in sides for entry in entries if entry.regions])
    for where, (width, height) in stated:
        if (width, height) != (frame.width, frame.height):
            raise InputError(
                f"{where}: its labels for {name} were made on a picture of {width} x {height}, but this one is "
                f"{frame.width} x {frame.height}. Use the pictures that were labelled, or export the labels at this "
                "size."
            )
    if frame.width * frame.height > headers.MOST_PIXELS:
        raise InputError(f"{name}: {frame.width:,} x {frame.height:,} pixels is past the limit of 1,000 megapixels.")
    return frame


def _of_picture(header: headers.Header, stated: tuple[int, int] | None) -> Frame:
    """The picture as viewers show it, unless the labels' size fits only the stored one."""
    shown = header.width, header.height
    stored = header.height, header.width
    if orientations.swaps_sides(header.orientation) and stated == stored != shown:
        return Frame(*stored, undo=header.orientation, has_picture=True)
    return Frame(*shown, has_picture=True)


def _stated_size(entry: Entry) -> tuple[int, int] | None:
    """The size of the image that labels in pixels were drawn on, if they say."""
    if entry.size:
        return entry.size
    for region in entry.regions:
        if isinstance(region.shape, Runs) and region.shape.whole and region.shape.height:
            return region.shape.width, region.shape.height
    return None


def _stand_in(name: str, entries: list[Entry]) -> Frame:
    relative = {entry.relative for entry in entries}
    shapes = (region.shape for entry in entries for region in entry.regions)
    if len(relative) > 1 or any(isinstance(shape, Runs) and not shape.height for shape in shapes):
        raise InputError(f"{name}: its labels need the image's size. Give the images, or --image-size WxH.")
    if True in relative:
        return Frame(_NOMINAL_SIDE, _NOMINAL_SIDE, kind="nominal")
    side = math.ceil(max(map(_extent, entries), default=1)) + 1
    return Frame(side, side, kind="open")


def _extent(entry: Entry) -> float:
    """The farthest coordinate of any region."""
    reach = [1.0]
    for region in entry.regions:
        if region.box:
            x, y, width, height = region.box
            reach += [x + width, y + height]
        if isinstance(region.shape, Polygons):
            reach += [max(part) for part in region.shape.parts if isinstance(part, list) and part]
        elif region.shape:
            reach += [region.shape.x + region.shape.width, region.shape.y + region.shape.height]
    return max(value for value in reach if value < _FARTHEST)
