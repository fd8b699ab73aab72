"""Graphs that do not describe themselves. The user states their input, and their answer to a trial shows the rest."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from flawlens.arguments import require
from flawlens.errors import InputError, reading
from flawlens.labels.formats import peaks, single_map
from flawlens.models.assumptions import Assumptions
from flawlens.models.detectors import maps, ultralytics
from flawlens.models.detectors.boxes import BoxDecoder
from flawlens.models.detectors.feeding import ByRecipe, Feed, Framing, ImageInput, Letterbox, Unscaled
from flawlens.models.detectors.maps import MapDecoder, Meaning
from flawlens.models.detectors.moving import Size
from flawlens.models.detectors.recognised import ClassifierError, Recognised
from flawlens.models.input_options import InputOptions
from flawlens.models.preprocessing import Recipe
from flawlens.models.session import OnnxGraph, Tensor
from flawlens.notes import Note
from flawlens.options import ModelOptions
from flawlens.runtime.arrays import Array
from flawlens.words import listing

_ODD_SIZE = (131, 97)  # a network that halves and joins again fails on it
_STRIDE = 32
_SMALLEST_MAP = 4  # pixels a side
_SHAPE_TOLERANCE = 0.2  # an output that is shaped otherwise than the input may be a table
_BOXES = "box|det"  # in an output's name
_BOX_COLUMNS = (4, 5, 6)
_YOLO_SIZE = (640, 640)
_MEANINGS = {"logits": Meaning.LOGITS, "scores": Meaning.SCORES}


def read(graph: OnnxGraph, options: ModelOptions) -> Recognised:
    if options.decode is None and _is_classifier(graph.outputs):
        raise ClassifierError(graph.where)
    if options.decode == "yolo":
        return _as_yolo(graph, options)
    feed, answer = _tried(graph, stated_feed(graph, options))
    boxes = [name for name, values in answer.items() if values.ndim in (2, 3) and values.shape[-1] in _BOX_COLUMNS]
    if boxes and options.decode not in _MEANINGS:
        found = _as_boxes(graph.where, feed, answer, boxes, options)
    else:
        found = _as_map(graph.where, feed, answer, options)
    if isinstance(feed.framing, Unscaled) and not feed.input.size:
        note = Note("The model takes any size, so it gets the images unscaled. If it learnt from another, add --size.")
        return replace(found, notes=[*found.notes, note])
    return found


def _is_classifier(outputs: list[Tensor]) -> bool:
    """Unnamed rows of boxes look like the scores of four classes, but come with their labels and scores."""
    with_boxes = len(outputs) > 2 and any(tensor.shape[-1:] == (4,) for tensor in outputs)
    return not with_boxes and all(map(_holds_class_scores, outputs))


def _holds_class_scores(tensor: Tensor) -> bool:
    """As a classifier's output: a row for the image, with no axes of places. Rows of boxes are named so."""
    further_axes = [size for size in tensor.shape[1:] if size != 1]
    one_row = len(tensor.shape) in (2, 4) and tensor.shape[0] in (1, None) and len(further_axes) <= 1
    return (one_row or len(tensor.shape) == 1) and not re.search(_BOXES, tensor.name, re.IGNORECASE)


def stated_feed(graph: OnnxGraph, options: ModelOptions) -> Feed:
    image = ImageInput.of(graph)
    feed = Feed(
        input=image,
        framing=_framing(image, options),
        bgr=options.channels == "bgr",
        assumptions=Assumptions(
            size=None if options.resize else image.size or options.size,
            colourless=options.channels is None and image.channels > 1,
        ),
    )
    return _with_scaling(graph, feed, options)


def _with_scaling(graph: OnnxGraph, feed: Feed, options: ModelOptions) -> Feed:
    image = feed.input
    if image.dtype == "uint8":
        return feed
    if options.mean is None or options.std is None:
        raise InputError(
            f"{graph.where}: it does not say how its training scaled the pixels. Add --mean and --std, for pixels of "
            "0-1: 0 and 1 if it takes those as they are, or 0.485,0.456,0.406 and 0.229,0.224,0.225 for ImageNet's. "
            "Name its classes with --classes. For a YOLO head, add --decode yolo instead of the first two."
        )
    mean, std = InputOptions(mean=options.mean, std=options.std).normalisation()
    for values in (mean, std):
        expected = f"1 number or one per channel ({image.channels})"
        require(len(values) in (1, image.channels), "--mean and --std", expected, len(values))
    return replace(feed, mean=mean, std=std)


