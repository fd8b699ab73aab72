"""From a table's series to their control charts: the settings, each baseline, the limits and the capability."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
import polars as pl

from flawlens import output
from flawlens.arguments import require
from flawlens.errors import InputError
from flawlens.monitoring import points
from flawlens.monitoring.capability import Capability, capability
from flawlens.monitoring.charted_series import Chart, Outliers, Standard
from flawlens.monitoring.points import Layout, Series
from flawlens.monitoring.result import Baseline, Charts
from flawlens.notes import Account
from flawlens.options import ReaderOptions
from flawlens.output import stored
from flawlens.statistics import control, screening
from flawlens.tables import readings as readings_table
from flawlens.words import count, listing

if TYPE_CHECKING:
    from flawlens.tables.gauged_images import GaugedImages

_FEW_POINTS, _LARGEST_RANGE = 20, 10


@dataclass(frozen=True)
class Asked:
    """The options as given. A saved baseline fills in the others, and then the defaults."""

    kind: str | None
    limits: str | None
    smoothing: float | None
    width: float | None
    target: float | None
    sigma: float | None
    lsl: float | None
    usl: float | None


class _NoLimitsError(InputError):
    """A series from which no limits can be had."""


def build(
    source: object, layout: Layout, asked: Asked, baseline: Any, images: Any, gate: bool, options: ReaderOptions
) -> Charts:
    account = Account()
    table = readings_table.read(source, options, account)
    column = ", ".join(points.columns_of(table, layout))
    first = None if baseline is None else points.whole_number(baseline)
    require(first is None or first >= 2, "--baseline", "2 or more points, or a baseline.json", baseline)
    saved = None if baseline is None or first else _saved(baseline, column)
    given = {key: vars(asked)[key] for key in ("kind", "smoothing", "width", "limits") if vars(asked)[key] is not None}
    settings = msgspec.structs.replace(saved or Baseline(column, {}), **given)
    _check(settings, saved, layout, asked)

    series = list(points.split(table, layout, settings.kind == "p", account))
    own = [f"--{key}" for key in ("target", "sigma", "lsl", "usl") if vars(asked)[key] is not None]
    long = readings_table.measurement_column(table)
    if own and len(names := dict.fromkeys(one.keys.get(long or "") for one in series)) > 1:
        raise InputError(f"{listing(own)} cannot hold for {listing(names)} alike. Choose one with --measurement.")
    if len(missing := pl.concat(one.missing for one in series)):
        why = missing.drop_nulls().unique(maintain_order=True)
        reasons = f" ({listing(why, 3)})" if len(why) else ""
        account.add(f"{count(len(missing), 'reading')} missing{reasons}, and passed over.", warning=True)
    charts, skipped = [], {}
    for one in series:
        try:
            charts.append(_chart(one, settings, saved, first, asked, account))
        except _NoLimitsError as error:
            skipped[one.name] = f"{one.name or column}: {error}"
    if not charts:
        raise InputError(f"{table.where}, {next(iter(skipped.values()))}")
    if saved and long and not layout.measurement:
        skipped |= {name: f"{name}: only the baseline holds it." for name in _unmeasured(saved, series, long)}
    for reason in skipped.values():
        account.add(f"No chart of {reason}", warning=True)
    if short := [one.series.name or column for one in charts if 0 < one.baseline < _FEW_POINTS and not asked.sigma]:
        account.add(f"Limits from under {_FEW_POINTS} points are rough, as for {listing(short, 3)}.", warning=True)
    kept = saved or msgspec.structs.replace(settings, series={one.series.name: one.standard for one in charts})
    where, named = Path(table.where).name, images is not None or series[0].images is not None
    pictures = _images(source, where, images, account) if named else None
    if images is not None and series[0].images is None:
        raise InputError(f"{table.where}: --images needs a column called image, with each row's file name.")
    fixed = bool(first) or all(one.limits_from == "stated" for one in charts)
    result = Charts(charts, settings, kept, fixed, list(skipped), where, pictures, gate, account)
    if pictures:
        pictures.note_changes(result.pictured, account)
    return result


def _unmeasured(saved: Baseline, series: list[Series], long: str) -> list[str]:
    """The baseline's series whose measurement the table lacks. A value of --by may be absent: machines stand idle."""
    measured = tuple({f"{one.keys.get(long, '')}, " for one in series})
    charted = {one.name for one in series}
    return [name for name in saved.series if name not in charted and not f"{name}, ".startswith(measured)]


