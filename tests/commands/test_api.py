"""The Python API: its types, its documentation and its examples."""

import ast
import dataclasses
import doctest
import inspect
import json
import typing
from pathlib import Path

import pytest

import flawlens
from flawlens import InputError
from flawlens.commands.call import command, reader_options
from flawlens.options import ReaderOptions

ROOT = Path(__file__).parents[2]
commands = pytest.mark.parametrize("function", flawlens.COMMANDS, ids=lambda function: function.__name__)


def leaves(annotation):
    return [leaf for inner in typing.get_args(annotation) for leaf in leaves(inner)] or [annotation]


@commands
def test_inputs_have_real_types_and_the_result_is_exported(function):
    hints = typing.get_type_hints(function)
    results = leaves(hints.pop("return"))
    assert hints.keys() == inspect.signature(function).parameters.keys()
    assert typing.Any not in [leaf for hint in hints.values() for leaf in leaves(hint)]
    for result in results:
        assert getattr(flawlens, result.__name__) is result
        assert issubclass(result, flawlens.Result)
        assert "Attributes\n" in result.__doc__
    assert f"Returns\n-------\n{' or '.join(result.__name__ for result in results)}\n" in function.__doc__


@commands
def test_the_docstrings_example_runs(function, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (example,) = doctest.DocTestFinder().find(function, globs={})
    outcome = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example)
    assert "Examples\n" in function.__doc__
    assert outcome.attempted and not outcome.failed


def test_the_api_page_names_all_that_is_exported_and_only_attributes_that_exist():
    rows = [line.split("|") for line in (ROOT / "docs/api.md").read_text(encoding="utf-8").splitlines()]
    text = "".join(cell for row in rows for cell in row)
    assert [name for name in flawlens.__all__ if f"`{name}`" not in text] == []
    for _, first, *cells in (row for row in rows if len(row) > 2):
        exported = getattr(flawlens, first.strip(" `"), None)
        if isinstance(exported, type) and dataclasses.is_dataclass(exported):
            members = {*dir(exported), *(field.name for field in dataclasses.fields(exported))}
            assert {name.partition("(")[0] for name in cells[-2].split("`")[1::2]} <= members, first


@commands
def test_a_reader_options_default_is_the_declared_one(function):
    parameters = inspect.signature(function).parameters
    offered = [field for field in dataclasses.fields(ReaderOptions) if field.name in parameters]
    assert [parameters[field.name].default for field in offered] == [field.default for field in offered]


def test_a_command_offers_a_reader_option_by_naming_it():
    @command
    def measure(*, stroke: float = 5.0) -> ReaderOptions:
        """Stands for any command."""
        return reader_options()

    assert measure(stroke=9) == ReaderOptions(stroke=9)
    assert "drawn as lines" in measure.__doc__
    with pytest.raises(InputError, match="--stroke must be from 1 to 1000"):
        measure(stroke=0)


@pytest.mark.slow
def test_the_example_notebook_runs_and_shows_its_results(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cells = json.loads((ROOT / "examples/explain.ipynb").read_text(encoding="utf-8"))["cells"]
    names, shown = {}, []
    for cell in (cell for cell in cells if cell["cell_type"] == "code"):
        *statements, last = ast.parse("".join(cell["source"])).body
        exec(compile(ast.Module(statements, []), "cell", "exec"), names)
        shown.append(eval(compile(ast.Expression(last.value), "cell", "eval"), names))
    pages = {type(value): value._repr_html_() for value in shown if hasattr(value, "_repr_html_")}
    (chart,) = (value for value in shown if isinstance(value, flawlens.Chart))
    assert chart.title in chart._repr_html_()
    assert "data:image/jpeg" in pages[flawlens.Gallery]
    assert "The detector misses" in pages[flawlens.Explanation]
    assert [repr(value) for value in shown if isinstance(value, flawlens.Finding)] == [names["result"].findings[0].text]
