"""Where built libraries are kept, and how many processes at once build each only once."""

from __future__ import annotations

import fcntl
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .compiler import BuildError, compile_library
from .libraries import PACKAGE, Library

PREBUILT = PACKAGE / "_prebuilt"


def _folders() -> Iterator[Path]:
    if chosen := os.environ.get("TORCH_PADDLE_OPS_CACHE"):
        yield Path(chosen).expanduser().absolute()
        return
    home = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    if home.is_absolute():
        yield home / "torch_paddle_ops"
    # Anyone can make this folder, and we run what is in it.
    shared = Path(tempfile.gettempdir()) / f"torch_paddle_ops-{os.getuid()}"
    if not os.path.lexists(shared) or shared.lstat().st_uid == os.getuid():
        yield shared


def writable_folder() -> Path:
    failures = []
    for folder in _folders():
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            failures.append(f"{folder} ({error.strerror})")
        else:
            return folder
    raise BuildError(
        f"torch_paddle_ops cannot write to {' or '.join(failures)}. "
        f"Set TORCH_PADDLE_OPS_CACHE to a folder that it can write to."
    )


def file_name(library: Library) -> str:
    return f"{library.key}.so"


def find(library: Library) -> Path | None:
    """The library, if it was built for exactly these sources and this environment."""
    paths = (folder / file_name(library) for folder in (PREBUILT, *_folders()))
    return next(filter(os.path.isfile, paths), None)


@contextmanager
def _locked(path: Path, name: str) -> Iterator[None]:
    # The system releases this lock when its holder dies.
    with path.open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print(f"torch_paddle_ops: waiting for another build of {name}", file=sys.stderr)
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def build(library: Library) -> Path:
    """The library, compiled now if need be. It appears in the cache whole or not at all."""
    if found := find(library):
        return found
    folder = writable_folder()
    target = folder / file_name(library)
    with _locked(folder / f"{library.key}.lock", library.name):
        if not target.exists():
            prefix = f"{library.key}.building-"
            for abandoned in folder.glob(f"{prefix}*"):
                shutil.rmtree(abandoned, ignore_errors=True)
            with tempfile.TemporaryDirectory(prefix=prefix, dir=folder) as work:
                compile_library(library, Path(work, target.name))
                os.replace(Path(work, target.name), target)
    return target
