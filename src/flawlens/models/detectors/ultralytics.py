"""Ultralytics' exports, which say in their metadata all that is needed to run them."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import product

import numpy as np

from flawlens.arguments import require
from flawlens.errors import InputError
from flawlens.labels.formats import single_map
from flawlens.models.detectors.detector import LOWEST_SCORE
from flawlens.models.detectors.feeding import Feed, ImageInput, Letterbox, Stretched
from flawlens.models.detectors.maps import MapDecoder, Meaning
from flawlens.models.detectors.moving import Size
from flawlens.models.detectors.recognised import ClassifierError, Recognised
from flawlens.models.detectors.yolo import YoloDecoder
from flawlens.models.session import OnnxGraph
from flawlens.models.ultralytics_metadata import UltralyticsMetadata
from flawlens.notes import Note
from flawlens.options import ModelOptions
from flawlens.runtime.arrays import Array
from flawlens.words import listing

_TASKS = {"detect": "boxes", "segment": "masks", "obb": "rotated boxes", "pose": "boxes", "semantic": "a class map"}
_HEAD = "output0"  # its name in Ultralytics' exports
_DEFAULT_CUT = 0.25  # of an export with NMS inside


def describes_itself(graph: OnnxGraph) -> bool:
    return _metadata(graph).present


def read(graph: OnnxGraph, options: ModelOptions) -> Recognised:
    task = graph.metadata.get("task", "detect")
    if task == "classify":
        raise ClassifierError(graph.where)
    if task not in _TASKS:
        raise InputError(f"{graph.where}: its task is {task}, which marks no defects.")
    names = _metadata(graph).names
    feed = _feed(graph, options.size, stretched=_is_detr(graph))
    kind = f"Ultralytics model, {_TASKS[task]}"
    if task == "semantic":
        return _class_map(graph, feed, names, kind)
    decoder = decoder_of(graph, feed, names, task=task, output=options.output)
    notes = _cut(graph)
    if task == "pose":
        notes.append(Note("Its keypoints are not used."))
    if not feed.input.size and not options.size:
        notes.append(Note("It takes any size, and is run at that of its export (--size overrides)."))
    return Recognised(feed=feed, decoder=decoder, kind=kind, classes=dict(enumerate(names)), notes=notes)


def _metadata(graph: OnnxGraph) -> UltralyticsMetadata:
    return UltralyticsMetadata(graph.metadata, graph.where)


def _is_detr(graph: OnnxGraph) -> bool:
    return "RTDETR" in graph.metadata.get("head", "") or "rtdetr" in graph.metadata.get("description", "").lower()


def _feed(graph: OnnxGraph, wanted: Size | None, *, stretched: bool) -> Feed:
    image = ImageInput.of(graph, _metadata(graph).stated("channels", 3))
    size = image.size or wanted or _metadata(graph).size
    require(wanted in (None, size), "--size", f"the model's own, {size[0]}x{size[1]}", wanted)
    if stretched:
        return Feed(input=image, framing=Stretched(size))
    if image.size:
        return Feed(input=image, framing=Letterbox(size))
    stride = int(_metadata(graph).stated("stride", 32))
    width, height = (side + -side % stride for side in size)
    return Feed(input=image, framing=Letterbox((width, height), stride))


def decoder_of(graph: OnnxGraph, feed: Feed, names: list[str], *, task: str, output: str | None) -> YoloDecoder:
    """Which output is the head, and of what kind, shows in its answer to a blank picture."""
    answer = graph.run(feed(np.zeros((64, 64), np.uint8)), [tensor.name for tensor in graph.outputs])
    tables = [name for name, values in answer.items() if values.ndim == 3 and output in (None, name)]
    prototypes = [[name] for name, values in answer.items() if values.ndim == 4]
    heads: dict[str, YoloDecoder] = {}
    for table, masks in product(tables, prototypes if task == "segment" else [[], *prototypes]):
        plain = YoloDecoder(feed=feed, names=names, outputs=[table, *masks], turned=task == "obb", detr=_is_detr(graph))
        if head := _fitted(plain, answer, _metadata(graph), task):
            heads.setdefault(table, head)
    if not heads:
        shapes = ", ".join(" x ".join(map(str, values.shape)) for values in answer.values())
        raise InputError(
            f"{graph.where}: its outputs ({shapes}) are those of no YOLO head with {len(names)} classes. "
            "Check the classes, export it with its boxes decoded, or give a Python function that reads the outputs."
        )
    if len(heads) > 1 and _HEAD not in heads:
        raise InputError(f"{graph.where}: it has several heads. Name the one to read with --output: {listing(heads)}.")
    return heads.get(_HEAD) or next(iter(heads.values()))


def _fitted(
    decoder: YoloDecoder, answer: Mapping[str, Array], metadata: UltralyticsMetadata, task: str
) -> YoloDecoder | None:
    """The decoder with the layout of its table; None if no head gives such a table."""
    table, *prototypes = (answer[name][0] for name in decoder.outputs)
    extras = {"obb": 1, "pose": int(np.prod(metadata.stated("kpt_shape", 0)))}.get(task, 0)
    extras += sum(map(len, prototypes))
    raw = 4 + len(decoder.names) + extras
    rows, columns = table.shape
    if columns == 6 + extras and np.isin(table[:, 5], range(len(decoder.names))).all():
        says_final = metadata.stated("end2end") or metadata.stated("args", {}).get("nms")
        has_corners = decoder.turned or decoder.detr or (table[:, 2:4] >= table[:, :2]).all()
        if says_final or (rows != raw and has_corners):
            return replace(decoder, final=True)
    anchors = table.T if rows == raw else table
    # YOLOX and its like leave their sizes as logarithms, or their scores as logits.
    undecoded = not metadata.present and (anchors[:, 2 : raw - extras] < 0).any()
    if anchors.shape[1] not in (raw, raw + 1) or undecoded:
        return None
    return replace(decoder, anchors_last=rows == raw, objectness=anchors.shape[1] > raw)


def _cut(graph: OnnxGraph) -> list[Note]:
    arguments = _metadata(graph).stated("args", {})
    if not arguments.get("nms") or (arguments.get("conf") or _DEFAULT_CUT) <= LOWEST_SCORE:
        return []
    return [Note("It has NMS inside, which drops the scores under its export's conf. To see them, export without.")]


def _class_map(graph: OnnxGraph, feed: Feed, names: list[str], kind: str) -> Recognised:
    names = ["background", *names] if len(names) == 1 else names
    background = single_map.background_of(names)
    if background is None:
        raise InputError(f"{graph.where}: none of its classes is called background, so all of an image is a defect.")
    output = graph.outputs[0]
    meaning = Meaning.IDS if len(output.shape) == 3 else Meaning.LOGITS
    decoder = MapDecoder(feed=feed, where=graph.where, outputs=[output.name], meaning=meaning, names=names)
    return Recognised(feed=feed, decoder=decoder, kind=kind, classes=single_map.defect_classes(names))
