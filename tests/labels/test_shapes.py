"""The odd shapes and layouts of each format."""

import json

import cv2
import numpy as np
import pytest
from PIL import Image

import flawlens
from flawlens import InputError
from tests import writers
from tests.conftest import notes
from tests.writers import HEIGHT, WIDTH, save

PICTURE = {"a.png": np.zeros((HEIGHT, WIDTH), np.uint8)}
SQUARE = [0, 0, 10, 0, 10, 10, 0, 10]


def measure(truth, **options):
    return flawlens.measure(PICTURE, truth, **options)


def sizes(truth, **options):
    return measure(truth, **options).defects["size"].to_list()


def coco(*annotations):
    return {
        "images": [{"id": 0, "file_name": "a.png"}],
        "annotations": [{"image_id": 0, "category_id": 1} | annotation for annotation in annotations],
        "categories": [{"id": 1, "name": "crack"}],
    }


def rle(mask):
    return {"size": [HEIGHT, WIDTH], "counts": writers._runs(mask.T.ravel())}


def ring():
    mask = np.zeros((HEIGHT, WIDTH), np.uint8)
    mask[20:40, 20:40] = 1
    mask[25:35, 25:35] = 0
    return mask


def test_coco_counts_pixels_and_falls_back_to_the_box():
    result = measure(
        coco(
            {"segmentation": [SQUARE], "area": 0},
            {"segmentation": [], "bbox": [50, 50, 4, 5]},
            {"segmentation": [[60, 60, 70, 70]], "bbox": [60, 60, 10, 3]},
            {"segmentation": [[60, 60, 70, 70]]},
            {"segmentation": [SQUARE, [value + 100 for value in SQUARE]]},
            {"segmentation": rle(ring())},
        )
    )
    assert result.defects["size"].to_list() == [100, 20, 30, 200, 300]
    assert result.defects["edge_count"].to_list() == [4, None, None, 4, 4]
    assert "under three points" in notes(result)
    assert "without a shape or a box" in notes(result)


@pytest.mark.parametrize(
    ("row", "size", "has_outline"),
    [
        ("0 0.5 0.5 0.25 0.5", 2400, False),
        ("0 0.5 0.5 0.25 0.5 0.9", 2400, False),
        ("\ufeff0.0\t0,5 0,5 0,25 0,5\r\n\r\n", 2400, False),
        ("0 0 0 0.5 0 0 0.5", 2400, True),
        ("0 0 0 0.5 0 0 0.5 0.9", 2400, True),
        ("0 0.5 0.25 0.75 0.5 0.5 0.75 0.25 0.5", 2400, True),
        ("0 0.5 0.25 0.75 0.5 0.5 0.75 0.25 0.5 0.9", 2400, True),
        ("0 0.5 0.5 0.25 0.5 0.4 0.4 2 0.6 0.6 2", 2400, False),
    ],
)
def test_yolo_rows_are_read_for_what_they_are(row, size, has_outline, tmp_path):
    table = measure(save(tmp_path / "labels/a.txt", row).parent).defects
    assert (table["size"][0], table["edge_count"].count()) == (pytest.approx(size, rel=0.02), has_outline)


def test_darknet_layout(tmp_path):
    save(tmp_path / "obj.names", "no\ncrack\n")
    save(tmp_path / "train.txt", "data/obj_train_data/a.png\n")
    save(tmp_path / "obj_train_data/a.txt", "1 0.5 0.5 0.25 0.5")
    assert measure(tmp_path).defects["label"].to_list() == ["crack"]


