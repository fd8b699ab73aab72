"""Each key that changes a region's place, class or membership is honoured or refused."""

import base64
import io
import json

import numpy as np
import pytest
from PIL import Image

import flawlens
from flawlens import InputError
from tests import writers
from tests.conftest import notes
from tests.labels.test_shapes import PICTURE, SQUARE, coco, measure, ring, rle, sizes
from tests.writers import HEIGHT, WIDTH, save

LYING = [60, 50, 40, 10]
STANDING = (75, 35, 10, 40)


def places(truth, **options):
    return measure(truth, **options).defects.select("x", "y", "width", "height").rows()


def block():
    mask = np.zeros((HEIGHT, WIDTH), np.uint8)
    mask[20:40, 20:40] = 1
    return mask


@pytest.mark.parametrize(
    ("annotation", "place"),
    [
        ({"bbox": LYING, "segmentation": [], "attributes": {"occluded": False, "rotation": 90.0}}, STANDING),
        ({"bbox": LYING, "attributes": {"rotation": 0.0}}, tuple(LYING)),
        ({"bbox": LYING, "attributes": ["dull"]}, tuple(LYING)),
        ({"segmentation": [SQUARE], "attributes": {"rotation": 45}}, (0, 0, 10, 10)),
        ({"rbox": [80, 55, 40, 10, np.pi / 2]}, STANDING),
        ({"bbox": [60, 50, 100, 60], "bbox_mode": 0}, tuple(LYING)),
    ],
)
def test_coco_places(annotation, place):
    assert places(coco(annotation)) == [place]


@pytest.mark.parametrize(("key", "cause"), [("angle", "has an angle"), ("bbox_mode", "bbox_mode 4")])
def test_coco_places_that_cannot_be_known_are_refused(key, cause):
    with pytest.raises(InputError, match=cause):
        measure(coco({"bbox": LYING, key: 4}))


@pytest.mark.parametrize("key", ["category_name", "category", "label"])
def test_a_results_own_class_name_wins_over_its_id(key, boxes, images):
    truth = writers.coco_content(boxes)
    results = [
        {"image_id": row["image_id"], "bbox": row["bbox"], "category_id": 4 - row["category_id"], "confidence": 0.8}
        | {key: writers.CLASSES[row["category_id"] - 1]}
        for row in truth["annotations"]
    ]
    result = flawlens.explain(images, truth, results)
    assert (result.counts["correct"], result.point.confidence) == (15, 0.8)


def test_roboflows_images_are_found_under_their_first_name():
    content = coco({"bbox": LYING})
    content["images"][0] |= {"file_name": "b_png.rf.0f3a.jpg", "extra": {"name": "a.png"}}
    assert sizes(content) == [400]


PLAIN = {"segmentation": [SQUARE]}


@pytest.mark.parametrize("mark", ["iscrowd", "ignore"])
def test_true_crowds_are_ignored(mark):
    content = coco(PLAIN, {"segmentation": rle(block()), mark: 1})
    assert sizes(content) == [100]
    assert sizes(content, crowd="defect") == [100, 400]


def test_masks_that_cvat_marks_are_defects():
    crowd = {"segmentation": rle(block()), "iscrowd": 1}
    assert sizes(coco(crowd)) == [400]
    from_cvat = coco(PLAIN, crowd | {"attributes": {}})
    assert sizes(from_cvat) == [100, 400]
    assert sizes(from_cvat, crowd="ignore") == [100]
    assert "counted as defects" in notes(measure(from_cvat))


def test_masks_that_supervision_marks_for_their_shape_are_defects():
    content = coco(PLAIN, {"segmentation": rle(ring()), "iscrowd": 1})
    with pytest.raises(InputError, match="--crowd defect"):
        measure(content)
    assert sizes(content, crowd="ignore") == [100]
    content["categories"][0]["supercategory"] = "common-objects"
    assert sizes(content) == [100, 300]


def test_a_crowd_in_parts_is_ignored_where_defects_are_in_parts_too():
    in_parts = {"segmentation": [SQUARE, [value + 100 for value in SQUARE]]}
    assert sizes(coco(in_parts, {"segmentation": rle(ring()), "iscrowd": 1})) == [200]


def labelme(folder, *drawn):
    listed = [{"label": label, "shape_type": kind, "points": points} for label, kind, points in drawn]
    return save(folder / "a.json", {"shapes": listed, "imageWidth": WIDTH, "imageHeight": HEIGHT})


