"""Placing a file's regions on an image of known size, and finding those that cannot be drawn."""

from collections import defaultdict

from msgspec.structs import replace

from flawlens.errors import InputError
from flawlens.imaging import masks
from flawlens.imaging.samples import Polygons, Region, Runs
from flawlens.labels.label_set import Entry

_REACH = 3  # no real label lies more than this many image sizes away


def stated_size(entry: Entry) -> tuple[int, int] | None:
    """The size of the image that labels in pixels were drawn on, if they say."""
    frames = (region.shape for region in entry.regions if isinstance(region.shape, Runs) and region.shape.whole)
    return entry.size or next(((frame.width, frame.height) for frame in frames if frame.height), None)


def extent(entry: Entry) -> float:
    """The farthest coordinate of any region."""
    reach = [1.0]
    for region in entry.regions:
        if region.box:
            reach += [region.box[0] + region.box[2], region.box[1] + region.box[3]]
        if isinstance(region.shape, Polygons):
            reach += [max(part) for part in region.shape.parts if isinstance(part, list) and part]
        elif region.shape:
            reach += [region.shape.x + region.shape.width, region.shape.y + region.shape.height]
    return max(value for value in reach if value < 1e5)


class Placer:
    """Scales and checks the regions of one file, and keeps the names of the images that had faulty ones."""

    def __init__(self, where: str) -> None:
        self.where = where
        self.faults: dict[str, list[str]] = defaultdict(list)

    def place(self, entry: Entry, name: str, width: int, height: int) -> list[Region]:
        scale = (width, height) if entry.relative else (1, 1)
        regions = [part for region in entry.regions for part in self._parts(region, name, width, height)]
        return [placed for region in regions if (placed := self._place(region, name, scale, width, height))]

    def _parts(self, region: Region, name: str, width: int, height: int) -> list[Region]:
        """Run lengths that left their size to the picture mark a whole class, and each part is a defect."""
        if not isinstance(region.shape, Runs) or region.shape.height or isinstance(region.shape.counts, str):
            return [region]
        if (rest := width * height - sum(region.shape.counts)) < 0 or min(region.shape.counts, default=0) < 0:
            raise InputError(f"{self.where}: the runs of {name} go past the end of its {width} x {height} pixels.")
        x, y, mask = masks.decode(Runs([*region.shape.counts, rest], height, width))
        return [replace(region, shape=part) for part in masks.parts(mask, x, y)]

    def _place(self, region: Region, name: str, scale: tuple[int, int], width: int, height: int) -> Region | None:
        box, shape, limit = region.box, region.shape, _REACH * max(width, height) + 1000
        if box and scale != (1, 1):
            x, y, wide, high = (round(value * scale[at % 2], 6) for at, value in enumerate(box))
            box = x, y, wide, high
        numbers = list(box or ())
        if isinstance(shape, Polygons):
            if any(not isinstance(part, list) or len(part) % 2 for part in shape.parts):
                raise InputError(f"{self.where}: a polygon of {name} is not a list of x, y pairs.")
            parts = [part for part in shape.parts if len(part) >= 6]
            if scale != (1, 1):
                parts = [[round(value * scale[at % 2], 6) for at, value in enumerate(part)] for part in parts]
            numbers += [value for part in parts for value in (min(part), max(part), sum(part) / len(part))]
            shape = Polygons(parts) if parts else None
            if not parts and box:
                self.faults["with a polygon of under three points, read as a box"].append(name)
        elif shape and shape.whole and (shape.width, shape.height) != (width, height):
            raise InputError(
                f"{self.where}: a mask of {name} is {shape.width} x {shape.height}, but the image is "
                f"{width} x {height}. Export the masks at the images' own size."
            )
        if not all(-limit <= value <= limit for value in numbers):
            far = next(value for value in numbers if not -limit <= value <= limit)
            raise InputError(f"{self.where}: {name} is {width} x {height}, but a region has the coordinate {far:g}.")
        if region.confidence is not None and not abs(region.confidence) < 1e9:
            raise InputError(f"{self.where}: a region of {name} has the confidence {region.confidence}.")
        if box and min(box[2:]) <= 0:
            box = None
        if not box and not shape:
            self.faults["without a shape or a box of any area, left out"].append(name)
            return None
        return replace(region, box=box, shape=shape)