@pytest.mark.parametrize(
    "text",
    [
        "names: [no, fissuré]",
        "\ufeff# Überschrift\r\nnames:\r\n  0: no\r\n  1: 'fissuré'\r\n",
        "names:\n- no\n- fissuré",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_data_yaml_as_people_save_it(text, encoding, tmp_path):
    (tmp_path / "data.yaml").write_bytes(text.encode(encoding))
    save(tmp_path / "labels/val/a.txt", "0 0.2 0.2 0.1 0.1\n1 0.5 0.5 0.1 0.1")
    assert measure(tmp_path / "labels/val").defects["label"].to_list() == ["no", "fissuré"]


def test_yolo_in_pixels_gets_a_message(tmp_path):
    with pytest.raises(InputError, match=r"a\.txt, line 2: .* look like pixels"):
        measure(save(tmp_path / "a.txt", "0 0.5 0.5 0.1 0.1\n0 80 60 40 60").parent)


def test_labelme_true_shapes(tmp_path):
    def shape(kind, points, group=None):
        return {"label": "crack", "shape_type": kind, "points": points, "group_id": group}

    drawn = [
        shape("rectangle", [[30, 20], [10, 10]]),
        shape("circle", [[100, 60], [112, 76]]),
        shape("linestrip", [[10, 50], [10, 110], [70, 110]]),
        shape("rectangle", [[140, 0], [150, 10]], 1),
        shape("polygon", [[140, 20], [150, 20], [150, 30], [140, 30]], 1),
    ]
    found = sizes(save(tmp_path / "a.json", {"shapes": drawn, "imagePath": "old name.png"}), stroke=4)
    assert found == [200, pytest.approx(400 * np.pi, rel=0.02), pytest.approx(120 * 4, rel=0.04), 200]


def test_turned_rectangles_turn_about_each_tools_own_point(tmp_path):
    box = '<box label="a" xtl="60" ytl="50" xbr="100" ybr="60" rotation="90"/>'
    cvat = save(tmp_path / "cvat.xml", f'<annotations><image name="a.png">{box}</image></annotations>')
    assert measure(cvat).defects.select("x", "y", "width", "height").row(0) == (75, 35, 10, 40)
    value = {"x": 50, "y": 25, "width": 25, "height": 10, "rotation": 90, "rectanglelabels": ["a"]}
    result = {"type": "rectanglelabels", "original_width": WIDTH, "original_height": HEIGHT, "value": value}
    studio = [{"data": {"image": "/data/local-files/?d=set/a.png"}, "annotations": [{"result": [result]}]}]
    assert measure(save(tmp_path / "s.json", studio)).defects.select("x", "y", "width", "height").row(0) == (
        68,
        30,
        12,
        40,
    )


def test_via_asks_which_attribute_is_the_class(tmp_path):
    region = {
        "shape_attributes": {"name": "circle", "cx": 50, "cy": 50, "r": 9},
        "region_attributes": {"a": "x", "b": "y"},
    }
    path = save(tmp_path / "via.json", {"k": {"filename": "a.png", "regions": [region]}})
    with pytest.raises(InputError, match="--class-field"):
        measure(path)
    assert measure(path, class_field="b").defects["label"].to_list() == ["y"]


@pytest.mark.parametrize(
    "text",
    [
        "ImageId,ClassId,EncodedPixels\na.png,2,121 3 241 3\n",
        ",ImageId,ClassId,EncodedPixels\n7,a.png,2,241 3 121 3\n",
        "ImageId_ClassId,EncodedPixels\na.png_1,\na.png_2,121 3 241 3\n",
        "fname;1;2;defects\na.png;0 0;121 3 241 3;1\n",
    ],
)
def test_run_lengths_go_down_the_columns_from_1(text, tmp_path):
    table = measure(save(tmp_path / "runs.csv", text)).defects
    assert table.select("label", "x", "y", "width", "height", "size").rows() == [("2", 1, 0, 2, 3, 6)]


def two_squares(first, second):
    mask = np.zeros((HEIGHT, WIDTH, *np.shape(first)), np.uint8)
    mask[10:30, 10:30], mask[60:70, 60:70] = first, second
    return mask


def palette(mask):
    image = Image.fromarray(mask).convert("P")
    image.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0])
    return image


@pytest.mark.parametrize(
    ("image", "classes"),
    [
        (Image.fromarray(two_squares(1, 1)), ["defect"] * 2),
        (Image.fromarray(two_squares(255, 255)), ["defect"] * 2),
        (Image.fromarray(two_squares(1, 1) > 0), ["defect"] * 2),
        (Image.fromarray(two_squares(1, 1).astype(np.uint16) * 65535), ["defect"] * 2),
        (Image.fromarray(two_squares([0, 0, 0, 255], [0, 0, 0, 255])), ["defect"] * 2),
        (Image.fromarray(two_squares(1, 2)), ["1", "2"]),
        (Image.fromarray(two_squares(128, 255)), ["128", "255"]),
        (palette(two_squares(1, 2)), ["1", "2"]),
        (Image.fromarray(two_squares([0, 0, 255], [255, 0, 0])), ["#0000ff", "#ff0000"]),
        (Image.fromarray(cv2.blur(two_squares(255, 255), (1, 3))), ["defect"] * 2),
        (Image.fromarray(cv2.blur(two_squares([0, 0, 255], [255, 0, 0]), (1, 3))), ["#0000ff", "#ff0000"]),
    ],
)
def test_every_kind_of_mask(image, classes, tmp_path):
    image.save(tmp_path / "a_mask.png")
    assert measure(tmp_path).defects.select("size", "label").rows() == list(zip([400, 100], classes, strict=True))


