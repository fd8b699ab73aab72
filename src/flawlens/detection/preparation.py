"""What `prepare` does and returns: a changed copy of a set of images, with its labels."""

import dataclasses
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import count as counting
from pathlib import Path
from typing import Any, NamedTuple

import cv2
from msgspec.structs import replace

from flawlens import output
from flawlens.detection import corrections, reading
from flawlens.detection.copies import Copier, for_training
from flawlens.detection.reading import Inputs, JoinedLabels
from flawlens.errors import InputError
from flawlens.imaging import image_files, orientations, stacks
from flawlens.imaging.image_set import ImageSet
from flawlens.imaging.samples import Sample
from flawlens.imaging.steps.chain import Chain
from flawlens.imaging.steps.warps import NotFoundError
from flawlens.labels import export
from flawlens.labels.matching import overlap
from flawlens.notes import Account
from flawlens.report.result import Result
from flawlens.report.section import Section
from flawlens.report.what_was_read import WhatWasRead
from flawlens.runtime.arrays import Array
from flawlens.words import count, listing


@dataclass(frozen=True, repr=False, kw_only=True)
class Preparation(Result):
    """The result of `prepare`. The set itself is written as it is made.

    Attributes
    ----------
    steps
        The steps that were applied, in order.
    images
        How many images were written, copies included.
    toward
        What the copies vary, each as `--toward` takes it.
    copies
        How many of the images are edited copies.
    defects
        How many defects their labels hold; None without a truth.
    corrections
        With `decisions`, how many labels were `added`, `removed`, `relabelled`, `moved` and `confirmed`.
    files
        What was written beside the summary, as paths within the folder.
    """

    MAIN_FILE = "images"

    steps: list[str]
    images: int
    toward: list[str]
    copies: int
    defects: int | None
    corrections: dict[str, int] | None
    files: list[str]
    account: Account

    @property
    def title(self) -> str:
        return "Prepared images"

    @cached_property
    def sections(self) -> Sequence[Section]:
        return WhatWasWritten(self), _WhatWasReadIfAnything(self.account)

    def write(self, folder: Path) -> None:
        raise InputError("A prepared set is written as it is made. Run prepare again, with that folder as out.")

    def _repr_html_(self) -> None:  # type: ignore[override]
        return None


@dataclass(frozen=True)
class WhatWasWritten(Section):
    result: Preparation

    @property
    def shown(self) -> bool:
        return False

    def summary(self) -> dict[str, Any]:
        result = self.result
        return {
            "command": "prepare",
            "steps": result.steps,
            "images": result.images,
            "toward": result.toward,
            "copies": result.copies,
            "defects": result.defects,
            "corrections": result.corrections,
            "files": result.files,
        }

    def lines(self) -> Iterator[str]:
        result = self.result
        text = count(result.images, "image")
        if result.steps:
            text += f" after {listing(result.steps, 20)}"
        if result.defects is not None:
            label_files = sorted({Path(name).parts[0] for name in result.files} - {"images"})
            text += f", with {count(result.defects, 'defect')} in {listing(label_files)}"
        yield text
        if result.corrections:
            yield f"Labels: {', '.join(f'{total:,} {change}' for change, total in result.corrections.items())}"
        if result.toward:
            yield f"Of these, {result.copies:,} are copies of training images, toward {listing(result.toward, 20)}"


class _WhatWasReadIfAnything(WhatWasRead):
    def lines(self) -> Iterator[str]:
        if self.account.sides or self.account.notes:
            yield from super().lines()


def build(inputs: Inputs, chain: Chain | None, copier: Copier | None, out: Path, decisions: Path | None) -> Preparation:
    account = Account()
    labels = None
    if inputs.truth is not None:
        labels = reading.join_truth(inputs, account)
        reading.count_regions(labels.samples, account)
    corrected = corrections.apply(decisions, labels.samples) if decisions and labels else None
    if corrected and labels:
        labels = dataclasses.replace(labels, overlaps=[overlap(sample) for sample in corrected.samples])
    samples = _every_image(inputs, labels, account)
    training = for_training(labels.samples) if copier and labels else frozenset()
    with output.staged(out, output.current_job.get()) as folder:
        as_yolo = bool(corrected or (labels and labels.truth.format == "YOLO"))
        if chain or copier or not all(map(_can_be_copied, samples)):
            names = _new_names(samples, as_yolo=as_yolo)
            work = _Writer(chain=chain, copier=copier, training=training, folder=folder / "images", names=names)
            done = ImageSet(samples, account, inputs.workers, inputs.options.bits).visit(work, "Preparing")
            written = _without_failures(done, account)
        else:
            written = _copy_files(samples, folder / "images")
        copies = sum(len(image.copies) for image in written.values())
        if copier and not copies:
            raise InputError(
                f"--toward {listing(map(str, copier.variations))} changes none of these images. Colour needs a colour "
                "image, contrast one that is not black and white, and a change of defects some that are labelled."
            )
        defects = _write_labels(folder, labels, written, account, as_yolo=as_yolo) if labels else None
        files = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
        result = Preparation(
            steps=chain.texts if chain else [],
            images=len(written) + copies,
            toward=list(map(str, copier.variations)) if copier else [],
            copies=copies,
            defects=defects,
            corrections=corrected.changes if corrected else None,
            files=files,
            account=account,
        )
        output.write_json(folder / "summary.json", result.to_dict())
    return result


