"""One module per command: the only place that joins reading, computing and reporting."""
