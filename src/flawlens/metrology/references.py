"""Teaching a gauge's probes from the images on which their boxes were drawn."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from flawlens.errors import InputError
from flawlens.imaging.image_set import ImageSet
from flawlens.imaging.names import Index
from flawlens.imaging.samples import Sample
from flawlens.metrology.circle_probes import sizes_seen
from flawlens.metrology.file_names import Shot, View
from flawlens.metrology.following import WholeView
from flawlens.metrology.gauge_setup import GaugeSetup
from flawlens.metrology.geometry import NoReadingError
from flawlens.metrology.locator import Locator
from flawlens.metrology.probes import Probe
from flawlens.metrology.view_plan import AnyProbe, ViewPlan
from flawlens.notes import Account
from flawlens.runtime.arrays import Array
from flawlens.tables.statuses import STATUSES, ReadingStatus

CANDIDATES = 25  #: images that are tried as the reference, where none is named
_ADVICE = "Move the locations, or name the image that they fit with --reference."


@dataclass(frozen=True, kw_only=True)
class Teacher:
    """It finds each view's reference image, and gives that view's probes their templates."""

    setup: GaugeSetup
    images: ImageSet
    shots: dict[str, Shot]
    used: list[str] = field(default_factory=list)  #: the images that have given a template

    def teach(self, view: View, plan: ViewPlan) -> ViewPlan:
        return self._teach_part(view, plan) if plan.anywhere else self._teach_each(view, plan)

    def _teach_part(self, view: View, plan: ViewPlan) -> ViewPlan:
        """All locations move with the part, so all must be in place in one image."""
        refusal = ""
        for name, pixels in self._references(view):
            levels = plan.prepared(pixels)
            taught = {}
            where = "the part"
            try:
                locator = Locator.taught(levels, plan.part)
                for location, probe in plan.probes.items():
                    where = _where(location, probe)
                    taught[location] = probe.taught(levels)
            except NoReadingError as error:
                refusal = refusal or _refusal(name, levels, where, error)
                continue
            self.used.append(name)
            if locator.is_symmetric(levels):
                self.images.account.add(
                    f"The part in {name} looks the same when it is turned or lies face down, so its like features "
                    "cannot be told apart. Each image is read in the pose that is nearest to the reference's."
                )
            sizes = {location: pixels.shape[:2] for location in taught if self._fixes_size(location)}
            return replace(plan, probes=taught, locator=locator, image_sizes=sizes)
        raise InputError(f"{refusal} {_ADVICE}" if refusal else "No image can be decoded to be the reference.")

    def _teach_each(self, view: View, plan: ViewPlan) -> ViewPlan:
        """A probe that no image could teach reads its box as drawn."""
        taught: dict[str, AnyProbe] = {}
        sizes: dict[str, tuple[int, ...]] = {}
        whole_view = None
        refusals: dict[str, str] = {}
        within_an_image: set[str] = set()
        for name, pixels in self._references(view):
            levels = plan.prepared(pixels)
            for location, probe in plan.probes.items():
                if location in taught:
                    continue
                if probe.lies_within(pixels):
                    within_an_image.add(location)
                try:
                    taught[location] = learnt = probe.taught(levels)
                except NoReadingError as error:
                    if location not in refusals:
                        refusals[location] = _refusal(name, levels, _where(location, probe), error)
                    continue
                self.used.append(name)
                if self._fixes_size(location):
                    sizes[location] = pixels.shape[:2]
                if isinstance(learnt, Probe) and learnt.template:
                    whole_view = whole_view or WholeView.of(levels)
            if len(taught) == len(plan.probes):
                break
        for location, refusal in refusals.items():
            if location not in taught:
                self._go_on_untaught(plan.probes[location], refusal, fits=location in within_an_image)
        return replace(plan, probes=plan.probes | taught, whole_view=whole_view, image_sizes=sizes)

    def _fixes_size(self, location: str) -> bool:
        """Whether all images must have the reference's size: a scale holds for one size only."""
        spec = self.setup.spec
        scaled = [measurand.location for measurand in self.setup.measurands if measurand.scale]
        return bool(spec.reference) or any(location in (spec.locations[name].between or [name]) for name in scaled)

    def _go_on_untaught(self, probe: AnyProbe, refusal: str, *, fits: bool) -> None:
        if self.setup.spec.reference or not fits or (isinstance(probe, Probe) and probe.landmark):
            raise InputError(f"{refusal} {_ADVICE}")
        so = ", so the box follows no part" if isinstance(probe, Probe) else ""
        self.images.account.add(f"No reference was found{so}. {refusal}", warning=True)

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
        reference = ImageSet.of(file, Account(), 1, self.images.stated_bits)
        reference.full_depth = True
        return reference.visit(_pixels, "")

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


def _where(location: str, probe: AnyProbe) -> str:
    return f"location {location}" if location else str(probe)


def _refusal(image: str, pixels: Array, where: str, error: NoReadingError) -> str:
    height, width = pixels.shape[:2]
    detail = sizes_seen(pixels) if error.status is ReadingStatus.NO_CIRCLE else error.detail
    return f"{image} ({width} x {height}), {where}: {STATUSES[error.status]}. {detail}".rstrip()
