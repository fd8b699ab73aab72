"""The one pass over images or a video's frames: each is decoded once, to one scale, and handed to some work."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from flawlens.errors import InputError
from flawlens.imaging import decoding, headers, image_files, videos
from flawlens.imaging.samples import Sample
from flawlens.notes import Account
from flawlens.runtime.arrays import Array
from flawlens.runtime.parallel import Workers, each, threads
from flawlens.words import count, listing

R = TypeVar("R")

_FRAME = re.compile(r"frame_(\d{6,9})")
_MASK = re.compile(r"(^|/)(masks?|gt|ground_truth|segmentation(class|object))/|[_\-. ](mask|gt)\.\w+$", re.IGNORECASE)


@dataclass
class ImageSet:
    """Images to work on. Build it from samples, or with `of` from what the user gave."""

    samples: list[Sample]  #: empty for a video, whose frames are known only by decoding it
    account: Account
    workers: Workers = None
    stated_bits: int | None = None
    video: videos.Video | None = None
    bits: int = field(default=8, init=False)  #: what makes full scale in 16-bit images, once they are visited
    deep: int = field(default=0, init=False)  #: how many of them there are

    @classmethod
    def of(
        cls, source: object, account: Account, workers: Workers, bits: int | None, skip: frozenset[Path] = frozenset()
    ) -> "ImageSet":
        """A folder, one picture, a video, or arrays by name. `skip` holds files that are no images to inspect."""
        if isinstance(source, str | Path) and (path := Path(source)).is_file():
            if path.suffix.lower() not in image_files.SUFFIXES:
                return cls([], account, workers, bits, videos.video(path))
            return cls([_bare(path.name, path.absolute())], account, workers, bits)
        listed = image_files.listed(source, skip)
        masks = set(filter(_MASK.search, listed))
        masks = masks if len(masks) < len(listed) else set()
        account.name(sorted(masks), "picture", "named like masks, left out")
        return cls([_bare(*item) for item in listed.items() if item[0] not in masks], account, workers, bits)

    def visit(self, work: Callable[[Sample, Any], R], step: str) -> dict[str, R]:
        """`work` of every image that can be decoded and of its 8-bit pixels (grey or BGR), by name and in order.

        The others are named in the account. For a cluster, `work` must be one that can be pickled.
        """
        done = self._map(work, step, None)
        broken = [sample.name for sample in self.samples if sample.name not in done]
        if not done and (broken or self.video):
            raise self._nothing()
        self.account.name(broken, "image", "that cannot be decoded, left out of every figure")
        if self.video and len(done) < 0.98 * self.video.length - 1:
            frames = f"{len(done):,} of the {count(self.video.length, 'frame')} that it states"
            self.account.add(f"{self.video.path.name}: only {frames} can be decoded.", warning=True)
        if self.deep:
            scale = f"values up to {2**self.bits - 1:,} become 0-255 (--bits {self.bits})"
            self.account.add(f"{count(self.deep, 'image')} of 16 bits: {scale}.")
        return done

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
            if isinstance(result := _attempt(sample, lambda _, pixels: pixels, 16), tuple):
                return np.asarray(result[1])
        raise self._nothing()

    def _nothing(self) -> InputError:
        where = self.video.path if self.video else listing((sample.name for sample in self.samples), 2)
        return InputError(f"{where}: not one whole picture in a known format.")

    def revisit(self, work: Callable[[Sample, Any], R], names: Collection[str], step: str) -> dict[str, R]:
        """Decode some of the visited images again, such as those that a report shows. It is done on this machine.

        A name that is not among them is passed over.
        """
        return self._map(work, step, frozenset(names)) if names else {}

    def _map(self, work: Callable[[Sample, Any], R], step: str, only: frozenset[str] | None) -> dict[str, R]:
        """An image that needs more bits starts the work again, so the whole set has one scale."""
        self.bits = self.stated_bits or self.bits
        chosen = [sample for sample in self.samples if only is None or sample.name in only]
        samples: Iterable[Sample] = _frames(self.video, only) if self.video else chosen
        total = len(only) if only else self.video.length if self.video else len(chosen)
        done, deep, workers = dict[str, R](), 0, self.workers if only is None else threads(self.workers)
        with closing(each(partial(_attempt, work=work, bits=self.bits), samples, workers, step, total)) as results:
            for result in results:
                if isinstance(result, decoding.DepthError):
                    if self.stated_bits:
                        raise result
                    results.close()
                    self.bits = result.needed
                    return self._map(work, step, only)
                if result:
                    done[result[0]], deep = result[1], deep + result[2]
        self.deep = max(self.deep, deep)
        return done


def frame_name(number: int) -> str:
    return f"frame_{number:06d}"


def _bare(name: str, image: Path | Array) -> Sample:
    return Sample(name, image, 0, 0, [], [])


def _frames(video: videos.Video, only: frozenset[str] | None) -> Iterator[Sample]:
    numbers = None if only is None else {int(found[1]) for found in map(_FRAME.fullmatch, only) if found}
    return (_bare(frame_name(at), pixels) for at, pixels in videos.frames(video, numbers))


def _attempt(
    sample: Sample, work: Callable[[Sample, Any], R], bits: int
) -> tuple[str, R, bool] | decoding.DepthError | None:
    try:
        pixels, deep = (None, False) if sample.image is None else decoding.read(sample.image, bits, sample.undo)
    except headers.UnreadableImageError:
        return None
    except decoding.DepthError as error:
        return error
    return sample.name, work(sample, pixels), deep
