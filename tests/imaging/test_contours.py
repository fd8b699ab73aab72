import cv2
import numpy as np

from flawlens.imaging import contours, masks
from flawlens.imaging.samples import Polygons, Region, Runs
from tests.imaging.test_masks import compressed, random_masks


def test_following_runs_gives_opencvs_outlines(monkeypatch):
    monkeypatch.setattr(contours, "_MANY_PIXELS", 0)
    monkeypatch.setattr(contours, "_PIXELS_PER_RUN", 0)
    for mask in filter(np.any, random_masks(80)):
        drawn = masks.footprint(Region("a", None, Runs(compressed(mask), *mask.shape, 3, 5)), 200, 200)
        ours, theirs = contours.of(drawn), contours.of(drawn.patch)
        assert sorted(map(measures, ours)) == sorted(map(measures, theirs))
        assert outer(ours) == outer(theirs)


def measures(contour):
    return cv2.contourArea(contour, oriented=True), cv2.boundingRect(contour), round(cv2.arcLength(contour, True), 2)


def outer(found):
    """Point for point and in order. A hole's outline may start elsewhere."""
    return [contour.tolist() for contour in found if cv2.contourArea(contour, oriented=True) < 0]


def test_the_box_of_a_long_scratch_is_never_painted(monkeypatch):
    monkeypatch.setattr(masks.Footprint, "within", None)
    scratch = Region("a", None, Polygons([[0, 0, 12, 0, 2000, 30_000, 1988, 30_000]]))
    drawn = masks.footprint(scratch, 2000, 30_000)
    (outline,) = contours.of(drawn)
    assert abs(cv2.contourArea(outline) / drawn.area - 1) < 0.01
