"""Steps that move pixels, and so must move the labels with them."""

from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

import cv2
import numpy as np
from msgspec.structs import replace

from flawlens.errors import InputError
from flawlens.imaging import decoding, headers, image_files, masks
from flawlens.imaging.samples import Box, Polygons, Region
from flawlens.imaging.steps.filters import grey
from flawlens.runtime.arrays import Array

_FEWEST_BOARDS = 3
_STEP_ALONG_BEND = 8  # pixels between the points that follow a line as it bends
_UNDISTORT_STEPS = 40


class NotFoundError(ValueError):
    """A step did not find what it looks for in one image."""


@dataclass(frozen=True)
class Warp:
    """One image's mapping, for its pixels (with an interpolation) and for points."""

    pixels: Callable[[Array, int], Array]
    points: Callable[[Array], Array]  #: rows of x, y, where whole numbers are the centres of pixels
    bends: bool = False  #: straight lines do not stay straight

    def move(self, region: Region, width: int, height: int) -> Region | None:
        """A region of the image before the step, which has this size. None if no pixel of its mask is left."""
        if isinstance(region.shape, Polygons):
            parts = [self._path(part).ravel().tolist() for part in region.shape.parts]
            return replace(region, box=None, shape=Polygons(parts))
        if region.shape is None:
            assert region.box is not None
            return replace(region, box=self._box(region.box))
        patch = masks.rasterise(region, width, height)
        frame = masks.Patch(0, 0, np.zeros((height, width), np.uint8))
        frame.window(*patch.edges)[:] = 255 * patch.mask
        moved = masks.crop(self.pixels(frame.mask, cv2.INTER_LINEAR) > 127)
        return replace(region, box=None, shape=masks.encode(moved)) if moved.mask.size else None

    def _box(self, box: Box) -> Box:
        """The box round a moved box."""
        x, y, width, height = box
        outline = self._path([x, y, x + width, y, x + width, y + height, x, y + height])
        left, top = outline.min(axis=0).tolist()
        right, bottom = outline.max(axis=0).tolist()
        return left, top, right - left, bottom - top

    def _path(self, flat: list[float]) -> Array:
        corners = np.array(flat, dtype=float).reshape(-1, 2)
        if self.bends:
            corners = _with_points_between(corners)
        return np.asarray((self.points(corners - 0.5) + 0.5).round(3))


def _with_points_between(corners: Array) -> Array:
    sides = []
    for start, end in zip(corners, np.roll(corners, -1, axis=0), strict=True):
        steps = int(np.hypot(*(end - start)) / _STEP_ALONG_BEND) + 1
        sides.append(np.linspace(start, end, steps, endpoint=False))
    return np.concatenate(sides)


Warper = Callable[[Array], Warp]


def _read_grey(path: Path) -> Array:
    pixels, _ = decoding.read(path, 16)
    return grey(pixels)


def crop(template: str, margin: int = 0, least: float = 0.5) -> Warper:
    """Cut out where the picture `template` matches best, with a `margin`. The correlation must reach `least`."""
    pattern = _read_grey(Path(template))

    def find(pixels: Array) -> Warp:
        if pixels.shape[0] < pattern.shape[0] or pixels.shape[1] < pattern.shape[1]:
            raise NotFoundError("smaller than the template")
        _, best, _, (x, y) = cv2.minMaxLoc(cv2.matchTemplate(grey(pixels), pattern, cv2.TM_CCOEFF_NORMED))
        if best < least:
            raise NotFoundError("in which the template was not found")
        left = max(x - margin, 0)
        top = max(y - margin, 0)
        window = slice(top, y + pattern.shape[0] + margin), slice(left, x + pattern.shape[1] + margin)
        return Warp(lambda picture, _: np.ascontiguousarray(picture[window]), lambda points: points - (left, top))

    return find


