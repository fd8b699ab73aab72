"""Telling which reader a file, a folder or an object in memory needs."""
