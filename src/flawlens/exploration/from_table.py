"""The first step of `explore` on a table: a row per part, with a variable for each reading."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from flawlens.errors import InputError
from flawlens.exploration import context as columns
from flawlens.exploration import from_gauge
from flawlens.exploration.context import Context
from flawlens.exploration.salient.study import Study, Variable
from flawlens.exploration.subject import MOST_POINTS, PICTURE_SIDE, Subject
from flawlens.imaging.image_set import ImageSet
from flawlens.imaging.thumbnails import inline
from flawlens.notes import Account
from flawlens.runtime.parallel import Workers, threads
from flawlens.tables import metadata
from flawlens.tables import readings as readings_table
from flawlens.tables.columns import codes_of
from flawlens.tables.gauged_images import GaugedImages
from flawlens.tables.reading import WORKBOOKS, Table, read_table
from flawlens.words import count, listing

_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".pq", *WORKBOOKS)


def is_table(source: object) -> bool:
    if isinstance(source, str | Path):
        return Path(source).suffix.lower() in _SUFFIXES and not Path(source).is_dir()
    return not isinstance(source, Mapping) or not any(np.ndim(value) > 1 for value in source.values())


def read(
    source: object,
    context: Context,
    chosen: str | Sequence[str],
    folder: str | Path | None,
    workers: Workers,
    bits: int | None,
) -> Subject:
    account = Account()
    table = readings_table.read(source, context.options, account)
    readings = from_gauge.recognise(table, account)
    table = table._replace(frame=readings.parts) if readings else table
    key = next((name for wanted in ("part", "image") for name in table.frame.columns if name.lower() == wanted), None)
    if context.metadata is not None:
        if key is None:
            raise InputError(f"{table.where}: --metadata joins by a column called part or image, and it has neither.")
        table = metadata.attach(table, key, read_table(context.metadata, context.options), account)
    wide = readings.variables.keys() if readings else ()
    named = Table(table.frame.with_columns(pl.lit(0).alias(name) for name in wide), table.where, [])
    excluded, picked = columns.pick(named, context.exclude, "--exclude"), columns.pick(named, chosen, "--columns")
    rest = table._replace(frame=table.frame.drop(*excluded, *picked, strict=False))
    time, by = context.time_column(rest), context.group_column(rest)
    measured = [name for name in rest.frame.columns if name not in (key, time, by) and _measured(rest.frame[name])]
    position = context.position_columns(rest, bool(readings or picked) or len(measured) > 2)
    if readings:
        variables = [
            one for name, one in readings.variables.items() if name in (picked or wide) and name not in excluded
        ]
    else:
        picked = picked or [name for name in measured if name not in position]
        variables = [
            Variable(name, readings_table.numbers(table, name), title=name, family=from_gauge.family_of(name))
            for name in picked
        ]
    if not variables:
        raise InputError(f"{table.where}: none of its columns holds readings. Name them with --columns.")

    order = columns.in_time(table.frame[time], account) if time else np.arange(len(table.frame))
    frame = table.frame[order]
    group = codes_of(frame[by]) if by else np.arange(len(frame))
    causes = [name for name in rest.frame.columns if name not in (key, time, by, *position, *picked)]
    factors, left_out = columns.factors(frame, causes, len(np.unique(group)))
    noun = "part" if key and key.lower() == "part" and (readings or key != by) else "row"
    study = Study(
        noun=noun,
        names=frame[key].cast(pl.String).fill_null("?").to_list()
        if noun == "part" and key
        else [str(at + 1) for at in order],
        variables={one.name: replace(one, values=one.values[order]) for one in variables},
        groups=group,
        factors=factors,
        position=columns.coordinates(frame, position),
        order=f"the order of {columns.plain(time)}" if time else "the order of the rows",
        clock=columns.clock(frame[time]) if time else None,
    )
    how = (
        f"in {count(len(np.unique(group)), 'group')} by {by}" if by else "with no column of groups (--group names one)"
    )
    account.add(f"{count(len(frame), noun)}, {how}. The readings are {listing(study.variables, 12)}.")
    links = {name: [own[at] for at in order] for name, own in readings.links.items()} if readings else {}
    if not readings and (image := next((name for name in frame.columns if name.lower() == "image"), None)):
        links = {"": frame[image].cast(pl.String).to_list()}
    return Subject(
        source=Path(table.where).name,
        study=study,
        facts=list(readings.failures(study, order)) if readings else [],
        account=account,
        left_out=left_out | dict.fromkeys(map(columns.plain, excluded), "it was excluded"),
        links=links,
        fetch=_pictures(source, table.where, folder, links, threads(workers), bits, account),
        shown=np.arange(0, len(frame), 1 + (len(frame) - 1) // MOST_POINTS),
        grouped=by is not None,
    )


def _measured(column: pl.Series) -> bool:
    """Whether a column holds readings, and not a setting or a counter."""
    if column.dtype == pl.String and column.n_unique() > columns.MOST_SETTINGS:  # numbers in a form that is refused
        return bool(column.str.contains(r"^\W{0,2}\d+[.,]\d+\D{0,4}$").sum() > 0.8 * column.count())
    if not column.dtype.is_numeric() or not column.count() or columns.counts_rows(column):
        return False
    setting = column.n_unique() <= min(columns.MOST_SETTINGS, len(column) / 4)
    return not setting or (column.n_unique() > 3 and (bool((column % 1 != 0).any()) or _rounded(column)))


def _rounded(column: pl.Series) -> bool:
    """Whether a few whole numbers scatter as readings do: they are neighbours, and the outermost two are rare.

    Settings hold for runs of rows or are used about equally, and machines and cavities count from 1.
    """
    values = column.drop_nulls().cast(pl.Float64).to_numpy()
    distinct, times = np.unique(values, return_counts=True)
    even = 2 / len(distinct)
    rare = times[0] + times[-1] < even * len(values) - 2.5 * np.sqrt(even * (1 - even) * len(values))
    return bool(
        rare and distinct[0] != 1 and np.median(np.diff(distinct)) == 1 and np.mean(np.diff(values) != 0) > 0.25
    )


def _pictures(
    source: object,
    where: str,
    folder: str | Path | None,
    links: Mapping[str, list[str | None]],
    workers: int,
    bits: int | None,
    account: Account,
) -> Callable[[Collection[str]], dict[str, str]]:
    """What draws the images that a table names: from where the user says, or where its gauge found them."""
    held = getattr(source, "images", None)
    found = GaugedImages.of(source, where, folder) if links else None
    if found:
        found.note_changes({name for names in links.values() for name in names if name}, account)
        return lambda names: found.thumbnails(names, PICTURE_SIDE, workers, bits)
    if isinstance(held, ImageSet) and "images" not in held.account.sides:  # arrays, which the gauge's result holds
        return lambda names: held.revisit(lambda _, pixels: inline(pixels, PICTURE_SIDE), names, "Drawing")
    return lambda _: {}
