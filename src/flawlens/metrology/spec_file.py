"""Reading a spec's TOML file, and naming what is wrong with it."""

import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from flawlens.errors import InputError, reading
from flawlens.metrology.gauge_spec import DEVIATIONS, KINDS, NEAR, GaugeSpec, Location, for_camera
from flawlens.output import stored
from flawlens.runtime.text import read_unicode
from flawlens.words import listing


def read_spec(path: Path) -> GaugeSpec:
    text = read_unicode(path, None)
    with reading(path, tomllib.TOMLDecodeError, msgspec.MsgspecError):
        content = tomllib.loads(text)
        stored.check_version(content, path)
        _check_locations(content, path)
        spec = msgspec.convert(content, GaugeSpec)
    if not spec.cameras:
        tables = [
            one for place in spec.locations.values() for one in (place.box, place.circle) if isinstance(one, dict)
        ]
        spec.cameras = list(dict.fromkeys(camera for table in tables for camera in table))
    for problem in filter(None, _problems(spec)):
        raise InputError(f"{path}: {problem}.")
    return spec


def _problems(spec: GaugeSpec) -> Iterator[str | None]:
    """Each check may rest on those before it."""
    yield _naming_problem(spec)
    if spec.part and not spec.anywhere:
        yield "part is looked for in the whole image, so leave search out"
    yield from (_shape_problem(spec, name) for name in spec.locations)
    for name in spec.related:
        place = spec.locations[name]
        if place.box and place.measure is None:  # it holds a lone edge, and no gap
            place.measure = []
    yield from (_location_problem(spec, name) for name in spec.locations)
    yield from (limits_problem(place, f"location {name}") for name, place in spec.locations.items())


def _check_locations(content: dict[str, Any], path: Path) -> None:
    """One by one, since msgspec's own message does not say which location is wrong."""
    locations = content.get("locations")
    if isinstance(locations, dict):
        for name, place in locations.items():
            with reading(f"{path}, location {name}", msgspec.MsgspecError):
                msgspec.convert(place, Location)


def _naming_problem(spec: GaugeSpec) -> str | None:
    fields = re.findall(r"\{\w*\}", spec.names)
    known_fields = set(fields) & {"{part}", "{camera}", "{location}"}
    if "{part}" not in fields or len(known_fields) != len(fields):
        return f"names must hold {{part}} once, and may hold {{camera}}, {{location}} and *; it is '{spec.names}'"
    if len(spec.cameras) > 1 and "{camera}" not in fields:
        return 'with several cameras, say how file names give them, such as names = "{part}_{camera}"'
    if "{camera}" in fields and not spec.cameras:
        return 'names holds {camera}, so list them, such as cameras = ["left", "right"]'
    if len({name.casefold() for name in spec.cameras if name}) != len(spec.cameras):
        return f"each camera needs a name of its own; they are {listing(spec.cameras)}"
    if any(letter < " " for letter in spec.names + str(spec.reference)):
        return "write paths with /, since TOML reads a backslash as an escape"
    return None


def _shape_problem(spec: GaugeSpec, name: str) -> str | None:
    place = spec.locations[name]
    if len(place.shapes) != 1:
        return f"location {name} needs one of box, circle and between"
    shape = place.shapes[0]
    for kind in place.kinds:
        if kind not in KINDS[shape]:
            needed = next(other for other, kinds in KINDS.items() if kind in kinds)
            return f"location {name} measures {kind}, which takes {needed} and not {shape}"
    for key, owner in (("at", "circle"), ("ends", "box"), ("template", "box")):
        if getattr(place, key) and shape != owner:
            return f"location {name} has {key}, which goes only with {owner}"
    if place.template and spec.anywhere:
        return f"location {name} has a template, but the whole part is followed. Leave it out, or set search = {NEAR}"
    return _pair_problem(spec, name, place.between) if place.between else None


def _pair_problem(spec: GaugeSpec, name: str, pair: tuple[str, str]) -> str | None:
    features = [other for other, place in spec.locations.items() if not place.between]
    if pair[0] == pair[1] or not set(pair) <= set(features):
        return f"location {name} must be between two of {listing(features, 12) or 'the other locations'}"
    for other in pair:
        place = spec.locations[other]
        if place.box and "concentricity" in spec.locations[name].kinds:
            return f"location {name} measures concentricity, but {other} is no circle"
        if place.box and place.measure:
            return f"location {name} starts from {other}, whose box must then hold one edge and have no measure"
    return None


def limits_problem(place: Location, where: str) -> str | None:
    by_kind = place.limits
    if not isinstance(by_kind, dict):
        if len(place.kinds) != 1:
            return f"{where} must name the measurement of its limits: limits = {{ diameter = [low, high] }}"
        by_kind = {place.kinds[0]: by_kind}
    for kind, stated in by_kind.items():
        if kind not in place.kinds:
            return f"{where} has limits for {kind}, which it does not measure"
        if not isinstance(stated, tuple) and kind not in DEVIATIONS:
            return f"{where} needs [low, high] as the limits of {kind}, with inf or -inf for an open side"
        low, high = place.limits_of(kind)
        if not low < high:
            return f"{where} has limits for {kind} whose low one is not under the high one"
    return None


def _location_problem(spec: GaugeSpec, name: str) -> str | None:
    place = spec.locations[name]
    cameras = spec.cameras_of(name)
    settings = (place.box, place.circle, place.at, place.ends, place.template, spec.part)
    tables = [table for table in settings if isinstance(table, dict)]
    unlisted = [camera for table in tables for camera in table if camera not in spec.cameras]
    if unlisted:
        return f"location {name} has a place for '{unlisted[0]}', which is not among the cameras"
    if not cameras or not (place.kinds or name in spec.related):
        return f"location {name} needs a camera that sees it, and something to measure"
    if "flush" in place.kinds and len(cameras) < 2:
        return f"location {name} measures flush, which takes two or more cameras at different angles"
    if "misalignment" in place.kinds and not all(for_camera(place.ends, camera) for camera in cameras):
        return f"location {name} measures misalignment, so each camera needs ends: a box on each panel's end"
    if isinstance(place.calibration, str) and place.box and len(place.kinds) > 1:
        return f'location {name} has several measurements, so name each file: calibration = {{ gap = "..." }}'
    return None
