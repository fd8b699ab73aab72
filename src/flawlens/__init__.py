"""Find out which defects a camera inspection gets wrong, and why."""

from flawlens.commands.audit import audit
from flawlens.commands.calibrate import calibrate
from flawlens.commands.chart import chart
from flawlens.commands.compare import compare
from flawlens.commands.demo import demo
from flawlens.commands.explain import explain
from flawlens.commands.explore import explore
from flawlens.commands.gauge import gauge
from flawlens.commands.measure import measure
from flawlens.commands.predict import predict
from flawlens.commands.prepare import prepare
from flawlens.commands.reason import reason
from flawlens.commands.train import train
from flawlens.errors import InputError
from flawlens.version import __version__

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
