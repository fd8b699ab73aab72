"""Each edit moves its own characteristic and leaves the others. Shape and place are measured by features/."""

import cv2
import numpy as np
import pytest

from flawlens.features.image import NAMES, measure_image
from flawlens.imaging import masks
from flawlens.imaging.edits import defects, patterns
from flawlens.imaging.edits.camera import CAMERA_CHANGES
from flawlens.imaging.edits.located import locate
from flawlens.imaging.edits.windows import dilated
from flawlens.imaging.samples import Polygons, Region, Sample

HEIGHT, WIDTH = 160, 200
OTHER = Region("other", (160, 120, 12, 12))
AMOUNTS = {
    "contrast": 2,
    "size": 1.5,
    "colour": 90,
    "saturation": 0.5,
    "position": (0.7, 0.25),
    "neighbours": 8,
    "erase": 0,
}
#: How far each characteristic may stray under an edit of another.
LEEWAY = {
    "lightness": 2.5,
    "length": 1.5,
    "thickness": 1.5,
    "orientation": 8,
    "size": 10,
    "position_x": 0.01,
    "position_y": 0.01,
    "hue": 4,
    "tint": 0.08,
    "background_brightness_mean": 2,
    "defects_in_image": 0,
}


def plate(kind, seed=0):
    """A picture with one elliptic defect and `OTHER`, and the defect's mask."""
    rng = np.random.default_rng(seed)
    mask = np.zeros((HEIGHT, WIDTH), np.uint8)
    centre = rng.integers(50, 70, 2).tolist()
    cv2.ellipse(mask, centre, (int(rng.integers(10, 14)), 5), rng.uniform(20, 70), 0, 360, 1, -1)
    surface, defect = {"grey": (150, 110), "colour": ((150, 150, 150), (70, 90, 125)), "two-level": (255, 0)}[kind]
    pixels = np.where(mask[..., None], defect, surface).astype(float)
    pixels[120:132, 160:172] = defect
    if kind != "two-level":
        pixels += rng.uniform(-4, 4, (HEIGHT, WIDTH, 1))
    return np.rint(pixels).astype(np.uint8).squeeze(), mask > 0


def outlined(mask):
    return Region("dent", None, masks.encode(masks.crop(mask)))


def boxed(mask, margin):
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    return Region("dent", (x - margin, y - margin, width + 2 * margin, height + 2 * margin))


def drawn(*patches):
    frame = masks.Patch(0, 0, np.zeros((HEIGHT, WIDTH), np.uint8))
    for patch in patches:
        frame.window(*patch.edges)[:] |= patch.mask
    return frame.mask > 0


def covered(*regions):
    return drawn(*(masks.rasterise(region, WIDTH, HEIGHT) for region in regions))


def iou(first, second):
    return (first & second).sum() / (first | second).sum()


def measured(pixels, region, others):
    sample = Sample(name="a", image=None, width=WIDTH, height=HEIGHT, truth=[region, *others], predictions=[])
    row = dict(zip(NAMES, measure_image(sample, pixels, keep=0, seed=0, with_truth=True).truth[0], strict=True))
    blue, green, red = difference = np.ones(3) * (pixels[covered(region)].mean(axis=0) - np.median(pixels, axis=(0, 1)))
    hue = np.degrees(np.arctan2(np.sqrt(3) * (green - blue), 2 * red - green - blue))
    tint = difference.std() / max(abs(difference.mean()), 1)
    return row | {"lightness": difference.mean(), "hue": hue, "tint": tint}


def found_in(pixels, region):
    """The dark piece that covers most of a region."""
    brightness = np.atleast_3d(pixels).mean(axis=2)
    dark = brightness < (np.percentile(brightness[covered(region)], 10) + np.median(brightness)) / 2
    _, pieces = cv2.connectedComponents(dark.view(np.uint8), connectivity=4)
    return pieces == np.bincount(pieces[dark & covered(region)]).argmax()


def changed(before, after):
    return np.atleast_3d(before != after).any(axis=2)


