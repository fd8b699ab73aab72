"""Files as real tools saved them."""

import json

import numpy as np
import pytest
from polars.testing import assert_frame_equal

import flawlens
from flawlens.features.catalogue import FEATURES
from flawlens.labels.formats import label_studio_shapes
from tests.conftest import notes

# The file, its format, its images and regions, and what must be named as skipped.
EXPORTS = [
    ("cvat-coco/instances_default.json", "COCO", 50, 1414, ""),
    ("cvat-masks/annotations.xml", "CVAT", 20, 313, "image tags (20)"),
    ("cvat-polygon", "CVAT", 5, 1, ""),
    ("cvat-polyline/annotations.xml", "CVAT", 2, 2, "1 line"),
    ("datumaro/coco_dataset/coco_roboflow", "COCO", 2, 3, "iscrowd: ignored"),
    ("datumaro/cvat_dataset/for_images/export_project", "CVAT", 6, 9, "keypoints (3)"),
    ("datumaro/cvat_dataset/for_images/export_task/train.xml", "CVAT", 2, 3, "keypoints (1)"),
    ("datumaro/cvat_dataset/for_video/annotations.xml", "CVAT", 4, 2, "keypoints (1)"),
    ("datumaro/mvtec_dataset/category_0/ground_truth", "masks", 2, 2, ""),
    ("datumaro/roboflow_dataset/coco", "COCO", 3, 4, ""),
    ("datumaro/roboflow_dataset/voc", "Pascal VOC", 3, 4, ""),
    ("datumaro/roboflow_dataset/yolo/data.yaml", "YOLO", 3, 4, ""),
    ("label-studio-brush/image_magic_wand/annotations/1.json", "Label Studio", 1, 2, ""),
    ("label-studio-brush/image_tools/annotations/1.json", "Label Studio", 1, 7, "keypoints (3)"),
    ("label-studio/test_export_coco/data.json", "Label Studio", 1, 2, "keypoints (2)"),
    ("label-studio/test_export_yolo/data.json", "Label Studio", 2, 4, "several annotations (1)"),
    ("label-studio/test_export_yolo/data_keypoints.json", "Label Studio", 1, 1, "keypoints (3)"),
    ("label-studio/test_export_yolo/data_obb.json", "Label Studio", 3, 25, ""),
    ("label-studio/test_export_yolo/data_polygons.json", "Label Studio", 1, 1, ""),
    ("labelme/bbox_detection/data_annotated", "LabelMe", 3, 9, ""),
    ("labelme/instance_segmentation/data_annotated", "LabelMe", 3, 12, "__ignore__ (2)"),
    ("labelme/instance_segmentation/data_dataset_coco/annotations.json", "COCO", 3, 12, ""),
    ("labelme/instance_segmentation/data_dataset_voc/SegmentationClass", "masks", 3, 14, "value 255"),
    ("labelme/instance_segmentation/data_dataset_voc/SegmentationObject", "masks", 3, 12, "instance masks"),
    ("labelme/primitives", "LabelMe", 1, 7, "keypoints (1)"),
    ("labelme/tutorial", "LabelMe", 1, 4, ""),
    ("roboflow-coco/valid/_annotations.coco.json", "COCO", 202, 233, ""),
    ("ultralytics-seg-predictions/predictions.json", "COCO results", 193, 195, ""),
]


@pytest.mark.parametrize(("name", "kind", "pictures", "regions", "named"), EXPORTS, ids=[row[0] for row in EXPORTS])
def test_export_reads_with_its_counts(data, name, kind, pictures, regions, named):
    result = flawlens.measure(truth=data / "exports" / name, no_images=True)
    sides = result.account.sides
    assert (sides["truth"]["format"], sides["images"]["count"], sides["truth"]["regions"]) == (kind, pictures, regions)
    assert named in notes(result)


@pytest.mark.parametrize(("name", "columns"), [("train_balanced.csv", [3]), ("wide_test.csv", [1, 2, 3, 4])])
def test_severstal_keeps_every_pixel(data, name, columns):
    path = data / "exports" / "severstal" / name
    rows = [line.split(",") for line in path.read_text().splitlines()[1:]]
    pixels = sum(int(length) for row in rows for at in columns for length in row[at].split()[1::2])
    result = flawlens.measure(truth=path, no_images=True, image_size="1600x256")
    assert result.defects["size"].sum() == pixels
    assert result.account.sides["images"]["count"] == len({row[columns[0] // 3] for row in rows})
    assert set(result.defects["label"]) == {"1", "2", "3", "4"}
    with pytest.raises(flawlens.InputError, match="--image-size"):
        flawlens.measure(truth=path, no_images=True)


@pytest.mark.parametrize(
    ("name", "cause"),
    [("datumaro/roboflow_dataset/yolo_obb", "DOTA"), ("label-studio-brush/image_tools/tasks.json", "no annotations")],
)
def test_unsupported_layouts_are_named(data, name, cause):
    with pytest.raises(flawlens.InputError, match=cause):
        flawlens.measure(truth=data / "exports" / name, no_images=True)


def test_brush_runs_equal_label_studios_own_vector(data):
    vector = json.loads((data / "exports/label-studio/brush_rle_vector.json").read_text())
    packed = [*vector["rle"][:3], 16, *vector["rle"][4:]]  # its first 16 values are four RGBA pixels
    assert label_studio_shapes.unpack_brush(packed, 4, 1).ravel().tolist() == vector["array"][3:16:4]


def test_folders_with_the_same_file_names_join_by_folder(data):
    folder = data / "exports/datumaro/mvtec_dataset/category_0"
    result = flawlens.measure(folder, folder / "ground_truth")
    assert result.defects.select("image", "label").rows() == [
        (f"default/label_{n}/000.png", f"label_{n}") for n in (1, 2)
    ]


def same(first, second):
    tables = [result.defects.select("image", "label", *FEATURES) for result in (first, second)]
    assert_frame_equal(*(table.sort("image", "position_x", "position_y", "size", "label") for table in tables))
    return len(tables[0])


def test_steel_is_the_same_from_yolo_and_voc(data):
    assert same(*(flawlens.measure(data / "steel/images", data / "steel" / name) for name in ("labels", "voc"))) == 441


@pytest.mark.parametrize(("split", "regions"), [("train", 626), ("val", 149)])
def test_leaves_are_the_same_from_json_and_csv(data, split, regions):
    folder = data / "leaves" / split
    assert same(*(flawlens.measure(folder, folder / f"via_region_data.{kind}") for kind in ("json", "csv"))) == regions


def test_tiles_are_the_same_from_masks_and_coco(data):
    folder = data / "tiles"
    assert same(*(flawlens.measure(folder / "images", folder / name) for name in ("masks", "truth.json"))) == 462


@pytest.mark.parametrize(("kind", "published"), [("bbox", [0.505, 0.697, 0.573]), ("segm", [0.320, 0.562, 0.299])])
def test_coco_reference_gives_its_published_ap(data, kind, published):
    folder = data / "coco-reference"
    predictions = folder / f"instances_val2014_fake{kind}100_results.json"
    result = flawlens.explain(truth=folder / "instances_val2014_100.json", predictions=predictions, no_images=True)
    assert np.round(list(result.to_dict()["average_precision"].values()), 3).tolist() == published
    assert result.defects["brightness_mean"].count() == 0
