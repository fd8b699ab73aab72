"""The first step of `explore` on images or a video: numbers and topics for each image."""

import zlib
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import polars as pl

from flawlens import arguments
from flawlens.errors import InputError
from flawlens.exploration import context as columns
from flawlens.exploration import image_topics
from flawlens.exploration.context import Context
from flawlens.exploration.salient import facts
from flawlens.exploration.salient.study import Study, Variable
from flawlens.exploration.subject import MOST_POINTS, PICTURE_SIDE, Subject
from flawlens.features import texture
from flawlens.imaging import decoding, repeat_shots
from flawlens.imaging.image_set import ImageSet, frame_name
from flawlens.imaging.samples import Sample
from flawlens.imaging.steps.chain import Chain
from flawlens.imaging.thumbnails import inline
from flawlens.notes import Account
from flawlens.runtime.arrays import Array
from flawlens.runtime.parallel import Workers
from flawlens.tables import grouping
from flawlens.tables.clashes import name_beside
from flawlens.tables.reading import Table, read_table
from flawlens.words import count

_GRID_PIXELS, _MOST_GRID_PIXELS, _PROBE = 1024, 65_536, 32


class _Seen(NamedTuple):
    numbers: list[float]
    colours: list[float]
    shape: tuple[int, ...]
    counts: Array  #: the image on the topics' grid
    probe: Array  #: some pixels as the camera gave them
    digest: int
    look: Array | None
    picture: str | None


def _prepared(pixels: Array, chain: Chain | None) -> Array:
    return np.ascontiguousarray(chain.apply(pixels, [])[0] if chain else pixels)


def _shape(_: Sample, pixels: Array, chain: Chain | None) -> tuple[int, ...]:
    return _prepared(pixels, chain).shape[1::-1]


def _picture(_: Sample, pixels: Array, chain: Chain | None) -> str:
    return inline(_prepared(pixels, chain), PICTURE_SIDE)


def _look(sample: Sample, raw: Array, chain: Chain | None, grid: tuple[int, int], every: int, repeats: bool) -> _Seen:
    pixels = _prepared(raw, chain)
    grey = decoding.grey(pixels)
    probe = decoding.grey(cv2.resize(raw, (_PROBE, _PROBE), interpolation=cv2.INTER_NEAREST)).ravel()
    shown = zlib.crc32(sample.name.encode(errors="replace")) % every == 0
    return _Seen(
        texture.measure(grey),
        texture.colours(pixels),
        grey.shape,
        image_topics.on_grid(grey, grid),
        probe,
        zlib.crc32(np.ascontiguousarray(raw).data),
        repeat_shots.fingerprint(grey) if repeats else None,
        inline(pixels, PICTURE_SIDE) if shown else None,
    )


def read(
    source: object,
    context: Context,
    wanted: image_topics.Topics,
    steps: str | Sequence[str],
    workers: Workers,
    bits: int | None,
) -> Subject:
    account = Account()
    chain = Chain(texts) if (texts := arguments.names(steps)) else None
    given = None if context.metadata is None else read_table(context.metadata, context.options)
    references = None if wanted.references is None else ImageSet.of(wanted.references, account, workers, None)
    apart = frozenset(
        one.image.resolve() for one in (references.samples if references else ()) if isinstance(one.image, Path)
    )
    pictures = ImageSet.of(source, account, workers, bits, apart)
    grid, video = _grid(wanted.grid, pictures, chain), pictures.video
    every = 1 + max(0, (video.length if video else len(pictures.samples)) - 1) // MOST_POINTS
    found = pictures.visit(partial(_look, chain=chain, grid=grid, every=every, repeats=not video), "Measuring")
    if not found:
        raise InputError("There are no images to explore.")
    names = np.array(list(found), object)[columns.by_number(list(found))].tolist()
    known, order, study, left_out = _arranged(names, found, given, context, video, account)
    seen = [found[name] for name in study.names]

    probes = np.array([one.probe for one in seen])
    numbers = dict(zip(texture.NAMES, np.array([one.numbers for one in seen]).T, strict=True))
    if np.ptp(colours := np.array([one.colours for one in seen])):
        numbers |= dict(zip(texture.COLOURS, colours.T, strict=True))
    light = (probes.mean(axis=1), probes.std(axis=1)) if chain else (numbers["brightness"], numbers["contrast"])
    empty = facts.blank(*light)
    repeated = facts.frozen(np.array([one.digest for one in seen]), probes, video is not None) & ~empty
    if not (sound := ~empty & ~repeated).any():
        raise InputError(f"All {count(len(seen), study.noun)} are black. Check the camera, or the scale with --bits.")
    failed = facts.failed_frames(
        study, empty, repeated, Variable("brightness", light[0], title="brightness", prose=True)
    )

    counts = np.array([one.counts for one in seen])
    fitted, shares = image_topics.fit(counts, sound, study.groups, grid, wanted, references, account)
    sizes = Counter(one.shape for one in seen)
    if len(sizes) > 1:
        account.add(
            f"The images have {len(sizes):,} sizes, so their Haar norms cannot be compared as they stand. "
            "The tests and charts take them per pixel (over the root of the area).",
            warning=True,
        )
    per = np.sqrt([np.prod(one.shape) for one in seen]) if len(sizes) > 1 else None
    variables = [_variable(name, np.where(sound, values, np.nan), per) for name, values in numbers.items()]
    variables += [
        Variable(one.column, shares[one.column], title=f"share of {one.title}", outliers=False, least=0.05, prose=True)
        for one in fitted.topics
        if len(fitted.topics) > 1
    ]
    variables.append(Variable("topic_misfit", shares["topic_misfit"], title="misfit to the topics", prose=True))
    variables.append(Variable("local_misfit", shares["local_misfit"], title="local misfit", prose=True))
    tones = tuple(np.where(sound, np.quantile(counts, (0.02, 0.99), axis=1), np.nan))

    status = pl.Series("status", np.select([empty, repeated], ["black", "frozen"], "ok"))
    own = pl.DataFrame({"image": study.names} | numbers | shares).fill_nan(None).with_columns(status)
    rest = known.table[order].drop("image").rename(lambda name: name_beside(name, (*own.columns, "pc_1", "pc_2")))

    def fetch(some: Collection[str]) -> dict[str, str]:
        kept = {name: picture for name in some if (picture := found[name].picture)}
        return kept | pictures.revisit(partial(_picture, chain=chain), set(some) - kept.keys(), "Drawing")

    return Subject(
        source=Path(source).resolve().name if isinstance(source, str | Path) else "Images",
        study=replace(study, variables={one.name: one for one in variables}, tones=tones),
        facts=failed,
        account=account,
        left_out=left_out,
        links={"": list(study.names)},
        fetch=fetch,
        shown=np.flatnonzero([one.picture is not None for one in seen]),
        grouped=known.grouped_by is not None,
        table=own.hstack(rest),
        topics=fitted,
    )


