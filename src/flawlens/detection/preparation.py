"""What `prepare` does and returns: a changed copy of a set of images, with its labels."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import cv2
from msgspec.structs import replace

from flawlens import output
from flawlens.detection import reading
from flawlens.detection.reading import Inputs, JoinedLabels
from flawlens.errors import InputError
from flawlens.imaging import image_files, stacks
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
        How many images were written.
    defects
        How many defects their labels hold; None without a truth.
    files
        What was written beside the summary, as paths within the folder.
    """

    MAIN_FILE = "images"

    steps: list[str]
    images: int
    defects: int | None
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
            "defects": result.defects,
            "files": result.files,
        }

    def lines(self) -> Iterator[str]:
        result = self.result
        text = f"{count(result.images, 'image')} after {listing(result.steps, 20)}"
        if result.defects is not None:
            label_files = sorted({Path(name).parts[0] for name in result.files} - {"images"})
            text += f", with {count(result.defects, 'defect')} in {listing(label_files)}"
        yield text


class _WhatWasReadIfAnything(WhatWasRead):
    def lines(self) -> Iterator[str]:
        if self.account.sides or self.account.notes:
            yield from super().lines()


def build(inputs: Inputs, chain: Chain, out: Path) -> Preparation:
    account = Account()
    labels = None
    if inputs.truth is not None:
        labels = reading.join_truth(inputs, account)
        reading.count_regions(labels.samples, account)
    samples = _every_image(inputs, labels, account)
    with output.staged(out, output.current_job.get()) as folder:
        names = _new_names(samples, labels)
        work = partial(_write_image, chain=chain, folder=folder / "images", names=names)
        done = ImageSet(samples, account, inputs.workers, inputs.options.bits).visit(work, "Preparing")
        written = _without_failures(done, account)
        defects = _write_labels(folder, labels, written, account) if labels else None
        files = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
        result = Preparation(steps=chain.texts, images=len(written), defects=defects, files=files, account=account)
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


def _new_names(samples: Sequence[Sample], labels: JoinedLabels | None) -> dict[str, str]:
    names = output.picture_names([sample.name for sample in samples], ".png")
    if labels and labels.truth.format == "YOLO":
        names = {old: export.yolo_image_name(new) for old, new in names.items()}
        if len(set(names.values())) < len(names):
            raise InputError("Two images differ only by a folder called images, which YOLO cannot keep. Rename one.")
    return names


def _write_image(
    sample: Sample, pixels: Array, chain: Chain, folder: Path, names: Mapping[str, str]
) -> Sample | NotFoundError:
    """The new sample, with its regions moved; or why a step could not be applied."""
    try:
        pixels, regions = chain.apply(pixels, sample.truth)
    except NotFoundError as error:
        return error.with_traceback(None)  # which would keep the pixels alive
    name = names[sample.name]
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    _, png = cv2.imencode(".png", pixels)
    (folder / name).write_bytes(png.tobytes())
    height, width = pixels.shape[:2]
    moved = replace(sample, name=name, image=None, width=width, height=height, truth=regions, undo=1)
    return overlap(moved).sample  # without the regions that have left the picture


def _without_failures(done: Mapping[str, Sample | NotFoundError], account: Account) -> dict[str, Sample]:
    """The samples that were written, by their old names. The others are noted."""
    written = {}
    failed: dict[str, list[str]] = {}
    for name, outcome in done.items():
        if isinstance(outcome, Sample):
            written[name] = outcome
        else:
            failed.setdefault(str(outcome), []).append(name)
    for why, names in failed.items():
        account.name(names, "image", f"{why}, left out")
    if not written:
        raise InputError(f"No image could be prepared. {account.notes[-1].text}")
    return written


def _write_labels(folder: Path, labels: JoinedLabels, written: Mapping[str, Sample], account: Account) -> int:
    """Write the labels of the new images, and return how many defects they hold."""
    before = {sample.name: sample for sample in labels.samples}
    after = {name: sample for name, sample in written.items() if name in before}
    lost = [name for name, sample in after.items() for _ in range(len(before[name].truth) - len(sample.truth))]
    account.name(sorted(lost), "defect", "no longer in the picture, left out")
    moved = list(after.values())
    export.write_coco(folder / "truth.json", moved, labels.truth.classes)
    if labels.truth.format == "YOLO":
        export.write_yolo(folder, moved, labels.truth.classes, [sample.name for sample in written.values()], account)
    return sum(len(sample.truth) for sample in moved)
