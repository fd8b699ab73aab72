"""A part that has moved or turned is read in the right place, or not at all."""

import numpy as np
import pytest

import flawlens
from benchmarks.circles import disc
from tests.conftest import notes
from tests.metrology.test_circles import near, read, shot, spec  # noqa: F401 - a fixture

SIZE = (230, 260)
HOLES = [(-45, -20), (-10, 20), (42, -12)]
PLATE = """
[locations.one]
circle = 20
at = [86, 94]

[locations.two]
circle = 20
at = [171, 104]

[locations.left]
box = [48, 85, 22, 60]

[locations.right]
box = [189, 85, 22, 40]

[locations.slot]
box = [144, 125, 26, 16]

[locations.pitch]
between = ["one", "two"]

[locations.margin]
between = ["left", "one"]

[locations.length]
between = ["left", "right"]
"""


def plate(turn=0, centre=(130, 115), length=140, sizes=(19, 20, 21), hand=1):
    """With three holes of like size, and a slot of 9 px."""

    def depth(x, y):
        cosine, sine = np.float32([np.cos(np.radians(turn)), np.sin(np.radians(turn))])
        u = hand * ((x - centre[0]) * cosine + (y - centre[1]) * sine)
        v = (y - centre[1]) * cosine - (x - centre[0]) * sine
        inside = np.minimum(np.minimum(70 + u, length - 70 - u), 45 - abs(v))
        inside = np.minimum(inside, np.maximum(abs(u - 27) - 4.5, 3 - v))
        for hole, size in zip(HOLES, sizes, strict=True):
            inside = np.minimum(inside, -disc(hole, size)(u, v))
        return inside

    return depth


def test_a_plate_is_read_wherever_it_lies_and_however_it_is_turned(spec):  # noqa: F811
    poses = [{}, {"turn": 37, "centre": (120, 110)}, {"turn": 181, "length": 141.5}, {"turn": -100, "hand": -1}]
    frames = [shot(plate(**pose), SIZE, seed) for seed, pose in enumerate(poses)]
    result = flawlens.gauge(dict(zip("abcd", frames, strict=True)), spec=spec(PLATE))
    expected = [[19, 21, 9, np.hypot(87, 8), 25, pose.get("length", 140)] for pose in poses]
    assert result.measurements["value"].to_list() == near(*np.ravel(expected), by=0.08)
    assert "read as a mirror image: d." in notes(result)
    assert "looks the same" not in notes(result)
    assert len(result.galleries["distance_length"]) == 3


def test_another_part_two_parts_and_a_cut_one_are_not_read(spec):  # noqa: F811
    wide = (230, 330)
    scenes = [
        plate(),
        disc((130, 115), 130),
        lambda x, y: np.maximum(plate(90, (80, 115))(x, y), plate(70, (240, 115))(x, y)),
        plate(centre=(270, 115)),
    ]
    found = read([shot(depth, wide, seed) for seed, depth in enumerate(scenes)], spec=spec(PLATE))
    assert found[5::6] == near(140, "not_found", "several_parts", "outside_image", by=0.08)


def test_a_key_tells_the_holes_of_a_round_flange_apart(spec):  # noqa: F811
    def flange(turn, keyed=True):
        def depth(x, y):
            inside = disc((130, 115), 200)(x, y)
            holes = [(90 * hole, 65, 20 + hole / 2) for hole in range(4)] + [(20, 98, 14)] * keyed
            for angle, radius, size in holes:
                place = radius * np.exp(1j * np.radians(turn + angle)) + complex(130, 115)
                inside = np.minimum(inside, -disc((place.real, place.imag), size)(x, y))
            return inside

        return shot(depth, SIZE, turn)

    hole = spec("[locations.A]\ncircle = 20\nat = [130, 180]\n")
    assert read([flange(turn) for turn in (0, 100, 217)], spec=hole) == near(20.5, 20.5, 20.5, by=0.06)
    assert "looks the same" in notes(flawlens.gauge({"a": flange(0, keyed=False)}, spec=hole))


def seams(shift, widths=(12, 14)):
    return lambda x, y: np.maximum(widths[0] / 2 - abs(x - 100 - shift), widths[1] / 2 - abs(x - 30 - shift))


def test_a_part_that_moved_beyond_the_search_is_not_read_at_another_seam():
    frames = [shot(seams(shift), (90, 260), seed) for seed, shift in enumerate((0, 20, 70, 36))]
    assert read(frames, box=(65, 20, 70, 50)) == near(12, 12, "not_found", "not_found")


def test_a_gap_among_other_surroundings_is_not_read_but_a_wider_one_is():
    def part(width, bolts):
        return lambda x, y: np.maximum(width / 2 - abs(x - 100), bolts * (7 - abs(abs(x - 100) - 33)) - (not bolts))

    frames = [shot(part(*looks), (90, 200), seed) for seed, looks in enumerate([(10, 1), (18, 1), (10, 0)])]
    assert read(frames, box=(80, 20, 40, 50)) == near(10, 18, "not_found")


@pytest.mark.parametrize(
    ("depth", "expected"),
    [
        (disc((85, 75), 120), "curved_edge"),
        (disc((85, 50), 120), "curved_edge"),
        (lambda x, y: 20 + 0.03 * y - abs(x - 85), "not_parallel"),
        (lambda x, y: 20 + 0.002 * (y - 75) - abs(x - 85), 40),
    ],
)
def test_a_chord_or_a_wedge_is_no_gap(depth, expected):
    assert read([shot(depth)], box=(5, 63, 160, 24)) == near(expected)
