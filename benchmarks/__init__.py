"""Studies and timings. Run each from the repository's root, as `python -m benchmarks.NAME`."""
