"""Auditing, training and running a classifier. It needs the `onnx` extra."""
