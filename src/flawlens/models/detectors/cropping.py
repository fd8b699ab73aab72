"""A graph that crops its input gives a map of that crop alone. Where it lies is measured on the graph's own start."""

from dataclasses import dataclass, field, replace

import numpy as np
import onnx

from flawlens.imaging.samples import Box
from flawlens.models import graph as graphs
from flawlens.models.detectors.feeding import Feed
from flawlens.models.detectors.moving import Size
from flawlens.models.session import OnnxGraph
from flawlens.runtime.arrays import Array

#: They move the pixels, or scale them all alike.
_PREPARING = {"Reshape", "Resize", "Slice", "Pad", "Cast", "Identity", "Add", "Sub", "Mul", "Div"}
_TRIAL_SIZE = (1024, 1024)


def feed_of_map(graph: OnnxGraph, feed: Feed) -> Feed | None:
    """The feed with the crop that the graph takes; None if it looks at all of its input."""
    image = feed.input
    crop = _up_to_crop(graph) if image.dtype == "float32" and image.batch and not image.channels_last else None
    if crop is None:
        return None
    framing = _CroppedInside(feed, crop)
    size = image.size or _TRIAL_SIZE
    return None if np.allclose(framing.view(size)[1], (0, 0, *size), atol=0.5) else replace(feed, framing=framing)


def _up_to_crop(graph: OnnxGraph) -> OnnxGraph | None:
    """The graph up to the last slice of its picture; None if it takes none before the network begins."""
    network = onnx.load_from_string(graph.data)
    picture = graph.inputs[0].name
    cropped = None
    while True:
        readers = [node for node in network.graph.node if picture in node.input and node.op_type != "Shape"]
        if len(readers) != 1 or readers[0].op_type not in _PREPARING:
            break
        picture = readers[0].output[0]
        if readers[0].op_type == "Slice":
            cropped = picture
    if cropped is None:
        return None
    builder = graphs.Builder("crop")
    builder.nodes.extend(network.graph.node)
    start = graphs.model(builder, network.graph.input[:1], [onnx.helper.make_empty_tensor_value_info(cropped)], network)
    return OnnxGraph(start.SerializeToString(), graph.where)


@dataclass(frozen=True)
class _CroppedInside:
    """The framing of a `feed`, and then the graph's own `crop`."""

    feed: Feed
    crop: OnnxGraph
    _views: dict[Size, tuple[Size, Box]] = field(default_factory=dict, compare=False)

    def __call__(self, pixels: Array) -> Array:
        return self.feed.framing(pixels)

    def view(self, image: Size) -> tuple[Size, Box]:
        if image not in self._views:
            self._views[image] = self._measured(image)
        return self._views[image]

    def _measured(self, image: Size) -> tuple[Size, Box]:
        """A picture of each pixel's x comes out as the x that each pixel of the crop shows."""
        blank = self.feed(np.zeros(image[::-1], np.uint8))[self.feed.input.name]
        [output] = self.crop.outputs

        def cropped(values: Array | int) -> Array:
            picture = np.full_like(blank, values)
            return np.asarray(self.crop.run({self.feed.input.name: picture}, [output.name])[output.name][0, 0], float)

        zero = cropped(0)
        unit = cropped(1) - zero
        centres: Array = np.indices(blank.shape[2:]) + 0.5
        y, x = ((cropped(ramp) - zero) / unit for ramp in centres)
        rows, columns = x.shape
        left, width = _span(x[rows // 2])
        top, height = _span(y[:, columns // 2])
        back = self.feed.back(image)
        corner = back.left + left * back.across, back.top + top * back.down
        return (columns, rows), (*corner, width * back.across, height * back.down)


def _span(centres: Array) -> tuple[float, float]:
    """The start and the length of evenly spaced pixels. Those at the ends may be padding."""
    middle = np.arange(len(centres) // 4, len(centres) * 3 // 4)
    step, start = np.polyfit(middle + 0.5, centres[middle], 1)
    return round(float(start), 2), round(float(step) * len(centres), 2)
