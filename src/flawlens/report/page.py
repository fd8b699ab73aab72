"""One page of HTML from a template, with its style and script inside."""

from functools import cache
from pathlib import Path

import jinja2

from flawlens import words
from flawlens.detection import charts
from flawlens.features.catalogue import FEATURES
from flawlens.findings import wording
from flawlens.findings.rules import by_feature
from flawlens.version import __version__

_TEMPLATES = Path(__file__).with_name("templates")


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters = (
        words.at_most,
        words.count,
        words.listing,
        words.number,
        words.percent,
        words.rough,
        words.rounded_down,
        words.sentence,
        wording.interval,
    )
    environment.filters |= {function.__name__: function for function in filters}
    environment.filters["file_name"] = lambda path: Path(path).name or path
    environment.globals |= {
        "charts": charts,
        "wording": wording,
        "features": FEATURES,
        "by_feature": by_feature,
        "version": __version__,
    }
    environment.globals["asset"] = lambda name: (_TEMPLATES / name).read_text(encoding="utf-8")
    return environment


def render(template: str, **content: object) -> str:
    return _environment().get_template(template).render(content)
