"""A model in three parts: preprocessing, the forward pass of an ONNX graph, and decoding."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, Protocol

from flawlens.models.model import Answer
from flawlens.models.preprocessing import image_batch
from flawlens.models.session import OnnxGraph
from flawlens.runtime.arrays import Array


class Decoder(Protocol[Answer]):
    """From a graph's outputs for one image to an answer."""

    @property
    def outputs(self) -> Sequence[str]:
        """The names of the outputs that it reads."""

    def __call__(self, outputs: Mapping[str, Array], image_size: tuple[int, int], /) -> Answer:
        """Each output is a batch of one. The size is the image's width and height before any preprocessing."""


@dataclass(frozen=True, kw_only=True)
class OnnxModel(Generic[Answer]):
    """A `Model` that runs in ONNX Runtime."""

    #: From pixels to the graph's inputs. The default suits a graph that starts with the nodes of a `Recipe`.
    preprocess: Callable[[Array], Mapping[str, Array]] = image_batch
    graph: OnnxGraph
    decode: Decoder[Answer]

    def __call__(self, pixels: Array) -> Answer:
        height, width = pixels.shape[:2]
        outputs = self.graph.run(self.preprocess(pixels), self.decode.outputs)
        return self.decode(outputs, (width, height))
