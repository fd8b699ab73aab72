from datetime import datetime

import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import flawlens
from flawlens import InputError, output
from flawlens.options import ReaderOptions
from flawlens.tables.reading import read_table
from tests import writers
from tests.conftest import notes

CLEAN = (
    "image,lot,speed,shift,day\na.png,007,1.5,früh,2024-03-14\nb.png,008,1200.25,spät,2024-03-01\nc.png,009,,Nacht,\n"
)
EXPECTED = pl.DataFrame(
    {
        "image": ["a.png", "b.png", "c.png"],
        "lot": ["007", "008", "009"],
        "speed": [1.5, 1200.25, None],
        "shift": ["früh", "spät", "Nacht"],
        "day": [datetime(2024, 3, 14), datetime(2024, 3, 1), None],
    }
)
GERMAN = CLEAN.replace(",", ";").replace("1.5", "1,5").replace("1200.25", "1.200,25")


def read(tmp_path, text, encoding="utf-8", **options):
    (tmp_path / "t.csv").write_bytes(text.encode(encoding))
    return read_table(tmp_path / "t.csv", ReaderOptions(**options))


def dated(first, second):
    return CLEAN.replace("2024-03-14", first).replace("2024-03-01", second)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        GERMAN,
        "sep=;\n" + GERMAN,
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("1200.25", "1\u202f２００.25"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",,\n,,,,,,\n\n"),
        "Line 3, inspection log\n\n" + CLEAN,
        "Prüfbericht;;;;\nExport;14.03.2024;;;\n" + GERMAN,
        CLEAN.replace("1200.25", '"1,200.25"').replace(",,", ",N/A,"),
        dated("14.03.2024", "1.3.2024"),
        dated("3/14/24", "3/1/24"),
        dated("14 Mar 2024", "2024/03/01"),
        dated("2024-03-14T00:00:00Z", "2024-03-01 00:00"),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_csv_as_people_save_it(text, encoding, tmp_path):
    assert_frame_equal(read(tmp_path, text, encoding).frame, EXPECTED)


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        *(("cp1252", name) for name in ("Länge", "Größe", "Breite [µm]", "Épaisseur", "Tamaño", "Dimensão", "Længde")),
        ("cp1250", "Průměr"),
        ("cp1251", "Длина"),
        ("cp1254", "Dış çap"),
        ("cp932", "直径の寸法"),
        ("cp949", "길이"),
    ],
)
def test_one_word_among_numbers_shows_the_code_page(encoding, name, tmp_path):
    table = read(tmp_path, f"No;{name}\n" + "".join(f"{n};9,{n * 37}\n" for n in range(60)), encoding)
    assert table.frame.columns == ["No", name]
    assert "--encoding" in table.notes[0]


def test_an_encoding_is_said_only_if_guessed_and_can_be_named(tmp_path):
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le"):
        assert read(tmp_path, CLEAN, encoding).notes == []
    assert read(tmp_path, "a,b\n1,2\n").notes == []
    assert_frame_equal(
        read_table(writers.save(tmp_path / "x.csv", CLEAN), ReaderOptions(encoding="utf-8")).frame, EXPECTED
    )
    (tmp_path / "t.csv").write_bytes(CLEAN.encode("cp1252"))
    assert_frame_equal(read_table(tmp_path / "t.csv", ReaderOptions(encoding="cp1252")).frame, EXPECTED)


