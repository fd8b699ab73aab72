"""From a table to the control charts of its series, and the pictures behind them."""

from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import msgspec
import polars as pl

from flawlens import output
from flawlens.arguments import require
from flawlens.errors import InputError
from flawlens.inputs import FilePath, ImagesLike, ReadingsLike
from flawlens.monitoring import points
from flawlens.monitoring.baseline import Baseline
from flawlens.monitoring.charted_series import ChartedSeries, LimitsSource
from flawlens.monitoring.limits import LimitSetter, NoLimitsError
from flawlens.monitoring.options import ChartOptions
from flawlens.monitoring.points import ChartColumns, Series
from flawlens.monitoring.result import Charts
from flawlens.notes import Account
from flawlens.options import ReaderOptions
from flawlens.output import stored
from flawlens.tables import readings, roles, specifications
from flawlens.tables.reading import Table
from flawlens.words import count, listing

if TYPE_CHECKING:
    from flawlens.tables.gauged_images import GaugedImages

#: A number of first points, a baseline.json, or an earlier result.
BaselineLike: TypeAlias = int | FilePath | Charts

_FEW_POINTS = 20  # for limits


def build(
    source: ReadingsLike,
    layout: ChartColumns,
    given: ChartOptions,
    *,
    baseline: BaselineLike | None,
    images: ImagesLike | None,
    gated: bool,
    options: ReaderOptions,
) -> Charts:
    account = Account()
    specified = given.specified
    source = specifications.in_folder(source)
    table = readings.read(source, options, account, column=layout.column or "")
    charted = points.columns_of(table, layout, {*specified.listed, *specified.lsl.by_name, *specified.usl.by_name})
    column = ", ".join(name for columns in charted for name in columns)
    first_points = _first_points(baseline)
    are_apart = len(charted) > 1 or layout.each
    saved = None if baseline is None or first_points else _saved(baseline, column, are_apart)
    settings = given.settings(column, saved, layout)

    series = list(points.split(table, charted, layout, settings.kind == "p", account))
    _require_one_characteristic(given, series)
    specified.check(series, account)
    measurement_column = roles.measurement_column(table.frame)
    _note_missing(series, account)
    setter = LimitSetter(settings=settings, given=given, saved=saved, first_points=first_points, account=account)
    charts, skipped = _chart_each(series, setter, table)
    if saved and measurement_column and not layout.measurement:
        skipped |= _unmeasured(saved, series, measurement_column)
    _note_weak_limits(charts, skipped, setter)
    account.notes[:] = dict.fromkeys(account.notes)

    standards = {chart.series.name: chart.standard for chart in charts}
    result = Charts(
        series=charts,
        settings=settings,
        baseline=saved or msgspec.structs.replace(settings, series=standards),
        set_on_purpose=bool(first_points) or all(chart.limits_from is LimitsSource.STATED for chart in charts),
        skipped=list(skipped),
        source=Path(table.where).name,
        images=_images(source, table, series, images, account),
        gated=gated,
        account=account,
    )
    if result.images:
        result.images.note_changes(result.pictured, account)
    return result


def _first_points(baseline: BaselineLike | None) -> int | None:
    first = None if baseline is None else points.whole_number(baseline)
    require(first is None or first >= 2, "--baseline", "2 or more points, or a baseline.json", baseline)
    return first


def _saved(baseline: BaselineLike, column: str, are_apart: bool) -> Baseline:
    if isinstance(baseline, Charts):
        saved = baseline.baseline
    else:
        require(isinstance(baseline, str | Path), "--baseline", "a whole number or a baseline.json", baseline)
        saved = stored.load(Path(str(baseline)), "baseline", Baseline)
    are_among = are_apart and set(column.split(", ")) <= set(saved.column.split(", "))
    if saved.column.casefold() != column.casefold() and not are_among:
        raise InputError(f"The baseline is of {saved.column}, not {column}. Give its --target and --sigma instead.")
    return saved


def _require_one_characteristic(given: ChartOptions, series: list[Series]) -> None:
    """Where the user states figures, which are those of one."""
    flags = [f"--{name}" for name in given.given("target", "sigma")]
    measurements = dict.fromkeys(own.characteristic for own in series)
    if flags and len(measurements) > 1:
        names = listing(measurements)
        raise InputError(f"{listing(flags)} cannot hold for {names} alike. Choose one with --measurement or --column.")


def _note_missing(series: list[Series], account: Account) -> None:
    missing = pl.concat(own.missing for own in series)
    if len(missing):
        statuses = missing.drop_nulls().unique(maintain_order=True)
        reasons = f" ({listing(statuses, 3)})" if len(statuses) else ""
        account.add(f"{count(len(missing), 'reading')} missing{reasons}, and passed over.", warning=True)


def _chart_each(series: list[Series], setter: LimitSetter, table: Table) -> tuple[list[ChartedSeries], dict[str, str]]:
    """The charts, and by its name why each other series has none."""
    charts = []
    skipped = {}
    for own in series:
        try:
            charts.append(setter.chart(own))
        except NoLimitsError as error:
            skipped[own.name] = f"{setter.name(own)}: {error}"
    if not charts:
        raise InputError(f"{table.where}, {next(iter(skipped.values()))}")
    return charts, skipped


def _unmeasured(saved: Baseline, series: list[Series], measurement_column: str) -> dict[str, str]:
    """The baseline's series whose measurement the table lacks. A value of --by may be absent: machines stand idle."""
    measured = tuple({f"{own.keys.get(measurement_column, '')}, " for own in series})
    charted = {own.name for own in series}
    lacking = [name for name in saved.series if name not in charted and not f"{name}, ".startswith(measured)]
    return {name: f"{name}: only the baseline holds it." for name in lacking}


def _note_weak_limits(charts: list[ChartedSeries], skipped: dict[str, str], setter: LimitSetter) -> None:
    for reason in skipped.values():
        setter.account.add(f"No chart of {reason}", warning=True)
    rough = [chart.name for chart in charts if 0 < chart.baseline < _FEW_POINTS]
    if rough and not setter.given.sigma:
        text = f"Limits from under {_FEW_POINTS} points are rough, as for {listing(rough, 3)}."
        setter.account.add(text, warning=True)


def _images(
    source: ReadingsLike, table: Table, series: list[Series], given: ImagesLike | None, account: Account
) -> "GaugedImages | None":
    """Where the table's images are: as given, as the gauge drew them, or where it read them."""
    require(not isinstance(given, str | Path) or Path(given).exists(), "--images", "a folder or a video", given)
    if all(own.images is None for own in series):
        if given is not None:
            raise InputError(f"{table.where}: --images needs a column called image, with each row's file name.")
        return None
    from flawlens.tables.gauged_images import GaugedImages

    found = GaugedImages.of(source, Path(table.where).name, _drawn_beside(source) if given is None else given)
    if not found:
        account.add("--images would show the pictures behind the alarms.")
    return found


def _drawn_beside(source: ReadingsLike) -> Path | None:
    """The folder that `gauge --draw` wrote with this table."""
    if not isinstance(source, str | Path):
        return None
    drawn = Path(source).with_name("drawn")
    was_drawn = output.earlier_summary(drawn.parent).get("drawn") is True
    return drawn if was_drawn and drawn.is_dir() else None
