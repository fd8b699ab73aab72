"""Figures that a quality engineer signs for."""
