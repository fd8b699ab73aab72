"""Find out which defects a camera inspection gets wrong, and why."""

from flawlens.errors import InputError
from flawlens.version import __version__
from flawlens.workflows.compare import compare
from flawlens.workflows.demo import demo
from flawlens.workflows.explain import explain
from flawlens.workflows.measure import measure
from flawlens.workflows.prepare import prepare
from flawlens.workflows.reason import reason

__all__ = ["InputError", "__version__", "compare", "demo", "explain", "measure", "prepare", "reason"]
