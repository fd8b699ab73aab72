"""What a mask's values mean: the background, the classes, and which image a file belongs to."""

from collections import Counter
from unittest.mock import Mock

import cv2
import numpy as np
import pytest
from PIL import Image

import flawlens
from flawlens import InputError
from flawlens.labels.formats import mask_values
from flawlens.labels.recognise import read_labels
from flawlens.options import ReaderOptions

GREEN, RED, BLACK, GREY, WHITE = (0, 128, 0), (250, 50, 83), (0, 0, 0), (128, 128, 128), (255, 255, 255)


def mask(background, first, second=None):
    """A square of 400 px, and one of 100 px."""
    pixels = np.full((100, 120, *np.shape(background)), background, np.uint8)
    pixels[10:30, 10:30] = first
    pixels[60:70, 60:70] = background if second is None else second
    return pixels


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(path)


def with_palette(picture):
    """Pillow's own way to a palette merges colours that are close."""
    colours, numbers = np.unique(np.reshape(picture, (-1, 3)), axis=0, return_inverse=True)
    indexed = Image.fromarray(numbers.reshape(picture.height, picture.width).astype(np.uint8))
    indexed.putpalette(colours.tobytes())
    return indexed


def label_map(folder, **colours):
    rows = [f"{name}:{','.join(map(str, colour))}::" for name, colour in colours.items()]
    (folder / "labelmap.txt").write_text("\n".join(["# label:color_rgb:parts:actions", *rows]))


def defects(truth, images=None, **options):
    table = flawlens.measure(images, truth, no_images=images is None, **options).defects
    return sorted(table["label", "size"].rows())


@pytest.mark.parametrize("in_palette", [False, True])
@pytest.mark.parametrize(
    "colours",
    [(GREEN, RED, BLACK), (BLACK, GREY, WHITE), (WHITE, BLACK, GREY), (GREY, (1, 1, 1), RED), (BLACK, (0, 0, 9), RED)],
)
def test_every_entry_of_a_label_map_counts_whatever_its_colour(colours, in_palette, tmp_path):
    label_map(tmp_path, dent=colours[1], background=colours[0], scratch=colours[2])
    picture = Image.fromarray(mask(*colours))
    save(tmp_path / "SegmentationClass/a.png", with_palette(picture) if in_palette else picture)
    assert defects(tmp_path) == [("dent", 400), ("scratch", 100)]


def test_a_label_map_also_names_masks_of_ids(tmp_path):
    label_map(tmp_path, background=GREEN, dent=RED, scratch=GREY)
    save(tmp_path / "SegmentationClass/a.png", mask(0, 2, 1))
    assert defects(tmp_path) == [("dent", 100), ("scratch", 400)]


@pytest.mark.parametrize(("scratch", "cause"), [(RED, "have one colour"), (GREY, "does not list")])
def test_a_label_map_that_does_not_fit_is_refused(scratch, cause, tmp_path):
    label_map(tmp_path, background=BLACK, dent=RED, scratch=scratch)
    save(tmp_path / "a.png", mask(BLACK, RED, RED if scratch == RED else GREEN))
    with pytest.raises(InputError, match=cause):
        defects(tmp_path)


def test_object_masks_part_defects_that_touch(tmp_path):
    label_map(tmp_path, background=BLACK, dent=RED)
    objects = mask(BLACK, GREEN)
    objects[10:30, 25:30] = RED
    save(tmp_path / "SegmentationClass/a.png", mask(BLACK, RED))
    save(tmp_path / "SegmentationObject/a.png", objects)
    assert defects(tmp_path) == [("dent", 100), ("dent", 300)]


def test_roboflows_pixel_values_name_the_classes(tmp_path):
    save(tmp_path / "a_mask.png", mask(0, 2, 1))
    (tmp_path / "_classes.csv").write_text("Pixel Value, Class\n0, background\n1, dent\n2, scratch\n")
    assert defects(tmp_path) == [("dent", 100), ("scratch", 400)]


@pytest.mark.parametrize(
    ("listed", "values"),
    [("dent\nscratch", (0, 1, 2)), ("dent\nscratch", (2, 0, 1)), ("dent\nbackground\nscratch", (1, 0, 2))],
)
def test_a_list_of_names_fits_wherever_the_background_is(listed, values, tmp_path):
    save(tmp_path / "a.png", mask(*values))
    assert defects(tmp_path, classes=listed.split()) == [("dent", 400), ("scratch", 100)]
    (tmp_path / "classes.txt").write_text(listed)
    assert defects(tmp_path) == [("dent", 400), ("scratch", 100)]


def test_a_list_that_may_or_may_not_start_with_the_background_is_asked_about(tmp_path):
    save(tmp_path / "a.png", mask(0, 1, 2))
    (tmp_path / "classes.txt").write_text("steel\ndent\nscratch")
    with pytest.raises(InputError, match="either steel or dent"):
        defects(tmp_path)
    assert defects(tmp_path, classes="dent,scratch") == [("dent", 400), ("scratch", 100)]


@pytest.mark.parametrize("suffix", ["png", "jpg"])
def test_black_on_white_is_asked_about(suffix, tmp_path):
    save(tmp_path / f"a.{suffix}", mask(255, 0, 0))
    with pytest.raises(InputError, match="--background 255"):
        defects(tmp_path)
    assert defects(tmp_path, background=255) == [("defect", 100), ("defect", 400)]


def test_a_defect_may_fill_most_of_a_mask(tmp_path):
    save(tmp_path / "a.png", mask(255, 0))
    assert defects(tmp_path, background=0) == [("defect", 11_600)]
    save(tmp_path / "b.png", mask(0, 255))
    assert defects(tmp_path) == [("defect", 400), ("defect", 11_600)]


