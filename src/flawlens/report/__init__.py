"""The HTML report. It draws plain results and computes none."""
