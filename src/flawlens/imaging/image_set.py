"""The one pass over images or a video's frames: each is decoded once, to one scale, and handed to some work."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np

from flawlens.errors import InputError
from flawlens.imaging import decoding, headers, image_files, stacks, videos
from flawlens.imaging.samples import ImageSource, Sample
from flawlens.notes import Account
from flawlens.runtime import processes
from flawlens.runtime.arrays import Array
from flawlens.runtime.parallel import Workers, each, threads
from flawlens.words import count, listing

R = TypeVar("R")

_FRAME = re.compile(r"frame_(\d{6,9})")
_MASK = re.compile(r"(^|/)(masks?|gt|ground_truth|segmentation(class|object))/|[_\-. ](mask|gt)\.\w+$", re.IGNORECASE)
_FRAMES_EXPECTED = 0.98  # of those that a video states, which many formats only estimate
_MOST_BITS = 16


@dataclass(frozen=True, kw_only=True, slots=True)
class _Visited(Generic[R]):
    """The work's result for one image, and what its file turned out to hold."""

    name: str
    result: R
    deep: bool = False
    more_frames: bool = False
    more_bands: bool = False


@dataclass
class ImageSet:
    """Images to work on. Build it from samples, or with `of` from what the user gave."""

    samples: list[Sample]  #: empty for a video, whose frames are known only by decoding it
    account: Account
    workers: Workers = None
    stated_bits: int | None = None
    video: videos.Video | None = None
    full_depth: bool = False  #: 16-bit images come to the work as float32 from 0 to 255, unrounded
    bits: int = field(default=8, init=False)  #: what makes full scale in 16-bit images, once they are visited
    deep: int = field(default=0, init=False)  #: how many of them there are

    @classmethod
    def of(
        cls, source: object, account: Account, workers: Workers, bits: int | None, skip: frozenset[Path] = frozenset()
    ) -> "ImageSet":
        """A folder, one picture or stack, a video, or arrays by name. `skip` holds files that are not to be seen."""
        if isinstance(source, str | Path) and Path(source).is_file():
            found = _in_file(Path(source))
        else:
            listed = image_files.listed(source, skip, account)
            found = stacks.unstacked(_without_masks(listed, account), account)
        if isinstance(found, videos.Video):
            return cls([], account, workers, bits, found)
        return cls([_bare(name, image) for name, image in found.items()], account, workers, bits)

    def visit(self, work: Callable[[Sample, Any], R], step: str) -> dict[str, R]:
        """`work` of every image that can be decoded and of its 8-bit pixels (grey or BGR), by name and in order.

        The others are named in the account. For a cluster, `work` must be one that can be pickled.
        """
        return self._visit(work, step, self.workers)

    def measure(self, work: Callable[[Sample, Any], R], step: str) -> dict[str, R]:
        """As `visit`, for work that holds no model and so is cheap to send. Many images then go to processes."""
        with processes.if_worthwhile(self.workers, len(self.samples)) as workers:
            return self._visit(work, step, workers)

    def _visit(self, work: Callable[[Sample, Any], R], step: str, workers: Workers) -> dict[str, R]:
        visited = self._map(work, step, None, workers)
        if not visited and (self.samples or self.video):
            raise self._nothing()
        self._note_losses(visited)
        if self.deep:
            levels = "0-255, unrounded" if self.full_depth else "0-255"
            scale = f"values up to {2**self.bits - 1:,} become {levels} (--bits {self.bits})"
            self.account.add(f"{count(self.deep, 'image')} of 16 bits: {scale}.")
        return {image.name: image.result for image in visited}

    def revisit(self, work: Callable[[Sample, Any], R], names: Collection[str], step: str) -> dict[str, R]:
        """Decode some of the visited images again, such as those that a report shows. It is done on this machine.

        A name that is not among them is passed over.
        """
        visited = self._map(work, step, frozenset(names), threads(self.workers)) if names else []
        return {image.name: image.result for image in visited}

    def require_stated_bits(self) -> None:
        """For a model that was fitted elsewhere, a scale that is taken from these images would be a guess."""
        if self.deep and not self.stated_bits:
            raise InputError(
                "The images have 16 bits, and the model does not say what made full scale in its training. "
                f"Add --bits: these images need {self.bits} or more."
            )

    def first(self) -> Array:
        """The pixels of the first image that can be decoded."""
        for sample in _frames(self.video, None) if self.video else self.samples:
            visited = _attempt(sample, lambda _, pixels: pixels, _MOST_BITS)
            if isinstance(visited, _Visited):
                return np.asarray(visited.result)
        raise self._nothing()

    def _nothing(self) -> InputError:
        where = self.video.path if self.video else listing((sample.name for sample in self.samples), 2)
        return InputError(f"{where}: not one whole picture in a known format.")

    def _note_losses(self, visited: list[_Visited[R]]) -> None:
        names = {image.name for image in visited}
        broken = [sample.name for sample in self.samples if sample.name not in names]
        self.account.name(broken, "image", "that cannot be decoded, left out of every figure")
        several = [image.name for image in visited if image.more_frames]
        self.account.name(several, "file", "with several pages or frames, of which only the first is used")
        banded = [image.name for image in visited if image.more_bands]
        self.account.name(banded, "image", "with further bands, which are not used")
        if self.video:
            self._note_missing_frames(self.video, len(visited))

    def _note_missing_frames(self, video: videos.Video, decoded: int) -> None:
        """Matroska and others state only a duration and a rate, from which the length is worked out."""
        expected = _FRAMES_EXPECTED * video.length - 1
        if decoded >= expected:
            return
        frames = f"{decoded:,} of the {count(video.length, 'frame')} that it states"
        if video.frames_spanned < expected:
            self.account.add(f"{video.path.name}: only {frames} can be decoded.", warning=True)
        else:
            self.account.add(f"{video.path.name}: {frames} fill its whole time. Its rate varies, or frames were lost.")

    def _map(
        self, work: Callable[[Sample, Any], R], step: str, only: frozenset[str] | None, workers: Workers
    ) -> list[_Visited[R]]:
        """An image that needs more bits starts the work again, so the whole set has one scale."""
        self.bits = self.stated_bits or self.bits
        while True:
            try:
                visited = self._pass(work, step, only, workers)
            except decoding.DepthError as error:
                if self.stated_bits:
                    raise
                self.bits = error.needed
            else:
                self.deep = max(self.deep, sum(image.deep for image in visited))
                return visited

    def _pass(
        self, work: Callable[[Sample, Any], R], step: str, only: frozenset[str] | None, workers: Workers
    ) -> list[_Visited[R]]:
        samples: Iterable[Sample]
        if self.video:
            samples = _frames(self.video, only)
            total = len(only) if only else self.video.length
        else:
            samples = [sample for sample in self.samples if only is None or sample.name in only]
            total = len(samples)
        visited = []
        attempt = partial(_attempt, work=work, bits=self.bits, full_depth=self.full_depth)
        with closing(each(attempt, samples, workers, step, total)) as outcomes:
            for outcome in outcomes:
                if isinstance(outcome, decoding.DepthError):
                    raise outcome
                if outcome:
                    visited.append(outcome)
        return visited


