"""A detector against its labels: explain, compare, measure and prepare."""
