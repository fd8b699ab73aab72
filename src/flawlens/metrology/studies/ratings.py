"""The ratings of an attribute study: in one spelling, with a reference for each part, and a model's beside them."""

from pathlib import Path

import polars as pl

from flawlens.errors import InputError
from flawlens.imaging.names import Index
from flawlens.labels.good_classes import sounds_good
from flawlens.metrology.studies.appraisals import UNDECIDED
from flawlens.metrology.studies.layout import one_spelling
from flawlens.notes import Account
from flawlens.options import ReaderOptions
from flawlens.tables import specifications
from flawlens.tables.reading import Table, read_table
from flawlens.words import listing

MODEL = "model"
_MOST_CATEGORIES = 50


def tidied(rows: pl.DataFrame, where: str, account: Account) -> pl.DataFrame:
    if "reference" in rows:
        both = pl.DataFrame({"text": pl.concat([rows["reference"], rows["rating"]])})
        spelt = both.select(one_spelling(pl.col("text"))).to_series()
        rows = rows.with_columns(reference=spelt[: len(rows)], rating=spelt[len(rows) :])
        rows = _with_part_references(rows, where, account)
    rows = rows.with_columns(one_spelling(pl.col("rating")))
    if rows["rating"].n_unique() > _MOST_CATEGORIES:
        raise InputError(f"{where}: there are {rows['rating'].n_unique():,} different ratings, which are no verdicts.")
    return rows


def _with_part_references(rows: pl.DataFrame, where: str, account: Account) -> pl.DataFrame:
    """A part's reference may be written on one of its rows alone."""
    stated = pl.col("reference").drop_nulls()
    torn = rows.filter(stated.n_unique().over("part") > 1)["part"].unique(maintain_order=True)
    if len(torn):
        swapped = "operator" in rows and rows["operator"].n_unique() > rows["part"].n_unique()
        hint = "The part and operator columns look swapped." if swapped else "Give each part one."
        raise InputError(f"{where}: part {listing(torn, 3)} has several references. {hint}")
    rows = rows.with_columns(reference=stated.first().over("part"))
    references = rows["reference"].drop_nulls().unique().sort()
    ratings = rows["rating"].unique().sort()
    if not references.is_in(ratings.implode()).any():
        raise InputError(
            f"{where}: the ratings are {listing(ratings)}, and the references {listing(references) or 'empty'}. "
            "Write both in the same words."
        )
    lacking = rows.filter(pl.col("reference").is_null())["part"].unique(maintain_order=True)
    account.name(lacking.to_list(), "part", "with no reference")
    return rows


def _categories(rows: pl.DataFrame) -> list[str]:
    columns = [rows[name] for name in ("rating", "reference") if name in rows]
    return sorted(pl.concat(columns).drop_nulls().unique())


def good_rating(rows: pl.DataFrame, stated: str | None, account: Account) -> str | None:
    categories = _categories(rows)
    if stated is None:
        sounding = [name for name in categories if sounds_good(name)]
        if len(sounding) != 1:
            return None
        account.add(f"{sounding[0]} is taken as the rating that passes (--good names another).")
        return sounding[0]
    for name in categories:
        if name.lower() == str(stated).strip().lower():
            return name
    raise InputError(f"--good must be one of the ratings, {listing(categories)}; not {stated}.")


def with_model(
    rows: pl.DataFrame, source: object, good: str | None, options: ReaderOptions, account: Account
) -> pl.DataFrame:
    """The model rates each image once, so a part's images are its trials."""
    table = read_table(specifications.in_folder(getattr(source, "images", source), "images.csv"), options)
    if not {"image", "predicted_label"} <= set(table.frame.columns):
        raise InputError(f"{table.where}: --model takes the images.csv that predict writes for a classifier.")
    if "operator" not in rows:
        rows = rows.with_columns(operator=pl.lit("appraiser"))
    if MODEL in rows["operator"]:
        raise InputError(f"An appraiser is called {MODEL} already. Rename that one.")
    key = "image" if "image" in rows else "part"
    shown = rows.drop_nulls(key).unique(key, keep="first", maintain_order=True)
    index = Index(table.frame["image"].cast(pl.String).fill_null(""))
    places = pl.Series([index.find(name, table.where) for name in shown[key]], dtype=pl.Int64)
    if not places.count():
        raise InputError(
            f"{table.where}: none of its images is called as the study's {key}s are, such as {shown[key].first()!s}. "
            "Give the study a column called image, with each part's file name."
        )
    account.name(shown[key].filter(places.is_null()).to_list(), key, f"not in {Path(table.where).name}")
    ratings = _in_study_words(table, _categories(rows), good).gather(places)
    return pl.concat([rows, shown.with_columns(operator=pl.lit(MODEL), rating=ratings).drop_nulls("rating")])


def _in_study_words(table: Table, categories: list[str], good: str | None) -> pl.Series:
    """The model's classes if the study uses them, and else its verdicts as the study's good and bad."""
    frame = table.frame
    classes = frame["predicted_label"].cast(pl.String)
    words = {name.lower(): name for name in categories}
    verdicts = frame["verdict"] if "verdict" in frame else pl.repeat("", len(frame), eager=True)
    bad = [name for name in categories if name != good]
    if classes.str.to_lowercase().is_in(list(words)).all():
        ratings = classes.str.to_lowercase().replace(words)
    elif good is not None and len(bad) == 1 and "verdict" in frame:
        ratings = verdicts.replace({"pass": good, "reject": bad[0]})
    else:
        raise InputError(
            f"{table.where}: the model says {listing(classes.unique().sort())}, and the study {listing(categories)}. "
            "Use the same words or, for a study of good and bad alone, name the good one with --good."
        )
    return ratings.set(verdicts == UNDECIDED, UNDECIDED)
