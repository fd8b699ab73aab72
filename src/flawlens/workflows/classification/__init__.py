"""Auditing, training and running a classifier."""
