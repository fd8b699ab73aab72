"""The frames of a video."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import cv2

from flawlens.errors import InputError
from flawlens.runtime.arrays import Array


class Video(NamedTuple):
    """A video file, with the number of frames and the frames per second that it states; 0 where it does not."""

    path: Path
    length: int
    rate: float


@contextmanager
def _playing(path: Path) -> Iterator[cv2.VideoCapture]:
    capture = cv2.VideoCapture(str(path.resolve()), cv2.CAP_FFMPEG)
    try:
        # FFmpeg also plays text files, as scrolling pictures of their lines.
        if (
            not capture.isOpened()
            or int(capture.get(cv2.CAP_PROP_FOURCC)).to_bytes(8, "little", signed=True)[:4] == b"ansi"
        ):
            raise InputError(f"{path}: neither a picture nor a video in a known format. Give a folder of images.")
        yield capture
    finally:
        capture.release()


def video(path: Path) -> Video:
    with _playing(path) as capture:
        return Video(path, max(0, int(capture.get(cv2.CAP_PROP_FRAME_COUNT))), max(0, capture.get(cv2.CAP_PROP_FPS)))


def frames(source: Video, only: set[int] | None = None) -> Iterator[tuple[int, Array]]:
    """Each frame's number, from 0, and its RGB pixels. It never seeks: many codecs then land on another frame."""
    with _playing(source.path) as capture:
        for at in itertools.count() if only is None else range(max(only, default=-1) + 1):
            if not capture.grab():
                return
            if only is None or at in only:
                yield at, capture.retrieve()[1][..., ::-1]
