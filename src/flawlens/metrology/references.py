"""Teaching a gauge's probes from the images on which their boxes were drawn."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from flawlens.errors import InputError
from flawlens.imaging.image_set import ImageSet
from flawlens.imaging.names import Index
from flawlens.imaging.samples import Sample
from flawlens.metrology.file_names import Shot, View
from flawlens.metrology.gauge_setup import GaugeSetup
from flawlens.metrology.geometry import NoReadingError
from flawlens.metrology.probes import Probe
from flawlens.notes import Account
from flawlens.runtime.arrays import Array
from flawlens.tables.statuses import STATUSES

CANDIDATES = 25  #: images that are tried as the reference, where none is named


@dataclass(frozen=True, kw_only=True)
class Teacher:
    """It finds each view's reference image, and gives that view's probes their templates."""

    setup: GaugeSetup
    images: ImageSet
    shots: dict[str, Shot]
    used: list[str] = field(default_factory=list)  #: the images that have given a template

    def teach(self, view: View, probes: dict[str, Probe]) -> dict[str, Probe]:
        """The probes by location. One that no image could teach reads its box as drawn."""
        taught: dict[str, Probe] = {}
        refusals: dict[str, str] = {}
        within_an_image: set[str] = set()
        for name, pixels in self._references(view):
            for location, probe in probes.items():
                if location in taught:
                    continue
                if probe.lies_within(pixels):
                    within_an_image.add(location)
                try:
                    taught[location] = probe.taught(pixels, strict=self._fixes_size(location))
                    self.used.append(name)
                except NoReadingError as error:
                    refusals.setdefault(location, _refusal(name, pixels, location, probe, error))
            if len(taught) == len(probes):
                break
        for location, refusal in refusals.items():
            if location not in taught:
                self._go_on_untaught(probes[location], refusal, fits=location in within_an_image)
        return probes | taught

    def _fixes_size(self, location: str) -> bool:
        """Whether all images must have the reference's size: a scale holds for one size only."""
        scaled = any(measurand.scale and measurand.location == location for measurand in self.setup.measurands)
        return scaled or bool(self.setup.spec.reference)

    def _go_on_untaught(self, probe: Probe, refusal: str, *, fits: bool) -> None:
        if self.setup.spec.reference or probe.landmark or not fits:
            raise InputError(f"{refusal} Move the boxes, or name the image that they fit with --reference.")
        self.images.account.add(f"No reference was found, so the box follows no part. {refusal}", warning=True)

    def _references(self, view: View) -> Iterator[tuple[str, Array]]:
        """The name and pixels of the stated reference; without one, of the first images in turn."""
        names = [name for name, shot in self.shots.items() if shot.view == view]
        stated = self.setup.spec.reference
        if not stated:
            for name in names[:CANDIDATES]:
                yield from self.images.revisit(_pixels, [name], "").items()
            return
        wanted = stated.replace("{camera}", view.camera).replace("{location}", view.location).replace("\\", "/")
        file = self.setup.home / wanted
        if file.is_file():
            yield from self._from_file(file, for_every_view=wanted == stated).items()
        else:
            yield from self._from_the_images(wanted, names, view).items()

    def _from_file(self, file: Path, *, for_every_view: bool) -> dict[str, Array]:
        if for_every_view and len({shot.view for shot in self.shots.values()}) > 1:
            raise InputError(f"{file}: one image cannot be every view's reference. Put {{camera}} in its name.")
        return ImageSet.of(file, Account(), 1, self.images.stated_bits).visit(_pixels, "")

    def _from_the_images(self, wanted: str, names: list[str], view: View) -> dict[str, Array]:
        found = self.images.revisit(_pixels, self._named(wanted, names), "")
        if not found:
            camera = f" from camera {view.camera}" if view.camera else ""
            raise InputError(f"The reference {wanted} is neither a file nor a part with a whole image{camera}.")
        return found

    def _named(self, wanted: str, names: list[str]) -> list[str]:
        """Those of a view's images that a part's name, or an image's, stands for."""
        if self.images.video:
            return [wanted]
        of_the_part = [name for name in names if self.shots[name].part == wanted]
        if of_the_part:
            return of_the_part
        place = Index(names).find(wanted, "The reference")
        return [] if place is None else [names[place]]


def _pixels(_: Sample, pixels: Array) -> Array:
    return pixels


def _refusal(image: str, pixels: Array, location: str, probe: Probe, error: NoReadingError) -> str:
    height, width = pixels.shape[:2]
    where = f"location {location}" if location else f"the box {','.join(map(str, probe.box))}"
    return f"{image} ({width} x {height}), {where}: {STATUSES[error.status]}."
