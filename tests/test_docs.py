"""The manual's examples run, and its reference tables agree with the code."""

import re
import shlex
from pathlib import Path

import pytest

from flawlens import cli
from flawlens.features.catalogue import FEATURES
from flawlens.features.image import NAMES
from flawlens.imaging.steps.chain import STEPS, settings

DOCS = Path(__file__).parents[1] / "docs"


def page(name):
    return (DOCS / name).read_text(encoding="utf-8")


def with_examples():
    for path in sorted(DOCS.glob("*.md")):
        if re.search("```(sh|python)", page(path.name)):
            yield pytest.param(path.name, marks=[] if path.name == "explain.md" else [pytest.mark.slow])


@pytest.mark.parametrize("name", list(with_examples()))
def test_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```(sh|python)\n(.*?)```", page(name), re.DOTALL)
    assert blocks
    for language, code in blocks:
        if language == "python":
            exec(code, {})
        else:
            assert [cli.main(shlex.split(line)[1:]) for line in code.splitlines()] == [0] * len(code.splitlines())


def test_the_catalogue_the_table_and_the_page_agree():
    assert set(NAMES[4:]) == set(FEATURES)
    rows = {line.split("`")[1]: line for line in page("characteristics.md").splitlines() if line.startswith("| `")}
    assert rows.keys() == FEATURES.keys()
    assert all(feature.definition in rows[name] and feature.title in rows[name] for name, feature in FEATURES.items())


def test_every_step_is_listed_with_its_defaults():
    for name, step in STEPS.items():
        defaults = {key: "..." if one.default is one.empty else one.default for key, one in settings(step).items()}
        given = "".join(f":{key}={value}" for key, value in defaults.items())
        assert f"| `{name}{given}` | {step.__doc__} |" in page("decide.md")
