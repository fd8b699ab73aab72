"""Threads and clusters, compiled kernels, text files and what users type."""
