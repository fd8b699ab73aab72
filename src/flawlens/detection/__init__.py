"""A detector against the truth, in three steps that compose: `loading.load`, `run.match` and `diagnosis.diagnose`."""
