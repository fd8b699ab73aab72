"""Whether COCO's `iscrowd` marks regions to ignore, or only says that a mask is stored as run lengths."""

import cv2

from flawlens.errors import InputError
from flawlens.imaging import masks
from flawlens.imaging.samples import Runs
from flawlens.labels.formats.coco_file import Annotation, DataSet, Rle
from flawlens.labels.label_set import LabelSet, frame_size
from flawlens.options import ReaderOptions
from flawlens.words import count

_SUPERVISION = "common-objects"  # the supercategory that it gives every class


def are_ignored(data: DataSet, options: ReaderOptions, labels: LabelSet) -> bool:
    """Decide for the annotations that are marked `iscrowd` or `ignore`, and say so in the labels' notes."""
    marked = [annotation for annotation in data.annotations if annotation.iscrowd or annotation.ignore]
    if not marked:
        return False
    mark = "iscrowd" if any(annotation.iscrowd for annotation in marked) else "ignore"
    subject = f"{count(len(marked), 'region')} marked {mark}"
    if options.crowd == "auto":
        ignored = mark == "ignore" or not _are_defects(marked, data, f"{labels.where}: it has {subject}")
    else:
        ignored = options.crowd == "ignore"
    if ignored:
        labels.notes.append(f"{subject}: ignored, as COCO ignores crowds (--crowd defect counts them).")
    else:
        labels.notes.append(f"{subject}: counted as defects (--crowd ignore ignores them).")
    return ignored


def _are_defects(marked: list[Annotation], data: DataSet, subject: str) -> bool:
    """CVAT marks every mask. supervision marks those that one polygon cannot draw."""
    if len(marked) == len(data.annotations):
        return True
    if not all(isinstance(annotation.segmentation, Rle) for annotation in marked):
        return False
    if all(annotation.attributes is not None for annotation in marked):
        return True
    by_shape = all(_needs_runs(annotation) == bool(annotation.iscrowd) for annotation in data.annotations)
    from_supervision = {category.supercategory for category in data.categories} == {_SUPERVISION}
    if by_shape != from_supervision:
        raise InputError(
            f"{subject}. Some tools mark every mask with a hole or several parts so, and this file could be one of "
            "theirs. Count them with --crowd defect, or ignore them, as COCO does, with --crowd ignore."
        )
    return by_shape


def _needs_runs(annotation: Annotation) -> bool:
    """Whether its shape has a hole or several parts, or is a line one pixel thick."""
    outline = annotation.segmentation
    if not isinstance(outline, Rle):
        return sum(isinstance(part, list) and len(part) > 2 for part in outline or ()) > 1
    mask = masks.decode(Runs(outline.counts, *frame_size(*outline.size))).mask
    if min(mask.shape) <= 1:
        return True
    parts = cv2.connectedComponents(mask, connectivity=4)[0] - 1  # it counts the background too
    borders, _ = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    return parts > 1 or len(borders) > 1
