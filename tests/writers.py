"""A small generated set, and the ways that labelling tools would save it."""

import base64
import csv
import io
import json
from dataclasses import dataclass
from itertools import pairwise
from xml.sax.saxutils import escape, quoteattr

import numpy as np
from PIL import Image
from pycocotools import mask as coco_mask

WIDTH, HEIGHT = 160, 120
CLASSES = ["crack", "dent", "rouille été"]


@dataclass
class Defect:
    label: str
    points: list  # corners; two of them make a box
    score: float | None = None

    @property
    def is_box(self):
        return len(self.points) == 2

    @property
    def box(self):
        (left, top), (right, bottom) = np.min(self.points, axis=0).tolist(), np.max(self.points, axis=0).tolist()
        return [left, top, right - left, bottom - top]

    @property
    def flat(self):
        return [value for point in self.points for value in point]

    @property
    def mask(self):
        return coco_mask.decode(coco_mask.frPyObjects([self.flat], HEIGHT, WIDTH))[..., 0]


def generate(folder, seed=0, boxes=False, images=6):
    """Write pictures into `folder`, and return their defects by name. The last picture is good."""
    rng, labels = np.random.default_rng(seed), {}
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(images):
        name = f"part {number}.png"
        Image.fromarray(rng.integers(0, 256, (HEIGHT, WIDTH, 3), dtype=np.uint8)).save(folder / name)
        labels[name] = []
        for place in range(0 if number == images - 1 else 3):
            x, y = 28 + 50 * place + int(rng.integers(-3, 4)), int(rng.integers(25, 95))
            angles = np.linspace(0, 2 * np.pi, rng.integers(4, 8), endpoint=False) + rng.uniform(0, 1)
            radii = rng.uniform(10, 19, len(angles))
            points = np.rint(np.column_stack([x + radii * np.cos(angles), y + radii * np.sin(angles)])).astype(int)
            points = np.array([points.min(axis=0), points.max(axis=0)]) if boxes else points
            labels[name].append(Defect(CLASSES[(number + place) % 3], points.tolist()))
    return labels


def scored(labels, score=0.9):
    return {name: [Defect(d.label, d.points, score) for d in defects] for name, defects in labels.items()}


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8", newline="")
    return path


def _stem(name):
    return name.rpartition(".")[0]


def coco_content(labels, shape=lambda defect: [defect.flat]):
    annotations = [
        {"image_id": at, "category_id": CLASSES.index(d.label) + 1, "bbox": d.box, "iscrowd": 0}
        | ({} if d.is_box else {"segmentation": shape(d)})
        | ({} if d.score is None else {"score": d.score})
        for at, defects in enumerate(labels.values())
        for d in defects
    ]
    return {
        "images": [{"id": at, "file_name": name, "width": WIDTH, "height": HEIGHT} for at, name in enumerate(labels)],
        "annotations": [annotation | {"id": at + 1} for at, annotation in enumerate(annotations)],
        "categories": [{"id": at + 1, "name": name} for at, name in enumerate(CLASSES)],
    }


def _runs(flat):
    return np.diff([0, *np.flatnonzero(np.diff(flat, prepend=0)), len(flat)]).tolist()


def coco(folder, labels):
    return save(folder / "coco.json", coco_content(labels))


def coco_plain_rle(folder, labels):
    content = coco_content(labels, lambda d: {"size": [HEIGHT, WIDTH], "counts": _runs(d.mask.T.ravel())})
    return save(folder / "plain.json", content)


def coco_compressed_rle(folder, labels):
    def shape(defect):
        return {"size": [HEIGHT, WIDTH], "counts": coco_mask.encode(defect.mask)["counts"].decode()}

    return save(folder / "compressed.json", coco_content(labels, shape))


def yolo(folder, labels, names=True):
    if names:
        save(folder / "yolo" / "data.yaml", "names:\n" + "".join(f"  {at}: {n}\n" for at, n in enumerate(CLASSES)))
    (folder / "yolo" / "labels").mkdir(parents=True, exist_ok=True)
    for name, defects in labels.items():
        lines = []
        for d in defects:
            x, y, width, height = d.box
            values = [x + width / 2, y + height / 2, width, height] if d.is_box else d.flat
            shares = [value / (WIDTH, HEIGHT)[at % 2] for at, value in enumerate(values)]
            lines.append(" ".join(map(str, [CLASSES.index(d.label), *shares, *[d.score] * (d.score is not None)])))
        if lines:
            save(folder / "yolo" / "labels" / f"{_stem(name)}.txt", "\n".join(lines))
    return folder / "yolo" / "labels"


def voc(folder, labels):
    for name, defects in labels.items():
        objects = ""
        for d in defects:
            x, y, width, height = d.box
            corners = f"<ymax>{y + height}</ymax><xmin>{x}.0</xmin><ymin>{y}</ymin><xmax>{x + width}</xmax>"
            points = "".join(f"<x{at}>{x}</x{at}><y{at}>{y}</y{at}>" for at, (x, y) in enumerate(d.points, 1))
            rest = f"<polygon>{points}</polygon>" * (not d.is_box) + f"<score>{d.score}</score>" * bool(d.score)
            objects += f"<object><name>{escape(d.label)}</name><difficult>1</difficult>"
            objects += f"<bndbox>{corners}</bndbox>{rest}</object>"
        save(
            folder / "voc" / f"{_stem(name)}.xml",
            f"<annotation><filename>{_stem(name)}</filename>{objects}</annotation>",
        )
    return folder / "voc"