def _every_image(inputs: Inputs, labels: JoinedLabels | None, account: Account) -> list[Sample]:
    """Images that the truth leaves out are prepared too, unless a split was chosen."""
    if inputs.options.split:
        if labels is None:
            raise InputError("--split needs --truth, which tells the splits. Without labels, give the split's folder.")
        return labels.samples
    labelled = {sample.name: sample for sample in labels.samples} if labels else {}
    if labels:
        pictures = image_files.listed(inputs.images, labels.truth.files)
    else:
        pictures = stacks.unstacked(image_files.listed(inputs.images, account=account), account)
    return [
        labelled.get(name) or Sample(name=name, image=image, width=0, height=0, truth=[], predictions=[])
        for name, image in pictures.items()
    ]


def _new_names(samples: Sequence[Sample], *, as_yolo: bool) -> dict[str, str]:
    names = output.picture_names([sample.name for sample in samples], ".png")
    if as_yolo:
        names = {old: export.yolo_image_name(new) for old, new in names.items()}
        if len(set(names.values())) < len(names):
            raise InputError("Two images differ only by a folder called images, which YOLO cannot keep. Rename one.")
    return names


class _Written(NamedTuple):
    """One image of the new set and its copies, with their regions moved."""

    sample: Sample
    copies: list[Sample]


def _can_be_copied(sample: Sample) -> bool:
    """Whether its file, as it is, shows what the labels are on."""
    return isinstance(sample.image, Path) and sample.undo == orientations.UPRIGHT


def _copy_files(samples: Sequence[Sample], folder: Path) -> dict[str, _Written]:
    """Where only the labels change, the images keep their bytes, and so their format and depth."""
    names = _new_names(samples, as_yolo=True)
    written = {}
    for sample in samples:
        assert sample.file
        name = names[sample.name].removesuffix(".png") + sample.file.suffix
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(sample.file, folder / name)
        written[sample.name] = _Written(replace(sample, name=name), [])
    return written


@dataclass(frozen=True, kw_only=True)
class _Writer:
    """The work on one image. Its copies are edited before the steps, as a camera comes before them."""

    chain: Chain | None
    copier: Copier | None
    training: frozenset[str]  #: the images to copy
    folder: Path
    names: Mapping[str, str]

    def __call__(self, sample: Sample, pixels: Array) -> _Written | NotFoundError:
        """What was written; or why a step could not be applied."""
        name = self.names[sample.name]
        try:
            written = _Written(self._write(replace(sample, name=name), pixels), [])
        except NotFoundError as error:
            return error.with_traceback(None)  # which would keep the pixels alive
        if self.copier and sample.name in self.training:
            for copy, copy_name in zip(self.copier(sample, pixels), self._copy_names(name), strict=False):
                with suppress(NotFoundError):
                    written.copies.append(self._write(replace(sample, name=copy_name, truth=copy.regions), copy.pixels))
        return written

    def _copy_names(self, name: str) -> Iterator[str]:
        """`a-copy1.png` and so on, passing over those that a set which was prepared before has already."""
        for number in counting(1):
            copy_name = f"{name.removesuffix('.png')}-copy{number}.png"
            if copy_name.casefold() not in self._taken:
                yield copy_name

    @cached_property
    def _taken(self) -> set[str]:
        return {name.casefold() for name in self.names.values()}

    def _write(self, sample: Sample, pixels: Array) -> Sample:
        regions = sample.truth
        if self.chain:
            pixels, regions = self.chain.apply(pixels, regions)
        path = self.folder / sample.name
        path.parent.mkdir(parents=True, exist_ok=True)
        _, png = cv2.imencode(".png", pixels)
        path.write_bytes(png.tobytes())
        height, width = pixels.shape[:2]
        moved = replace(sample, image=None, width=width, height=height, truth=regions, undo=1)
        return overlap(moved).sample  # without the regions that have left the picture


def _without_failures(done: Mapping[str, _Written | NotFoundError], account: Account) -> dict[str, _Written]:
    """The samples that were written, by their old names. The others are noted."""
    written = {}
    failed: dict[str, list[str]] = {}
    for name, outcome in done.items():
        if isinstance(outcome, _Written):
            written[name] = outcome
        else:
            failed.setdefault(str(outcome), []).append(name)
    for why, names in failed.items():
        account.name(names, "image", f"{why}, left out")
    if not written:
        raise InputError(f"No image could be prepared. {account.notes[-1].text}")
    return written


def _write_labels(
    folder: Path, labels: JoinedLabels, written: Mapping[str, _Written], account: Account, *, as_yolo: bool
) -> int:
    """Write the labels of the new images, and return how many defects they hold."""
    before = {sample.name: sample for sample in labels.samples}
    after = {name: image.sample for name, image in written.items() if name in before}
    lost = [name for name, sample in after.items() for _ in range(len(before[name].truth) - len(sample.truth))]
    account.name(sorted(lost), "defect", "no longer in the picture, left out")
    copies = [copy for image in written.values() for copy in image.copies]
    moved = [*after.values(), *_with_new_keys(copies, labels.samples)]
    defects = sum(len(sample.truth) for sample in moved)
    export.write_coco(folder / "truth.json", moved, labels.truth.classes)
    if as_yolo:
        every_image = [image.sample.name for image in written.values()] + [copy.name for copy in copies]
        classes = labels.truth.classes
        if labels.truth.format != "YOLO":
            moved = [corrections.for_yolo(sample) for sample in moved]
            classes = dict(enumerate(classes[key] for key in sorted(classes)))
        export.write_yolo(folder, moved, classes, every_image, account)
    return defects


def _with_new_keys(copies: Sequence[Sample], originals: Sequence[Sample]) -> list[Sample]:
    """The originals keep their ids, and the copies get ids of the same type."""
    numbers = [sample.key for sample in originals if isinstance(sample.key, int)]
    if not numbers:
        return [replace(copy, key=copy.name) for copy in copies]
    return [replace(copy, key=key) for key, copy in enumerate(copies, max(numbers) + 1)]
