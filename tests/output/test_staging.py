"""Results arrive whole or not at all, and take the place of nothing but earlier results."""

import itertools
import json
import os
import stat
import sys
import unicodedata
from pathlib import Path

import pytest

from flawlens import output
from flawlens.errors import InputError
from tests.folders import EARLIER, LATER, everything, fill, visible, write

POSIX = pytest.mark.skipif(sys.platform == "win32", reason="it needs POSIX links or permissions")
MINE = {"notes.txt": "mine", "overlays/1.jpg": "mine", ".flawlens-notes/a": "mine"}


def refused(out, files, cause, inputs=()):
    before = everything(out.parent)
    with pytest.raises(InputError, match=cause):
        write(out, files, inputs)
    assert everything(out.parent) == before


@pytest.fixture
def out(tmp_path):
    return write(tmp_path / "out", EARLIER)


def test_results_replace_all_earlier_ones_and_other_files_stay(out):
    fill(out, MINE | {"drawn/.DS_Store": "", "drawn/a/Thumbs.db": ""})
    write(out, LATER)
    assert visible(out) == LATER | {"notes.txt": "mine", "overlays/1.jpg": "mine"}
    assert {path.name for path in out.glob(".*")} == {".flawlens-results", ".flawlens-notes"}


def test_results_that_the_user_has_taken_away_are_not_missed(out):
    for name in ("report.html", "drawn/a/1.jpg"):
        (out / name).unlink()
    assert visible(write(out, LATER)) == LATER


@pytest.mark.parametrize("name", [*EARLIER, "defects.csv", "drawn/a/mine.jpg", "drawn/.hidden"])
def test_a_file_that_the_user_wrote_or_changed_stops_the_run(out, name):
    fill(out, {name: "OLD"})
    refused(out, LATER, f"{Path(name).name}.*Move it, or choose another --out")


def test_so_does_one_in_a_folder_that_would_go(out):
    (out / "drawn/empty").mkdir()
    refused(out, {"report.html": "new"}, "it holds drawn/empty")


@POSIX
@pytest.mark.parametrize("name", ["report.html", "drawn", "drawn/a", "drawn/2.jpg"])
@pytest.mark.parametrize("dangling", [False, True])
def test_a_link_is_the_users_even_where_it_leads_to_our_result(out, tmp_path, name, dangling):
    (out / name).rename(tmp_path / "moved")
    (out / name).symlink_to(tmp_path / ("absent" if dangling else "moved"))
    refused(out, LATER, "did not write")


@POSIX
def test_out_may_be_a_link_to_a_folder(out, tmp_path):
    (tmp_path / "link").symlink_to(out)
    write(tmp_path / "link", LATER)
    assert visible(out) == LATER
    (tmp_path / "broken").symlink_to(tmp_path / "absent")
    refused(tmp_path / "broken", LATER, "a link to nothing")


@pytest.mark.parametrize("source", ["report.html", "slices.csv", "drawn/../drawn/2.jpg", "drawn"])
def test_an_input_is_never_replaced_or_removed(out, source):
    refused(out, LATER, "replace this input", [None, str(out / source)])


@pytest.mark.parametrize(
    ("name", "cause"), [("out", "must be a folder"), ("out/drawn", "in the way"), ("out/report.html/a", "in the way")]
)
def test_what_is_in_the_way_stays(tmp_path, name, cause):
    refused(fill(tmp_path, {name: "mine"}) / "out", LATER, cause)


def test_a_record_reaches_nothing_outside_its_folder(out, tmp_path):
    fill(tmp_path, {"outside": "old"})
    record = json.loads((out / ".flawlens-results").read_text())
    record["files"] |= dict.fromkeys(["../outside", str(tmp_path / "outside")], record["files"]["report.html"])
    (out / ".flawlens-results").write_text(json.dumps(record))
    write(out, LATER)
    assert (tmp_path / "outside").read_text() == "old"


def test_records_of_format_1_are_read_and_later_ones_refused(tmp_path):
    digest = "cba06b5736faf67e54b07b561eae94395e774c517a7d910a54369e1263ccfbd4"  # of "old"
    record = {"schema": 1, "command": "explain", "files": {"slices.csv": digest}}
    out = fill(tmp_path / "out", {"slices.csv": "old", ".flawlens-results": json.dumps(record)})
    assert visible(write(out, LATER)) == LATER
    refused(fill(out, {".flawlens-results": '{"schema": 2}'}), EARLIER, "newer flawlens")
    refused(fill(out, {".flawlens-results": '{"sche'}), EARLIER, "did not write")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse or change such names")
def test_odd_names_survive_a_copy(tmp_path):
    out = write(tmp_path, {"drawn/é%41.jpg": "1", os.fsdecode(b"drawn/\xff.jpg"): "2"})
    (out / "drawn/é%41.jpg").rename(out / unicodedata.normalize("NFD", "drawn/é%41.jpg"))
    assert visible(write(out, LATER)) == LATER


@POSIX
def test_results_get_the_permissions_of_any_new_file(out, tmp_path):
    plain = fill(tmp_path / "plain", EARLIER)
    for name in ("report.html", "drawn", "drawn/2.jpg"):
        assert stat.S_IMODE((out / name).stat().st_mode) == stat.S_IMODE((plain / name).stat().st_mode)


@pytest.mark.parametrize("error", [KeyboardInterrupt, ZeroDivisionError])
def test_a_failed_run_leaves_no_trace(out, tmp_path, error):
    before = everything(tmp_path)
    for folder in (out, tmp_path / "deep" / "er"):
        with pytest.raises(error):
            write(folder, LATER, error=error)
    assert everything(tmp_path) == before


def test_an_interrupt_before_any_line_leaves_the_old_results_or_the_new(tmp_path):
    ends, before = [], sys.gettrace()
    for line in itertools.count():
        out, lines = write(tmp_path / str(line), EARLIER), itertools.count(-line)

        def trace(frame, event, _, lines=lines):
            if event == "line" and next(lines) == 0:
                raise KeyboardInterrupt
            return trace if frame.f_code.co_filename in (output.scratch.__file__, output.staging.__file__) else None

        sys.settrace(trace)
        try:
            write(out, LATER)
            break
        except KeyboardInterrupt:
            ends.append(visible(out))
        finally:
            sys.settrace(before)
    whole = ends.count(EARLIER)
    assert whole > 30
    assert ends[whole:] == [LATER] * (len(ends) - whole)


def failing_moves(patch, fails):
    calls, move = itertools.count(), Path.rename

    def rename(source, target):
        if fails(next(calls)):
            raise PermissionError(13, "Permission denied", str(source))
        return move(source, target)

    patch.setattr(Path, "rename", rename)


@pytest.mark.parametrize("move", range(11))
def test_a_move_that_fails_is_undone(out, monkeypatch, move):
    """As on Windows, when a table is open in Excel."""
    failing_moves(monkeypatch, lambda call: call == move)
    refused(out, LATER, "Permission denied")


def test_earlier_results_that_cannot_move_back_wait_for_the_next_run(out, monkeypatch):
    before = everything(out)
    with monkeypatch.context() as patch, pytest.raises(InputError):
        failing_moves(patch, lambda call: call >= 7)
        write(out, LATER)
    with pytest.raises(ZeroDivisionError):
        write(out, LATER, error=ZeroDivisionError)
    assert everything(out) == before
