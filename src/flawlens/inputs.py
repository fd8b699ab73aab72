"""The types of what the commands take. They go by shape, so that naming them loads no library."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import Any, Protocol, TypeAlias, runtime_checkable


class ArrayLike(Protocol):
    """A NumPy array, or anything that turns into one."""

    def __array__(self) -> object: ...


class Frame(Protocol):
    """A Polars or pandas frame."""

    @property
    def columns(self) -> object: ...


class GaugeResult(Protocol):
    """What `gauge` returns."""

    @property
    def measurements(self) -> Frame: ...


class UltralyticsResults(Protocol):
    """What an Ultralytics model returns for one image."""

    @property
    def boxes(self) -> object: ...

    @property
    def names(self) -> object: ...


class SupervisionDetections(Protocol):
    @property
    def xyxy(self) -> object: ...

    @property
    def class_id(self) -> object: ...


@runtime_checkable
class TorchModule(Protocol):
    def state_dict(self) -> object: ...


@runtime_checkable
class KerasModel(Protocol):
    def get_weights(self) -> object: ...


#: A file or a folder.
FilePath: TypeAlias = str | Path
#: A row of a table, or one region: values by name.
Row: TypeAlias = Mapping[str, object]
#: A folder, a picture or a video; or grey or RGB arrays by name.
ImagesLike: TypeAlias = FilePath | Mapping[str, ArrayLike]
#: A CSV, Excel or Parquet file; a frame; columns by name; or rows.
TableLike: TypeAlias = FilePath | Frame | Mapping[str, Sequence[object] | ArrayLike] | Sequence[Row]
#: A table, or the result of `gauge`.
ReadingsLike: TypeAlias = TableLike | GaugeResult
#: The regions of one image: rows, a frame, torchvision's dict of arrays, or a library's own object.
RegionsLike: TypeAlias = Sequence[Row] | Frame | Row | UltralyticsResults | SupervisionDetections
#: A file or a folder in any label format; COCO's dict; a row per region; or each image's regions, or by its name its
#: mask, score map or score.
LabelsLike: TypeAlias = FilePath | RegionsLike | Iterable[RegionsLike] | Mapping[int, RegionsLike]
#: A detector: an ONNX file, or a function from a grey or RGB array to rows, a mask, a score map or a library's object.
ModelLike: TypeAlias = FilePath | Callable[[Any], object]
#: One item for each of several models.
SeveralModels: TypeAlias = Sequence[LabelsLike | ModelLike]
#: A network's file, or the network itself.
NetworkLike: TypeAlias = FilePath | TorchModule | KerasModel
#: Names one by one, or in one text with commas between.
Names: TypeAlias = str | Sequence[str]
#: One number or several, which may be in one text with commas between.
Numbers: TypeAlias = float | str | Sequence[float]
#: One threshold; or one per class, as a mapping or as `crack=0.3,0.5`.
Confidence: TypeAlias = float | str | Mapping[str, float]
#: Thresholds for each of several models.
SeveralConfidences: TypeAlias = Sequence[Confidence]
#: A number of threads, or any Executor.
Workers: TypeAlias = int | Executor

#: The endings of models' files that can run any code when they are opened.
PICKLES = (".pt", ".pth", ".ckpt", ".pkl")


def is_model(given: object) -> bool:
    """Whether something that was given as predictions is a model that makes them."""
    if isinstance(given, str | Path):
        return Path(given).suffix.lower() in (".onnx", *PICKLES)
    return callable(given)
