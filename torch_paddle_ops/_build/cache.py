"""Where built libraries are kept, and how many threads and processes build each only once.

A library's file is named `<key>-<compiler>-<checksum>.so`.
"""

from __future__ import annotations

import errno
import fcntl
import os
import re
import shutil
import sys
import tempfile
import threading
import uuid
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO

from . import toolchain
from .compiler import compile_libraries, failure
from .libraries import Library
from .sources import PACKAGE, digest
from .toolchain import BuildError

PREBUILT = PACKAGE / "_prebuilt"
_OUR_FILE = re.compile(r"[\w-]+-[0-9a-f]{16}(-[0-9a-f-]+)?\.(so|lock|partial)")


def _renew_thread_lock() -> None:
    """A forked child lacks the thread that may hold the old one."""
    global _thread_lock
    _thread_lock = threading.Lock()


_thread_lock = threading.Lock()
os.register_at_fork(after_in_child=_renew_thread_lock)


def _candidates() -> Iterator[tuple[Path, bool]]:
    """Each folder that may hold the cache, and whether other users could have made it."""
    if chosen := os.environ.get("TORCH_PADDLE_OPS_CACHE"):
        yield Path(chosen).expanduser().absolute(), False
        return
    home = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    if home.is_absolute():
        yield home / "torch_paddle_ops", False
    with suppress(FileNotFoundError):  # a read-only system has no temporary folder
        yield Path(tempfile.gettempdir()) / f"torch_paddle_ops-{os.getuid()}", True


def _is_private(folder: Path) -> bool:
    status = folder.lstat()
    return status.st_uid == os.getuid() and not status.st_mode & 0o077


def folders() -> Iterator[Path]:
    """The cache's folders that exist, and whose code is safe to run."""
    for folder, exposed in _candidates():
        if os.path.isdir(folder) and (not exposed or _is_private(folder)):
            yield folder


def writable_folder() -> Path:
    failures = []
    for folder, exposed in _candidates():
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if exposed and not _is_private(folder):
                raise PermissionError(errno.EACCES, "other users have access to it")
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            failures.append(f"{folder} ({error.strerror})")
        else:
            return folder
    raise BuildError(
        f"torch_paddle_ops cannot keep its libraries in {' or '.join(failures)}. "
        f"Set TORCH_PADDLE_OPS_CACHE to a folder that it can write to."
    )


def _checksum(path: Path) -> str:
    return f"{zlib.crc32(path.read_bytes()):08x}"


def _stem(library: Library) -> str:
    return f"{library.key}-{digest({}, toolchain.identity())}"


def _intact(prefix: str, *places: Path) -> Path | None:
    """A library whose name starts so, and whose contents match its checksum."""
    for folder in places:
        for path in sorted(folder.glob(f"{prefix}-*.so")):
            with suppress(OSError):
                if path.stem.endswith(_checksum(path)):
                    return path
    return None


def find(library: Library) -> Path | None:
    """The library, if it is prebuilt, or was built by this compiler, or there is no compiler."""
    if prebuilt := _intact(library.key, PREBUILT):
        return prebuilt
    try:
        return _intact(_stem(library), *folders())
    except BuildError:
        return _intact(library.key, *folders())


def _lock(file: IO[str], name: str) -> None:
    """The system releases this lock when its holder dies, and a forked child does not share it."""
    # A lock only saves work, so a file system that refuses one is no reason to stop.
    with suppress(OSError):
        try:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print(f"torch_paddle_ops: waiting for another build of {name}", file=sys.stderr)
            fcntl.lockf(file, fcntl.LOCK_EX)


def _publish(built: Path, library: Library, folder: Path) -> Path:
    """The library appears in the cache whole or not at all."""
    partial = folder / f"{library.key}-{uuid.uuid4()}.partial"
    try:
        shutil.copy(built, partial)
        return partial.replace(folder / f"{_stem(library)}-{_checksum(built)}.so")
    finally:
        partial.unlink(missing_ok=True)


def rebuild(libraries: Sequence[Library], extra_flags: Sequence[str] = ()) -> dict[Library, Path]:
    """Compiles them into the cache. The keys leave out `extra_flags`, which are for warnings."""
    folder = writable_folder()
    # Not a TemporaryDirectory, which a forked child would remove at its exit.
    work = Path(tempfile.mkdtemp(prefix="torch_paddle_ops-building-"))
    try:
        built = compile_libraries(libraries, work, extra_flags)
        return {library: _publish(path, library, folder) for library, path in built.items()}
    finally:
        shutil.rmtree(work, ignore_errors=True)


def _find_each(libraries: Sequence[Library]) -> tuple[dict[Library, Path], list[Library]]:
    """Those that are there, and those that are missing."""
    found = {library: path for library in libraries if (path := find(library))}
    return found, [library for library in libraries if library not in found]


def _build_under_lock(libraries: Sequence[Library]) -> dict[Library, Path]:
    with _thread_lock, ExitStack() as locks:
        folder = writable_folder()
        # In one order everywhere, so that no two processes wait for each other.
        for library in sorted(libraries, key=lambda library: library.key):
            _lock(locks.enter_context((folder / f"{library.key}.lock").open("a")), library.name)
        built_meanwhile, missing = _find_each(libraries)
        return built_meanwhile | (rebuild(missing) if missing else {})


def build_all(libraries: Sequence[Library]) -> list[Path]:
    """The libraries. Those that are missing or damaged are compiled now, side by side."""
    found, missing = _find_each(libraries)
    if missing:
        try:
            found |= _build_under_lock(missing)
        except OSError as error:
            raise failure(missing, str(error)) from error
    return [found[library] for library in libraries]


def build(library: Library) -> Path:
    """The library, compiled now if need be. If this compiler fails, an earlier one's will do."""
    try:
        return build_all([library])[0]
    except BuildError:
        if earlier := _intact(library.key, *folders()):
            return earlier
        raise


def clean(keep: Collection[Path]) -> list[int]:
    """Removes our other files from the cache, and returns their sizes."""
    sizes = []
    for folder in folders():
        for path in folder.iterdir():
            if _OUR_FILE.fullmatch(path.name) and path not in keep:
                sizes.append(path.stat().st_size)
                path.unlink()
    return sizes