def _images(table: Any, where: str, given: Any, account: Account) -> "GaugedImages | None":
    """Where the table's images are: as given, as the gauge drew them, or where it read them."""
    from flawlens.tables.gauged_images import GaugedImages

    require(not isinstance(given, str | Path) or Path(given).exists(), "--images", "a folder or a video", given)
    if given is None and isinstance(table, str | Path):
        drawn = Path(table).with_name("drawn")
        if output.earlier_summary(drawn.parent).get("drawn") is True and drawn.is_dir():
            given = drawn
    found = GaugedImages.of(table, where, given)
    if not found:
        account.add("--images would show the pictures behind the alarms.")
    return found


def _saved(given: Any, column: str) -> Baseline:
    require(isinstance(given, Charts | str | Path), "--baseline", "a whole number or a baseline.json", given)
    saved = given.baseline if isinstance(given, Charts) else stored.load(Path(given), "baseline", Baseline)
    if saved.column.casefold() != column.casefold():
        raise InputError(f"The baseline is of {saved.column}, not {column}. Give its --target and --sigma instead.")
    return saved


def _check(settings: Baseline, saved: Baseline | None, layout: Layout, asked: Asked) -> None:
    """Refuse an option that would have no effect."""
    kind = settings.kind
    idle = {} if kind == "ewma" else {"smoothing": asked.smoothing, "limits": asked.limits}
    if kind == "p":
        idle |= {"sigma": asked.sigma, "lsl": asked.lsl, "usl": asked.usl}
        require(asked.target is None or 0 < asked.target < 1, "--target", "a share between 0 and 1", asked.target)
    else:
        idle |= {"size": layout.size, "failure": layout.failure}
    if kind == "individuals":
        idle["subgroup"] = layout.subgroup
    if names := [f"--{name}" for name, value in idle.items() if value is not None]:
        raise InputError(f"{listing(names)} does not go with --kind {kind}.")
    if kind.startswith("xbar") and layout.subgroup is None:
        raise InputError(f"--kind {kind} needs --subgroup: the column that names each subgroup, or their size.")
    if saved and (saved.kind == "p") != (kind == "p"):
        raise InputError(f"The baseline is of --kind {saved.kind}, which cannot serve for {kind}.")


def _estimator(kind: str, sizes: Any) -> str:
    if sizes.max() < 2:
        return control.MOVING_RANGE
    by_range = kind == "xbar-r" or (kind != "xbar-s" and sizes.max() <= _LARGEST_RANGE)
    return control.RANGE if by_range else control.DEVIATION


def _screened(series: Series, kind: str, first: int) -> tuple[control.Points, Outliers]:
    """The first points, without the gross outliers that the limits leave out."""
    base = series.points.part(0, first)
    if not base.size.any():
        raise _NoLimitsError("the baseline has no reading.")
    if kind == "p":
        gross = screening.gross_shares(base.mean, base.size)
        return base._replace(size=np.where(gross, 0, base.size)), Outliers(np.flatnonzero(gross), left_out=True)
    inside = series.point_of < first
    readings, point_of = series.readings[inside], series.point_of[inside]
    gross = screening.gross(readings)
    left_out = screening.left_out(readings, gross)
    if left_out.any():
        base = control.points(np.where(left_out, np.nan, readings), point_of)
    return base, Outliers(np.unique(point_of[gross]), left_out=bool((left_out == gross).all()))


def _standard(base: control.Points, kind: str, asked: Asked, known: Standard | None) -> Standard:
    """The centre and sigma: as stated, else as saved, else from the `base` points alone."""
    given = {"centre": asked.target, "sigma": asked.sigma, "lsl": asked.lsl, "usl": asked.usl, "target": asked.target}
    stated: dict[str, Any] = {key: value for key, value in given.items() if value is not None}
    stated |= {"estimator": "stated", "freedom": None} if asked.sigma else {}
    stated |= {} if asked.target is None else {"readings": None}
    if known:
        return msgspec.structs.replace(known, **stated)
    centre, by = stated.get("centre", base.centre()), _estimator(kind, base.size)
    own = {"centre": centre, "readings": int(base.size.sum())}
    if kind == "p":
        own |= {"sigma": (centre * (1 - centre)) ** 0.5, "estimator": "binomial"}
    elif found := control.sigma(base, by):
        own |= {"sigma": found.value, "freedom": found.freedom, "estimator": control.ESTIMATORS[by]}
    elif not asked.sigma:
        raise _NoLimitsError("sigma takes two readings in a row, or two in a subgroup. State it with --sigma.")
    return Standard(**own | stated)


