"""The words for each kind of failure, and the units in which its findings speak."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from flawlens.features.catalogue import FEATURES
from flawlens.features.characteristic import Characteristic
from flawlens.runtime.arrays import Array

CLASS_COLUMNS = ("label", "predicted_label")
HUE_COLUMNS = ("hue_mean", "hue_from_red", "background_hue_mean", "background_hue_from_red")


@dataclass(frozen=True, kw_only=True)
class Terms:
    """The words for one target."""

    title: str
    noun: str  #: one row
    verb: str  #: what the failing rows do
    failures: str
    ours: bool = True  #: columns of the catalogue's names are the catalogue's
    mm_per_pixel: float | None = None
    two_level: bool = False  #: the images are black and white, so no advice about light applies
    scored: bool = True  #: the predictions have confidences
    hues: Mapping[str, Array] = field(default_factory=dict, compare=False, repr=False)  #: the rows' own, by column

    @property
    def plural(self) -> str:
        """The rows, as a finding names them."""
        return self.noun.removeprefix("found ") + "s"

    def characteristic(self, name: str) -> Characteristic | None:
        return FEATURES.get(name) if self.ours else None

    def is_class(self, name: str) -> bool:
        return self.ours and name in CLASS_COLUMNS

    def scale(self, name: str) -> tuple[float, str]:
        """What to multiply a column's values by for a reader, and the unit that they then have."""
        characteristic = self.characteristic(name)
        return characteristic.scale(self.mm_per_pixel) if characteristic else (1.0, "")


TERMS = {
    "missed": Terms(title="Missed defects", noun="defect", verb="are missed", failures="misses"),
    "misclassified": Terms(
        title="Wrong class", noun="found defect", verb="get the wrong class", failures="wrong classes"
    ),
    "poorly_outlined": Terms(
        title="Poor outlines", noun="found defect", verb="are poorly outlined", failures="poor outlines"
    ),
    "false_alarm": Terms(title="False alarms", noun="prediction", verb="are false alarms", failures="false alarms"),
    "newly_missed": Terms(
        title="Where the new model is worse", noun="defect", verb="are newly missed", failures="new misses"
    ),
}
