"""Measurement system analysis: `study`."""