def _grid(asked: str | None, pictures: ImageSet, chain: Chain | None) -> tuple[int, int]:
    """The topics' width and height: as asked, or the usual shape of the images."""
    if sides := arguments.size(asked, "--grid"):
        arguments.require(
            4 <= sides[0] * sides[1] <= _MOST_GRID_PIXELS, "--grid", f"of 4 to {_MOST_GRID_PIXELS:,} pixels", asked
        )
        return sides
    some = [one.name for one in pictures.samples[:: len(pictures.samples) // 8 + 1]] or [frame_name(0)]
    shapes = list(pictures.revisit(partial(_shape, chain=chain), some, "").values()) or [(32, 32)]
    width, height = np.median(shapes, axis=0)
    shrink = min(1, (_GRID_PIXELS / (width * height)) ** 0.5)
    return max(2, round(width * shrink)), max(2, round(height * shrink))


def _arranged(
    names: list[str],
    found: dict[str, _Seen],
    given: Table | None,
    context: Context,
    video: decoding.Video | None,
    account: Account,
) -> tuple[grouping.Images, Array, Study, dict[str, str]]:
    """The metadata, the time order, a study that lacks only its variables, and the columns left out."""

    def repeats() -> Array:
        if video:
            return np.arange(len(names))
        return repeat_shots.infer(names, np.array([found[name].look for name in names]))

    for option in ("time", "position", "exclude"):
        if given is None and getattr(context, option):
            raise InputError(f"--{option} names a column of the metadata. Give that table with --metadata.")
    by = context.group_column(given) if given else context.group
    known = grouping.describe(names, given, by, None, repeats, account)
    if video and not by:
        account.notes.pop()  # frames are not grouped: the tests allow for neighbours that are alike
        account.add(f"{count(len(names), 'frame')}" + f" at {video.rate:.3g} a second" * (video.rate > 0) + ".")
    frame, folders = known.table, [name.rpartition("/")[0] or "." for name in names]
    if len(set(folders)) > 1 and "folder" not in frame:
        frame = frame.with_columns(folder=pl.Series(folders))
    table = Table(frame.drop("group"), given.where if given else "", [])
    excluded = columns.pick(table, context.exclude, "--exclude")
    table = table._replace(frame=table.frame.drop(excluded))
    time, position = context.time_column(table), context.position_columns(table)
    order = columns.in_time(frame[time], account) if time else np.arange(len(names))
    rest = [name for name in table.frame.columns if name not in ("image", time, known.grouped_by, *position)]
    factors, left_out = columns.factors(frame[order], rest, int(known.group.max()) + 1)
    clock = columns.clock(frame[order][time]) if time else None
    if video and video.rate and not time:
        clock = [f"{at / video.rate:.1f} s" for at in range(len(names))]
    study = Study(
        noun="frame" if video else "image",
        names=[names[at] for at in order],
        variables={},
        groups=known.group[order],
        factors=factors,
        position=columns.coordinates(frame[order], position),
        order=f"the order of {columns.plain(time)}" if time else "time" if video else "the order of the names",
        clock=clock,
        of_images=True,
    )
    return (
        replace(known, table=frame),
        order,
        study,
        left_out | dict.fromkeys(map(columns.plain, excluded), "it was excluded"),
    )


def _variable(name: str, values: Array, per: Array | None) -> Variable:
    if name in texture.HAAR:
        title = f"{name.removeprefix('haar_')} Haar norm" + " per pixel" * (per is not None)
        return Variable(name, values if per is None else values / per, title=title, prose=True)
    if name in texture.COLOURS:
        return Variable(
            name, values, title=f"share of {name.removesuffix('_share')}", unit=" points", least=0.1, prose=True
        )
    return Variable(name, values, title=name.replace("_", " "), outliers=name not in texture.TEXTURE, prose=True)
