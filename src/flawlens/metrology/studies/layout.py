"""From a table, long or wide, to a row per reading with its part, operator and reference."""

import re
from dataclasses import dataclass

import polars as pl

from flawlens.arguments import require
from flawlens.errors import InputError
from flawlens.notes import Account
from flawlens.tables import roles, vocabulary
from flawlens.tables.columns import listed_names
from flawlens.tables.table import Table
from flawlens.words import count, listing

OPERATOR = r"operators?|appraisers?|inspectors?|pr[üu]e?fer"  #: what their column is called

_FIELDS = {"{part}": "(?P<part>.+)", "{operator}": "(?P<operator>[^/]+?)", "{trial}": "[^/]+?", "*": ".*?"}
_NUMBERED_HEADER = re.compile(r"(.*?)(?:[\s_.-]+(?:trial|run|rep(?:eat)?))?[\s_.-]*\d+", re.IGNORECASE)
_OPERATOR_HEADER = re.compile(rf"({OPERATOR}|op|app)[\s_.-]*(\d+|[a-z])|({OPERATOR})[\s_.-]+[^\W\d]+", re.IGNORECASE)
_PART_HEADER = re.compile(r"(part|teil)[\s_.#-]*\d+", re.IGNORECASE)
_STATISTIC = r"(?i)^\s*(averages?|avg|means?|x[ -]?bar|ranges?|totals?|mittelwert|spannweite)[.:]?\s*$"
_TRIAL = r"(trial|repeat|replicate)s?[ _#.-]*(no|nr|number)?\.?"
_RARE = 0.15  # of the busiest operator's readings
_APART = 6  # standard deviations
_MOST_UNNAMED = 0.5  # of the rows, with no part or operator


@dataclass(frozen=True, kw_only=True)
class StudyColumns:
    """What the user says of the table's columns."""

    column: str | None
    part: str | None
    operator: str | None
    reference: str | float | None
    names: str | None


def value_columns(table: Table, given: str | None) -> list[str]:
    if given:
        return list(dict.fromkeys(table.column(name, "--column") for name in listed_names(table.frame, given)))
    found = roles.value_column(table.frame)
    if found is None:
        raise InputError(f"{table.where}: name the readings with --column: {listing(table.frame.columns, 12)}.")
    return [found]


def without_statistics(table: Table, account: Account) -> Table:
    """A form has rows such as Average and Range under each operator's trials."""
    texts = table.frame.select(pl.selectors.string()).columns
    for name in (name for name in texts if name != roles.measurement_column(table.frame)):
        labels = table.frame[name]
        is_statistic = labels.str.contains(_STATISTIC).fill_null(False)
        if 0 < is_statistic.sum() <= len(labels) / 2:
            called = listing(labels.filter(is_statistic).unique(maintain_order=True))
            account.add(f"The rows whose {name} is {called} are no readings, and are left out.")
            table = table._replace(frame=table.frame.filter(~is_statistic))
    return table


def long_rows(table: Table, columns: list[str], given: StudyColumns, account: Account) -> pl.DataFrame:
    """`row`, `header`, and of `part`, `operator`, `reference` and `image` those that are known; row after row."""
    by_row = pl.DataFrame({"row": pl.int_range(len(table.frame), eager=True)})
    by_row = by_row.with_columns(_role_columns(table, columns, given))
    by_row = by_row.with_columns(_filled_down(by_row[role], account) for role in ("part", "operator") if role in by_row)
    by_header = pl.DataFrame({"header": columns})
    if len(columns) > 1:
        by_header = by_header.with_columns(_header_fields(table, columns, given, account))
    elif given.names:
        fields = _fields(_as_text(table.frame[table.column(given.part or "part", "--part")]), given.names, table)
        by_row = by_row.drop("part", strict=False)
        _require_once(by_row, fields)
        by_row = by_row.with_columns(fields)
    _require_once(by_row, by_header)
    if len(columns) > 1 and "part" not in (*by_row.columns, *by_header.columns):
        by_row = _rows_as_parts(by_row, table, account)
    return by_row.join(by_header, how="cross", maintain_order="left_right")


def _role_columns(table: Table, columns: list[str], given: StudyColumns) -> list[pl.Series]:
    wanted = {"part": given.part, "operator": given.operator}
    names = {role: table.column(name, f"--{role}") for role, name in wanted.items() if name}
    if given.reference is not None and _reference_value(table, given.reference) is None:
        names["reference"] = table.column(str(given.reference), "--reference")
    for role, name in names.items():
        if name in columns or (role != "operator" and name == names.get("operator")):
            raise InputError(f"{table.where}: {name} is given for two things. Each needs a column of its own.")
    if image := roles.image_column(table.frame):
        names["image"] = image
    found = [_as_text(table.frame[name]).alias(role) for role, name in names.items()]
    if given.reference is not None and "reference" not in names:
        found.append(pl.Series("reference", [str(_reference_value(table, given.reference))] * len(table.frame)))
    return found


def _filled_down(names: pl.Series, account: Account) -> pl.Series:
    """A form names each block of rows once, as merged cells do. Other gaps stay, since they may be anyone's."""
    if not 2 <= names.count() < len(names):
        return names
    block, rest = divmod(len(names), names.count())
    if rest or names.gather_every(block).has_nulls():
        return names
    account.add(f"Each {names.name} is named once for {block} rows, and is taken to hold for them all.")
    return names.fill_null(strategy="forward")


def _reference_value(table: Table, given: str | float) -> float | None:
    """The known size, unless --reference names a column."""
    if isinstance(given, str) and given in table.frame:
        return None
    try:
        value = float(given)
    except ValueError:
        return None
    require(abs(value) < 1e100, "--reference", "a number or a column", given)
    return value


