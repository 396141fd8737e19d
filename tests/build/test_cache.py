"""The cache: damaged files, where it may be, and many builders at once."""

import errno
import fcntl
import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from torch_paddle_ops._build import cache

from .helpers import HELD_BACK, answer, exit_code, start_process, wait_for

COUNTED = 'echo >> "$HERE/calls"; sleep 0.3'


def test_builds_once_and_says_so(probe, capfd):
    path = cache.build(probe)
    assert "compiling probe" in capfd.readouterr().err and answer(path) == 42
    assert cache.build(probe) == path and capfd.readouterr().err == ""
    assert sorted(p.suffix for p in path.parent.iterdir()) == [".lock", ".so"]


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:4096], lambda data: data[:4096].ljust(len(data), b"\0")],
    ids=["empty", "truncated", "zeroed tail"],
)
def test_a_damaged_library_is_rebuilt(probe, damage):
    path = cache.build(probe)
    path.write_bytes(damage(path.read_bytes()))
    assert cache.find(probe) is None
    assert answer(cache.build(probe)) == 42


def test_eight_processes_build_once(probe, use_compiler, tmp_path):
    use_compiler(COUNTED)
    processes = [start_process(cache.build, probe) for _ in range(8)]
    assert list(map(exit_code, processes)) == [0] * 8
    assert (tmp_path / "calls").read_text() == "\n\n"  # one compilation and one link


def test_eight_threads_build_once(probe, use_compiler, tmp_path):
    use_compiler(COUNTED)
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(cache.build, [probe] * 8))) == 1
    assert (tmp_path / "calls").read_text() == "\n\n"


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.ENOSYS], ids=["NFS", "Lustre"])
def test_a_file_system_without_locks(probe, use_compiler, monkeypatch, code):
    def refuse(*arguments):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(fcntl, "lockf", refuse)
    use_compiler(COUNTED)
    processes = [start_process(lambda: answer(cache.build(probe))) for _ in range(3)]
    assert list(map(exit_code, processes)) == [0] * 3
    assert answer(cache.find(probe)) == 42


def test_a_killed_build_does_not_block_the_next(probe, use_compiler, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))  # where it leaves its objects
    use_compiler(HELD_BACK)
    process = start_process(cache.build, probe)
    wait_for(tmp_path / "started")
    os.kill(process.pid, signal.SIGKILL)
    process.join()
    assert cache.find(probe) is None
    use_compiler()
    assert answer(cache.build(probe)) == 42
    (tmp_path / "go").touch()


def test_an_unwritable_cache_names_the_remedy(probe, tmp_path, monkeypatch):
    (tmp_path / "file").touch()  # not even root can make a folder in a file
    monkeypatch.setenv("TORCH_PADDLE_OPS_CACHE", str(tmp_path / "file/cache"))
    with pytest.raises(ImportError, match="Set TORCH_PADDLE_OPS_CACHE"):
        cache.build(probe)


@pytest.fixture
def fallback(probe, tmp_path, monkeypatch):
    """The probe, as it is cached in the temporary folder when home cannot be written."""
    (tmp_path / "file").touch()
    monkeypatch.delenv("TORCH_PADDLE_OPS_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    return cache.build(probe)


def test_an_unwritable_home_uses_the_temporary_folder(probe, fallback, tmp_path):
    assert fallback.parent.parent == tmp_path and cache.find(probe) == fallback


@pytest.mark.parametrize("flaw", ["open to all", "open to a group", "a link", "another's"])
def test_a_temporary_folder_that_others_control_is_never_used(
    probe, fallback, tmp_path, monkeypatch, flaw
):
    folder = fallback.parent
    if flaw == "a link":
        folder.symlink_to(shutil.move(folder, tmp_path / "target"))
    elif flaw == "another's":
        user = os.getuid() + 1
        monkeypatch.setattr(os, "getuid", lambda: user)
        folder.rename(tmp_path / f"torch_paddle_ops-{user}")
    else:
        folder.chmod(0o777 if flaw == "open to all" else 0o770)
    with pytest.raises(ImportError, match="other users have access"):
        cache.build(probe)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    assert cache.build(probe).parent == tmp_path / "home/torch_paddle_ops"
