"""Placing a file's regions on an image of known size, and finding those that cannot be drawn or are repeated."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from pathlib import Path

from msgspec.structs import replace

from flawlens.errors import InputError
from flawlens.imaging import masks
from flawlens.imaging.samples import Box, Polygons, Region, Runs
from flawlens.labels.frames import Frame
from flawlens.labels.label_set import Entry
from flawlens.notes import Account

#: Without its picture, nothing bears out a region's size, and a line of text could claim all memory.
MOST_PIXELS_WITHOUT_PICTURE = 25_000_000
MOST_TOTAL_PIXELS_WITHOUT_PICTURE = 300_000_000

_REACH = 3  # no real label lies more than this many widths and heights away,
_MARGIN = 1000  # or this many pixels more
_LARGEST_CONFIDENCE = 1e9
_FEWEST_COORDINATES = 6  # of a polygon: three points
_DECIMALS = 6  # of a share times a size; further ones are the noise of that product


class Placer:
    """Scales and checks the regions of one file, and keeps the names of the images that had faulty ones."""

    def __init__(self, where: str) -> None:
        self.where = where
        self.repeats: dict[str, list[Region]] = defaultdict(list)  #: by image
        self._faults: dict[str, list[str]] = defaultdict(list)

    def place(self, entries: Sequence[Entry], name: str, frame: Frame) -> list[Region]:
        """The regions of one image, in pixels."""
        regions = []
        for entry in entries:
            for region in entry.regions:
                if isinstance(region.shape, Runs) and not region.shape.height:
                    regions += self._parts(region, region.shape, name, frame)
                elif placed := self._place(region, name, frame, entry.relative):
                    regions.append(placed)
        regions = self._without_repeats(regions, name)
        if not frame.has_picture:
            self._require_modest_areas(regions, name, frame)
        return regions

    def report(self, account: Account) -> None:
        for fault, names in self._faults.items():
            account.name(names, "region", f"of {Path(self.where).name} {fault}")

    def _parts(self, region: Region, runs: Runs, name: str, frame: Frame) -> list[Region]:
        """Run lengths that left their size to the picture mark a whole class, and each part is a defect."""
        if isinstance(runs.counts, str):
            raise InputError(f"{self.where}: a mask of {name} has a height of 0.")
        rest = frame.width * frame.height - sum(runs.counts)
        if rest < 0 or min(runs.counts, default=0) < 0:
            size = f"{frame.width} x {frame.height}"
            raise InputError(f"{self.where}: the runs of {name} go past the end of its {size} pixels.")
        x, y, mask = masks.decode(Runs([*runs.counts, rest], frame.height, frame.width))
        return [replace(region, shape=part) for part in masks.parts(mask, x, y)]

    def _place(self, region: Region, name: str, frame: Frame, relative: bool) -> Region | None:
        box, shape = region.box, region.shape
        if box:
            box = _box_in_pixels(box, frame) if relative else box
            self._require_near(box, name, frame)
        if isinstance(shape, Polygons):
            shape = self._polygons(shape, name, frame, relative)
            if box and not shape:
                self._faults["with a polygon of under three points, read as a box"].append(name)
        elif shape and shape.whole and (shape.width, shape.height) != (frame.width, frame.height):
            raise InputError(
                f"{self.where}: a mask of {name} is {shape.width} x {shape.height}, but the image is "
                f"{frame.width} x {frame.height}. Export the masks at the images' own size."
            )
        if region.confidence is not None and not abs(region.confidence) < _LARGEST_CONFIDENCE:
            raise InputError(f"{self.where}: a region of {name} has the confidence {region.confidence}.")
        if box and not _has_area(box):
            box = None
        if not box and not shape:
            self._faults["without a shape or a box of any area, left out"].append(name)
            return None
        return region if box is region.box and shape is region.shape else replace(region, box=box, shape=shape)

    def _polygons(self, polygons: Polygons, name: str, frame: Frame, relative: bool) -> Polygons | None:
        if any(not isinstance(part, list) or len(part) % 2 for part in polygons.parts):
            raise InputError(f"{self.where}: a polygon of {name} is not a list of x, y pairs.")
        parts = [part for part in polygons.parts if len(part) >= _FEWEST_COORDINATES]
        if relative:
            parts = [_in_pixels(part, frame) for part in parts]
        for part in parts:
            mean = sum(part) / len(part)  # shows a NaN, which min and max may pass over
            self._require_near((min(part), max(part), mean), name, frame)
        return Polygons(parts) if parts else None

    def _require_near(self, coordinates: Sequence[float], name: str, frame: Frame) -> None:
        limit = _REACH * (frame.width + frame.height) + _MARGIN
        for value in coordinates:
            if not -limit <= value <= limit:
                size = f"is {frame.width} x {frame.height}" if frame.kind == "known" else "has no stated size"
                raise InputError(f"{self.where}: {name} {size}, but a region has the coordinate {value:g}.")

    def _without_repeats(self, regions: list[Region], name: str) -> list[Region]:
        """A row that is there twice, as after a second import or a second run into one folder, is one region."""
        if len(set(map(_quick_key, regions))) == len(regions):
            return regions
        alike: dict[Hashable, list[Region]] = defaultdict(list)
        kept = []
        for region in regions:
            earlier = alike[_quick_key(region)]
            if region in earlier:
                self._faults["repeating another exactly, counted once"].append(name)
                self.repeats[name].append(region)
            else:
                earlier.append(region)
                kept.append(region)
        return kept

    def _require_modest_areas(self, regions: list[Region], name: str, frame: Frame) -> None:
        whole = frame.width * frame.height
        if whole <= MOST_PIXELS_WITHOUT_PICTURE and whole * len(regions) <= MOST_TOTAL_PIXELS_WITHOUT_PICTURE:
            return
        areas = [masks.bounding_area(region, frame.width, frame.height) for region in regions]
        for claimed, limit, subject in (
            (max(areas, default=0), MOST_PIXELS_WITHOUT_PICTURE, f"a region of {name} spans"),
            (sum(areas), MOST_TOTAL_PIXELS_WITHOUT_PICTURE, f"the regions of {name} together span"),
        ):
            if claimed > limit:
                raise InputError(
                    f"{self.where}: {subject} {claimed / 1e6:,.0f} megapixels, which is past the limit of "
                    f"{limit / 1e6:,.0f} for labels without their image. Check the coordinates, or give the images."
                )


def _in_pixels(shares: Sequence[float], frame: Frame) -> list[float]:
    """Coordinates that are x and y in turn."""
    sides = frame.width, frame.height
    return [round(share * sides[number % 2], _DECIMALS) for number, share in enumerate(shares)]


def _box_in_pixels(shares: Box, frame: Frame) -> Box:
    x, y, width, height = shares
    return (
        round(x * frame.width, _DECIMALS),
        round(y * frame.height, _DECIMALS),
        round(width * frame.width, _DECIMALS),
        round(height * frame.height, _DECIMALS),
    )


def _has_area(box: Box) -> bool:
    _, _, width, height = box
    return width > 0 and height > 0


def _quick_key(region: Region) -> Hashable:
    """Equal for equal regions, and seldom for others."""
    if isinstance(region.shape, Polygons):
        return region.confidence, *region.shape.parts[0][:2]
    if region.shape:
        return region.confidence, region.shape.x, region.shape.y, *region.shape.counts[:4]
    return region.confidence, region.box
