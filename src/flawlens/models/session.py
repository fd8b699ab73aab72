"""The forward pass: the one place where ONNX Runtime is set up."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import onnxruntime

from flawlens.errors import reading
from flawlens.runtime.arrays import Array

_PROVIDERS = ("CPUExecutionProvider",)
_ONLY_FATAL = 4  # other errors reach us as exceptions, so the runtime need not print them


def session(data: bytes, threads: int = 1, *, optimise: bool = True) -> onnxruntime.InferenceSession:
    """A runtime for the content of an ONNX file."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = _ONLY_FATAL
    if not optimise:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(data, options, providers=_PROVIDERS)


@dataclass(frozen=True)
class OnnxGraph:
    """A graph that can run, from many threads at once and on a cluster."""

    data: bytes = field(repr=False)  #: the content of its file
    where: str  #: its name in messages

    def __reduce__(self) -> tuple[type[Self], tuple[bytes, str]]:
        """A session cannot be pickled, so each worker opens its own."""
        return type(self), (self.data, self.where)

    @cached_property
    def _session(self) -> onnxruntime.InferenceSession:
        """It has one thread: images are quicker side by side than each spread over the cores."""
        with reading(f"{self.where} is no ONNX file that can run", Exception):
            return session(self.data)

    @property
    def metadata(self) -> dict[str, str]:
        return dict(self._session.get_modelmeta().custom_metadata_map)

    def run(self, inputs: Mapping[str, Array], outputs: Sequence[str]) -> dict[str, Array]:
        """These outputs by name."""
        with reading(f"{self.where} cannot run on an image (is its input too large for the memory?)", Exception):
            return dict(zip(outputs, self._session.run(outputs, inputs), strict=True))
