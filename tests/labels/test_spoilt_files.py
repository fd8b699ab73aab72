"""A perfect model's files, spoilt in ordinary ways, give the right counts or a refusal, and never a wrong count."""

import json
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import pytest
from PIL import Image

import flawlens
from flawlens import InputError, cli

CLASSES = ["crack", "dent", "stain"]


@dataclass(frozen=True)
class Mark:
    image: str
    kind: int
    box: tuple  # x, y, width, height
    score: float = 0.9


@dataclass(frozen=True)
class Lot:
    width: int
    height: int
    names: list
    marks: list


def lot(seed, size=None, images=None):
    """A quarter of the images are good, and the others have one to three defects."""
    rng = np.random.default_rng(seed)
    width, height = size or [(160, 120), (128, 128), (96, 200)][seed % 3]
    names = [f"{number:03d}" for number in range(images or [6, 12, 30][seed // 3 % 3])]
    marks = []
    for name in (name for number, name in enumerate(names) if number % 4 != 3):
        for cell in rng.permutation(9)[: rng.integers(1, 4)].tolist():
            across, down = rng.integers(8, 24, 2).tolist()
            x = cell % 3 * (width // 3) + int(rng.integers(width // 3 - across))
            y = cell // 3 * (height // 3) + int(rng.integers(height // 3 - down))
            marks.append(Mark(name, len(marks) % 3, (x, y, across, down), round(rng.uniform(0.6, 0.99), 3)))
    return Lot(width, height, names, marks)


def coco(folder, given, marks):
    rows = [
        {"file_name": f"{m.image}.png", "image_id": m.image, "category_id": m.kind, "bbox": m.box, "score": m.score}
        for m in marks
    ]
    (folder / "found.json").write_text(json.dumps(rows))
    return folder / "found.json"


def table(folder, given, marks, columns=("x", "y", "width", "height")):
    rows = [(f"{mark.image}.png", CLASSES[mark.kind], *mark.box, mark.score) for mark in marks]
    pl.DataFrame(rows, ["image", "label", *columns, "confidence"], orient="row").write_csv(folder / "found.csv")
    return folder / "found.csv"


def corner_table(folder, given, marks):
    corners = [replace(mark, box=(x, y, x + w, y + h)) for mark in marks for x, y, w, h in [mark.box]]
    return table(folder, given, corners, ("xmin", "ymin", "xmax", "ymax"))


def yolo(folder, given, marks, row="{kind} {x} {y} {w} {h} {score}", name="found"):
    (folder / name).mkdir()
    for mark in marks:
        x, y, w, h = np.divide(mark.box, [given.width, given.height] * 2).tolist()
        with (folder / name / f"{mark.image}.txt").open("a") as file:
            print(row.format(kind=mark.kind, x=x + w / 2, y=y + h / 2, w=w, h=h, score=mark.score), file=file)
    return folder / name


def yolo_score_second(folder, given, marks):
    return yolo(folder, given, marks, "{kind} {score} {x} {y} {w} {h}")


def boxes(change):
    return lambda given: [replace(mark, box=change(*mark.box, given.width, given.height)) for mark in given.marks]


def renamed(change):
    return lambda given: [replace(mark, image=change(mark.image, given.names)) for mark in given.marks]


SPOILERS = {
    "nothing": lambda given: given.marks,
    "corners": boxes(lambda x, y, w, h, *_: (x, y, x + w, y + h)),
    "centres": boxes(lambda x, y, w, h, *_: (x + w / 2, y + h / 2, w, h)),
    "corner for centre": boxes(lambda x, y, w, h, *_: (x - w / 2, y - h / 2, w, h)),
    "y first": boxes(lambda x, y, w, h, *_: (y, x, h, w)),
    "height first": boxes(lambda x, y, w, h, *_: (x, y, h, w)),
    "size first": boxes(lambda x, y, w, h, *_: (w, h, x, y)),
    "x, width, y, height": boxes(lambda x, y, w, h, *_: (x, w, y, h)),
    "from the bottom": boxes(lambda x, y, w, h, width, height: (x, height - y - h, w, h)),
    "from the middle": boxes(lambda x, y, w, h, width, height: (x - width / 2, y - height / 2, w, h)),
    "from a crop's corner": boxes(lambda x, y, w, h, *_: (x - 14, y - 9, w, h)),
    "from 1": boxes(lambda x, y, w, h, *_: (x + 1, y + 1, w, h)),
    "shares": boxes(lambda x, y, w, h, width, height: (x / width, y / height, w / width, h / height)),
    "half size": boxes(lambda x, y, w, h, *_: (x / 2, y / 2, w / 2, h / 2)),
    "a little larger": boxes(lambda x, y, w, h, *_: (1.25 * x, 1.25 * y, 1.25 * w, 1.25 * h)),
    "padded to a square": boxes(
        lambda x, y, w, h, wide, high: (x + max(high - wide, 0) / 2, y + max(wide - high, 0) / 2, w, h)
    ),
    "turned": boxes(lambda x, y, w, h, width, height: (height - y - h, x, h, w)),
    "classes in another order": lambda given: [replace(mark, kind=(mark.kind + 1) % 3) for mark in given.marks],
    "two classes swapped": lambda given: [replace(mark, kind=[1, 0, 2][mark.kind]) for mark in given.marks],
    "an added ending": renamed(lambda name, _: f"{name}_pred"),
    "an ending on some": renamed(lambda name, _: name + "_copy" * (int(name) % 2)),
    "lost zeros": renamed(lambda name, _: str(int(name))),
    "a second suffix": renamed(lambda name, _: f"{name}.png"),
    "numbered from 1": renamed(lambda name, _: f"{int(name) + 1:03d}"),
    "another split": lambda given: lot(999, (given.width, given.height), len(given.names)).marks,
}
WRITERS = [coco, table, corner_table, yolo, yolo_score_second]


def labelled(folder, given):
    (folder / "images").mkdir()
    for name in given.names:
        Image.new("L", (given.width, given.height), 128).save(folder / f"images/{name}.png")
    (folder / "classes.txt").write_text("\n".join(CLASSES))
    return folder / "images", yolo(folder, given, given.marks, "{kind} {x} {y} {w} {h}", "labels")


def right_or_refused(spoiler, seed, folder):
    given = lot(seed)
    images, truth = labelled(folder, given)
    found = WRITERS[seed % len(WRITERS)](folder, given, SPOILERS[spoiler](given))
    code = cli.main(["explain", *map(str, (images, truth, found)), "--confidence", "0.5", "--out", str(folder / "out")])
    assert code in ((0,) if spoiler == "nothing" else (0, 2))
    if code == 0:
        counts = json.loads((folder / "out/summary.json").read_text())["counts"]
        assert {name: count for name, count in counts.items() if count} == {"correct": len(given.marks)}


@pytest.mark.parametrize("spoiler", SPOILERS)
@pytest.mark.parametrize("draw", [0, 1, *(pytest.param(draw, marks=pytest.mark.slow) for draw in range(2, 15))])
def test_a_spoilt_perfect_model_is_right_or_refused(spoiler, draw, tmp_path):
    right_or_refused(spoiler, 7 * draw + list(SPOILERS).index(spoiler), tmp_path)


def poor_model(given, seed, found):
    """It finds few defects, loosely and under any class, and marks twice as many other places."""
    rng = np.random.default_rng(seed)
    marks = [
        replace(mark, kind=int(rng.integers(3)), box=tuple(mark.box + rng.uniform(-2, 2, 4)))
        for mark in given.marks
        if rng.random() < found
    ]
    for name in rng.choice(given.names, 2 * len(given.marks)).tolist():
        place = rng.uniform(0, [given.width - 24, given.height - 24])
        marks.append(Mark(name, int(rng.integers(3)), (*place, *rng.uniform(8, 24, 2)), rng.uniform(0.5, 0.9)))
    return marks


@pytest.mark.parametrize("seed", range(4))
def test_a_poor_model_is_explained(seed, tmp_path):
    given = lot(seed, images=60)
    result = flawlens.explain(
        *labelled(tmp_path, given), table(tmp_path, given, poor_model(given, seed, 0.15)), confidence=0.5
    )
    assert result.counts["missed"] > len(given.marks) / 2


def test_a_model_no_better_than_chance_is_explained_as_is(tmp_path):
    given = lot(0, images=60)
    files = *labelled(tmp_path, given), table(tmp_path, given, poor_model(given, 0, 0))
    with pytest.raises(InputError, match="--as-is"):
        flawlens.explain(*files, confidence=0.5)
    result = flawlens.explain(*files, confidence=0.5, as_is=True)
    assert any(note.warning and "another split" in note.text for note in result.account.notes)