def labelme(folder, labels, embedded=False):
    def shape(d):
        common = {"label": d.label, "score": d.score}
        if embedded:
            x, y, width, height = d.box
            Image.fromarray(d.mask[y : y + height, x : x + width]).save(buffer := io.BytesIO(), "PNG")
            points = [[x, y], [x + width - 1, y + height - 1]]
            return common | {
                "shape_type": "mask",
                "points": points,
                "mask": base64.b64encode(buffer.getvalue()).decode(),
            }
        return common | {
            "shape_type": "rectangle" if d.is_box else "polygon",
            "points": d.points[:: -1 if d.is_box else 1],
        }

    for name, defects in labels.items():
        content = {"imagePath": f"..\\images\\{name}", "imageWidth": WIDTH, "imageHeight": HEIGHT}
        save(folder / "labelme" / f"{_stem(name)}.json", content | {"shapes": [shape(d) for d in defects]})
    return folder / "labelme"


def labelme_masks(folder, labels):
    return labelme(folder, labels, embedded=True)


def _via_region(d):
    shape = {"name": "polygon", "all_points_x": d.flat[::2], "all_points_y": d.flat[1::2]}
    if d.is_box:
        shape = {"name": "rect"} | dict(zip(("x", "y", "width", "height"), d.box, strict=True))
    return {"shape_attributes": shape, "region_attributes": {"type": d.label} | ({"score": d.score} if d.score else {})}


def via_json(folder, labels):
    files = {f"{name}1": {"filename": name, "regions": list(map(_via_region, ds))} for name, ds in labels.items()}
    return save(folder / "via.json", {"_via_settings": {}, "_via_img_metadata": files})


def _csv(path, rows):
    csv.writer(buffer := io.StringIO()).writerows(rows)
    return save(path, buffer.getvalue())


def via_csv(folder, labels):
    rows = [("filename", "file_size", "region_shape_attributes", "region_attributes")]
    for name, defects in labels.items():
        rows += [(name, 1, *map(json.dumps, _via_region(d).values())) for d in defects] or [(name, 1, "{}", "{}")]
    return _csv(folder / "via.csv", rows)


def cvat(folder, labels, as_masks=False):
    def element(d):
        x, y, width, height = d.box
        common = f"label={quoteattr(d.label)}" + f' score="{d.score}"' * bool(d.score)
        if as_masks:
            runs = ", ".join(map(str, _runs(d.mask[y : y + height, x : x + width].ravel())))
            return f'<mask {common} rle="{runs}" left="{x}" top="{y}" width="{width}" height="{height}"/>'
        if d.is_box:
            return f'<box {common} xtl="{x}" ytl="{y}" xbr="{x + width}" ybr="{y + height}"/>'
        return f'<polygon {common} points="{";".join(f"{x},{y}" for x, y in d.points)}"/>'

    images = "".join(
        f'<image name="{name}" width="{WIDTH}" height="{HEIGHT}">{"".join(map(element, defects))}</image>'
        for name, defects in labels.items()
    )
    return save(folder / "cvat.xml", f'<?xml version="1.0" encoding="utf-8"?>\n<annotations>{images}</annotations>')


def cvat_masks(folder, labels):
    return cvat(folder, labels, as_masks=True)


def _brush(mask):
    values = np.repeat(mask.ravel() * 255, 4)
    bits, edges = f"{len(values):032b}{7:05b}" + "1111" * 4, [0, *np.flatnonzero(np.diff(values)) + 1, len(values)]
    for start, stop in pairwise(edges):
        for part in range(start, stop, 2**16):
            bits += f"100{min(stop - part, 2**16) - 1:016b}{values[start]:08b}"
    return [int(bits[at : at + 8].ljust(8, "0"), 2) for at in range(0, len(bits), 8)]


def label_studio(folder, labels, brush=False):
    def result(at, d):
        shares = [100 * value / (WIDTH, HEIGHT)[i % 2] for i, value in enumerate(d.box if d.is_box else d.flat)]
        kind, value = "polygon", {"points": list(zip(shares[::2], shares[1::2], strict=True))}
        if d.is_box:
            kind, value = "rectangle", dict(zip(("x", "y", "width", "height"), shares, strict=True))
        elif brush:
            kind, value = "brush", {"format": "rle", "rle": _brush(d.mask)}
        size = {"original_width": WIDTH, "original_height": HEIGHT}
        return size | {
            "id": at,
            "type": f"{kind}labels",
            "value": value | {f"{kind}labels": [d.label]},
            "score": d.score,
        }

    key = "predictions" if any(d.score for defects in labels.values() for d in defects) else "annotations"
    tasks = [
        {
            "id": 1,
            "data": {"image": f"/data/upload/3/0a1b2c3d-{name.replace(' ', '%20')}"},
            key: [{"result": [result(*item) for item in enumerate(defects)]}],
        }
        for name, defects in labels.items()
    ]
    return save(folder / "studio.json", tasks)


