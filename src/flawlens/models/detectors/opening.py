"""From what a user gives as a model, a file or a callable, to a `Detector`."""

import hashlib
from dataclasses import replace
from pathlib import Path

from flawlens.errors import InputError, extra, reading
from flawlens.inputs import PICKLES
from flawlens.models.detectors.detector import Detector
from flawlens.notes import Note
from flawlens.options import Adaptations, ModelOptions
from flawlens.words import listing

# How protobuf writes these keys. Looking for them spares loading the onnx package.
_INSPECTOR_KEY = b"\n\x08flawlens\x12"
_EXTERNAL_WEIGHTS_KEY = b"\n\x08location\x12"


def open_detector(source: object, options: ModelOptions) -> Detector:
    """A `Detector` is taken as it is. A classifier's file raises `ClassifierError`, unless it `is_inspector`."""
    if isinstance(source, Detector):
        return source
    if callable(source):
        from flawlens.models.detectors import callables

        detector = callables.detector(source, options)
    elif isinstance(source, str | Path):
        detector = _from_file(Path(source), options)
    else:
        raise InputError(f"The model must be an ONNX file or a callable, not a {type(source).__name__}.")
    if options.adaptations == Adaptations():
        return detector
    from flawlens.models.detectors.adapting import adapted

    return adapted(detector, options.adaptations)


def is_inspector(source: object) -> bool:
    """Whether it is a file that `train` or `audit --export` wrote."""
    return isinstance(source, str | Path) and _INSPECTOR_KEY in _content(Path(source))


def _content(path: Path) -> bytes:
    if path.suffix.lower() in PICKLES:
        raise InputError(
            f"{path}: a PyTorch file can run any code, so it is never opened. Export it to ONNX: for Ultralytics with "
            f"`yolo export model={path} format=onnx`, otherwise with torch.onnx.export."
        )
    with reading(path):
        return path.read_bytes()


def _from_file(path: Path, options: ModelOptions) -> Detector:
    data = _content(path)
    if _INSPECTOR_KEY in data:
        raise InputError(f"{path}: it is an inspector, which judges whole images. Run it with `predict`.")
    with extra("onnx"):
        from flawlens.models.detectors import anomalib, ultralytics, undescribed
        from flawlens.models.detectors.feeding import Unscaled
        from flawlens.models.onnx_model import OnnxModel
        from flawlens.models.session import OnnxGraph

        if _EXTERNAL_WEIGHTS_KEY in data:
            from flawlens.models import conversion

            data = conversion.from_file(path).SerializeToString()

    graph = OnnxGraph(data, str(path), gpu=True)
    if ultralytics.describes_itself(graph):
        found = ultralytics.read(graph, options)
        if unused := options.input_flags:
            note = Note(f"It describes its own input, so this is not used: {listing(unused)}.", warning=True)
            found = replace(found, notes=[*found.notes, note])
    elif anomalib.describes_itself(graph):
        stated = None if options.mean is None and options.std is None else undescribed.stated_feed(graph, options)
        found = anomalib.read(graph, options, stated)
    else:
        found = undescribed.read(graph, options)
    return Detector(
        model=OnnxModel(preprocess=found.feed, graph=graph, decode=found.decoder),
        name=path.name,
        kind=found.kind,
        path=str(path),
        sha256=hashlib.sha256(data).hexdigest(),
        classes=found.classes,
        resizes=bool(found.feed.input.size) or not isinstance(found.feed.framing, Unscaled),
        notes=found.notes,
    )
