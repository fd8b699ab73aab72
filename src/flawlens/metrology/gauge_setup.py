"""From a gauge's options and spec to its measurements, each with its cameras and its scale."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from flawlens import arguments
from flawlens.errors import InputError
from flawlens.metrology.calibration import Calibration
from flawlens.metrology.calibration_result import CalibrationFit
from flawlens.metrology.gauge_spec import Location, Spec, read_spec, sensed
from flawlens.output import stored
from flawlens.runtime.arrays import Array
from flawlens.words import listing


@dataclass(frozen=True)
class Measure:
    """One thing that is measured on every part."""

    name: str
    kind: str
    location: str
    cameras: list[str]
    scale: Calibration | float | None
    inputs: dict[str, str]  #: the camera of each of the calibration's inputs

    @property
    def key(self) -> tuple[str, str]:
        """Its reading among those of one image."""
        return self.location, sensed(self.kind)

    @property
    def raw_unit(self) -> str:
        return "grey levels" if self.kind == "grey" else "px"

    @property
    def unit(self) -> str:
        return self.scale.unit if isinstance(self.scale, Calibration) else "mm" if self.scale else self.raw_unit

    def values(self, pixels: dict[str, Array]) -> tuple[Array, Array]:
        """Each part's value from each camera's readings, and whether the scale holds there."""
        if isinstance(self.scale, Calibration):
            return self.scale.apply({name: pixels[camera] for name, camera in self.inputs.items()})
        values = np.mean(list(pixels.values()), axis=0) * (np.nan if self.kind == "flush" else self.scale or 1)
        return values, np.isfinite(values)


@dataclass(frozen=True)
class Setup:
    spec: Spec
    measures: list[Measure]
    files: list[Path]  #: the calibrations that were read
    home: Path  #: where the spec's paths start


def build(
    box: Any, path: Any, calibration: Any, mm_per_pixel: float | None, reference: str | None, uncalibrated: bool
) -> Setup:
    spec = Spec({"": Location(arguments.box(box, "--box", least=8))}) if path is None else read_spec(Path(path))
    home = Path() if path is None else Path(path).parent
    if reference is not None:
        spec.reference = str(Path(reference).resolve() if Path(reference).is_file() else reference)
    measures, files, used = [], [], False
    for location, place in spec.locations.items():
        for kind in place.kinds:
            name, cameras = "_".join(filter(None, [kind, location])), spec.cameras_of(location)
            scale: Any = spec.scale_of(location, kind)
            if isinstance(scale, str):
                scale = home / scale.replace("\\", "/")
            elif scale is None and kind in (("gap",) if calibration else ("gap", "misalignment")):
                scale, used = calibration or mm_per_pixel, True
            scale = None if uncalibrated else scale.calibration if isinstance(scale, CalibrationFit) else scale
            if isinstance(scale, str | Path):
                files.append(Path(scale) / "calibration.json" if Path(scale).is_dir() else Path(scale))
                scale = stored.load(Path(scale), "calibration", Calibration)
            inputs = _cameras_of(scale, cameras, name) if isinstance(scale, Calibration) else {}
            needed = [camera for camera in cameras if not inputs or camera in inputs.values()]
            measures.append(Measure(name, kind, location, needed, scale, inputs))
    if (calibration or mm_per_pixel) and not used:
        raise InputError(f"{path}: it leaves no gap for --calibration or --mm-per-pixel. Change the scale there.")
    return Setup(spec, measures, files, home)


def _cameras_of(calibration: Calibration, cameras: list[str], name: str) -> dict[str, str]:
    """Inputs are matched to cameras by name, never by order, since exchanging two would turn the flush round."""
    found = {}
    for column in calibration.inputs:
        bare = re.sub(r"^(pixels|px)[_ ]|[_ ](pixels|px)$", "", column.casefold())
        named = [camera for camera in cameras if camera.casefold() in (bare, column.casefold())]
        if len(calibration.inputs) == len(cameras) == 1 and not (cameras[0] and column.startswith("pixels_")):
            named = cameras
        if not named:
            has = f"the cameras {listing(cameras)}" if cameras[0] else "one camera"
            raise InputError(
                f"{name} has {has}, but its calibration takes {listing(calibration.inputs)}. "
                "Calibrate on one column for each camera, called pixels_<camera>; --inputs chooses them."
            )
        found[column] = named[0]
    return found