def expected(change, amount, before):
    """The characteristics that an edit must move, each with its new value."""
    match change:
        case "contrast":
            return {"lightness": pytest.approx(before["lightness"] * amount, rel=0.08)}
        case "size":
            area = {"size": pytest.approx(before["size"] * amount**2, rel=0.1)}
            return area | {name: pytest.approx(before[name] * amount, abs=3.5) for name in ("length", "thickness")}
        case "colour":
            return {"hue": pytest.approx(before["hue"] + amount, abs=2)}
        case "saturation":
            return {"tint": pytest.approx(before["tint"] * amount, abs=0.03)}
        case "position":
            return {"position_x": pytest.approx(amount[0], abs=0.08), "position_y": pytest.approx(amount[1], abs=0.08)}
    if amount == defects.ALONE:
        return {"defects_in_image": 1}
    return {"defects_in_image": 3, "nearest_distance": pytest.approx(amount + 4, abs=6)}


SHAPE_EDITS = [
    ("size", 1.5),
    ("size", 0.6),
    ("position", (0.7, 0.25)),
    ("neighbours", 8),
    ("neighbours", defects.ALONE),
]
GREY_EDITS = [*SHAPE_EDITS, ("contrast", 1.7), ("contrast", 0.4)]
COLOUR_EDITS = [*GREY_EDITS, ("colour", 90), ("colour", -120), ("saturation", 0.5)]
EDITS = {"two-level": SHAPE_EDITS, "grey": GREY_EDITS, "colour": COLOUR_EDITS}


@pytest.mark.parametrize(("kind", "change", "amount"), [(kind, *edit) for kind in EDITS for edit in EDITS[kind]])
@pytest.mark.parametrize("given", ["mask", "box"])
def test_an_edit_moves_its_own_characteristic_and_no_other(kind, change, amount, given):
    for seed in range(4):
        pixels, mask = plate(kind, seed)
        before = measured(pixels, outlined(mask), [OTHER])
        edited = defects.edit(change, pixels, outlined(mask) if given == "mask" else boxed(mask, 5), [OTHER], amount)
        # The defect is found again in the new pixels, so that no edit can pass by moving the label alone.
        own = found_in(edited.pixels, edited.region)
        assert iou(own, covered(edited.region)) > (0.85 if given == "mask" else 0.15)
        others = [outlined(found_in(edited.pixels, other)) for other in edited.others]
        after = measured(edited.pixels, outlined(own), others)
        moved = expected(change, amount, before)
        assert {name: after[name] for name in moved} == moved
        for name in LEEWAY.keys() - moved.keys():
            assert after[name] == pytest.approx(before[name], abs=LEEWAY[name], nan_ok=True), name


@pytest.mark.parametrize("kind", EDITS)
@pytest.mark.parametrize("change", AMOUNTS)
def test_the_rest_of_the_image_stays_bit_for_bit(kind, change):
    pixels, mask = plate(kind)
    pixels.flags.writeable = False
    edited = defects.edit(change, pixels, outlined(mask), [OTHER], AMOUNTS[change])
    if change != "erase" and change not in dict(EDITS[kind]):
        assert edited is None
        return
    touched = changed(pixels, edited.pixels)
    assert touched.any()
    assert not (touched & ~dilated(mask | covered(edited.region, *edited.others[1:]), 10)).any()
    assert kind != "two-level" or set(np.unique(edited.pixels)) == {0, 255}


@pytest.mark.parametrize("change", AMOUNTS)
@pytest.mark.parametrize("given", ["mask", "box"])
def test_a_sham_touches_no_defect_and_makes_none(change, given):
    pixels, mask = plate("colour")
    region = outlined(mask) if given == "mask" else boxed(mask, 5)
    sham = defects.Canvas(pixels, locate(pixels, [region, OTHER]))
    made = sham.sham(0, change, AMOUNTS[change])
    if change in ("colour", "saturation"):  # the surface has no tint to change
        assert not changed(pixels, sham.pixels).any()
        return
    assert sham.regions[:made] == [region, OTHER]
    assert not (changed(pixels, sham.pixels) & covered(region, OTHER)).any()
    assert changed(pixels, sham.pixels).any()
    assert abs(measured(sham.pixels, sham.regions[made], [region, OTHER])["contrast"]) < 2


