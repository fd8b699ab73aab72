"""How the names of a gauge's images give their part, camera and location."""

import re
import unicodedata
from collections import Counter
from collections.abc import Container, Sequence
from typing import NamedTuple

from flawlens.errors import InputError
from flawlens.imaging.image_files import SUFFIXES
from flawlens.metrology.gauge_spec import GaugeSpec
from flawlens.notes import Account
from flawlens.words import listing, natural


class View(NamedTuple):
    """What a series of images shows. Each is empty where the spec's names do not give it."""

    camera: str
    location: str


class Shot(NamedTuple):
    """What an image's name says."""

    part: str
    view: View


class Naming:
    """The spec's pattern of file names."""

    def __init__(self, spec: GaugeSpec) -> None:
        self.spec = spec
        self.cameras = {_composed(name).casefold(): name for name in spec.cameras}
        self.locations = {_composed(name).casefold(): name for name in spec.locations}
        fields = {
            "{part}": "(?P<part>[^/]+?)",
            "{camera}": f"(?P<camera>{_any_of(spec.cameras)})",
            "{location}": f"(?P<location>{_any_of(list(spec.locations))})",
            "*": "[^/]*?",
        }
        pieces = re.split(r"(\{\w+\}|\*)", _stem(_composed(spec.names).replace("\\", "/")))
        body = "".join(fields.get(piece, re.escape(piece)) for piece in pieces)
        self.pattern = re.compile(f"(?P<folders>(?:.*/)?){body}", re.IGNORECASE | re.DOTALL)

    def view(self, camera: str, location: str) -> View:
        """The view in which a camera sees a location."""
        return View(camera, location if "location" in self.pattern.groupindex else "")

    def shot(self, name: str) -> Shot | None:
        """Folders above the pattern stay in the part's name, since numbers start again in each lot."""
        match = self.pattern.fullmatch(_stem(_composed(name)))
        if not match:
            return None
        fields = match.groupdict()
        camera = self.cameras.get(fields.get("camera", "").casefold(), self.spec.camera_names[0])
        location = self.locations.get(fields.get("location", "").casefold(), "")
        return Shot(fields["folders"] + fields["part"], View(camera, location))

    def shots(self, names: Sequence[str], views: Container[View], account: Account) -> dict[str, Shot]:
        """The images that show one of these views, in the order of the parts."""
        parsed = {name: self.shot(name) for name in names}
        shots = {name: shot for name, shot in parsed.items() if shot and shot.view in views}
        if not shots:
            cameras = f", with the cameras {listing(self.spec.cameras)}" if self.spec.cameras else ""
            raise InputError(f'No image\'s name, such as {names[0]}, fits names = "{self.spec.names}"{cameras}.')
        unfitting = [name for name in names if not parsed[name]]
        account.name(unfitting, "image", f"left out, not fitting {self.spec.names}")
        shots = self._told_apart(shots)
        return dict(sorted(shots.items(), key=lambda item: _order(item[1])))

    def _told_apart(self, shots: dict[str, Shot]) -> dict[str, Shot]:
        """Where a name is only the part, a.png and a.bmp keep their endings. Other clashes are the pattern's fault."""
        uses = Counter(shots.values())
        clashing = [name for name, shot in shots.items() if uses[shot] > 1]
        pattern = self.spec.names
        if clashing and pattern != "{part}":
            same = listing(name for name in clashing if shots[name] == shots[clashing[0]])
            raise InputError(f'{same} are one part and one camera by names = "{pattern}". Tell them apart there.')
        return shots | {name: shots[name]._replace(part=name) for name in clashing}


def _order(shot: Shot) -> tuple[list[int | str], Shot]:
    return natural(shot.part), shot


def _any_of(names: Sequence[str]) -> str:
    return "|".join(re.escape(_composed(name)) for name in names)


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _stem(name: str) -> str:
    stem, dot, suffix = name.rpartition(".")
    return stem if (dot + suffix).lower() in SUFFIXES else name
