"""Threads and clusters, compiled kernels, arrays and text files."""