def _in_file(path: Path) -> Mapping[str, ImageSource] | videos.Video:
    if path.suffix.lower() not in image_files.PICTURE_SUFFIXES:
        return videos.video(path)
    picture = path.absolute()
    return stacks.pages(picture) or videos.animation(path) or {path.name: picture}


def _without_masks(images: Mapping[str, ImageSource], account: Account) -> Mapping[str, ImageSource]:
    masks = set(filter(_MASK.search, images))
    if len(masks) == len(images):
        return images
    account.name(sorted(masks), "picture", "named like masks, left out")
    return {name: image for name, image in images.items() if name not in masks}


def _bare(name: str, image: ImageSource) -> Sample:
    return Sample(name=name, image=image, width=0, height=0, truth=[], predictions=[])


def _frames(video: videos.Video, only: frozenset[str] | None) -> Iterator[Sample]:
    numbers = None if only is None else {int(found[1]) for found in map(_FRAME.fullmatch, only) if found}
    return (_bare(videos.frame_name(number), pixels) for number, pixels in videos.frames(video, numbers))


def _attempt(
    sample: Sample, work: Callable[[Sample, Any], R], bits: int, full_depth: bool = False
) -> _Visited[R] | decoding.DepthError | None:
    """Nothing, for an image that cannot be decoded. An error of depth is handed back, since it is no failure yet."""
    if sample.image is None:
        return _Visited(name=sample.name, result=work(sample, None))
    try:
        decoded = decoding.decode(sample.image, sample.undo)
        scaled = decoding.at_full_depth if full_depth else decoding.at_8_bits
        pixels = scaled(decoded.pixels, bits, sample.image)
    except headers.UnreadableImageError:
        return None
    except decoding.DepthError as error:
        return error
    return _Visited(
        name=sample.name,
        result=work(sample, pixels),
        deep=decoded.pixels.dtype != np.uint8,
        more_frames=decoded.more_frames,
        more_bands=decoded.more_bands,
    )