@pytest.mark.parametrize(
    ("kind", "points", "size"),
    [
        ("ellipse", [[10, 10], [70, 10], [70, 40], [10, 40]], np.pi * 30 * 15),
        ("ellipse", [[70, 40], [10, 10]], np.pi * 30 * 15),
        ("ellipse", [[50, 10], [80, 40], [60, 60], [30, 30]], np.pi * 1200 / 4),
        ("quadrilateral", [[10, 10], [50, 10], [60, 40], [10, 40]], 1350),
        ("rectangle", [[50, 10], [80, 40], [60, 60], [30, 30]], 1200),
        ("cuboid", [[10, 20], [40, 20], [40, 50], [10, 50], [20, 10], [50, 10], [50, 40], [20, 40]], 1500),
    ],
)
def test_shapes_of_labelmes_forks(kind, points, size, tmp_path):
    assert sizes(labelme(tmp_path, ("dent", kind, points))) == [pytest.approx(size, rel=0.02)]


def cvat(folder, body):
    image = f'<image name="a.png" width="{WIDTH}" height="{HEIGHT}">{body}</image>'
    return save(folder / "cvat.xml", f"<annotations>{image}</annotations>")


def cvat_box(label, low, high, more="", inside=""):
    return f'<box label="{label}" xtl="{low}" ytl="{low}" xbr="{high}" ybr="{high}" {more}>{inside}</box>'


def test_background_shapes_cut_holes_into_those_under_them(tmp_path):
    outer = ("dent", "rectangle", [[20, 20], [40, 40]])
    hole = ("_background_", "rectangle", [[25, 25], [35, 35]])
    assert sizes(labelme(tmp_path, outer, hole)) == [300]
    assert sizes(labelme(tmp_path, hole, outer)) == [400]
    assert sizes(cvat(tmp_path, cvat_box("background", 25, 35, 'z_order="1"') + cvat_box("dent", 20, 40))) == [300]


def voc(folder, *objects, name="a"):
    listed = "".join(f"<object><name>dent</name>{inside}</object>" for inside in objects)
    return save(folder / "voc" / f"{name}.xml", f"<annotation>{listed}</annotation>").parent


def corners(left, top, right, bottom):
    return f"<bndbox><xmin>{left}</xmin><ymin>{top}</ymin><xmax>{right}</xmax><ymax>{bottom}</ymax></bndbox>"


def via(folder, *drawn, **project):
    regions = [{"shape_attributes": shape, "region_attributes": attributes} for shape, attributes in drawn]
    return save(folder / "via.json", {"_via_img_metadata": {"k": {"filename": "a.png", "regions": regions}}} | project)


VIA_BOX = {"name": "rect", "x": 0, "y": 0, "width": 10, "height": 10}


def studio(*values, data=None, **more):
    size = {"original_width": WIDTH, "original_height": HEIGHT}
    results = [{"id": "same", "type": "shape", "value": value} | size | more for value in values]
    return [{"id": 1, "data": data or {"image": "/data/upload/1/0a1b2c3d-a.png"}, "annotations": [{"result": results}]}]


STUDIO_BOX = {"x": 0, "y": 0, "width": 1000 / WIDTH, "height": 1000 / HEIGHT}
UNKNOWN_SHAPES = {
    "labelme": lambda folder: labelme(folder, ("a", "rectangle", [[0, 0], [10, 10]]), ("a", "spline", [[1, 1]])),
    "cvat": lambda folder: cvat(folder, cvat_box("a", 0, 10) + '<spline label="a"/>'),
    "voc": lambda folder: voc(folder, corners(0, 0, 10, 10), "<spline><x>1</x></spline>"),
    "via": lambda folder: via(folder, (VIA_BOX, {}), ({"name": "spline"}, {})),
    "studio": lambda _: studio(STUDIO_BOX, {"x": 1, "vertices": [{"x": 1, "y": 1, "isBezier": True}]}),
}


@pytest.mark.parametrize("writer", UNKNOWN_SHAPES.values(), ids=UNKNOWN_SHAPES)
def test_an_unknown_shape_stops_the_run(writer, tmp_path):
    with pytest.raises(InputError, match=r"shape of the kind .* --as-is"):
        measure(writer(tmp_path))
    assert sizes(writer(tmp_path), as_is=True) == [100]


