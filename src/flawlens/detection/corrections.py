"""The labels that follow from the marks that someone made in a report."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from flawlens.errors import InputError
from flawlens.imaging.masks import rasterise
from flawlens.imaging.samples import Box, Polygons, Region, Sample
from flawlens.output import stored
from flawlens.output.decisions import KIND, Decisions, Mark, checksum
from flawlens.report import outlines
from flawlens.words import count, listing

_LEAST_VALUES = 6  # of a polygon: three corners


class Corrected(NamedTuple):
    samples: list[Sample]
    changes: dict[str, int]  #: how many labels were added, removed, relabelled, moved and confirmed


def apply(path: Path, samples: Sequence[Sample]) -> Corrected:
    """The samples with their labels corrected. Marks that were made on other labels are refused."""
    decisions = stored.load(path, KIND, Decisions)
    _require_same_labels(decisions, samples, path)
    by_image = defaultdict(list)
    for mark in decisions.marks:
        by_image[mark.image].append(mark)
    outlined = any(region.shape for sample in samples for region in sample.truth)
    changes = Counter(dict.fromkeys(("added", "removed", "relabelled", "moved", "confirmed"), 0))
    corrected = []
    for sample in samples:
        marks = by_image.get(sample.name, [])
        places = _judged(sample, decisions.classes)
        _require_usable(marks, sample, len(places), path)
        truth: list[Region | None] = list(sample.truth)
        for mark in marks:
            changes[_change(mark)] += 1
            if mark.verdict == "missing":
                truth.append(_placed(Region(str(mark.label), None), mark, outlined))
            elif mark.verdict == "wrong" and mark.defect is not None:
                place = places[mark.defect]
                truth[place] = _put_right(sample.truth[place], mark, outlined)
        corrected.append(replace(sample, truth=[region for region in truth if region]))
    return Corrected(corrected, dict(changes))


def _judged(sample: Sample, classes: Collection[str]) -> list[int]:
    """The places of the labels that the report had. It leaves out classes that are no defect."""
    return [place for place, region in enumerate(sample.truth) if region.label in classes]


def _change(mark: Mark) -> str:
    if mark.verdict != "wrong":
        return "added" if mark.verdict == "missing" else "confirmed"
    if mark.box:
        return "moved"
    return "relabelled" if mark.label else "removed"


def _put_right(region: Region, mark: Mark, outlined: bool) -> Region | None:
    if not mark.label and not mark.box:
        return None
    relabelled = replace(region, label=mark.label or region.label)
    return _placed(relabelled, mark, outlined) if mark.box else relabelled


def _placed(region: Region, mark: Mark, outlined: bool) -> Region:
    """A set of boxes stays one, even if the model gave masks."""
    parts = [part for part in mark.polygons if len(part) >= _LEAST_VALUES and len(part) % 2 == 0]
    return replace(region, box=mark.box, shape=Polygons(parts) if outlined and parts else None)


def for_yolo(sample: Sample) -> Sample:
    """YOLO has no masks and no crowds, and one polygon for a label. Several are joined by lines that have no width."""
    truth = []
    for region in sample.truth:
        if isinstance(region.shape, Polygons):
            rings = region.shape.parts
        elif region.shape:
            rings = [
                list(map(float, ring)) for ring in outlines.polygons(rasterise(region, sample.width, sample.height))
            ]
        else:
            rings = []
        if len(rings) > 1:
            rings = [[value for ring in rings for value in (*ring, *ring[:2], *rings[0][:2])]]
        if not region.crowd:
            truth.append(replace(region, shape=Polygons(rings)) if rings else region)
    return replace(sample, truth=truth)


def _require_same_labels(decisions: Decisions, samples: Sequence[Sample], path: Path) -> None:
    by_name = {sample.name: sample for sample in samples}
    refusal = f"{path}: these marks were made for other labels."
    absent = sorted({*decisions.checksums, *(mark.image for mark in decisions.marks)} - by_name.keys())
    if absent:
        raise InputError(
            f"{refusal} This set lacks {count(len(absent), 'image')} of the report ({listing(absent, 3)}). "
            "Give the same IMAGES and --truth as for the report."
        )
    present = {region.label for sample in samples for region in sample.truth}
    if decisions.classes and present.isdisjoint(decisions.classes):
        raise InputError(
            f"{refusal} The report's classes are {listing(decisions.classes)}, and these are "
            f"{listing(sorted(present))}. If those are their ids, name them with --classes."
        )
    changed = []
    for name in sorted({*decisions.checksums, *(mark.image for mark in decisions.marks)}):
        sample = by_name[name]
        truth = [sample.truth[place] for place in _judged(sample, decisions.classes)]
        if checksum(truth, sample) != decisions.checksums.get(name):
            changed.append(name)
    if changed:
        raise InputError(
            f"{refusal} Those of {count(len(changed), 'image')} differ ({listing(changed, 3)}). "
            "Give the --truth that the report was made from, with the same options for reading it."
        )


def _require_usable(marks: Sequence[Mark], sample: Sample, labels: int, path: Path) -> None:
    marked = [mark.defect for mark in marks if mark.defect is not None]
    for mark in marks:
        where = f"{path}: a mark on {mark.image}"
        if mark.verdict == "missing" and not (mark.label and mark.box):
            raise InputError(f"{where} says that a label is missing, but lacks its `label` or its `box`.")
        if mark.verdict == "wrong" and mark.defect is None:
            raise InputError(f"{where} says that a label is wrong, but lacks its number, `defect`.")
        if mark.box and not _lies_in(mark.box, sample):
            raise InputError(f"{where} has a box that is empty or lies outside the image.")
        if mark.defect is not None and mark.defect >= labels:
            raise InputError(f"{where} is for label number {mark.defect}, counting from 0, but it has {labels}.")
        if mark.defect is not None and marked.count(mark.defect) > 1:
            raise InputError(f"{where} is not the only one for label number {mark.defect}. Keep one.")


def _lies_in(box: Box, sample: Sample) -> bool:
    x, y, width, height = box
    return min(x + width, sample.width) > max(x, 0) and min(y + height, sample.height) > max(y, 0)
