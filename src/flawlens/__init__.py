"""Find out which defects a camera inspection gets wrong, and why."""

from flawlens.errors import InputError
from flawlens.version import __version__
from flawlens.workflows.audit import audit
from flawlens.workflows.calibrate import calibrate
from flawlens.workflows.chart import chart
from flawlens.workflows.compare import compare
from flawlens.workflows.demo import demo
from flawlens.workflows.explain import explain
from flawlens.workflows.explore import explore
from flawlens.workflows.gauge import gauge
from flawlens.workflows.measure import measure
from flawlens.workflows.predict import predict
from flawlens.workflows.prepare import prepare
from flawlens.workflows.reason import reason
from flawlens.workflows.train import train

__all__ = [
    "InputError",
    "__version__",
    "audit",
    "calibrate",
    "chart",
    "compare",
    "demo",
    "explain",
    "explore",
    "gauge",
    "measure",
    "predict",
    "prepare",
    "reason",
    "train",
]
