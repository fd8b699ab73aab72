"""A changed copy of a set of images, with its labels."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import cv2

from flawlens import output
from flawlens.detection import loading
from flawlens.errors import InputError
from flawlens.imaging import decoding
from flawlens.imaging.image_set import ImageSet
from flawlens.imaging.samples import Sample
from flawlens.imaging.steps.chain import Chain
from flawlens.imaging.steps.warps import NotFoundError
from flawlens.labels import export
from flawlens.labels.matching import overlap
from flawlens.notes import Account
from flawlens.report.result import Result
from flawlens.runtime.arrays import Array
from flawlens.words import count, listing


@dataclass(frozen=True, repr=False)
class Preparation(Result):
    """The result of `prepare`."""

    MAIN_FILE = "images"

    steps: list[str]
    images: int
    defects: int | None
    files: list[str]  #: what was written, beside the summary
    account: Account

    def summary(self) -> dict[str, Any]:
        written = {"steps": self.steps, "images": self.images, "defects": self.defects, "files": self.files}
        return {"command": "prepare", **written, "read": self.account.to_dict()}

    def lines(self) -> Iterator[str]:
        yield from self.account.lines() if self.account.sides or self.account.notes else ()
        kinds = sorted({name.partition("/")[0] for name in self.files} - {"images"})
        labels = "" if self.defects is None else f", with {count(self.defects, 'defect')} in {listing(kinds)}"
        yield f"{count(self.images, 'image')} after {listing(self.steps, 20)}{labels}"

    def write(self, folder: Path) -> None:
        raise InputError("A prepared set is written as it is made. Run prepare again, with that folder as out.")

    def _repr_html_(self) -> None:  # type: ignore[override]
        return None


class _Written(NamedTuple):
    sample: Sample | None
    trouble: str


def _write(sample: Sample, pixels: Array, chain: Chain, folder: Path, names: dict[str, str]) -> _Written:
    try:
        pixels, regions = chain.apply(pixels, sample.truth)
    except NotFoundError as error:
        return _Written(None, str(error))
    (path := folder / names[sample.name]).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(".png", pixels)[1].tobytes())
    moved = Sample(names[sample.name], None, pixels.shape[1], pixels.shape[0], regions, [], key=sample.key)
    return _Written(overlap(moved).sample, "")


def build(inputs: loading.Inputs, chain: Chain, out: Path) -> Preparation:
    account, truth, samples = Account(), None, {}
    if inputs.truth is not None:
        labelled = loading.read(inputs, None, account)
        truth, samples = labelled.truth, {sample.name: sample for sample in labelled.samples}
        loading.count_regions(labelled.samples, account)
    pictures = decoding.listed(inputs.images, truth.files if truth else frozenset())
    every = [samples.get(name) or Sample(name, image, 0, 0, [], []) for name, image in pictures.items()]
    with output.staged(out, output.current_job.get()) as folder:
        work = partial(
            _write, chain=chain, folder=folder / "images", names=output.picture_names(list(pictures), ".png")
        )
        done = ImageSet(every, account, inputs.workers, inputs.bits).visit(work, "Preparing")
        for trouble in {each.trouble for each in done.values()} - {""}:
            account.name(
                [name for name, each in done.items() if each.trouble == trouble], "image", f"{trouble}, left out"
            )
        written = {name: each.sample for name, each in done.items() if each.sample}
        if not written:
            raise InputError(f"No image could be prepared. {account.notes[-1].text}")
        moved = [sample for name, sample in written.items() if name in samples]
        lost = [
            name for name in written.keys() & samples.keys() for _ in samples[name].truth[len(written[name].truth) :]
        ]
        account.name(sorted(lost), "defect", "no longer in the picture, left out")
        if truth:
            export.write_coco(folder / "truth.json", moved, truth.classes)
            if truth.format == "YOLO":
                export.write_yolo(folder, moved, truth.classes)
        total = sum(len(sample.truth) for sample in moved) if truth else None
        result = Preparation(chain.texts, len(written), total, _files(folder), account)
        output.write_json(folder / "summary.json", result.to_dict())
    return result


def _files(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
