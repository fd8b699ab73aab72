"""Each layout of text rows, on a perfect model."""

import numpy as np
import pytest

import flawlens
from flawlens import InputError
from flawlens.labels.recognise import read_labels
from flawlens.options import ReaderOptions
from tests import writers
from tests.conftest import notes
from tests.writers import save


def read(folder, rows, **options):
    for number, row in enumerate(rows):
        save(folder / "labels" / f"{number:03}.txt", row if isinstance(row, str) else " ".join(f"{v:g}" for v in row))
    return read_labels(folder / "labels", ReaderOptions(**options), predicted=True)


def regions(labels):
    return [region for entry in labels.entries for region in entry.regions]


def random_boxes(number=12, seed=0):
    rng = np.random.default_rng(seed)
    return np.hstack([rng.uniform(0.2, 0.8, (number, 2)), rng.uniform(0.05, 0.3, (number, 2))]).round(4)


def ring(box, corners, rng):
    angles = rng.uniform(0, 6) + np.linspace(0, 2 * np.pi, corners, endpoint=False)
    return box[:2] + np.column_stack([np.cos(angles), np.sin(angles)]) * box[2:] * 0.45


GEOMETRIES = {
    "box": lambda box, rng: box,
    "triangle": lambda box, rng: ring(box, 3, rng).ravel(),
    "rotated box": lambda box, rng: ring(box, 4, rng).ravel(),
    "polygon": lambda box, rng: ring(box, 5, rng).ravel(),
    "segment": lambda box, rng: ring(box, rng.integers(3, 30), rng).ravel(),
    "pose": lambda box, rng: [*box, *ring(box, 2, rng).ravel()],
    "flagged pose": lambda box, rng: [*box, *np.column_stack([ring(box, 3, rng), [2, 1, 2]]).ravel()],
    "scored pose": lambda box, rng: [*box, *np.column_stack([ring(box, 3, rng), rng.uniform(0.5, 1, 3)]).ravel()],
    "even scored pose": lambda box, rng: [*box, *np.column_stack([ring(box, 4, rng), rng.uniform(0.5, 1, 4)]).ravel()],
}


@pytest.mark.parametrize("geometry", GEOMETRIES)
@pytest.mark.parametrize("score", [[], [0.75]])
@pytest.mark.parametrize("tracks", [0, 1, 5])
@pytest.mark.parametrize("seed", [0, 1])
def test_every_layout_that_ultralytics_writes(geometry, score, tracks, seed, tmp_path):
    rng, boxes = np.random.default_rng(seed), random_boxes(seed=seed)
    shapes = [GEOMETRIES[geometry](box, rng) for box in boxes]
    rows = [[0, *shape, *score, *([1 + number % tracks] if tracks else [])] for number, shape in enumerate(shapes)]
    for region, box, shape in zip(regions(read(tmp_path, rows)), boxes, shapes, strict=True):
        if geometry in ("box", "flagged pose") and tracks == 1 and not score:
            assert region.confidence == 1  # a last 1 may be either, and both keep every box
        else:
            assert region.confidence == (score[0] if score else None)
        if geometry == "box" or "pose" in geometry:
            assert region.box == pytest.approx([*(box[:2] - box[2:] / 2), *box[2:]])
        else:
            assert region.shape.parts[0] == pytest.approx(shape, abs=1e-5)


def test_polygons_that_end_on_the_edge_have_no_track(tmp_path):
    stripes = [[0, x, 0, x + 0.1, 0, x + 0.1, 1, x, 1] for x in (0.2, 0.4, 0.6)]
    assert [len(region.shape.parts[0]) for region in regions(read(tmp_path, stripes))] == [8, 8, 8]


def test_a_declared_shape_of_keypoints_is_binding(tmp_path):
    save(tmp_path / "data.yaml", "names: [dent]\nkpt_shape: [2, 2]")
    (region,) = regions(read(tmp_path, ["0 .5 .5 .5 .5 .1 .1 .9 .9 .8"]))
    assert (region.box, region.confidence) == ((0.25, 0.25, 0.5, 0.5), 0.8)
    with pytest.raises(InputError, match="`kpt_shape` declares 4 numbers after the box, and it has 8"):
        read(tmp_path, ["0 .5 .5 .5 .5 .1 .1 .9 .9 .1 .2 .3 .4"])


def test_a_score_before_the_box(tmp_path):
    boxes = random_boxes()
    found = regions(read(tmp_path, [[0, 0.9, *box] for box in boxes]))
    assert {region.confidence for region in found} == {0.9}
    assert np.allclose([region.box[2:] for region in found], boxes[:, 2:])


def test_too_few_rows_to_place_the_score_are_asked_about(tmp_path):
    with pytest.raises(InputError, match=r"line 1: its box leaves the image.*--as-is"):
        read(tmp_path, ["0 .95 .5 .5 .1 .2"])
    assert regions(read(tmp_path, ["0 .95 .5 .5 .1 .2"], as_is=True))[0].confidence == 0.2


def test_a_few_unclipped_boxes_leave_the_score_last(tmp_path):
    rows = [[0, *box, 0.01] for box in [*random_boxes(), [0.98, 0.5, 0.2, 0.2]]]
    assert {region.confidence for region in regions(read(tmp_path, rows))} == {0.01}


@pytest.mark.parametrize(
    ("row", "label", "score"),
    [
        ("dent 0.9 10 15 30 27", "dent", 0.9),
        ("dent 10 15 30 27 0.9", "dent", 0.9),
        ("cold lap 10 15 30 27 difficult", "cold lap", None),
        ("type 2 .9 10.0 15.0 30.0 27.0", "type 2", 0.9),
        ("\ufeff傷\t1e-02\t10\t15\t30\t27\r\n", "傷", 0.01),
    ],
)
def test_a_name_and_corners(row, label, score, tmp_path):
    (region,) = regions(read(tmp_path, [row]))
    assert (region.label, region.box, region.confidence) == (label, (10, 15, 20, 12), score)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("dent 0.9 50 15 20 12", "a width and a height"),
        ("dent 87 10 15 30 27", "a score from 0 to 1"),
        ("dent 0.9 .1 .1 .3 .3", "look like shares"),
        ("Car 0 0 -1.5 587 173 614 200 1.6 1.6 3.6 -0.6 1.7 46.7 0.5", "expected a name"),
    ],
)
def test_other_named_layouts_are_refused(row, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, [row])


def test_label_files_are_told_from_lists_by_what_they_hold(tmp_path):
    save(tmp_path / "test.txt", "0 .5 .5 .2 .2")
    save(tmp_path / "2024_batch.txt", "data/my test.jpg\n")
    save(tmp_path / "README.txt", "Made on line 3\n")
    assert [entry.name for entry in read_labels(tmp_path, ReaderOptions()).entries] == ["test"]


@pytest.mark.parametrize("writer", writers.EITHER)
def test_exact_repeats_count_once(writer, boxes, images, tmp_path):
    boxes["part 0.png"] *= 2
    result = flawlens.explain(images, writer(tmp_path / "a", boxes), writer(tmp_path / "b", writers.scored(boxes)))
    assert (result.counts["correct"], result.counts["missed"], result.counts["duplicate"]) == (15, 0, 0)
    assert notes(result).count("repeating another exactly, counted once: part 0.png") == 2