def test_colours_on_white_need_no_question(tmp_path):
    save(tmp_path / "a.png", mask(WHITE, RED, GREEN))
    save(tmp_path / "good.png", mask(WHITE, WHITE))
    assert defects(tmp_path) == [("#008000", 100), ("#fa3253", 400)]


def test_masks_as_arrays_in_files(tmp_path):
    np.save(tmp_path / "a.npy", mask(0, 1, 1).astype(bool))
    assert defects(tmp_path) == [("defect", 100), ("defect", 400)]
    np.save(tmp_path / "a.npy", np.array([{"a": 1}]), allow_pickle=True)
    with pytest.raises(InputError, match=r"a\.npy"):
        defects(tmp_path)


@pytest.mark.parametrize(
    ("files", "classes"),
    [
        (("{0}/0.png", "{0}/1.png"), ("defect", "defect")),
        (("{0}/masks/{0}_1.png", "{0}/masks/{0}_2.png"), ("defect", "defect")),
        (("{0}/dent.png", "{0}/scratch.png"), ("dent", "scratch")),
    ],
)
def test_a_folder_of_masks_for_each_image(files, classes, tmp_path):
    for name in ("0", "1", "2"):
        save(tmp_path / f"images/{name}.png", mask(90, 30, 30))
    for name in ("0", "1"):
        save(tmp_path / "truth" / files[0].format(name), mask(0, 255))
        save(tmp_path / "truth" / files[1].format(name), mask(0, 0, 255))
    table = flawlens.measure(tmp_path / "images", tmp_path / "truth").defects
    expected = [(f"{name}.png", label, size) for name in "01" for label, size in zip(classes, (400, 100), strict=True)]
    assert sorted(table["image", "label", "size"].rows()) == sorted(expected)


def test_blank_masks_of_the_same_bytes_are_decoded_once_and_keep_their_own_size(tmp_path, monkeypatch):
    for number in range(20):
        save(tmp_path / f"good{number}.png", np.zeros((100, 120 + number % 2), np.uint8))
        save(tmp_path / f"bad{number}.png", mask(0, 255))
    monkeypatch.setattr(mask_values, "take_apart", counted := Mock(wraps=mask_values.take_apart))
    entries = read_labels(tmp_path, ReaderOptions()).entries
    assert Counter((entry.size[0], len(entry.regions)) for entry in entries) == {
        (120, 0): 10,
        (121, 0): 10,
        (120, 1): 20,
    }
    assert counted.call_count == 22


@pytest.mark.parametrize("form", ["ids", "colours", "palette"])
def test_defects_that_lie_far_apart_on_a_large_mask(form, tmp_path):
    ids = np.zeros((900, 1300), np.uint8)
    ids[800:820, 5:35], ids[10:20, 1200:1220], ids[15:45, 600:610], ids[20:25, 1200:1220] = 1, 1, 2, 2
    colours = np.array([BLACK, GREEN, RED], np.uint8)[ids]
    palette = Image.fromarray(ids)
    palette.putpalette([*BLACK, *GREEN, *RED])
    save(tmp_path / "a.png", {"ids": ids, "colours": colours, "palette": palette}[form])
    (entry,) = read_labels(tmp_path, ReaderOptions()).entries
    boxes = [(one.shape.x, one.shape.y, one.shape.width, one.shape.height) for one in entry.regions]
    assert boxes == [(1200, 10, 20, 10), (5, 800, 30, 20), (600, 15, 10, 30), (1200, 20, 20, 5)]
    assert [one.label for one in entry.regions] == [entry.regions[0].label] * 2 + [entry.regions[2].label] * 2


@pytest.mark.parametrize(("first", "second"), [(GREEN, RED), ((1, 1, 1), (2, 2, 2))])
@pytest.mark.parametrize("in_palette", ["abcd", "ab", "b"])
def test_masks_with_a_palette_each_are_read_by_their_colours(first, second, in_palette, tmp_path):
    drawn = {"a": (BLACK, first), "b": (BLACK, second), "c": (BLACK, second, first), "d": (second, second)}
    for name, colours in drawn.items():
        picture = Image.fromarray(mask(*colours))
        save(tmp_path / f"plain/{name}.png", picture)
        save(tmp_path / f"small/{name}.png", with_palette(picture) if name in in_palette else picture)
    assert defects(tmp_path / "small") == defects(tmp_path / "plain")
    assert len(defects(tmp_path / "small")) == 5


def test_class_ids_may_be_shown_in_other_colours_in_each_file(tmp_path):
    for name, colours in {"a": (*GREEN, *RED), "b": (*RED, *GREY)}.items():
        picture = Image.fromarray(mask(0, 2))
        picture.putpalette([*BLACK, *colours])
        save(tmp_path / f"{name}.png", picture)
    assert defects(tmp_path) == [("2", 400), ("2", 400)]


@pytest.mark.parametrize(("dim", "bright"), [((64, 0, 0), (192, 0, 0)), ((100, 100, 100), (200, 200, 200))])
def test_a_thin_defect_beside_a_brighter_class_is_no_soft_edge(dim, bright, tmp_path):
    for name in "abcdef":
        pixels = mask(BLACK, bright, dim if name != "a" else None)
        pixels[30, 10:30] = dim if name == "a" else BLACK
        save(tmp_path / f"{name}.png", pixels)
    found = defects(tmp_path)
    assert len({label for label, _ in found}) == 2
    assert Counter(size for _, size in found) == {400: 6, 100: 5, 20: 1}


def test_a_soft_colour_mask_may_be_held_as_wide_integers():
    soft = cv2.blur(mask(BLACK, (255, 0, 0)), (3, 3))
    assert defects({"a": soft.astype(np.int64)}) == defects({"a": soft})
