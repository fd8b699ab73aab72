"""Readers of users' files. `recognise.read_labels` takes any of them."""