def label_studio_brush(folder, labels):
    return label_studio(folder, labels, brush=True)


def class_mask(defects):
    return sum((d.mask * (CLASSES.index(d.label) + 1) for d in defects), np.zeros((HEIGHT, WIDTH), np.uint8))


def run_length(folder, labels):
    rows = [("ImageId", *CLASSES)]
    for name, defects in labels.items():
        cells = []
        for value in (1, 2, 3):
            edges = np.flatnonzero(np.diff(class_mask(defects).T.ravel() == value, prepend=False, append=False))
            cells.append(" ".join(f"{a + 1} {b - a}" for a, b in zip(edges[::2], edges[1::2], strict=True)) or "0 0")
        rows.append((name, *cells))
    return _csv(folder / "runs.csv", rows)


def masks_by_folder(folder, labels):
    for name, defects in labels.items():
        for d in defects:
            (folder / "by class" / d.label).mkdir(parents=True, exist_ok=True)
            Image.fromarray(d.mask * 255).save(folder / "by class" / d.label / f"{_stem(name)}_mask.png")
    return folder / "by class"


def masks_by_id(folder, labels):
    save(folder / "ids" / "class_names.txt", "\n".join(["_background_", *CLASSES]))
    for name, defects in labels.items():
        Image.fromarray(class_mask(defects)).save(folder / "ids" / name)
    return folder / "ids"


def box_table(folder, labels):
    rows = [(name, d.label, *d.flat, d.score) for name, defects in labels.items() for d in defects]
    return _csv(folder / "boxes.csv", [("filename", "class", "xmin", "ymin", "xmax", "ymax", "confidence"), *rows])


def makesense(folder, labels, header=True):
    rows = [(d.label, *d.box, name, WIDTH, HEIGHT) for name, defects in labels.items() for d in defects]
    names = ("label_name", "bbox_x", "bbox_y", "bbox_width", "bbox_height", "image_name", "image_width", "image_height")
    return _csv(folder / "makesense.csv", [names, *rows] if header else rows)


def makesense_without_header(folder, labels):
    return makesense(folder, labels, header=False)


def createml(folder, labels):
    def drawn(defect):
        x, y, width, height = defect.box
        centred = {"x": x + width / 2, "y": y + height / 2, "width": width, "height": height}
        return {"label": defect.label, "coordinates": centred}

    content = [{"image": name, "annotations": list(map(drawn, defects))} for name, defects in labels.items()]
    return save(folder / "createml.json", content)


def summary(defects, shares=False):
    """The rows that Ultralytics gives for one image."""
    across, down = (WIDTH, HEIGHT) if shares else (1, 1)
    rows = []
    for defect in defects:
        x, y, width, height = defect.box
        box = {"x1": x / across, "y1": y / down, "x2": (x + width) / across, "y2": (y + height) / down}
        row = {"name": defect.label, "class": CLASSES.index(defect.label), "confidence": 0.9, "box": box}
        if not defect.is_box:
            row["segments"] = {"x": [x / across for x, _ in defect.points], "y": [y / down for _, y in defect.points]}
        rows.append(row)
    return rows


def ultralytics_json(folder, labels, shares=False):
    for name, defects in labels.items():
        save(folder / "to_json" / f"{_stem(name)}.json", summary(defects, shares))
    return folder / "to_json"


def ultralytics_shares(folder, labels):
    return ultralytics_json(folder, labels, shares=True)


def ultralytics_csv(folder, labels):
    for name, defects in labels.items():
        rows = summary(defects)
        _csv(folder / "to_csv" / f"{_stem(name)}.csv", [rows[0], *(row.values() for row in rows)] if rows else [])
    return folder / "to_csv"


def mmdetection(folder, labels):
    for name, defects in labels.items():
        content = {
            "labels": [CLASSES.index(d.label) for d in defects],
            "scores": [0.9 for _ in defects],
            "bboxes": [[*np.min(d.points, axis=0).tolist(), *np.max(d.points, axis=0).tolist()] for d in defects],
            "masks": [
                {"size": [HEIGHT, WIDTH], "counts": coco_mask.encode(d.mask)["counts"].decode()} for d in defects
            ],
        }
        save(folder / "preds" / f"{_stem(name)}.json", content)
    return folder / "preds"


ULTRALYTICS = [ultralytics_json, ultralytics_shares, ultralytics_csv]
EITHER = [coco, yolo, voc, labelme, via_json, via_csv, cvat, label_studio, *ULTRALYTICS]
FOR_BOXES = [*EITHER, box_table, makesense, makesense_without_header, createml]
FOR_SHAPES = [
    *EITHER,
    *(coco_plain_rle, coco_compressed_rle, labelme_masks, cvat_masks, label_studio_brush),
    *(run_length, masks_by_folder, masks_by_id),
]
