"""The viewer at work, from file://."""

import csv
import json
import shutil
from urllib.parse import urlencode

import cv2
import numpy as np
import polars as pl
import pytest

import flawlens
from flawlens.detection import browsing
from flawlens.report import embedding
from tests.conftest import need
from tests.report import firefox, test_browser
from tests.report.conftest import LONG, name_of
from tests.report.test_browser import classifier_report, opened

pytestmark = pytest.mark.slow
browser = test_browser.browser

PER_PART = ("escapes", "escapes_without_luck", "false_rejects")


def view(**wanted):
    return f"#view?{urlencode(wanted)}"


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def tab_to(page, selector):
    for _ in range(200):
        if page.evaluate("selector => document.activeElement.matches(selector)", selector):
            return
        press(page, "Tab")
    pytest.fail(f"Tab does not reach {selector}")


def listed(page):
    return int(page.inner_text("#viewer .count").split()[0].replace("No", "0"))


def saved(page, selector):
    with page.expect_download() as download:
        page.press(selector, "Enter")
    return download.value.path()


def expected_figures(result):
    return result.counts | {name: getattr(result.sign_off.point, name).events for name in PER_PART}


def slider_figures(page):
    shown = page.eval_on_selector_all("[id^=tried-]", "all => all.map(one => [one.id, one.textContent])")
    return {name.removeprefix("tried-"): int(text.replace(",", "")) for name, text in shown}


def set_threshold(page, title, value):
    page.get_by_label(f"{title}: threshold").fill(str(value))
    press(page, "Enter")


@pytest.mark.parametrize("options", [{}, {"mode": "detection", "iou": 0.6}])
def test_the_sliders_figures_and_rows_are_those_of_a_rerun(browser, line, tmp_path, options):
    result = flawlens.explain(**line, **options, out=tmp_path)
    with opened(browser, tmp_path) as page:
        assert slider_figures(page) == expected_figures(result)
        assert "carries no bound" in page.inner_text("#viewer .slider")
        page.click("#viewer .by-class summary")
        for thresholds in ({"*": 0.05}, {"*": 0.75}, {"*": 0.6, "dent": 0.15, LONG: 0.9}):
            for name, value in thresholds.items():
                set_threshold(page, name.replace("*", "All classes"), value)
            rerun = flawlens.explain(**line | {"confidence": thresholds}, **options)
            assert slider_figures(page) == expected_figures(rerun)
            same = ["image", "x", "y", "outcome", "confidence", "dropped_confidence"]
            rows = pl.read_csv(saved(page, ".save-list"), schema_overrides={"dropped_confidence": float})
            assert rows.select(same).sort(same).rows() == rerun.defects.select(same).sort(same).rows()
        assert page.inner_text("#viewer .slider code").startswith("--confidence '")


def test_the_slider_ends_where_the_pages_predictions_do(browser, line, tmp_path, monkeypatch):
    monkeypatch.setattr(browsing, "_MOST_UNDER_THRESHOLD", 30)
    flawlens.explain(**line, out=tmp_path)
    with opened(browser, tmp_path, view(confidence_at=0.01)) as page:
        lowest = float(page.get_by_label("All classes: threshold").input_value())
        assert 0.05 < lowest < 0.5
        assert slider_figures(page) == expected_figures(flawlens.explain(**line | {"confidence": lowest}))


def test_on_the_tiles_the_slider_and_the_findings_agree_with_the_report(browser, tiles, explained):
    result, out = explained
    with opened(browser, out) as page:
        for place, finding in enumerate(result.findings, 1):
            page.get_by_label("Finding", exact=True).select_option(str(place))
            assert listed(page) == finding.failures
        set_threshold(page, "All classes", 0.63)
        assert slider_figures(page) == expected_figures(flawlens.explain(**tiles | {"confidence": 0.63}))


def test_every_count_leads_to_as_many_rows_and_back_works(browser, line_report):
    result, out = line_report
    with opened(browser, out) as page:
        follow_all = """links => links.map(link => {
            link.click();
            return [Number(link.textContent), parseInt(document.querySelector("#viewer .count").textContent)];
        })"""
        counts = page.eval_on_selector_all("#results a.show", follow_all)
        assert len(counts) > 20
        assert [stated for stated, _ in counts] == [shown for _, shown in counts]

        page.get_by_label("Remove").first.click()
        page.get_by_label("Outcome", exact=True).select_option(label="missed")
        page.get_by_label("Search").press_sequentially("lot-b DENT")
        found = len(result.defects.filter(outcome="missed", group="Lot-B", label="dent"))
        assert listed(page) == found > 0
        page.reload()
        assert listed(page) == found
        page.locator(".opener").first.click()
        page.wait_for_selector("#lightbox[open]")
        page.go_back()
        assert not page.is_visible("#lightbox")
        page.go_back()
        assert (listed(page), page.get_by_label("Search").input_value()) == (result.counts["missed"], "")


