"""The C++ and CUDA sources, and which of them include which."""

from __future__ import annotations

import hashlib
import os
import posixpath
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent.parent
# An installed package holds its sources; a checkout has them beside it.
SOURCES = PACKAGE / "csrc" if (PACKAGE / "csrc").is_dir() else PACKAGE.parent / "csrc"

_INCLUDE = re.compile(rb'# *include *["<]([^">\n]+)')


def get_include() -> str:
    """The folder to add to the include path for `<paddle_ops/broadcast.h>`."""
    return str(SOURCES)


def included_by(text: bytes) -> list[str]:
    return [name.decode() for name in _INCLUDE.findall(text)]


def digest(files: Mapping[str, bytes], facts: Iterable[str] = ()) -> str:
    state = hashlib.sha256(repr(list(facts)).encode())
    for name in sorted(files):
        state.update(name.encode() + b"\0" + files[name])
    return state.hexdigest()[:16]


class Snapshot:
    """The sources in a folder, as they were when it was read.

    Kernels may be compiled hours after the operators that call them. Compiling both from one
    snapshot keeps them compatible, even if the package is upgraded in between.
    """

    def __init__(self, root: Path) -> None:
        self.files: dict[str, bytes] = {}
        for folder, _, names in os.walk(root):
            inside = posixpath.relpath(folder, root)
            for name in names:
                if name.endswith((".h", ".cpp", ".cuh")) and not name.startswith("."):
                    with open(f"{folder}/{name}", "rb") as file:
                        self.files[f"{inside}/{name}".removeprefix("./")] = file.read()

    def under(self, folder: str, suffix: str) -> tuple[str, ...]:
        """The names of a folder's files of one kind, at any depth."""
        names = (name for name in self.files if name.startswith(f"{folder}/"))
        return tuple(sorted(name for name in names if name.endswith(suffix)))

    def with_includes(self, names: Iterable[str]) -> dict[str, bytes]:
        """Some files and all of ours that they include, on either side of any `#if`."""
        found: dict[str, bytes] = {}
        waiting = list(names)
        while waiting:
            name = waiting.pop()
            if name in self.files and name not in found:
                found[name] = self.files[name]
                for header in included_by(found[name]):
                    waiting += header, posixpath.normpath(f"./{name}/../{header}")
        return found


AT_IMPORT = Snapshot(SOURCES)
