"""HTML from templates. `detection/summary.html` is the file summary.html in the `templates` folder of that package."""

import html
from contextlib import suppress
from functools import cache
from pathlib import Path

import jinja2
from markupsafe import Markup

from flawlens import words
from flawlens.report import filters
from flawlens.statistics.intervals import interval_text
from flawlens.version import __version__

_PACKAGE = Path(__file__).parents[1]
_FILTERS = (
    words.at_most,
    words.count,
    words.listing,
    words.number,
    words.percent,
    words.rough,
    words.rounded_down,
    words.sentence,
)


class _CompiledTemplates(jinja2.FileSystemBytecodeCache):
    """Compiling the templates takes longer than filling them. They are kept in the user's temporary folder."""

    def dump_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        with suppress(OSError):  # a report does not depend on it
            super().dump_bytecode(bucket)


def _compiled_templates() -> _CompiledTemplates | None:
    with suppress(OSError, RuntimeError):  # there is no such folder that is the user's alone
        return _CompiledTemplates()
    return None


def _path(name: str) -> Path:
    package, file = name.split("/", maxsplit=1)
    return _PACKAGE / package / "templates" / file


def _source(name: str) -> str:
    return _path(name).read_text(encoding="utf-8")


def _assets(pattern: str) -> Markup:
    """The styles or scripts whose names fit, joined in the order of their names."""
    path = _path(pattern)
    return Markup("\n".join(file.read_text(encoding="utf-8") for file in sorted(path.parent.glob(path.name))))


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_source),
        bytecode_cache=_compiled_templates(),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {function.__name__: function for function in _FILTERS}
    environment.filters["interval"] = interval_text
    environment.filters["file_name"] = lambda path: Path(path).name or path
    environment.globals["version"] = __version__
    environment.globals["address"] = filters.address
    environment.globals["assets"] = _assets
    return environment


def render(template: str, **content: object) -> Markup:
    return Markup(_environment().get_template(template).render(content))


def in_notebook(page: str, size: str) -> str:
    """A page in a frame, so that its style and the notebook's stay apart. `size` is the frame's CSS."""
    return f'<iframe srcdoc="{html.escape(page)}" style="width:100%;border:0;{size}"></iframe>'


def alone(piece: Markup, title: str) -> str:
    """A page that holds only one chart, gallery or section."""
    return str(render("report/piece.html", piece=piece, title=title))
