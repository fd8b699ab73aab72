"""The checksum of a file."""

import hashlib
from pathlib import Path

_BLOCK = 2**17


def of_file(path: str | Path) -> str:
    """Its SHA-256, as sha256sum prints it."""
    digest = hashlib.sha256()
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123 - a Path costs as much as a small file does
        while block := file.read(_BLOCK):
            digest.update(block)
    return digest.hexdigest()