def perspective(corners: str, width: int = 0, height: int = 0) -> Warper:
    """Square up a rectangle whose `corners` are x/y/x/y/x/y/x/y, clockwise from its top left."""
    given = np.array(corners.replace("/", " ").split(), dtype=np.float32)
    if len(given) != 8 or not _convex_and_clockwise(given.reshape(4, 2)):
        raise ValueError("corners must be the eight numbers of a convex shape, clockwise from its top left")
    quad = given.reshape(4, 2)
    sides = np.hypot(*(np.roll(quad, -1, axis=0) - quad).T)
    width = width or round(float(sides[::2].mean()))
    height = height or round(float(sides[1::2].mean()))
    if width * height > headers.MOST_PIXELS:
        raise ValueError("the result would be past the limit of 1,000 megapixels")
    square = np.array([(0, 0), (width, 0), (width, height), (0, height)], dtype=np.float32)
    matrix = cv2.getPerspectiveTransform(quad - 0.5, square - 0.5)
    warp = Warp(
        lambda picture, interpolation: cv2.warpPerspective(picture, matrix, (width, height), flags=interpolation),
        lambda points: cv2.perspectiveTransform(points[None], matrix)[0],
    )
    return lambda _: warp


def _convex_and_clockwise(corners: Array) -> bool:
    return cv2.isContourConvex(corners) and cv2.contourArea(corners, oriented=True) >= 1


def _pictures(place: Path) -> list[Path]:
    """Those in a folder, or those that fit a pattern."""
    if place.is_dir():
        paths = [place / name for name in image_files.files(place)]
    else:
        paths = sorted(Path(entry) for entry in image_files.entries(place.parent) if fnmatch(entry.name, place.name))
    return [path for path in paths if path.suffix.lower() in image_files.SUFFIXES]


def calibrate_lens(chessboard: str, columns: int, rows: int) -> tuple[Array, Array, tuple[int, int]]:
    """The camera's matrix and distortion, and its pictures' size, from a folder or a pattern of chessboards."""
    found = []
    sizes = set()
    for path in _pictures(Path(chessboard)):
        picture = _read_grey(path)
        has_board, corners = cv2.findChessboardCorners(picture, (columns, rows))
        if has_board:
            stop = cv2.TERM_CRITERIA_EPS + cv2.TERM_CRITERIA_MAX_ITER, 30, 0.001
            found.append(cv2.cornerSubPix(picture, corners, (5, 5), (-1, -1), stop))
            sizes.add((picture.shape[1], picture.shape[0]))
    if len(found) < _FEWEST_BOARDS or len(sizes) > 1:
        raise InputError(
            f"{chessboard}: a board of {columns} x {rows} inner corners is in {len(found)} of its pictures. "
            f"Lens correction needs {_FEWEST_BOARDS} of one size; set columns= and rows= to your board's."
        )
    [size] = sizes
    board = np.array([(x, y, 0) for y in range(rows) for x in range(columns)], np.float32)
    _, matrix, distortion, *_ = cv2.calibrateCamera([board] * len(found), found, size, np.eye(3), np.zeros(5))
    return matrix, distortion, size


def undistort(chessboard: str, columns: int = 9, rows: int = 6) -> Warper:
    """Correct the lens, from pictures of a `chessboard` with so many inner corners: a folder, or a pattern with *."""
    matrix, distortion, size = calibrate_lens(chessboard, columns, rows)
    map_x, map_y = cv2.initUndistortRectifyMap(matrix, distortion, np.eye(3), matrix, size, cv2.CV_32FC1)

    def straighten(points: Array) -> Array:
        """Invert the distortion by iteration, which needs more steps near the corners than OpenCV takes."""
        centre = matrix[:2, 2]
        focal_lengths = matrix.diagonal()[:2]
        wanted = (points - centre) / focal_lengths
        rays = np.column_stack([wanted, np.ones(len(points))])
        no_motion = np.zeros(3)
        for _step in range(_UNDISTORT_STEPS):
            distorted, _ = cv2.projectPoints(rays, no_motion, no_motion, np.eye(3), distortion)
            rays[:, :2] += wanted - distorted.reshape(-1, 2)
            rays[:, :2] = rays[:, :2].clip(-3, 3)  # far outside the picture the iteration would run away
        return np.asarray(rays[:, :2] * focal_lengths + centre)

    warp = Warp(lambda picture, interpolation: cv2.remap(picture, map_x, map_y, interpolation), straighten, bends=True)

    def check(pixels: Array) -> Warp:
        if pixels.shape[1::-1] != size:
            raise NotFoundError("of another size than the chessboard's pictures")
        return warp

    return check


WARPS: dict[str, Callable[..., Warper]] = {"crop": crop, "perspective": perspective, "undistort": undistort}