def _framing(image: ImageInput, options: ModelOptions) -> Framing:
    size = image.size or options.size
    if options.resize is None and options.size is None:
        return Unscaled()
    require(size is not None, "--size", "given with --resize, for a model that takes any size", "missing")
    assert size
    require(options.size in (None, size), "--size", f"the model's own, {size[0]}x{size[1]}", options.size)
    from flawlens.models.resizer import resizer

    recipe = Recipe(
        width=size[0],
        height=size[1],
        mean=(0,),
        std=(1,),
        channels="rgb",
        resize=options.resize or "stretch",
        interpolation=options.interpolation or "antialias",
    )
    return ByRecipe(recipe, resizer(recipe))


def _trial_size(feed: Feed) -> Size:
    return feed.assumptions.size or (feed.input.width or _ODD_SIZE[0], feed.input.height or _ODD_SIZE[1])


def _tried(graph: OnnxGraph, feed: Feed) -> tuple[Feed, dict[str, Array]]:
    """The answer to a grey picture with a dark and a bright spot, and the feed with any padding that it needs."""
    width, height = _trial_size(feed)
    picture = np.full((height, width), 128, np.uint8)
    picture[height // 4 : height // 3, width // 4 : width // 3] = 0
    picture[-height // 3 : -height // 4, -width // 3 : -width // 4] = 255
    names = [tensor.name for tensor in graph.outputs]
    if feed.framing == Unscaled() and not feed.input.size:
        try:
            return feed, graph.run(feed(picture), names)
        except InputError:
            feed = replace(feed, framing=Unscaled(_STRIDE))
    return feed, graph.run(feed(picture), names)


def _as_yolo(graph: OnnxGraph, options: ModelOptions) -> Recognised:
    require(bool(options.classes), "--classes", "given with --decode yolo", "missing")
    image = ImageInput.of(graph)
    size = image.size or options.size or _YOLO_SIZE
    framing = _framing(image, replace(options, size=size)) if options.resize else Letterbox(size)
    feed = Feed(input=image, framing=framing, bgr=options.channels == "bgr")
    if options.mean is not None or options.std is not None:
        feed = _with_scaling(graph, feed, options)
    decoder = ultralytics.decoder_of(graph, feed, list(options.classes), task="detect", output=options.output)
    return Recognised(feed=feed, decoder=decoder, kind="YOLO model", classes=dict(enumerate(options.classes)))


def _as_boxes(
    where: str, feed: Feed, answer: Mapping[str, Array], candidates: list[str], options: ModelOptions
) -> Recognised:
    def named(pattern: str, among: list[str]) -> str | None:
        fitting = [name for name in among if re.search(pattern, name, re.IGNORECASE)]
        return min(fitting, key=len, default=None)

    boxes = named(_BOXES, candidates) or max(candidates, key=lambda name: answer[name].ndim)
    table = answer[boxes]
    per_box = [name for name, values in answer.items() if name != boxes and values.shape == table.shape[:-1]]
    whole = [name for name in per_box if answer[name].dtype.kind in "iu"]
    labels = named("label|class", per_box) or (whole[0] if len(whole) == 1 else None)
    others = [name for name in per_box if name != labels]
    scores = named("score|conf", others) or (others[0] if len(others) == 1 else None)
    if table.shape[-1] == 4 and not scores:
        raise InputError(
            f"{where}: it gives boxes, but not one score for each. Export it with its postprocessing or, in Python, "
            "give a function that does it."
        )
    if table.shape[-1] > 4 and not (labels or options.decode):
        raise _unclear(where, answer)
    stacks = [name for name, values in answer.items() if values.ndim > table.ndim]
    masks = named("mask", stacks) or next(iter(stacks), None)
    decoder = BoxDecoder(
        feed=feed,
        where=where,
        boxes=boxes,
        scores=scores,
        labels=labels,
        masks=masks,
        layout=options.decode,
        names=options.classes,
    )
    named_now = single_map.background_of(options.classes) is not None
    classes = single_map.defect_classes(options.classes) if named_now else {}
    return Recognised(feed=feed, decoder=decoder, kind="model of boxes, labels and scores", classes=classes)


def _as_map(where: str, feed: Feed, answer: Mapping[str, Array], options: ModelOptions) -> Recognised:
    name = _map_output(where, feed, answer, options)
    planes = maps.planes_of(answer[name], feed)
    meaning = _meaning(where, name, planes, options)
    if len(planes) > 1:
        with reading(where, ValueError):
            single_map.from_scores(np.zeros((len(planes), 1, 1), np.float32), options.classes, probabilities=True)
    decoder = MapDecoder(feed=feed, where=where, outputs=[name], meaning=meaning, names=options.classes)
    words = {Meaning.LOGITS: "logits", Meaning.SCORES: "scores", Meaning.IDS: "class ids"}[meaning]
    notes = []
    if meaning is not Meaning.IDS:
        softmax = len(planes) > 1 and single_map.background_of(options.classes) is not None
        scored = peaks.scored(softmax=softmax)
        notes.append(Note(f"A region is a peak of its map down to half its height. Its confidence is {scored}."))
    named = len(planes) > 1 or meaning is Meaning.IDS
    classes = single_map.defect_classes(options.classes) if named else {}
    return Recognised(feed=feed, decoder=decoder, kind=f"segmenter that gives {words}", classes=classes, notes=notes)


def _map_output(where: str, feed: Feed, answer: Mapping[str, Array], options: ModelOptions) -> str:
    def is_map(values: Array) -> bool:
        if values.ndim not in (3, 4):
            return False
        rows, columns = maps.planes_of(values, feed).shape[1:]
        like_the_input = math.isclose(columns / rows, width / height, rel_tol=_SHAPE_TOLERANCE)
        return min(rows, columns) >= _SMALLEST_MAP and (like_the_input or options.decode in _MEANINGS)

    (width, height), _ = feed.framing.view(_trial_size(feed))
    names = [name for name, values in answer.items() if is_map(values)]
    if not names:
        raise _unclear(where, answer)
    if options.output:
        require(options.output in names, "--output", f"one of its maps, {listing(names)}", options.output)
        return options.output
    if len(names) > 1 and set(names) != {"out", "aux"}:  # torchvision's
        raise InputError(f"{where}: it gives several maps. Name the one to read with --output: {listing(names)}.")
    return "out" if "out" in names else names[0]


def _meaning(where: str, name: str, planes: Array, options: ModelOptions) -> Meaning:
    if options.decode:
        require(options.decode in _MEANINGS, "--decode", "logits or scores, for a map", options.decode)
        return _MEANINGS[options.decode]
    if planes.dtype.kind in "biu" and len(planes) == 1:
        return Meaning.IDS
    shares = single_map.add_up_to_one(planes.astype(np.float32))
    logits = not shares and ("logit" in name.lower() or planes.min() < 0 or (len(planes) > 1 and planes.max() > 1))
    if len(options.classes) == len(planes) > 1 and single_map.background_of(options.classes) is None:
        usual = np.median(planes, axis=(1, 2))
        if shares or usual.max() >= (0 if logits else 0.5):
            raise InputError(
                f"{where}: its channel {options.classes[int(usual.argmax())]} is on where nothing is to be seen. "
                "If that is no defect, call it background in --classes. If every channel is a defect with a sigmoid "
                f"of its own, add --decode {'logits' if logits else 'scores'}."
            )
    return Meaning.LOGITS if logits else Meaning.SCORES


def _unclear(where: str, answer: Mapping[str, Array]) -> InputError:
    found = listing(f"{name} ({' x '.join(map(str, values.shape))})" for name, values in answer.items())
    return InputError(
        f"{where}: its outputs, {found}, could mean several things. Say which with --decode: yolo for a YOLO head; "
        "xyxy, xywh, cxcywh or yxyx for rows of a box, a score and a class; logits or scores for a map. "
        "If it is none of these, give a Python function that reads them."
    )
