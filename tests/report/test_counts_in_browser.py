"""Every count that is a link lists as many rows as it says."""

import json

import numpy as np
import pytest

import flawlens
from tests.report.test_browser import browser, classifier_report, opened  # noqa: F401

pytestmark = pytest.mark.slow

FOLLOW_EACH = """() => [...document.querySelectorAll('a.show, a.figure')].filter(link => link.hash.startsWith('#view?')
        && link.getAttribute('href').startsWith('#')).map(link => {
    const [value, detail] = [link.querySelector('strong') ?? link, link.querySelector('small')];
    const said = value.textContent.includes('%') ? detail.textContent : value.textContent.split('→').at(-1);
    const number = text => Number(text.replaceAll(',', '').match(/\\d+/)?.[0] ?? 0);
    history.replaceState(null, '', link.hash);
    dispatchEvent(new Event('popstate'));
    return [link.hash, number(said), number(document.querySelector('#viewer .count').textContent)];
})"""


def followed(browser, out):  # noqa: F811
    with opened(browser, out) as page:
        links = page.evaluate(FOLLOW_EACH)
    assert [link for link in links if link[1] != link[2]] == []
    return " ".join(address for address, _, _ in links)


def test_in_explain(browser, line_report, explained):  # noqa: F811
    assert "part_outcome=false_reject&_per_part=1" in followed(browser, line_report[1])
    addresses = followed(browser, explained[1])
    assert "_rows=1.1.1" in addresses
    assert "findings=1" in addresses


def test_in_compare(browser, line, tmp_path):  # noqa: F811
    rng = np.random.default_rng(1)
    rescored = [row | {"score": rng.random()} for row in json.loads(line["predictions"].read_text())]
    flawlens.compare(**line, candidate=rescored, out=tmp_path)
    addresses = followed(browser, tmp_path)
    for column in ("old_part_outcome=escape", "old_part_outcome=false_reject", "change=new_false_alarm", "label=dent"):
        assert column in addresses


@pytest.mark.parametrize("command", ["audit", "train"])
def test_for_a_classifier(browser, tmp_path, command):  # noqa: F811
    classifier_report(tmp_path, command)
    assert "predicted_label=OK" in followed(browser, tmp_path / "out")


def test_the_threshold_chart_sets_the_slider(browser, line_report):  # noqa: F811
    with opened(browser, line_report[1]) as page:
        page.click('#sign-off a[href$="confidence_at=0.7"] rect')
        assert page.inner_text("#viewer .slider code") == "--confidence 0.7"
