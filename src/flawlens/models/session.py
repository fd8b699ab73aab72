"""The forward pass: the one place where ONNX Runtime is set up."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

import onnxruntime

from flawlens.errors import reading
from flawlens.runtime.arrays import Array

_CPU = "CPUExecutionProvider"
#: Those that several threads may share. TF32 would round the scores otherwise than a CPU does.
_GPUS = {"CUDAExecutionProvider": {"use_tf32": "0"}, "MIGraphXExecutionProvider": {}, "ROCMExecutionProvider": {}}
_ONLY_FATAL = 4  # other errors reach us as exceptions, so the runtime need not print them


def session(data: bytes, threads: int = 1, *, optimise: bool = True, gpu: bool = False) -> onnxruntime.InferenceSession:
    """A runtime for the content of an ONNX file. With `gpu`, it uses one if the runtime has one."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = _ONLY_FATAL
    if not optimise:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    available = onnxruntime.get_available_providers() if gpu else ()
    gpus = [(name, settings) for name, settings in _GPUS.items() if name in available]
    return onnxruntime.InferenceSession(data, options, providers=[*gpus, _CPU])


class Tensor(NamedTuple):
    """An input or an output, as its graph declares it."""

    name: str
    shape: tuple[int | None, ...]  #: None where any size will do
    type: str

    @classmethod
    def of(cls, declared: onnxruntime.NodeArg) -> Self:
        shape = tuple(size if isinstance(size, int) and size > 0 else None for size in declared.shape or ())
        return cls(declared.name, shape, declared.type)

    def __str__(self) -> str:
        return f"{self.name} ({' x '.join(str(size or 'any') for size in self.shape)}, {self.type})"


@dataclass(frozen=True)
class OnnxGraph:
    """A graph that can run, from many threads at once and on a cluster."""

    data: bytes = field(repr=False)  #: the content of its file
    where: str  #: its name in messages
    gpu: bool = False

    def __reduce__(self) -> tuple[type[Self], tuple[bytes, str, bool]]:
        """A session cannot be pickled, so each worker opens its own."""
        return type(self), (self.data, self.where, self.gpu)

    @cached_property
    def _session(self) -> onnxruntime.InferenceSession:
        """It has one thread: images are quicker side by side than each spread over the cores."""
        with reading(f"{self.where} is no ONNX file that can run", Exception):
            return session(self.data, gpu=self.gpu)

    @property
    def metadata(self) -> dict[str, str]:
        return dict(self._session.get_modelmeta().custom_metadata_map)

    @property
    def inputs(self) -> list[Tensor]:
        return [Tensor.of(declared) for declared in self._session.get_inputs()]

    @property
    def outputs(self) -> list[Tensor]:
        """Those that are tensors, and no lists or maps."""
        return [Tensor.of(declared) for declared in self._session.get_outputs() if declared.type.startswith("tensor")]

    def run(self, inputs: Mapping[str, Array], outputs: Sequence[str]) -> dict[str, Array]:
        """These outputs by name."""
        with reading(f"{self.where} cannot run on an image (is its input too large for the memory?)", Exception):
            return dict(zip(outputs, self._session.run(outputs, inputs), strict=True))