@pytest.mark.parametrize("kind", EDITS)
@pytest.mark.parametrize("margin", [0, 3, 10])
def test_a_box_is_narrowed_to_the_defect(kind, margin):
    for seed in range(5):
        pixels, mask = plate(kind, seed)
        assert iou(drawn(locate(pixels, [boxed(mask, margin), OTHER])[0].own), mask) > 0.85


@pytest.mark.parametrize("kind", EDITS)
def test_a_defect_that_fills_its_box_is_all_of_it(kind):
    pixels, _ = plate(kind)
    assert locate(pixels, [OTHER])[0].own.area >= 140


@pytest.mark.parametrize("size", [8, 70])
def test_the_eraser_leaves_the_surface_with_its_light_and_its_grain(size):
    """The larger defect leaves no room for a piece of surface as large as itself."""
    clean = np.linspace(100, 160, WIDTH) + np.random.default_rng(0).normal(0, 5, (HEIGHT, WIDTH))
    mask = cv2.circle(np.zeros((HEIGHT, WIDTH), np.uint8), (100, 80), size, 1, -1) > 0
    erased = defects.edit("erase", (clean - 50 * mask).astype(np.uint8), outlined(mask), []).pixels
    left = (erased - np.linspace(100, 160, WIDTH))[mask]
    assert abs(left.mean()) < 2
    assert 4 < left.std() < 7


@pytest.mark.parametrize("slant", [0, 1])
@pytest.mark.parametrize("level", [0, 255])
def test_the_eraser_mends_a_track(slant, level):
    rows, columns = np.indices((HEIGHT, WIDTH))
    board = np.uint8(255) * ((columns + slant * rows) % 24 < 12)
    pixels = cv2.circle(board.copy(), (84, 72), 5, level, -1)
    assert patterns.is_two_level(pixels)
    assert np.array_equal(defects.edit("erase", pixels, Region("bite", (69, 57, 31, 31)), []).pixels, board)


@pytest.mark.parametrize(("field", "faint"), [(18, 255), (0, 90)])
def test_a_dark_field_with_bright_defects_is_not_black_and_white(field, faint):
    pixels = np.full((HEIGHT, WIDTH), field, np.uint8)
    pixels[40:50, 40:50] = 255
    pixels[90:96, 90:96] = faint
    assert not patterns.is_two_level(pixels)


def test_the_eraser_takes_the_halo_of_a_soft_spot():
    rows, columns = np.indices((HEIGHT, WIDTH))
    spot = 0.5 ** (((rows - 80) / 6) ** 2 + ((columns - 100) / 10) ** 2)
    erased = defects.edit("erase", np.rint(180 - 100 * spot).astype(np.uint8), outlined(spot > 0.5), []).pixels
    assert erased.min() >= 176


def test_a_sham_of_a_tint_paints_no_defect():
    pixels, mask = plate("colour")
    sham = defects.Canvas(pixels, locate(pixels, [outlined(mask), OTHER]))
    sham.sham(0, "tint", 1j)
    assert np.abs(sham.pixels - pixels.astype(int)).max() <= 2


def test_a_white_defect_is_not_moved_onto_white():
    pixels = np.full((HEIGHT, WIDTH), 255, np.uint8)
    pixels[:, :80] = 0
    pixels[40:48, 30:38] = 255
    hole = Region("hole", (25, 35, 18, 18))
    assert defects.edit("position", pixels, hole, [], (0.9, 0.5)) is None
    assert defects.edit("position", pixels, hole, [], (0.2, 0.8))


