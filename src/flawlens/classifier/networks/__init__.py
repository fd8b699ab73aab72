"""Networks as ONNX graphs: their heatmaps, second stages and fine-tuning."""
