"""Classifiers that show where they look. Everything here needs the `onnx` extra."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # read when those are imported