def test_a_list_is_sorted_printed_and_saved_with_text_as_text(browser, line_report):
    result, out = line_report
    with opened(browser, out, view(label="=1+1", _table=1)) as page:
        for _ in range(2):
            page.click("button[value='sort x']")
        with saved(page, ".save-list").open(encoding="utf-8-sig", newline="") as file:
            rows = list(csv.DictReader(file))
        wanted = result.defects.filter(label="=1+1")
        assert [float(row["x"]) for row in rows] == wanted["x"].sort(descending=True).to_list()
        assert {row["label"] for row in rows} == {"'=1+1"}
        assert {row["image"] for row in rows} == set(wanted["image"])
        page.emulate_media(media="print")
        page.evaluate("dispatchEvent(new Event('beforeprint'))")
        assert page.locator("#viewer tbody tr:visible").count() == len(wanted) > 24


def boxes(truth_file):
    truth = json.loads(truth_file.read_text(encoding="utf-8"))
    images = {image["id"]: image["file_name"] for image in truth["images"]}
    classes = {category["id"]: category["name"] for category in truth["categories"]}
    return {(images[one["image_id"]], classes[one["category_id"]], *one["bbox"]) for one in truth["annotations"]}


def first(result, outcome):
    """The image, classes and box of the first row that the viewer lists."""
    row = (
        result.defects.filter(outcome=outcome).sort("finding", nulls_last=True, maintain_order=True).row(0, named=True)
    )
    return row["image"], row["label"], row["predicted_label"], (row["x"], row["y"], row["width"], row["height"])


def test_marks_made_by_keyboard_alone_become_corrected_labels(browser, line, line_report, tmp_path):
    result, out = line_report
    with opened(browser, out, view(outcome="false_alarm")) as page:

        def mark_first(*keys):
            tab_to(page, ".opener")
            press(page, "Enter", *keys)
            page.wait_for_selector("#lightbox .marking [aria-pressed=true]")
            press(page, "Escape")
            page.wait_for_selector(".opener:focus")

        mark_first("m")
        for outcome in ("missed", "misclassified"):
            page.goto(page.url.split("#")[0] + view(outcome=outcome))
            page.reload()
            mark_first("w", "ArrowRight", "r")
        page.reload()
        assert page.inner_text(".save-marks") == "Save 5 marks"
        tab_to(page, ".save-marks")
        marks = shutil.copy(saved(page, ".save-marks"), tmp_path / "decisions.json")

    prepared = flawlens.prepare(line["images"], truth=line["truth"], decisions=marks, out=tmp_path / "new")
    assert prepared.corrections == {"added": 1, "removed": 1, "relabelled": 1, "moved": 0, "confirmed": 2}
    alarm, miss, misnamed = (first(result, outcome) for outcome in ("false_alarm", "missed", "misclassified"))
    before, after = boxes(line["truth"]), boxes(tmp_path / "new/truth.json")
    assert after - before == {(image, predicted, *box) for image, _, predicted, box in (alarm, misnamed)}
    assert before - after == {(image, label, *box) for image, label, _, box in (miss, misnamed)}


def test_a_label_is_moved_and_another_is_drawn(browser, line, line_report, tmp_path):
    with opened(browser, line_report[1], view(detail="low_confidence")) as page:
        page.locator(".opener").first.click()
        page.wait_for_selector("#lightbox[open]")
        assert page.locator("#lightbox path.dropped.own").count() == 1
        press(page, "w")
        page.get_by_label("Wrong label").select_option(label="Move it onto the prediction")
        press(page, "m")
        page.wait_for_selector(".stage.drawing")
        image = page.locator("#lightbox image").bounding_box()
        for share, action in ((0.25, page.mouse.down), (0.5, page.mouse.up)):
            page.mouse.move(image["x"] + share * image["width"], image["y"] + share * image["height"])
            action()
        page.get_by_label("Missing label").select_option(label="Add it as =1+1")
        name = page.inner_text("#lightbox .title")
        press(page, "Escape")
        marks = shutil.copy(saved(page, ".save-marks"), tmp_path / "decisions.json")
    prepared = flawlens.prepare(line["images"], truth=line["truth"], decisions=marks, out=tmp_path / "new")
    assert (prepared.corrections["moved"], prepared.corrections["added"]) == (1, 1)
    assert (name, "=1+1", 30, 30, 30, 30) in boxes(tmp_path / "new/truth.json")


