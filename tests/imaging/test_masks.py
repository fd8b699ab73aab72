import numpy as np
import pytest
from pycocotools import mask as coco_mask
from skimage.measure import label, regionprops

from flawlens.imaging import masks
from flawlens.imaging.samples import Polygons, Region, Runs
from tests import naive


def random_masks(number):
    rng = np.random.default_rng(0)
    for _ in range(number):
        mask = (rng.random(rng.integers(1, 40, 2)) < rng.choice([0, 0.02, 0.3, 0.97, 1])).astype(np.uint8)
        yield np.pad(mask, rng.choice([0, 0, 3, 40], (2, 2)))


def compressed(mask):
    return coco_mask.encode(np.asfortranarray(mask))["counts"].decode()


def test_both_kinds_of_run_lengths_decode_to_the_tightest_patch():
    for mask in random_masks(100):
        height, width = mask.shape
        assert naive.expand(compressed(mask)) == naive.run_lengths(mask)
        for counts in (compressed(mask), naive.run_lengths(mask)):
            patch = masks.decode(Runs(counts, height, width))
            assert np.array_equal(naive.frame(patch, width, height), mask)
            assert np.array_equal(patch.mask, masks.crop(mask).mask)


def test_a_patch_survives_encoding():
    for mask in filter(np.any, random_masks(40)):
        patch = masks.crop(mask, 7, 3)
        back = masks.decode(masks.encode(patch))
        assert back.edges == patch.edges
        assert np.array_equal(back.mask, patch.mask)


def test_damaged_run_lengths_are_refused_unless_they_still_fill_the_frame():
    rng, refused = np.random.default_rng(1), 0
    for mask in random_masks(150):
        text, counts = compressed(mask), naive.run_lengths(mask)
        at, letter = rng.integers(len(text)), chr(rng.integers(40, 130))
        texts = text[:at], text[:at] + letter + text[at + 1 :], text + letter, text + "é", "o" * 20 + text
        lists = counts[1:], [*counts, 1], [*counts, -1, 1], [*counts, 0, 0], [2**62] * 4 + counts, [2**70, *counts]
        for damaged in (*texts, *lists):
            plain = naive.expand(damaged) if isinstance(damaged, str) else damaged
            expected = None if plain is None else naive.from_run_lengths(plain, *mask.shape)
            if expected is None:
                refused += 1
                with pytest.raises(masks.MaskError, match="run lengths"):
                    masks.decode(Runs(damaged, *mask.shape))
            else:
                patch = masks.decode(Runs(damaged, *mask.shape))
                assert np.array_equal(naive.frame(patch, *mask.shape[::-1]), expected)
    assert refused > 1000


def test_a_huge_frame_is_never_built():
    side = 1_000_000
    patch = masks.decode(Runs([5 * side + 7, 3, side**2 - 5 * side - 10], side, side))
    assert patch.edges == (5, 7, 6, 10)


@pytest.mark.parametrize(
    "square", [Region("a", (0, 0, 10, 10)), Region("a", None, Polygons([[0, 0, 10, 0, 10, 10, 0, 10]]))]
)
def test_the_square_from_0_to_10_holds_100_pixels(square):
    patch = masks.rasterise(square, 20, 20)
    assert (patch.edges, patch.mask.sum()) == ((0, 0, 10, 10), 100)


@pytest.mark.filterwarnings("ignore:__array__")
def test_polygons_have_cocos_pixels_even_over_the_border():
    rng = np.random.default_rng(2)
    for _ in range(60):
        outlines = [rng.uniform(-15, 60, 2 * rng.integers(3, 8)).tolist() for _ in range(rng.integers(1, 4))]
        expected = coco_mask.decode(coco_mask.frPyObjects(outlines, 40, 50)).any(axis=2)
        patch = masks.rasterise(Region("a", None, Polygons(outlines)), 50, 40)
        assert np.array_equal(naive.frame(patch, 50, 40), expected)


@pytest.mark.parametrize(
    ("box", "edges"),
    [((1.4, 1.6, 2.2, 2), (1, 2, 4, 4)), ((-5, 8, 9, 9), (0, 8, 4, 10)), ((3.1, 4.6, 0.2, 0.2), (3, 4, 4, 5))],
)
def test_a_box_holds_the_pixels_whose_centres_it_covers_and_at_least_one(box, edges):
    assert masks.rasterise(Region("a", box), 10, 10).edges == edges


@pytest.mark.parametrize(("x", "y", "pixels"), [(-2, -1, 6), (8, 9, 2), (12, 0, 0), (-9, 2, 0), (3, 3, 16)])
def test_regions_are_cut_at_the_border(x, y, pixels):
    for region in (Region("a", (x, y, 4, 4)), Region("a", None, Runs([0, 16], 4, 4, x, y, whole=False))):
        assert naive.frame(masks.rasterise(region, 10, 10), 10, 10).sum() == pixels


def scattered_masks(number):
    rng = np.random.default_rng(3)
    for _ in range(number):
        mask = np.zeros((700, 900), np.uint8)
        for piece in random_masks(25):
            top, left = rng.integers(570, size=2)
            mask[top : top + piece.shape[0], left : left + piece.shape[1]] |= piece
        yield mask


def test_shared_areas_are_those_of_the_painted_masks():
    rng = np.random.default_rng(4)
    regions = [Region("a", tuple(rng.integers(1, 40, 4).tolist())) for _ in range(6)]
    for mask in random_masks(40):
        regions.append(Region("a", None, Runs(compressed(mask), *mask.shape, *rng.integers(-9, 20, 2).tolist())))
    drawn = [masks.footprint(region, 90, 80) for region in regions]
    painted = [naive.frame(one.patch, 90, 80) for one in drawn]
    for first, first_mask in zip(drawn, painted, strict=True):
        assert first.area == first_mask.sum()
        assert [first.shared_area(other) for other in drawn] == [(first_mask & mask).sum() for mask in painted]


def test_parts_are_the_8_connected_ones_of_scikit_image():
    for mask in [*random_masks(30), *scattered_masks(3)]:
        found = [masks.decode(runs) for runs in masks.parts(mask, 5, 9)]
        ours = [(np.argwhere(patch.mask) + np.array([patch.y - 9, patch.x - 5])).tolist() for patch in found]
        assert sorted(ours) == sorted(part.coords.tolist() for part in regionprops(label(mask, connectivity=2)))
        assert [patch.y for patch in found] == sorted(patch.y for patch in found)
