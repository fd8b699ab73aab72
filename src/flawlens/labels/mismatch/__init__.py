"""Mistakes in the files that would pass for a bad model. Each stops the run, unless --as-is is given."""
