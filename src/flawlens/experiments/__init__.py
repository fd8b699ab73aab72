"""Experiments on a user's model: probe. It runs the detection and classifier jobs, and so lies above them."""