@pytest.mark.parametrize(("text", "confidence"), [("high", None), ("0,75", 0.75), ("75%", 0.75)])
def test_a_confidence_as_people_type_it(text, confidence, tmp_path):
    for source in (
        cvat(tmp_path, cvat_box("dent", 0, 10, inside=f'<attribute name="Confidence">{text}</attribute>')),
        voc(tmp_path, corners(0, 0, 10, 10) + f"<confidence>{text}</confidence>"),
        via(tmp_path, (VIA_BOX, {"kind": "dent", "Confidence": text})),
        coco({"bbox": [0, 0, 10, 10], "attributes": {"confidence": text}}),
    ):
        assert sizes(source) == [100]
        result = flawlens.explain(PICTURE, source, source)
        assert (result.counts["correct"], result.point.confidence) == (1, confidence)


def test_voc_with_equal_corners_counts_pixels_from_one(tmp_path):
    pictures = PICTURE | {"b.png": PICTURE["a.png"]}
    folder = voc(tmp_path, corners(21, 31, 23, 33))
    assert places(folder) == [(21, 31, 2, 2)]
    voc(tmp_path, corners(83, 70, 83, 99), name="b")
    found = flawlens.measure(pictures, folder).defects.select("x", "y", "width", "height").rows()
    assert found == [(20, 30, 3, 3), (82, 69, 1, 30)]
    assert places(voc(tmp_path / "from 0", corners(0, 5, 0, 15), corners(21, 31, 23, 33))) == [
        (0, 5, 1, 10),
        (21, 31, 2, 2),
    ]


def test_voc_dialects(tmp_path):
    turned = "<attributes><attribute><name>rotation</name><value>90.0</value></attribute></attributes>"
    part = f"<part><name>tip</name>{corners(1, 1, 3, 3)}</part>"
    folder = voc(
        tmp_path,
        part + corners(60, 50, 100, 60) + turned,
        corners(0, 0, 5, 5) + "<deleted>1</deleted>",
        corners(0, 100, 5, 105) + corners(10, 100, 15, 105),
    )
    assert places(folder) == [STANDING, (0, 100, 5, 5), (10, 100, 5, 5)]


def test_vias_numbered_choices_go_by_their_descriptions(tmp_path):
    declared = {"region": {"kind": {"type": "dropdown", "options": {"1": "dent"}}}}
    assert measure(via(tmp_path, (VIA_BOX, {"kind": "1"}), _via_attributes=declared)).defects["label"][0] == "dent"


def video(folder, *tracks, meta=""):
    return save(folder / "video.xml", f"<annotations><meta><task>{meta}</task></meta>{''.join(tracks)}</annotations>")


def track(frames, more=""):
    listed = "".join(cvat_box("", 0, 10, f'frame="{frame}" keyframe="1" outside="0"') for frame in frames)
    return f'<track id="0" label="dent" {more}>{listed}</track>'


def test_frames_that_cvat_never_showed_are_not_good(tmp_path):
    frames = {f"frame_{number:06}.png": PICTURE["a.png"] for number in range(9)}
    meta = "<start_frame>2</start_frame><stop_frame>6</stop_frame><frame_filter>step=2</frame_filter>"
    result = flawlens.measure(frames, video(tmp_path, track([2, 4]), meta=meta))
    assert result.account.sides["images"] == {"count": 3, "good": 1}


