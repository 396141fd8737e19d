"""Compiled CUDA kernels on disk, a file for each, in a folder of the cache.

A file starts with a checksum, and appears whole or not at all, so processes need no lock. The cache
only saves time: no failure to read or write it is an error.
"""

from __future__ import annotations

import hashlib
import uuid
from contextlib import suppress
from pathlib import Path

from . import cache
from .toolchain import BuildError

MOST_BYTES = 256 << 20
_FOLDER = "cuda-kernels"
_CHECKSUM_BYTES = 32


def _checksum(key: str, entry: bytes) -> bytes:
    return hashlib.sha256(key.encode() + entry).digest()


def read(key: str) -> bytes | None:
    for folder in cache.folders():
        path = folder / _FOLDER / key
        with suppress(OSError):
            stored = path.read_bytes()
            checksum, entry = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
            if checksum == _checksum(key, entry):
                with suppress(OSError):
                    path.touch()  # it was used last
                return entry
    return None


def write(key: str, entry: bytes) -> None:
    with suppress(OSError, BuildError):
        folder = cache.writable_folder() / _FOLDER
        folder.mkdir(exist_ok=True)
        partial = folder / f"{key}-{uuid.uuid4()}.partial"
        try:
            partial.write_bytes(_checksum(key, entry) + entry)
            partial.replace(folder / key)
        finally:
            partial.unlink(missing_ok=True)
        _trim(folder, MOST_BYTES)


def _files(folder: Path) -> list[tuple[float, int, Path]]:
    """Each file's last use, size and path. Another process may be removing some."""
    files = []
    for path in folder.glob("sm_*"):
        with suppress(FileNotFoundError):
            status = path.stat()
            files.append((status.st_mtime, status.st_size, path))
    return files


def _trim(folder: Path, room: int) -> list[int]:
    """Removes the files that were used longest ago until the rest fit, and returns their sizes."""
    removed = []
    for _, size, path in sorted(_files(folder), reverse=True):
        room -= max(size, 1)
        if room < 0:
            path.unlink(missing_ok=True)
            removed.append(size)
    return removed


def sizes() -> list[int]:
    return [size for folder in cache.folders() for _, size, _ in _files(folder / _FOLDER)]


def clean() -> list[int]:
    """Removes every kernel, and returns their sizes."""
    return [size for folder in cache.folders() for size in _trim(folder / _FOLDER, 0)]