def test_workbooks_parquet_and_frames(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        book.add_worksheet("About").write("A1", "Notes")
        book.add_worksheet("Log").write("B1", "Inspection log")
        EXPECTED.write_excel(book, "Log", position="B3")
    EXPECTED.write_parquet(tmp_path / "t.parquet")
    frame = pd.DataFrame(EXPECTED.to_dict(as_series=False))
    for source in (tmp_path / "t.xlsx", tmp_path / "t.parquet", frame, frame.set_index("image"), EXPECTED.lazy()):
        assert_frame_equal(read_table(source, ReaderOptions()).frame, EXPECTED)


@pytest.mark.parametrize(
    ("text", "cause", "option", "value"),
    [
        ('a,b\nx,"1,200"\ny,950\n', "--decimal", {"decimal": "."}, 1200),
        ('b\n"1,200"\n950\n', "--decimal", {"decimal": "."}, 1200),
        ("a;b\nx;1.200\ny;950\n", "--decimal", {"decimal": "."}, 1.2),
        ("a,b\nx,01/02/2024\ny,03/04/2024\n", "--date-order", {"date_order": "month"}, datetime(2024, 1, 2)),
    ],
)
def test_what_is_ambiguous_names_its_flag(text, cause, option, value, tmp_path):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)
    assert read(tmp_path, text, **option).frame["b"][0] == value


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no rows"),
        ("a,b\n" + "x,1,5\n" * 9, "more cells than the header"),
        ("a,b,\n" + "x,1,\n" * 9 + "y,1,5\n", "row 11"),
        ("a,b\n" + "1,fine\n" * 9 + "2,bent, badly\n", "more cells than the header"),
        ("a,b\n" + "x,1\n" * 9 + "y,1,5\n", "more cells than the header"),
        ("a,b\n" + "".join(f"x,{n}.5\n" for n in range(20)) + "y,broken\n", "also 'broken'"),
        ('a,b\nx,"1\ny,2\n', "t.csv"),
    ],
)
def test_faulty_tables_are_refused(text, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)


@given(st.lists(st.text("=+-@'\"a,;é\n", min_size=1).map(lambda text: f"{text.strip()}z"), min_size=1, max_size=5))
def test_our_own_csv_reads_back_whole(tmp_path_factory, texts):
    path, table = tmp_path_factory.getbasetemp() / "own.csv", pl.DataFrame({"text": texts, "size": 1, "share": 0.5})
    output.write_csv(path, table)
    assert read_table(path, ReaderOptions(encoding="utf-8")).frame.rows() == table.rows()


@pytest.mark.parametrize("negative", ["(1.25)", "1.25-", "−1.25", "–1.25", "-1.25"])
@pytest.mark.parametrize("mark", ".,")
def test_negatives_in_each_spelling(negative, mark, tmp_path):
    text = f"step;offset\n(1);0.5\n(2);{negative}\n(3);#WERT!\n".replace(".", mark)
    assert read(tmp_path, text).frame.rows() == [("(1)", 0.5), ("(2)", -1.25), ("(3)", None)]


def test_metadata_joins_by_whichever_column_names_the_images(labels, images):
    names = [f"D:\\line\\PART {at}.JPG" for at in (3, 2, 1, 0, 9)]
    table = pl.DataFrame({"size": [30, 20, 10, 0, 90], "Datei": names})
    result = flawlens.measure(images, writers.coco_content(labels), metadata=table)
    assert result.defects["meta_size"].to_list()[::3] == [0, 10, 20, 30, None]
    assert "2 images without a row" in notes(result)
    assert "PART 9" in notes(result)
    with pytest.raises(InputError, match="2 rows that differ in meta_size"):
        flawlens.measure(
            images,
            writers.coco_content(labels),
            metadata=pl.concat([table, table.with_columns(size=pl.col("size") + 1)]),
        )
    with pytest.raises(InputError, match="none of its columns"):
        flawlens.measure(images, writers.coco_content(labels), metadata=table.with_columns(Datei=pl.lit("x")))


def test_odd_pandas_columns():
    frame = pd.DataFrame(
        {
            "band": pd.cut([1, 9], [0, 5, 10]),
            "flag": pd.array([True, None], dtype="boolean"),
            "mixed": [1.5, "n/a"],
            "wait": pd.to_timedelta([90, 30], unit="s"),
        }
    )
    assert read_table(frame, ReaderOptions()).frame.rows() == [("(0, 5]", True, 1.5, 90), ("(5, 10]", None, None, 30)]
