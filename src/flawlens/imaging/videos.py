"""The frames of a video or of an animated picture."""

import itertools
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from flawlens.errors import InputError
from flawlens.imaging import headers, orientations
from flawlens.imaging.formats import mp4
from flawlens.imaging.formats.stored import parsing
from flawlens.runtime.arrays import Array

_ANIMATED_FORMATS = ("GIF", "PNG", "WEBP", "AVIF")
_TEXT_CODEC = int.from_bytes(b"ansi", "little")  # FFmpeg also plays text files, as scrolling pictures of their lines
_BY_ROTATION = {90: 6, 180: 3, 270: 8}  # the orientation for each clockwise turn
_FFMPEG_QUIET = "-8"
_DECIMALS = 6  # of a second


@dataclass(frozen=True, kw_only=True)
class Video:
    """A file of frames that can only be read in order."""

    path: Path
    length: int  #: the number of frames that it states, or 0
    rate: float  #: the frames per second that it states, or 0
    orientation: int
    is_animation: bool = False
    #: When each frame begins, in seconds, by its name. Only decoding shows that, so `frames` fills it in.
    stamps: dict[str, float] = field(default_factory=dict, compare=False, repr=False)

    def seconds(self, names: Iterable[str]) -> list[float] | None:
        """The times of frames that were read, if the file has any."""
        return [self.stamps[name] for name in names] if self.rate or any(self.stamps.values()) else None

    @property
    def frames_spanned(self) -> float:
        """How many frames its rate would give in the time that was read."""
        return max(self.stamps.values(), default=0) * self.rate + 1


def frame_name(number: int) -> str:
    return f"frame_{number:06d}"


def video(path: Path) -> Video:
    with _playing(path) as capture:
        rotation = round(capture.get(cv2.CAP_PROP_ORIENTATION_META)) % 360
        return Video(
            path=path,
            length=max(0, int(capture.get(cv2.CAP_PROP_FRAME_COUNT))),
            rate=max(0, capture.get(cv2.CAP_PROP_FPS)),
            orientation=mp4.orientation(path) or _BY_ROTATION.get(rotation, orientations.UPRIGHT),
        )


def animation(path: Path) -> Video | None:
    """A GIF, PNG, WebP or AVIF file, if it has several frames."""
    from flawlens.imaging.formats import pillow

    with headers.opened(path) as (picture, layout):
        if not layout.several:
            return None
        image = pillow.opened(picture.file, *_ANIMATED_FORMATS)
        with parsing():
            length = getattr(image, "n_frames", 0)
            image.load()  # some formats give the duration only then
        milliseconds = image.info.get("duration")
    rate = 1000 / milliseconds if milliseconds else 0
    return Video(path=path, length=length, rate=rate, orientation=layout.orientation, is_animation=True)


def frames(source: Video, only: set[int] | None = None) -> Iterator[tuple[int, Array]]:
    """Each frame's number, from 0, and its RGB pixels. It never seeks: many codecs then land on another frame."""
    stored = _animation_frames(source, only) if source.is_animation else _video_frames(source, only)
    return ((number, orientations.shown(pixels, source.orientation)) for number, pixels in stored)


def _video_frames(source: Video, only: set[int] | None) -> Iterator[tuple[int, Array]]:
    interval = 1 / source.rate if source.rate else 0
    with _playing(source.path) as capture:
        first = last = 0.0
        for number in itertools.count() if only is None else range(max(only, default=-1) + 1):
            if not capture.grab():
                return
            stamp = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            if number == 0:
                first = last = stamp
            else:
                last = stamp if stamp > last else last + interval  # a frame with no stamp gets 0
            source.stamps[frame_name(number)] = round(last - first, _DECIMALS)
            if only is None or number in only:
                _, bgr = capture.retrieve()
                yield number, bgr[..., ::-1]


def _animation_frames(source: Video, only: set[int] | None) -> Iterator[tuple[int, Array]]:
    """As a video does, it ends at a damaged frame."""
    from flawlens.imaging.formats import pillow

    with suppress(headers.UnreadableImageError), headers.opened(source.path) as (picture, _):
        image = pillow.opened(picture.file, *_ANIMATED_FORMATS)
        milliseconds = 0
        for number in range(source.length if only is None else min(source.length, max(only, default=-1) + 1)):
            with parsing():
                image.seek(number)
                image.load()
            source.stamps[frame_name(number)] = milliseconds / 1000
            milliseconds += image.info.get("duration", 0)
            if only is None or number in only:
                yield number, np.array(image if image.mode == "I;16" else image.convert("RGB"))


@contextmanager
def _playing(path: Path) -> Iterator[cv2.VideoCapture]:
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", _FFMPEG_QUIET)
    capture = cv2.VideoCapture(str(path.resolve()), cv2.CAP_FFMPEG)
    try:
        if not capture.isOpened() or capture.get(cv2.CAP_PROP_FOURCC) == _TEXT_CODEC:
            raise InputError(f"{path}: neither a picture nor a video in a known format. Give a folder of images.")
        capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 0)  # OpenCV would take a mirror for a turn
        yield capture
    finally:
        capture.release()
