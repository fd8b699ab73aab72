"""A detector against its labels."""
