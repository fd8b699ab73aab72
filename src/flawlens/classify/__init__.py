"""Classifiers that show where they look."""