def spread_on_screen(page):
    pixels = cv2.imdecode(np.frombuffer(page.locator("#lightbox .stage").screenshot(), np.uint8), cv2.IMREAD_GRAYSCALE)
    height, width = pixels.shape
    return pixels[height // 4 : -height // 4, width // 3 : -width // 3].std()


def test_on_a_phone_in_high_contrast_a_faint_flaw_can_be_seen(browser, line_report):
    with opened(browser, line_report[1], view(label=LONG), width=390, forced_colors="active") as page:
        page.locator(".opener").first.click()
        assert LONG in page.text_content("#lightbox[open] text.truth.own")
        assert page.eval_on_selector("#lightbox", "dialog => dialog.scrollWidth") <= 390
        key = page.eval_on_selector("#lightbox .key.truth", "key => getComputedStyle(key).borderTopColor")
        assert key == page.eval_on_selector("#lightbox path.truth", "line => getComputedStyle(line).stroke")
        press(page, "z", "h")
        page.wait_for_selector(".stage.zoomed.bare")
        plain = spread_on_screen(page)
        unstretched = page.eval_on_selector("#lightbox .stage", "stage => stage.style.getPropertyValue('--stretch')")
        press(page, "c")
        # Not wait_for_function: from its second look on it needs eval, which the page forbids.
        page.wait_for_selector(f"#lightbox .stage:not([style*='{unstretched}'])")
        assert int(page.input_value("[name=black]")) > 100
        assert spread_on_screen(page) > 5 * plain


#: Closes the lightbox, and goes on before the browser has drawn a frame, as a quick user on a busy machine does.
LEAVE_AND = """async (selector) => {
    const dialog = document.querySelector("#lightbox");
    dialog.querySelector("[value=leave]").click();
    for (let turn = 0; turn < 100; turn++) await null;
    if (dialog.open) throw new Error("It is still open.");
    const next = document.querySelector(selector);
    next.focus();
    next.click();
    await new Promise(resolve => dialog.addEventListener("close", () => setTimeout(resolve), {once: true}));
}"""


def test_what_is_done_right_after_closing_is_not_undone(browser, line_report):
    with opened(browser, line_report[1], view(outcome="missed")) as page:
        page.locator(".opener").first.click()
        page.wait_for_selector("#lightbox[open] .place:has-text('1 of')")
        page.evaluate(LEAVE_AND, ".tiles figure:nth-child(2) .opener")
        page.wait_for_selector("#lightbox[open] .place:has-text('2 of')")
        page.evaluate(LEAVE_AND, "#viewer .stretch")
        assert page.evaluate("document.activeElement.className") == "stretch"


def test_originals_are_used_where_they_can_be_reached(browser, line, tmp_path, monkeypatch):
    monkeypatch.setattr(embedding, "WHOLE_BYTES", 0)
    flawlens.explain(**line, out=tmp_path / "report")
    shutil.copytree(tmp_path / "report", tmp_path / "sent/elsewhere")
    for folder, note in (("report", "from its file"), ("sent/elsewhere", "only a crop")):
        with opened(browser, tmp_path / folder, view(image=name_of(50))) as page:
            page.locator(".opener").first.click()
            assert note in page.inner_text("#lightbox[open] .note")


def test_galleries_and_points_open_by_keyboard(browser, tmp_path):
    classifier_report(tmp_path, "audit")
    with opened(browser, tmp_path / "out") as page:
        for selector in ("#summary .pair", "[data-picture]"):
            tab_to(page, selector)
            press(page, "Enter", "ArrowRight")
            page.wait_for_selector("#lightbox .place:has-text('2 of')")
            assert page.locator("#lightbox .pane").count() == 2
            press(page, "Escape")
        assert listed(page) == 24


def test_in_a_notebooks_frame_links_filter_the_list(browser, line_report):
    result, _ = line_report
    page = browser.new_page()
    page.set_content(result._repr_html_())
    frame = page.frames[1]
    frame.click("#results .total a.show >> nth=1")
    assert listed(frame) == result.counts["missed"]
    page.close()


def test_firefox_slides_marks_and_saves(line, line_report, tmp_path):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    need(program, "Firefox")
    with firefox.started(program, tmp_path) as fox:
        fox.send("WebDriver:Navigate", url=(line_report[1] / "report.html").as_uri() + view(confidence_at=0.3))
        shown = fox.value("[...document.querySelectorAll('[id^=tried-]')].map(one => [one.id, one.textContent])")
        rerun = flawlens.explain(**line | {"confidence": 0.3})
        assert {name.removeprefix("tried-"): int(text) for name, text in shown} == expected_figures(rerun)
        fox.value("document.querySelector('.opener').focus()")
        fox.press("Enter", "w", "ArrowRight", "z", "c", "r")
        firefox.soon(lambda: fox.value("document.querySelector('.save-marks').textContent") == "Save 2 marks")
        assert fox.value("document.querySelector('[name=black]').valueAsNumber") > 100
        fox.press("Escape")
        fox.send("WebDriver:Refresh")
        fox.value("document.querySelector('.save-marks').click()")
        marks = tmp_path / "decisions.json"
        firefox.soon(lambda: marks.exists() and marks.stat().st_size)
    prepared = flawlens.prepare(line["images"], truth=line["truth"], decisions=marks, out=tmp_path / "new")
    assert (prepared.corrections["removed"], prepared.corrections["confirmed"]) == (1, 1)
