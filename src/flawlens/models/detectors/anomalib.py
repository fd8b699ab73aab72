"""anomalib's exports. They take RGB from 0 to 1, and resize, crop and normalise it themselves."""

from flawlens.models.detectors.feeding import Feed, ImageInput, Stretched, Unscaled
from flawlens.models.detectors.maps import ANOMALY_MAP, IMAGE_SCORE, AnomalyDecoder, MapDecoder, Meaning
from flawlens.models.detectors.recognised import Recognised
from flawlens.models.session import OnnxGraph
from flawlens.notes import Note
from flawlens.options import ModelOptions


def describes_itself(graph: OnnxGraph) -> bool:
    return any(tensor.name in (IMAGE_SCORE, ANOMALY_MAP) for tensor in graph.outputs)


def read(graph: OnnxGraph, options: ModelOptions, stated: Feed | None) -> Recognised:
    """`stated` is the preprocessing of an export that was made without its own."""
    from flawlens.models.detectors import cropping  # it loads the onnx package, which no other detector needs

    image = ImageInput.of(graph, channels=3)
    size = image.size or options.size
    feed = stated or Feed(input=image, framing=Stretched(size) if size else Unscaled())
    cropped = cropping.feed_of_map(graph, feed)
    notes = [Note("It crops each image, so it finds nothing outside of that crop.", warning=True)] if cropped else []
    outputs = {tensor.name for tensor in graph.outputs}
    of_map = MapDecoder(
        feed=cropped or feed, where=graph.where, outputs=[ANOMALY_MAP], meaning=Meaning.SCORES, names=()
    )
    if IMAGE_SCORE not in outputs:
        return Recognised(feed=feed, decoder=of_map, kind="anomaly model", notes=notes)
    decoder = AnomalyDecoder(map=of_map if ANOMALY_MAP in outputs else None)
    note = Note(f"An image's highest region scores its {IMAGE_SCORE}. Normalised, anomalib rejects that above 0.5.")
    return Recognised(feed=feed, decoder=decoder, kind="anomaly model", notes=[*notes, note])
