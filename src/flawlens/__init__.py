"""Find out which defects a camera inspection gets wrong, and why."""

from importlib import import_module
from typing import TYPE_CHECKING

from flawlens.commands.audit import audit
from flawlens.commands.calibrate import calibrate
from flawlens.commands.chart import chart
from flawlens.commands.check import check
from flawlens.commands.compare import compare
from flawlens.commands.demo import demo
from flawlens.commands.explain import explain
from flawlens.commands.explore import explore
from flawlens.commands.gauge import gauge
from flawlens.commands.measure import measure
from flawlens.commands.predict import predict
from flawlens.commands.prepare import prepare
from flawlens.commands.probe import probe
from flawlens.commands.reason import reason
from flawlens.commands.study import study
from flawlens.commands.train import train
from flawlens.errors import InputError
from flawlens.version import __version__

if TYPE_CHECKING:
    from flawlens.classifier.audit_result import Audit
    from flawlens.classifier.train_result import Trained
    from flawlens.detection.checking.result import LabelCheck
    from flawlens.detection.comparison import Comparison
    from flawlens.detection.explanation import Explanation
    from flawlens.detection.measurement import Measurement
    from flawlens.detection.prediction import Predictions
    from flawlens.detection.preparation import Preparation
    from flawlens.detection.shortlist import Shortlist
    from flawlens.experiments.result import Experiments
    from flawlens.exploration.result import Exploration
    from flawlens.exploration.salient.hypothesis import Hypothesis
    from flawlens.findings.evidence import Finding
    from flawlens.findings.table_result import TableFindings
    from flawlens.gate import Gate
    from flawlens.metrology.calibration_result import CalibrationFit
    from flawlens.metrology.gauge_result import Measurements
    from flawlens.metrology.studies.result import MeasurementStudy
    from flawlens.monitoring.result import Charts
    from flawlens.report.gallery import Gallery
    from flawlens.report.result import Result
    from flawlens.report.svg import Chart
    from flawlens.statistics.intervals import Rate

COMMANDS = (
    audit,
    calibrate,
    chart,
    check,
    compare,
    demo,
    explain,
    explore,
    gauge,
    measure,
    predict,
    prepare,
    probe,
    reason,
    study,
    train,
)

#: The classes of results are loaded when they are first named, so that `import flawlens` stays quick.
_MODULE_OF = {
    "Audit": "classifier.audit_result",
    "CalibrationFit": "metrology.calibration_result",
    "Chart": "report.svg",
    "Charts": "monitoring.result",
    "Comparison": "detection.comparison",
    "Experiments": "experiments.result",
    "Explanation": "detection.explanation",
    "Exploration": "exploration.result",
    "Finding": "findings.evidence",
    "Gallery": "report.gallery",
    "Gate": "gate",
    "Hypothesis": "exploration.salient.hypothesis",
    "LabelCheck": "detection.checking.result",
    "Measurement": "detection.measurement",
    "MeasurementStudy": "metrology.studies.result",
    "Measurements": "metrology.gauge_result",
    "Predictions": "detection.prediction",
    "Preparation": "detection.preparation",
    "Rate": "statistics.intervals",
    "Result": "report.result",
    "Shortlist": "detection.shortlist",
    "TableFindings": "findings.table_result",
    "Trained": "classifier.train_result",
}

__all__ = [
    "Audit",
    "CalibrationFit",
    "Chart",
    "Charts",
    "Comparison",
    "Experiments",
    "Explanation",
    "Exploration",
    "Finding",
    "Gallery",
    "Gate",
    "Hypothesis",
    "InputError",
    "LabelCheck",
    "Measurement",
    "MeasurementStudy",
    "Measurements",
    "Predictions",
    "Preparation",
    "Rate",
    "Result",
    "Shortlist",
    "TableFindings",
    "Trained",
    "__version__",
    "audit",
    "calibrate",
    "chart",
    "check",
    "compare",
    "demo",
    "explain",
    "explore",
    "gauge",
    "measure",
    "predict",
    "prepare",
    "probe",
    "reason",
    "study",
    "train",
]


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:

    def __getattr__(name: str) -> type:
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'flawlens' has no attribute {name!r}")
        return getattr(import_module(f"flawlens.{_MODULE_OF[name]}"), name)