def _chart(
    series: Series, settings: Baseline, saved: Baseline | None, first: int | None, asked: Asked, account: Account
) -> Chart:
    data, kind, total, name = series.points, settings.kind, len(series.labels), series.name or settings.column
    if saved and series.name not in saved.series:
        has = listing(one or saved.column for one in saved.series)
        raise InputError(f"The baseline holds no limits for {name}, only for {has}.")
    if first and first > total:
        raise _NoLimitsError(f"it has {count(total, 'point')}, fewer than --baseline {first}.")
    if not data.size.any():
        raise _NoLimitsError("it has no reading.")
    settled = bool(saved) or (asked.target is not None and (kind == "p" or asked.sigma is not None))
    base, outliers = (
        (data, Outliers(np.zeros(0, int), left_out=False)) if settled else _screened(series, kind, first or total)
    )
    try:
        standard = _standard(base, kind, asked, saved.series[series.name] if saved else None)
        _require_spread(series, kind, standard)
    except _NoLimitsError as error:
        if not len(outliers.points):
            raise
        apart = listing((series.labels[at] for at in outliers.points.tolist()), 3)
        raise _NoLimitsError(
            f"it lies at quite another level at {series.labels.name} {apart}. Without those, {error}"
        ) from None
    lsl, usl = standard.lsl, standard.usl
    require(lsl is None or usl is None or lsl < usl, "--lsl", f"below --usl {usl}", lsl)
    if not standard.sigma:
        account.add(f"The baseline of {name} does not vary, so its limits lie on the centre line.", warning=True)
    elif kind == "p" and np.median(data.size) * min(standard.centre, 1 - standard.centre) < 5:
        account.add(f"A point of {name} expects under 5 failures or passes, so false alarms are commoner.", True)

    by = _estimator(kind, data.size[: first or total])
    if by == control.MOVING_RANGE and kind != "p" and data.size.max() > 1:
        by = _estimator(kind, data.size)
    elif by == control.MOVING_RANGE and kind.startswith("xbar"):
        account.add(f"Every subgroup of {name} holds one reading, so it is charted as individuals.", warning=True)
    centre, sigma, width, spread = standard.centre, standard.sigma, settings.width, None
    if kind == "p":
        track = control.shares(data, centre, width)
    elif kind == "ewma":
        track = control.ewma(data, centre, sigma, width, settings.smoothing, settings.limits == "steady")
    else:
        track, spread = control.means(data, centre, sigma, width), control.spreads(data, by, sigma, width)

    source = "saved" if saved else "stated" if settled else "baseline" if first and first < total else "trial"
    used = first or (0 if settled else total)
    stretches = {"baseline": (0, used), "since": (used, total)} if 0 < used < total else {"all": (0, total)}
    capabilities, withheld = dict[str, Capability](), []
    for title, (start, stop) in stretches.items() if (lsl, usl) != (None, None) else ():
        values, part = series.readings[(start <= series.point_of) & (series.point_of < stop)], data.part(start, stop)
        within = control.sigma(part, _estimator(kind, part.size))
        if ((start <= series.beyond) & (series.beyond < stop)).any():
            withheld.append(title)
        elif found := capability(values, within, lsl, usl, standard.target):
            capabilities[title] = found
        else:
            account.add(f"Points {start + 1:,} to {stop:,} of {name} show no spread, so they have no capability.")
    return Chart(
        series=series,
        name=name,
        kind=kind,
        standard=standard,
        limits_from=source,
        baseline=used,
        track=track,
        spread=spread,
        spread_by=by,
        capability=capabilities,
        withheld=withheld,
        outliers=outliers,
    )


def _require_spread(series: Series, kind: str, standard: Standard) -> None:
    if not standard.sigma and kind != "p" and (np.abs(series.readings - standard.centre) > 0).any():
        raise _NoLimitsError(
            "its estimate of sigma is 0, so any change would be an alarm. The gauge may be too coarse. "
            "State --sigma, or take a baseline whose readings vary."
        )