@pytest.mark.parametrize(
    ("tracks", "cause"),
    [([track([0, 5])], "only its key frames"), ([track([0], 'task_id="1"'), track([0], 'task_id="2"')], "videos")],
)
def test_cvat_tracks_that_would_be_misread_are_refused(tracks, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        flawlens.measure(truth=video(tmp_path, *tracks), no_images=True)


@pytest.mark.parametrize("colour", [(0, 0, 0, 255), (255, 0, 0, 128)])
def test_label_studios_bitmasks(colour):
    Image.fromarray((ring()[..., None] * colour).astype(np.uint8)).save(buffer := io.BytesIO(), "PNG")
    value = {"imageDataURL": "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()}
    assert measure(studio(value | {"bitmasklabels": ["dent"]})).defects["label", "size"].rows() == [("dent", 300)]


def test_label_studios_vectors():
    points = [(25, 25), (50, 25), (50, 50)]
    vertices = [{"id": str(at), "x": x, "y": y} for at, (x, y) in enumerate(points)]
    assert sizes(studio({"vertices": vertices, "closed": True})) == [pytest.approx(600, rel=0.02)]
    assert sizes(studio({"vertices": vertices}), stroke=4) == [pytest.approx(4 * (40 + 30 + 3), rel=0.05)]
    branching = [vertices[0], *(vertex | {"prevPointId": "0"} for vertex in vertices[1:])]
    assert sizes(studio({"vertices": branching}), stroke=2) == [pytest.approx(2 * (40 + 50), rel=0.06)]


def test_label_studio_shapes_with_one_id_stay_apart():
    assert sizes(studio(STUDIO_BOX, STUDIO_BOX | {"labels": ["dent"]}, STUDIO_BOX | {"x": 50})) == [100, 100]


def test_label_studio_tasks_with_several_images():
    pictures = PICTURE | {"b.png": PICTURE["a.png"]}
    for tasks in (
        studio(STUDIO_BOX, data={"pages": ["/a.png", "/b.png"]}, item_index=1),
        studio(STUDIO_BOX, data={"image": "/a.png", "back": "/b.png"}, to_name="back"),
    ):
        assert flawlens.measure(pictures, tasks).defects["image"].to_list() == ["b.png"]
    with pytest.raises(InputError, match="several images"):
        flawlens.measure(pictures, studio(STUDIO_BOX, data={"front": "/a.png", "back": "/b.png"}, to_name="view"))


@pytest.mark.parametrize(
    ("link", "name"),
    [
        ("/data/local-files/?d=set/20240101-a.png", "20240101-a.png"),
        ("/data/upload/1/0a1b2c3d-20240101-a.png", "20240101-a.png"),
        ("/data/upload/1/0a1b2c3d-part_1.png", "part 1.png"),
        ("/tasks/1/resolve/?fileuri=" + base64.urlsafe_b64encode(b"s3://bucket/part 1.png").decode(), "part 1.png"),
    ],
)
def test_label_studio_strips_a_prefix_only_from_uploads(link, name, tmp_path):
    pictures = dict.fromkeys(["a.png", "20240101-a.png", "part 1.png"], PICTURE["a.png"])
    path = save(tmp_path / "studio.json", json.dumps(studio(STUDIO_BOX, data={"image": link})))
    assert flawlens.measure(pictures, path).defects["image"].to_list() == [name]


@pytest.mark.parametrize(
    "text",
    [
        "image,label,x_center,y_center,width,height\na.png,dent,80,55,40,10",
        "image,label,left,top,width,height\na.png,dent,60,50,40,10",
        "filename,width,height,class,xmin,ymin,xmax,ymax\na.png,160,120,dent,60,50,100,60",
        "filename,width,height,class,xmin,ymin,xmax,ymax\na.png,40,10,dent,60,50,100,60",
        "ImageID,LabelName,XMin,XMax,YMin,YMax\na,dent,0.375,0.625,0.4166666667,0.5",
        "image,xmin,ymin,xmax,ymax,confidence,class,name\na.png,60,50,100,60,0.9,3,dent",
        'image,label,box\na.png,dent,"[60, 50, 40, 10]"',
        "image,label,x1,y1,x2,y2,x3,y3,x4,y4\na.png,dent,60,50,100,50,100,60,60,60",
        "dent,60,50,40,10,a.png,160,120",
        "dent,6.0E+01,50,40,10,a.png,160.0,120.0,",
        "\ufeffdent;60;50;40;10;a.png;160;120\r\n\r\n",
    ],
)
def test_spellings_of_a_table_of_boxes(text, tmp_path):
    defects = measure(save(tmp_path / "boxes.csv", text)).defects
    assert defects.select("label", "x", "y", "width", "height").rows() == [("dent", *LYING)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("image,x,y,width,height\na.png,0.5,0.5,0.2,0.1", "x_center"),
        ("image,x,y,width,height,angle\na.png,60,50,40,10,30", "--as-is"),
        ("filename,width,height,xmin,ymin,xmax,ymax\na.png,320,240,60,50,100,60", "320 x 240"),
        ("dent,60,50,40,10,a.png,320,240", "320 x 240"),
        ("image,label,x,y,width,height\na.png,dent,1,1,9,9\na.png,dent,,50,40,10", "box is missing"),
        ("image,x,y,width,height\na.png,left,50,40,10", "a row of a.png"),
    ],
)
def test_tables_of_boxes_that_leave_doubt(text, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        measure(save(tmp_path / "boxes.csv", text))


def test_run_lengths_take_the_size_that_their_table_states(tmp_path):
    path = save(tmp_path / "runs.csv", "id,rle,width,height\na,121 3 241 3,160,120\n")
    assert flawlens.measure(truth=path, no_images=True).defects["width", "height"].rows() == [(2, 3)]