def test_jpeg_masks_beside_their_photos(tmp_path):
    Image.fromarray(two_squares(255, 255)).save(tmp_path / "a_label.jpg", quality=80)
    Image.fromarray(np.full((HEIGHT, WIDTH), 90, np.uint8)).save(tmp_path / "a.jpg")
    result = flawlens.measure(tmp_path, tmp_path)
    assert (result.defects["size"].to_list(), result.account.sides["images"]["count"]) == ([400, 100], 1)


def test_specks_are_pointed_out():
    mask = two_squares(1, 1)
    mask[100, 100:102] = 1
    assert "1 true defect of 9 px or less, probably label noise" in notes(measure({"a.png": mask}))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_coco_and_voc_as_windows_saves_them(encoding, labels, images, tmp_path):
    expected = flawlens.measure(images, writers.coco_content(labels)).defects["size", "label"]
    text = json.dumps(writers.coco_content(labels), indent=1, ensure_ascii=False).replace("\n", "\r\n")
    (tmp_path / "coco.json").write_bytes(text.encode(encoding))
    for path in writers.voc(tmp_path, labels).iterdir():
        path.write_bytes(path.read_text("utf-8").replace("><", ">\r\n<").encode(encoding))
    for truth in ("coco.json", "voc"):
        assert flawlens.measure(images, tmp_path / truth).defects["size", "label"].equals(expected)
    (tmp_path / "coco.json").write_bytes(text.encode("cp1252"))
    with pytest.raises(InputError, match="--encoding"):
        flawlens.measure(images, tmp_path / "coco.json")
    assert flawlens.measure(images, tmp_path / "coco.json", encoding="cp1252").defects["size", "label"].equals(expected)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.xml", '<!DOCTYPE a [<!ENTITY e "x">]><annotation>&e;</annotation>', "entities"),
        ("a.xml", "<annotation>" + "<a>" * 5000, "limit of 100 levels"),
        ("a.json", "[" * 100_000 + "]" * 100_000, "nested too deeply"),
        ("a.json", json.dumps(coco({"bbox": [0, 0, 1e12, 5]})), "the coordinate"),
        (
            "a.xml",
            '<annotations><image name="a">'
            '<mask rle="1" left="0" top="0" width="99999" height="99999"/></image></annotations>',
            "1,000 megapixels",
        ),
    ],
    ids=range(5),
)
def test_limits_give_a_clear_refusal(name, text, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        measure(save(tmp_path / name, text))


def test_a_file_past_the_limit_is_not_read(tmp_path):
    with (tmp_path / "huge.json").open("wb") as file:
        file.truncate(3 * 1024**3)
    with pytest.raises(InputError, match="past the limit of 2,048 MB"):
        measure(tmp_path / "huge.json")


def test_dim_probability_maps_are_not_class_ids():
    maps = {
        name: cv2.GaussianBlur(two_squares(peak, 0), (0, 0), 0.6) for name, peak in (("a", 250), ("b", 3), ("c", 60))
    }
    assert flawlens.measure(None, maps, no_images=True).defects["image", "size"].rows() == [("a", 400)]
    with pytest.raises(InputError, match="logits"):
        measure({"a": two_squares(5, 0) - 2.5})


def test_a_stray_value_does_not_void_a_mask():
    mask = two_squares(255, 255)
    mask[100, 100] = 1
    assert sizes({"a": mask}) == [400, 100]


def test_see_through_and_inverted_palette_masks(tmp_path):
    inverted = Image.fromarray(1 - two_squares(1, 1)).convert("P")
    inverted.putpalette([255, 255, 255, 0, 0, 0])
    for image in (inverted, Image.fromarray(two_squares([255, 0, 0, 90], [255, 0, 0, 90]))):
        image.save(tmp_path / "a.png")
        assert sizes(tmp_path) == [400, 100]


def test_cvats_mask_export_counts_each_defect_once(tmp_path):
    save(
        tmp_path / "labelmap.txt",
        "# label:color_rgb:parts:actions\nbackground:0,0,0::\ncrack:250,50,83::\ndent:0,9,99::",
    )
    for folder in ("SegmentationClass", "SegmentationObject"):
        (tmp_path / folder).mkdir()
        Image.fromarray(two_squares([250, 50, 83], [0, 9, 99])).save(tmp_path / folder / "a.png")
    assert sorted(measure(tmp_path).defects["label", "size"].rows()) == [("crack", 400), ("dent", 100)]
