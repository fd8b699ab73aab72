"""Which of a gauge's images are shown, and with what words: in the report, and in the folder of --draw."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import cv2
import polars as pl

from flawlens import output
from flawlens.imaging import thumbnails
from flawlens.imaging.samples import Sample
from flawlens.metrology import gauge_marks
from flawlens.metrology.circles import Circle
from flawlens.metrology.gauge_marks import Mark
from flawlens.metrology.gauge_setup import GaugeSetup, Measurand
from flawlens.metrology.gauge_table import camera_column
from flawlens.metrology.limits import NOK
from flawlens.metrology.readings import ImageReadings, ProbeReading, ReadingKey
from flawlens.runtime.arrays import Array
from flawlens.tables.statuses import ReadingStatus
from flawlens.words import number

if TYPE_CHECKING:
    from flawlens.metrology.gauge_result import Measurements
    from flawlens.report.gallery import Gallery

#: From an image's name and pixels to its readings, with their boxes and edges.
ImageReader: TypeAlias = Callable[[str, Array], ImageReadings]
#: The lines to write beside each reading of one image.
_Captions: TypeAlias = dict[ReadingKey, list[str]]

_DIGITS = {"diameter": 6, "distance": 6, "roundness": 3, "concentricity": 3}
_MOST_VIEWS = 12
_CLOSE_UP_SIDE = 260
_VIEW_SIDE = 720
_BATCH = 200  # drawn images that are held until they are written


class _Example(NamedTuple):
    image: str
    title: str


class _Rendered(NamedTuple):
    """One image's pictures, as `data:` addresses."""

    close_ups: dict[ReadingKey, str]
    whole: str | None
    aspect: float
    circles: dict[ReadingKey, tuple[Circle, ...]]


@dataclass(frozen=True)
class GaugePictures:
    """The report's pictures. Two sections show them, and each image is decoded once for both."""

    result: "Measurements"
    measurands: Sequence[Measurand]  #: those that get close-ups

    def close_ups(self, measurand: Measurand) -> "Gallery":
        from flawlens.report.gallery import Gallery, Picture, Tile

        tiles = [
            Tile(pictures=[Picture(self._rendered[image].close_ups[measurand.key])], title=title, image=image)
            for image, title in self._examples[measurand.name]
            if image in self._rendered
        ]
        return Gallery(tiles, title="What was measured", columns=6 if len(measurand.cameras) > 1 else 3)

    def circles(self, measurand: Measurand) -> list[tuple[str, Circle]]:
        """The round edge of each of its close-ups that has one, with a title."""
        return [
            (f"{title} ({image})", circle)
            for image, title in self._examples[measurand.name]
            if image in self._rendered
            for circle in self._rendered[image].circles[measurand.key]
        ]

    def views(self) -> "Gallery":
        from flawlens.report.gallery import Gallery, Picture, Tile

        views = {name: self._rendered[name] for name in self._view_captions if name in self._rendered}
        tiles = [Tile(pictures=[Picture(view.whole)], image=name) for name, view in views.items() if view.whole]
        aspect = min((view.aspect for view in views.values()), default=1.0)
        return Gallery(tiles, columns=2 if len(tiles) < 3 and aspect >= 1 else 3, aspect=aspect)

    @cached_property
    def _examples(self) -> dict[str, list[_Example]]:
        return {measurand.name: _examples(self.result, measurand) for measurand in self.measurands}

    @cached_property
    def _view_captions(self) -> dict[str, _Captions]:
        """The images of the part that has the most readings."""
        rows = self.result.measurements
        parts = self.result.parts
        missing = rows["value"].is_null().to_numpy().reshape(len(parts), -1).sum(axis=1)
        captions = _captions(rows.filter(part=parts[int(missing.argmin())]), self.result.setup)
        return dict(list(captions.items())[:_MOST_VIEWS])

    @cached_property
    def _rendered(self) -> dict[str, _Rendered]:
        close_ups: dict[str, list[ReadingKey]] = {name: [] for name in self._view_captions}
        for measurand in self.measurands:
            for example in self._examples[measurand.name]:
                close_ups.setdefault(example.image, []).append(measurand.key)
        render = partial(_render, reader=self.result.reader, close_ups=close_ups, views=self._view_captions)
        return self.result.images.revisit(render, close_ups, "Drawing")


