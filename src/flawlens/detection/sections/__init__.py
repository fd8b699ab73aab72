"""The sections of the reports of `explain` and `compare`."""
