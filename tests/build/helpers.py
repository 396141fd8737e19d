import ctypes
import multiprocessing
import time

forked = multiprocessing.get_context("fork")
# For `use_compiler`: says that it has started, and waits until a file named "go" appears.
HELD_BACK = 'touch "$HERE/started"; timeout 120 sh -c "until [ -e $HERE/go ]; do sleep 0.02; done"'


def answer(path):
    return ctypes.CDLL(str(path)).answer()


def wait_for(path):
    deadline = time.monotonic() + 60
    while not path.exists():
        assert time.monotonic() < deadline, f"{path.name} never appeared"
        time.sleep(0.01)


def start_process(target, *arguments):
    process = forked.Process(target=target, args=arguments, daemon=True)
    process.start()
    return process


def exit_code(process):
    process.join(60)
    return process.exitcode
