"""The manual's examples run, its links resolve, and its reference tables agree with the code."""

import re
from pathlib import Path

import pytest

from flawlens.features.catalogue import FEATURES
from flawlens.features.image import NAMES
from flawlens.imaging.steps.chain import STEPS, settings
from tests import examples

DOCS = Path(__file__).resolve().parents[1] / "docs"
MARKDOWN = [*DOCS.parent.glob("*.md"), *DOCS.glob("*.md")]


def page(name):
    return (DOCS / name).read_text(encoding="utf-8")


def with_examples():
    for path in sorted(DOCS.glob("*.md")):
        if re.search("```(sh|python)", page(path.name)):
            yield pytest.param(path.name, marks=[] if path.name == "explain.md" else [pytest.mark.slow])


@pytest.mark.parametrize("name", list(with_examples()))
def test_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples.run(page(name))


def prose(path):
    return re.sub(r"```.*?```", "", path.read_text(encoding="utf-8"), flags=re.DOTALL)


def anchors(path):
    """As GitHub makes them of the headings."""
    headings = re.findall(r"^#+ (.+)", prose(path), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(path):
    for target in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(path)):
        file, _, anchor = target.partition("#")
        yield (path.parent / file).resolve() if file else path, anchor


def test_every_link_anchor_and_picture_resolves():
    broken = [
        f"{path.name}: {target.name}#{anchor}"
        for path in MARKDOWN
        for target, anchor in links(path)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert not broken, "\n".join(broken)


def test_every_page_and_picture_is_linked():
    linked = {target for path in MARKDOWN for target, _ in links(path) if target != path}
    assert {*DOCS.glob("*.md"), *DOCS.glob("pictures/*")} - linked == set()


def test_the_catalogue_the_table_and_the_page_agree():
    assert set(NAMES[4:]) == set(FEATURES)
    rows = {line.split("`")[1]: line for line in page("characteristics.md").splitlines() if line.startswith("| `")}
    assert rows.keys() == FEATURES.keys()
    assert all(feature.definition in rows[name] and feature.title in rows[name] for name, feature in FEATURES.items())


def test_every_step_is_listed_with_its_defaults():
    for name, step in STEPS.items():
        defaults = {key: "..." if one.default is one.empty else one.default for key, one in settings(step).items()}
        given = "".join(f":{key}={value}" for key, value in defaults.items())
        assert f"| `{name}{given}` | {step.__doc__} |" in page("prepare.md")
