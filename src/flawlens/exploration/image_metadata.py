"""What names, folders and metadata say of a set of images: their order, their groups and the possible causes."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

import numpy as np
import polars as pl

from flawlens.errors import InputError
from flawlens.exploration import context as columns
from flawlens.exploration.context import Context
from flawlens.exploration.image_measures import ImageMeasures
from flawlens.exploration.salient.study import Study
from flawlens.imaging import repeat_shots
from flawlens.imaging.image_set import ImageSet
from flawlens.imaging.videos import Video
from flawlens.notes import Account
from flawlens.runtime.arrays import Array
from flawlens.tables import grouping, time_order
from flawlens.tables.clashes import users_name
from flawlens.tables.reading import Table
from flawlens.words import count, natural

#: The words before a name's number. A short number counts with them if another follows, as in cam2_0017.
_PREFIX = re.compile(r"\D*[^\W\d_](\d\d?(?=[-_ ].*\d)|(?=[-_ (]*\d))")


@dataclass(frozen=True, kw_only=True)
class ArrangedImages:
    study: Study  #: it lacks only its variables
    metadata: pl.DataFrame  #: in the study's order
    left_out: dict[str, str]  #: the columns that are no possible causes, each with why
    grouped: bool  #: whether a column gives the groups


def arrange(
    images: ImageSet, measures: Mapping[str, ImageMeasures], metadata: Table | None, context: Context
) -> ArrangedImages:
    video = images.video
    account = images.account
    if metadata is None:
        _refuse_columns(context)
    names = sorted(measures, key=natural)

    def repeats() -> Array:
        if video:
            return np.arange(len(names))
        fingerprints = np.array([measures[name].fingerprint for name in names])
        return repeat_shots.infer(names, fingerprints, workers=images.workers)

    group_column = context.group_column(metadata) if metadata else context.group
    described = grouping.describe(names, metadata, group_column, None, repeats, account)
    if video and not described.grouped_by:
        _note_frames(len(names), video, account)
    frame = time_order.with_times_of_day(_with_strata_of_names(described.table, names), account)
    table = Table(frame.drop("group"), metadata.where if metadata else "", [])
    excluded = columns.pick(table, context.exclude, "--exclude")
    table = table._replace(frame=table.frame.drop(excluded))
    time = context.time_column(table)
    position = context.position_columns(table)
    causes = [name for name in table.frame.columns if name not in ("image", time, described.grouped_by, *position)]

    order = columns.in_time(frame, time, account)
    frame = frame[order]
    factors, left_out = columns.factors(frame, causes, int(described.group.max()) + 1)
    study = Study(
        noun="frame" if video else "image",
        names=[names[row] for row in order],
        variables={},
        groups=described.group[order],
        factors=factors,
        position=columns.coordinates(frame, position),
        order=_order_text(time, video),
        clock=_clock(frame, time, video),
        of_images=True,
        related=True,
    )
    return ArrangedImages(
        study=study,
        metadata=frame.drop("image"),
        left_out=left_out | dict.fromkeys(map(users_name, excluded), "it was excluded"),
        grouped=described.grouped_by is not None,
    )


def _refuse_columns(context: Context) -> None:
    for option, value in (("--time", context.time), ("--position", context.position), ("--exclude", context.exclude)):
        if value:
            raise InputError(f"{option} names a column of the metadata. Give that table with --metadata.")


def _note_frames(frames: int, video: Video, account: Account) -> None:
    """In place of the note on groups. Frames are not grouped: the tests allow for neighbours that are alike."""
    account.notes.pop()
    rate = f" at {video.rate:.3g} a second" if video.rate > 0 else ""
    account.add(f"{count(frames, 'frame')}{rate}.")


def _with_strata_of_names(frame: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    """Subfolders are strata, and in one folder the names' prefixes. Their order by the alphabet is no time."""
    folders = pl.Series("folder", [name.rpartition("/")[0] or "." for name in names])
    strata = folders if folders.n_unique() > 1 else _few_prefixes(names)
    return frame if strata is None or strata.name in frame else frame.with_columns(strata)


def _few_prefixes(names: list[str]) -> pl.Series | None:
    prefixes = pl.Series("prefix", map(_prefix, names), dtype=pl.String)
    kinds = prefixes.n_unique()
    are_strata = kinds > 1 and columns.is_setting(kinds, len(names)) and not prefixes.has_nulls()
    return prefixes if are_strata else None


def _prefix(name: str) -> str | None:
    found = _PREFIX.match(PurePosixPath(name).stem)
    return found[0] if found else None


def _order_text(time: str | None, video: Video | None) -> str:
    if time:
        return f"the order of {users_name(time)}"
    return "time" if video else "the order of the names"


def _clock(frame: pl.DataFrame, time: str | None, video: Video | None) -> list[str] | None:
    if time:
        return columns.clock(frame[time])
    seconds = video.seconds(frame["image"]) if video else None
    return [f"{moment:.1f} s" for moment in seconds] if seconds else None