def _examples(result: "Measurements", measurand: Measurand) -> list[_Example]:
    """A measurement's lowest, highest and failed parts, as each camera saw them."""
    examples = []
    for title, row in _typical_rows(result.rows_of(measurand), measurand).items():
        examples += [_Example(image, f"{title}: {_value(row)}") for image in _images(row, measurand, result.setup)]
    status = pl.col("status")
    first_failures = result.measurements.filter(status != ReadingStatus.OK.value, status.is_first_distinct())
    for row in first_failures.filter(measurement=measurand.name).iter_rows(named=True):
        examples += [_Example(image, _value(row)) for image in _images(row, measurand, result.setup)]
    return examples


def _typical_rows(rows: pl.DataFrame, measurand: Measurand) -> dict[str, dict[str, Any]]:
    read = rows.drop_nulls("value").sort("value", maintain_order=True)
    if len(read) < 2:
        return {"Value": read.row(0, named=True)} if len(read) else {}
    chosen = {"Lowest": read.row(0, named=True), "Highest": read.row(-1, named=True)}
    if len(read) > 2 and len(measurand.cameras) == 1:
        chosen["Typical"] = read.row(len(read) // 2, named=True)
    return chosen


def _images(row: dict[str, Any], measurand: Measurand, setup: GaugeSetup) -> list[str]:
    """The images behind a row. Where some cameras gave no reading, only theirs."""
    cameras = setup.cameras
    faulty = [camera for camera in measurand.cameras if row[camera_column("pixels", camera, cameras)] is None]
    names = [row[camera_column("image", camera, cameras)] for camera in faulty or measurand.cameras]
    return [name for name in names if name]


def _captions(rows: pl.DataFrame, setup: GaugeSetup) -> dict[str, _Captions]:
    """By image."""
    keys = {measurand.name: measurand.key for measurand in setup.measurands}
    columns = [camera_column("image", camera, setup.cameras) for camera in setup.cameras]
    captions: dict[str, _Captions] = defaultdict(dict)
    for row in rows.iter_rows(named=True):
        measurement = row["measurement"]
        for image in filter(None, (row[column] for column in columns)):
            captions[image].setdefault(keys[measurement], []).append(f"{measurement}: {_value(row)}")
    return captions


def _value(row: dict[str, Any]) -> str:
    if row["status"] == ReadingStatus.OK:
        digits = _DIGITS.get(row["kind"], 4)
        return f"{number(row['value'], digits)} {row['unit']}" + (f", {NOK}" if row.get("verdict") == NOK else "")
    return str(row["status"]).replace("_", " ")


def _render(
    sample: Sample,
    pixels: Array,
    *,
    reader: ImageReader,
    close_ups: dict[str, list[ReadingKey]],
    views: dict[str, _Captions],
) -> _Rendered:
    readings = reader(sample.name, pixels)
    crops = {}
    for key in close_ups[sample.name]:
        crops[key] = thumbnails.inline(gauge_marks.close_up(pixels, readings[key], _CLOSE_UP_SIDE), _CLOSE_UP_SIDE)
    whole = None
    if sample.name in views:
        whole = thumbnails.inline(_whole(pixels, readings, views[sample.name], _VIEW_SIDE), _VIEW_SIDE)
    height, width = pixels.shape[:2]
    return _Rendered(crops, whole, width / height, {key: readings[key].circles for key in crops})


def _whole(pixels: Array, readings: ImageReadings, captions: _Captions, longest: int) -> Array:
    """An image with all its readings. Those that have no box share one list in its corner."""
    marks = [Mark(readings[key], lines) for key, lines in captions.items() if readings[key].extent]
    unplaced = [line for key, lines in captions.items() if not readings[key].extent for line in lines]
    marks.append(Mark(ProbeReading(status=ReadingStatus.FAILED), unplaced))
    return gauge_marks.drawn(pixels, marks, longest)


def write_drawn(result: "Measurements", folder: Path) -> None:
    """Every image with its edges and values."""
    captions = _captions(result.measurements, result.setup)
    names = list(captions)
    files = output.picture_names(names, ".jpg")
    step = len(names) + 1 if result.images.video else _BATCH  # each batch would decode a video from its start
    encode = partial(_drawn_jpeg, reader=result.reader, captions=captions)
    for first in range(0, len(names), step):
        for name, data in result.images.revisit(encode, names[first : first + step], "").items():
            path = folder / files[name]
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)


def _drawn_jpeg(sample: Sample, pixels: Array, *, reader: ImageReader, captions: dict[str, _Captions]) -> bytes:
    longest = max(_VIEW_SIDE, *pixels.shape[:2])
    picture = _whole(pixels, reader(sample.name, pixels), captions[sample.name], longest)
    _, data = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 90])
    return data.tobytes()