def test_a_label_keeps_its_form():
    pixels, _ = plate("grey")
    polygon = Region("dent", None, Polygons([[160, 120, 172, 120, 172, 132, 160, 132]]))
    for region in (polygon, OTHER):
        grown = defects.edit("size", pixels, region, [], 2).region
        assert (type(grown.shape), grown.label) == (type(region.shape), region.label)
        assert masks.rasterise(grown, WIDTH, HEIGHT).edges == (154, 114, 178, 138)


def test_a_defect_does_not_grow_over_another():
    pixels, _ = plate("grey")
    assert defects.edit("size", pixels, OTHER, [Region("beside", (174, 120, 8, 8))], 2) is None


@pytest.mark.parametrize("kind", EDITS)
def test_any_box_gives_an_image_or_nothing(kind):
    """At the edges, outside, a single pixel, over another defect, and the whole image."""
    pixels, _ = plate(kind)
    boxes = [(0, 0, 9, 9), (195, 150, 20, 20), (300, 0, 5, 5), (50, 50, 1, 1), (155, 115, 12, 12), (0, 0, 200, 160)]
    for box in boxes:
        for change, amount in [*AMOUNTS.items(), ("size", 0.25), ("size", 4)]:
            canvas = defects.Canvas(pixels, locate(pixels, [Region("dent", box), OTHER]))
            sham = canvas.sham(0, change, amount)
            assert sham is None or covered(canvas.regions[sham]).any()
            before = canvas.pixels.copy()
            made = canvas.edit(0, change, amount)
            assert covered(canvas.regions[0]).any() if made else np.array_equal(canvas.pixels, before)


@pytest.mark.parametrize("change", CAMERA_CHANGES.values(), ids=CAMERA_CHANGES)
@pytest.mark.parametrize("kind", ["grey", "colour"])
def test_a_camera_change_keeps_the_frame(change, kind):
    pixels, _ = plate(kind)
    assert np.array_equal(change.apply(pixels, [], change.neutral)[0], pixels)
    for amount in {change.low, change.high} - {change.neutral}:
        after, _ = change.apply(pixels, [], amount)
        assert (after.shape, after.dtype) == (pixels.shape, np.uint8)
        assert np.array_equal(after, pixels) == (change.needs_colour and kind == "grey")


def test_camera_changes_are_in_their_units():
    flat = np.full((100, 100, 3), 100, np.uint8)
    assert np.unique(CAMERA_CHANGES["exposure"].apply(flat, [], 1.5)[0]) == 150
    assert CAMERA_CHANGES["colour_cast"].apply(flat, [], 20)[0][0, 0].tolist() == [80, 100, 120]
    assert CAMERA_CHANGES["noise"].apply(flat, [], 6)[0].std() == pytest.approx(6, rel=0.03)
    line = np.zeros((41, 41), np.uint8)
    line[20] = 255
    spread = CAMERA_CHANGES["blur"].apply(line, [], 2)[0][:, 0]
    assert np.average(np.arange(-20, 21) ** 2, weights=spread) == pytest.approx(2**2, rel=0.05)


@pytest.mark.parametrize(("name", "amount"), [("scale", 0.6), ("scale", 1.5), ("rotation", 15)])
def test_labels_follow_the_camera(name, amount):
    pixels, mask = plate("two-level")
    after, (dent, other) = CAMERA_CHANGES[name].apply(pixels, [outlined(mask), OTHER], amount)
    assert iou(covered(*filter(None, [dent, other])), after < 128) > 0.8


def test_a_defect_that_leaves_the_frame_has_no_label():
    assert CAMERA_CHANGES["scale"].apply(plate("grey")[0], [OTHER], 2)[1] == [None]


def test_a_defect_can_be_moved_to_the_very_edge():
    pixels = np.full((64, 64), 160, np.uint8)
    pixels[30:36, 30:36] = 60
    moved = defects.edit("position", pixels, Region("dent", (30, 30, 6, 6)), [], (0, 0.5))
    assert moved.region.box == (0, 29, 6, 6)
    assert np.array_equal(np.argwhere(moved.pixels < 100)[[0, -1]], [[29, 0], [34, 5]])