def _as_text(column: pl.Series) -> pl.Series:
    """As a user would type it: 2 for 2.0, and nothing for an empty cell."""
    if column.dtype.is_nested():
        raise InputError(f"The column {column.name} holds no plain values.")
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return column.cast(pl.String).str.strip_chars().replace("", None)


def cells(table: Table, rows: pl.DataFrame, columns: list[str]) -> pl.Series:
    """The text of each long row's cell."""
    stacked = pl.concat([_as_text(table.frame[name]).alias("rating") for name in columns])
    place = rows["header"].replace_strict(columns, range(len(columns)), return_dtype=pl.Int64)
    return stacked.gather(place * len(table.frame) + rows["row"])


def _header_fields(table: Table, columns: list[str], given: StudyColumns, account: Account) -> pl.DataFrame:
    """What the columns of a wide table stand for. Numbered ones are trials, of one operator or of several."""
    if given.names:
        return _fields(pl.Series(columns), given.names, table)
    for role, header in (("operator", _OPERATOR_HEADER), ("part", _PART_HEADER)):
        if not getattr(given, role) and all(map(header.fullmatch, columns)):
            account.add(f"{listing(columns)} are taken as {role}s (--names says otherwise).")
            return pl.DataFrame({role: columns})
    matches = [_NUMBERED_HEADER.fullmatch(name) for name in columns]
    stems = [match[1] for match in matches if match]
    is_numbered = len(stems) == len(columns)
    if (given.operator or (is_numbered and len(set(stems)) == 1)) and not _lie_apart(table.frame[columns]):
        account.add(f"{listing(columns)} are taken as repeats (--names says otherwise).")
        return pl.DataFrame()
    if is_numbered and not given.operator and 1 < len(set(stems)) <= len(columns) / 2:
        account.add(f"{listing(columns)} are taken as trials of the operators {listing(dict.fromkeys(stems))}.")
        return pl.DataFrame({"operator": stems})
    raise InputError(
        f'{table.where}: say what the columns {listing(columns)} stand for: --names "{{operator}}", "{{trial}}" or '
        '"{part}". Unlike characteristics take a run each.'
    )


def _lie_apart(frame: pl.DataFrame) -> bool:
    """Whether a column is off the first by far more than that offset varies, as a width is off a length."""
    columns = frame.select(pl.selectors.numeric().cast(float).fill_nan(None)).get_columns()
    offsets = [(other - columns[0]).drop_nulls().to_numpy() for other in columns[1:]]
    return any(len(offset) > 4 and abs(offset.mean()) > _APART * offset.std() for offset in offsets)


def _fields(names: pl.Series, pattern: str, table: Table) -> pl.DataFrame:
    """The part and the operator that a pattern such as {part}_{trial} finds in each name."""
    pieces = re.split(r"(\{\w*\}|\*)", pattern)
    fields = [piece for piece in pieces if piece.startswith("{")]
    is_sound = bool(fields) and set(fields) <= set(_FIELDS) and len(set(fields)) == len(fields)
    require(is_sound, "--names", "made of {part}, {operator} and {trial}, each at most once", pattern)
    meanings = _FIELDS | ({"{trial}": r"\d+"} if "}{trial}" in pattern else {})
    regex = re.compile("".join(meanings.get(piece, re.escape(piece)) for piece in pieces), re.IGNORECASE)
    matches = {name: regex.fullmatch(name) for name in names.drop_nulls().unique(maintain_order=True)}
    unfitting = [name for name, match in matches.items() if not match]
    if unfitting:
        raise InputError(f"{table.where}: --names {pattern} does not fit {listing(unfitting, 3)}.")
    found = {role: {name: match[role] for name, match in matches.items() if match} for role in regex.groupindex}
    return pl.DataFrame({role: names.replace_strict(of_name, default=None) for role, of_name in found.items()})


def _require_once(one: pl.DataFrame, other: pl.DataFrame) -> None:
    for role in set(one.columns) & set(other.columns):
        raise InputError(f"Both --{role} and --names give the {role}. Keep one.")


def _rows_as_parts(by_row: pl.DataFrame, table: Table, account: Account) -> pl.DataFrame:
    if "operator" in by_row or vocabulary.first_called(table.frame.columns, _TRIAL):
        raise InputError(f'{table.where}: name the parts with --part or, if each has a column, --names "{{part}}".')
    if named := vocabulary.first_called(table.frame.columns, vocabulary.PART, "parts"):
        raise InputError(f"{table.where}: name the parts, as with --part {named}.")
    account.add("Each row is taken as one part (--part names them).")
    return by_row.with_columns(part=(pl.col("row") + 1).cast(pl.String))


def named_rows(rows: pl.DataFrame, where: str, account: Account) -> pl.DataFrame:
    """Less those with no part or no operator, which cannot be placed. Names that differ in case or spaces are one."""
    for role in (role for role in ("part", "operator") if role in rows):
        unnamed = rows[role].null_count()
        if unnamed > _MOST_UNNAMED * len(rows):
            raise InputError(f"{where}: {unnamed:,} of {len(rows):,} readings have no {role}. Fill it in on every row.")
        if unnamed:
            account.add(f"{count(unnamed, 'reading')} with no {role} left out.", warning=True)
        rows = rows.drop_nulls(role).with_columns(one_spelling(pl.col(role)))
    if "operator" in rows:
        readings = rows["operator"].value_counts(sort=True)
        rare = readings.filter(pl.col("count") < _RARE * pl.col("count").max())["operator"]
        account.name(rare.to_list(), "operator", "with far fewer readings than another, and perhaps misspelt")
    return rows


def one_spelling(text: pl.Expr) -> pl.Expr:
    """Each name as it is first written."""
    return text.first().over(text.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"[\s\x00]+", ""))
