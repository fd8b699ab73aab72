"""Exploring images and readings that have no labels."""
