"""The outputs of detectors that give boxes, labels and scores, as regions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from flawlens.errors import InputError
from flawlens.imaging.samples import Region, Runs
from flawlens.labels import shapes
from flawlens.labels.formats import row_geometry, single_map
from flawlens.labels.label_set import NO_CLASS
from flawlens.models.detectors.detector import worth_keeping
from flawlens.models.detectors.feeding import Feed
from flawlens.models.detectors.moving import Size
from flawlens.runtime.arrays import Array
from flawlens.words import listing

LAYOUTS = ("xyxy", "xywh", "cxcywh", "yxyx")
_MOST_SHARE = 1.5
_TENSORFLOW = "detection_boxes"  # its are shares with y first, but others use the name for pixels


def are_shares(boxes: Array) -> bool:
    """Whether their numbers are shares of the input, and not its pixels."""
    return bool(len(boxes) and boxes.max() <= _MOST_SHARE)


@dataclass(frozen=True, kw_only=True)
class BoxDecoder:
    """Without an output of their own, the scores are the fifth column of the boxes, and the labels the sixth."""

    feed: Feed
    where: str
    boxes: str
    scores: str | None
    labels: str | None
    masks: str | None
    layout: str | None  #: None for corners in pixels, which the boxes must then bear out
    names: Sequence[str]

    @property
    def outputs(self) -> list[str]:
        return [name for name in (self.boxes, self.scores, self.labels, self.masks) if name]

    def __call__(self, outputs: Mapping[str, Array], image: Size) -> list[Region]:
        batched = outputs[self.boxes].ndim == 3
        own = {name: values[0] if batched else values for name, values in outputs.items()}
        table = own[self.boxes].astype(float)
        if not table.size:
            return []
        scores = own[self.scores].astype(float).ravel() if self.scores else table[:, 4]
        ids = own[self.labels].ravel() if self.labels else table[:, 5] if table.shape[1] > 5 else None
        sure = worth_keeping(scores)
        size, _ = self.feed.framing.view(image)
        regions = []
        for place, box in zip(sure, self._corners(table[sure, :4], size).tolist(), strict=True):
            label = NO_CLASS if ids is None else self._label(int(ids[place]))
            shape = self._mask(own[self.masks][place], size) if self.masks else None
            if label:
                regions.append(Region(label, shapes.corners_box(*box), shape, round(float(scores[place]), 6)))
        return self.feed.back(image).regions(regions)

    def _corners(self, boxes: Array, size: Size) -> Array:
        """In the input's pixels."""
        shares = are_shares(boxes)
        first, second = boxes[:, :2], boxes[:, 2:]
        layout = self.layout or ("yxyx" if shares and self.boxes.startswith(_TENSORFLOW) else None)
        if layout is None and len(boxes) and self.boxes.startswith(_TENSORFLOW):
            raise InputError(f"{self.where}: its {self.boxes} are in pixels, in some order. Add --decode xyxy or yxyx.")
        if layout is None and ((shares and boxes.any()) or (second < first).any()):
            raise InputError(
                f"{self.where}: its boxes, such as {np.round(boxes[0], 2).tolist()}, are not corners in pixels. "
                f"Say what their numbers are: --decode {listing(LAYOUTS).replace(' and ', ' or ')}."
            )
        if layout == "xywh":
            boxes = np.hstack([first, first + second])
        elif layout == "cxcywh":
            boxes = np.hstack([first - second / 2, first + second / 2])
        elif layout == "yxyx":
            boxes = boxes[:, [1, 0, 3, 2]]
        return boxes * (*size, *size) if shares else boxes

    def _label(self, class_id: int) -> str | None:
        """Ids start at 0 or at 1. Only a background among the names shows which; else they are named later."""
        background = single_map.background_of(self.names)
        if background is None:
            return str(class_id)
        if class_id not in range(len(self.names)):
            raise InputError(f"{self.where}: it gives the class {class_id}, and --classes names {listing(self.names)}.")
        return None if class_id == background else self.names[class_id]

    def _mask(self, mask: Array, size: Size) -> Runs | None:
        """A mask of another size than the input is its box's own, and is passed over."""
        return row_geometry.mask_shape(mask) if mask.shape[-2:] == size[::-1] else None
