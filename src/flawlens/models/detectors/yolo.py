"""The outputs of YOLO's heads, as regions."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from flawlens.imaging.samples import Box, Region, Runs
from flawlens.labels import shapes
from flawlens.models.detectors import suppression
from flawlens.models.detectors.boxes import are_shares
from flawlens.models.detectors.detector import MOST_REGIONS, worth_keeping
from flawlens.models.detectors.feeding import Feed
from flawlens.models.detectors.moving import Move, Size
from flawlens.runtime.arrays import Array


class _Found(NamedTuple):
    boxes: Array  #: x, y, width, height
    scores: Array
    classes: Array
    extras: Array  #: a mask's coefficients, an angle or keypoints

    def at(self, places: Array) -> "_Found":
        return _Found(*(values[places] for values in self))


@dataclass(frozen=True, kw_only=True)
class YoloDecoder:
    """A raw head gives each anchor's box and its score for every class. A final one gives rows with one class."""

    feed: Feed
    names: Sequence[str]
    outputs: Sequence[str]  #: the boxes, and for masks their prototypes
    final: bool = False
    anchors_last: bool = False
    objectness: bool = False  #: a raw head has a score for any object before those of the classes, as YOLOv5's does
    turned: bool = False
    detr: bool = False  #: RT-DETR gives centres and sizes, which need no suppression

    def __call__(self, outputs: Mapping[str, Array], image: Size) -> list[Region]:
        table, *prototypes = (np.asarray(outputs[name][0], np.float32) for name in self.outputs)
        table = table.T if self.anchors_last else table
        found = self._final(table) if self.final else self._raw(table)
        if are_shares(found.boxes):
            size, _ = self.feed.framing.view(image)
            found = found._replace(boxes=found.boxes * (*size, *size))
        found = found.at(self._kept(found)[:MOST_REGIONS])
        back = self.feed.back(image)
        regions = []
        for box, score, class_id, extras in zip(found.boxes.tolist(), *found[1:], strict=True):
            if place := self._place(box, extras, prototypes, back):
                regions.append(Region(self.names[class_id], *place, confidence=round(float(score), 6)))
        return regions

    def _raw(self, table: Array) -> _Found:
        first = 5 if self.objectness else 4
        after = first + len(self.names)
        by_class = table[:, first:after] * table[:, 4:5] if self.objectness else table[:, first:after]
        scores = by_class.max(axis=1)
        sure = worth_keeping(scores)
        rows = table[sure]
        return _Found(shapes.centred_boxes(rows[:, :4]), scores[sure], by_class[sure].argmax(axis=1), rows[:, after:])

    def _final(self, table: Array) -> _Found:
        rows = table[worth_keeping(table[:, 4])]
        if self.turned or self.detr:
            boxes = shapes.centred_boxes(rows[:, :4])
        else:
            boxes = np.hstack([rows[:, :2], rows[:, 2:4] - rows[:, :2]])
        return _Found(boxes, rows[:, 4], rows[:, 5].astype(int), rows[:, 6:])

    def _kept(self, found: _Found) -> Array:
        if self.final or self.detr:
            return np.argsort(-found.scores, kind="stable")
        if self.turned:
            return suppression.turned(found.boxes, found.extras[:, -1], found.scores, found.classes)
        return suppression.upright(found.boxes, found.scores, found.classes)

    def _place(self, box: Box, extras: Array, prototypes: list[Array], back: Move) -> shapes.Geometry | None:
        x, y, width, height = box
        if self.turned:
            outline = shapes.turned_box(x + width / 2, y + height / 2, width, height, math.degrees(extras[-1]))
            moved = back.regions([Region("", None, outline)])
            return shapes.Geometry(shape=moved[0].shape) if moved else None
        in_image = back.box(box)
        if in_image is None or not prototypes:
            return in_image and shapes.Geometry(box=in_image)
        whole_pixels = map(math.ceil, (x, y, x + width, y + height))  # as Ultralytics cuts a mask to its box
        cut = back.box(shapes.corners_box(*whole_pixels))
        mask = self._mask(extras, prototypes[0], cut, back.image) if cut else None
        return shapes.Geometry(in_image, mask) if mask else None

    def _mask(self, coefficients: Array, prototypes: Array, box: Box, image: Size) -> Runs | None:
        """Where the weighted sum of the prototypes is above 0, inside the box. Only that part of them is summed."""
        _, rows, columns = prototypes.shape
        back = self.feed.back(image, (columns, rows))
        x, y, width, height = box
        left = max(int((x - back.left) / back.across) - 1, 0)
        top = max(int((y - back.top) / back.down) - 1, 0)
        right = int((x + width - back.left) / back.across) + 2
        bottom = int((y + height - back.top) / back.down) + 2
        logits = np.einsum("c,cyx->yx", coefficients, prototypes[:, top:bottom, left:right])
        logits, corner_x, corner_y = back.resampled(logits, (left, top), box, cv2.BORDER_REPLICATE)
        return shapes.bitmap(logits > 0, corner_x, corner_y)
