"""All that is read in one camera's images: find the part, read each location, and relate them."""

from dataclasses import KW_ONLY, dataclass, field, replace
from typing import TypeAlias

import numpy as np

from flawlens.imaging.decoding import grey, reduced
from flawlens.metrology.box_filters import pixel_noise, without_mosaic
from flawlens.metrology.circle_probes import CircleProbe
from flawlens.metrology.following import WholeView
from flawlens.metrology.geometry import Box, NoReadingError
from flawlens.metrology.locator import Locator
from flawlens.metrology.probes import Probe, is_blank
from flawlens.metrology.readings import ImageReadings, ProbeReading, ReadingKey, Remark, unread
from flawlens.metrology.relations import Relation
from flawlens.runtime.arrays import Array
from flawlens.tables.statuses import ReadingStatus

AnyProbe: TypeAlias = Probe | CircleProbe

_BLACK_LEVEL = 12
_MOST_LIT = 0.02  # of a black frame: hot pixels or a time stamp
_SEEN = (  # the statuses that prove a frame to show something
    ReadingStatus.TOO_NARROW,
    ReadingStatus.TOO_NOISY,
    ReadingStatus.CURVED_EDGE,
    ReadingStatus.NOT_PARALLEL,
)


@dataclass(frozen=True)
class ViewPlan:
    probes: dict[str, AnyProbe]  #: by location
    _: KW_ONLY
    relations: dict[str, Relation] = field(default_factory=dict)
    anywhere: bool = False  #: the part may lie anywhere and be turned
    part: Box | None = None  #: about the part in the reference
    # What the reference has taught.
    locator: Locator | None = None
    whole_view: WholeView | None = None
    image_sizes: dict[str, tuple[int, ...]] = field(default_factory=dict)  #: for the locations that are held to one

    @property
    def _looks_everywhere(self) -> bool:
        return self.anywhere or any(isinstance(probe, CircleProbe) for probe in self.probes.values())

    def prepared(self, pixels: Array) -> Array:
        """As the probes take it. A box prepares its own few pixels, but the others look at the whole image."""
        if not self._looks_everywhere:
            return pixels
        levels = grey(pixels)
        _, is_mosaic = pixel_noise(levels)
        if not is_mosaic:
            return levels
        averaged = without_mosaic(levels.astype(np.float32))
        return np.rint(averaged).astype(np.uint8) if levels.dtype == np.uint8 else averaged

    def read(self, pixels: Array) -> ImageReadings:
        """Every reading of one image. A black or blank frame fails them all."""
        readings = _by_key(self._features(self.prepared(pixels)))
        readings |= _by_key({location: relation.read(readings) for location, relation in self.relations.items()})
        if any(reading.edges or reading.circles or reading.status in _SEEN for reading in readings.values()):
            return readings
        if self._shows_a_failed_camera(pixels):
            return dict.fromkeys(readings, ProbeReading(status=ReadingStatus.FAILED))
        return readings

    def _shows_a_failed_camera(self, pixels: Array) -> bool:
        if self._looks_everywhere:  # an empty stage is blank, and one with a small bright part is nearly black
            return _is_black(pixels) and is_blank(pixels)
        only_grey = all(probe.kinds == ("grey",) for probe in self.probes.values())  # an even surface may fill the view
        return _is_black(pixels) or (not only_grey and is_blank(pixels))

    def _features(self, pixels: Array) -> dict[str, dict[str, ProbeReading]]:
        size = pixels.shape[:2]
        fitting = {name: probe for name, probe in self.probes.items() if self.image_sizes.get(name, size) == size}
        features = {name: unread(probe.kinds, ReadingStatus.OTHER_SIZE) for name, probe in self.probes.items()}
        if self.locator and fitting:
            return features | _on_the_part(fitting, self.locator, pixels)
        search = max((probe.search for probe in fitting.values()), default=0)
        far = self.whole_view.far_shift(pixels, search) if self.whole_view else None
        for name, probe in fitting.items():
            features[name] = probe.read(pixels, far) if isinstance(probe, Probe) else probe.read(pixels)
        return features


def _on_the_part(probes: dict[str, AnyProbe], locator: Locator, levels: Array) -> dict[str, dict[str, ProbeReading]]:
    try:
        pose = locator.find(levels)
    except NoReadingError as error:
        return {name: unread(probe.kinds, error.status) for name, probe in probes.items()}
    face = Remark.FACE_DOWN if pose.is_mirrored else Remark.NONE
    features = {}
    for name, probe in probes.items():
        readings = probe.read_turned(levels, pose) if isinstance(probe, Probe) else probe.read(levels, pose)
        features[name] = {kind: replace(one, remarks=one.remarks | face) for kind, one in readings.items()}
    return features


def _by_key(by_location: dict[str, dict[str, ProbeReading]]) -> ImageReadings:
    return {
        ReadingKey(location, kind): reading
        for location, readings in by_location.items()
        for kind, reading in readings.items()
    }


def _is_black(pixels: Array) -> bool:
    coarse = reduced(grey(pixels), 4)
    return bool(np.count_nonzero(coarse > _BLACK_LEVEL) < _MOST_LIT * coarse.size)
