"""Switching rerouting on and off: blocks, decorators, threads, forks and other libraries."""

import asyncio
import threading
import warnings

import pytest
import torch

import torch_paddle_ops as P

from ..helpers import kernels, random, rerouted, run_python


def is_on():
    return kernels(torch.det, torch.eye(2)) == ["small"]


def test_nests_and_is_undone_after_an_exception():
    assert not is_on()
    with pytest.raises(KeyError), warnings.catch_warnings():
        warnings.simplefilter("error")
        with P.accelerate():
            with P.accelerate():
                assert is_on()
            assert P.enable() is P.enable()
            P.disable(), P.disable()
            assert is_on()
            raise KeyError
    assert not is_on()


def test_another_librarys_override_is_back_after_a_block():
    script = (
        "import torch, torch_paddle_ops as P\n"
        "theirs = torch.library.Library('aten', 'IMPL')\n"
        "theirs.impl('linalg_det', torch.trace, 'CompositeImplicitAutograd')\n"
        "det = lambda: torch.linalg.det(torch.eye(3)).item()\n"
        "print(det(), P.accelerate(det)(), det(), P.accelerate(det)(), det())"
    )
    assert run_python("-c", script).stdout == "3.0 1.0 3.0 1.0 3.0\n"


def test_enable_outlasts_a_block_and_decorators_work():
    with P.accelerate():
        P.enable()
    assert is_on()
    P.disable()
    assert P.accelerate()(is_on)() and P.accelerate(is_on)() and not is_on()


def test_it_may_be_switched_while_other_threads_multiply():
    x, stop, results = random((200, 3, 3)), threading.Event(), []
    expected = x @ x

    def work():
        while not stop.is_set():
            results.append(torch.allclose(x @ x, expected) and torch.allclose(x.bmm(x), expected))

    thread = threading.Thread(target=work)
    thread.start()
    while len(results) < 300 and thread.is_alive():
        with P.accelerate() as report:
            x @ x
    stop.set(), thread.join()
    assert len(results) >= 300 and all(results) and "matmul" in rerouted(report)


def run_script(script):
    run = run_python("-c", f"import torch, torch_paddle_ops as P\n{script}")
    assert run.returncode == 0, run.stderr
    return run.stdout


OVERRIDE = """
import warnings
warnings.simplefilter("ignore")
x, calls = torch.ones(400, 3, 3), []

def override(name, key):
    library = torch.library.Library("aten", "IMPL")
    below = torch.library.get_kernel(f"aten::{name}", "CPU")
    def kernel(keys, *args):
        calls.append(name)
        return below.call_boxed(keys, *args)
    library.impl(name, kernel, key, with_keyset=True)
    return library
"""


@pytest.mark.parametrize("ours_first", [False, True])
@pytest.mark.parametrize(("name", "key"), [("bmm", "CPU"), ("matmul", "CompositeImplicitAutograd")])
def test_another_library_may_remove_and_add_its_override(name, key, ours_first):
    script = f"""{OVERRIDE}
def check(is_overridden):
    with P.accelerate() as report:
        assert torch.{name}(x, x).eq(3).all() and torch.{name}(x[:1], x[:1]).eq(3).all()
    assert any(route.rerouted for route in report)
    calls.clear()
    assert torch.{name}(x, x).eq(3).all() and len(calls) == is_overridden

if {ours_first}:
    check(False)
for _ in range(3):
    library = override({name!r}, {key!r})
    check(True)
    with P.accelerate():
        library._destroy()
        assert torch.{name}(x[:1], x[:1]).eq(3).all()
    check(False)
"""
    run_script(script)


def test_blocks_open_and_close_while_torchscript_runs_a_python_kernel():
    script = f"""{OVERRIDE}
import sys, threading
sys.setswitchinterval(1e-5)
library = override("bmm", "CPU")
source = "def f(x):\\n  for i in range(200):\\n    x = torch.bmm(x, x) / 3\\n  return x\\n"
scripted, done = torch.jit.CompilationUnit(source).f, []
thread = threading.Thread(target=lambda: done.extend(scripted(x[:2]) for _ in range(20)))
thread.start()
while thread.is_alive():
    with P.accelerate():
        pass
with P.accelerate() as report:
    scripted(x)
print(len(done), len(calls), [(route.op, route.rerouted) for route in report])
"""
    assert run_script(script) == "20 4000 [('bmm', True)]\n"


def test_a_forked_child_can_enter_a_block_and_inherits_no_other_threads_block():
    script = """
import os, signal, sys, threading
sys.setswitchinterval(1e-5)
torch.set_num_threads(1)

def switch():
    while True:
        with P.accelerate():
            pass

def is_on():
    return "small" in P.explain(torch.det, torch.eye(2))

threading.Thread(target=switch, daemon=True).start()
for _ in range(40):
    if not os.fork():
        signal.alarm(20)
        os._exit(int(is_on() or not P.accelerate(is_on)()))
    assert os.wait()[1] == 0
os._exit(0)
"""
    run_script(script)


def test_a_generator_is_rerouted_while_its_body_runs():
    cleaned = []

    @P.accelerate
    def steps():
        try:
            given = yield is_on()
            yield given, is_on()
        except KeyError:
            return is_on()
        finally:
            cleaned.append(is_on())

    thrown, closed = steps(), steps()
    assert next(thrown) and not is_on() and thrown.send(5) == (5, True)
    with pytest.raises(StopIteration) as end:
        thrown.throw(KeyError())
    next(closed), closed.close()
    assert end.value.value and cleaned == [True, True] and not is_on()


def test_a_coroutine_or_an_asynchronous_generator_is_rerouted_while_its_body_runs():
    @P.accelerate()
    async def coroutine():
        await asyncio.sleep(0)
        return is_on()

    @P.accelerate
    async def generator():
        for _ in range(2):
            await asyncio.sleep(0)
            yield is_on()

    async def neighbour():
        return is_on()

    async def main():
        both = await asyncio.gather(coroutine(), neighbour())
        return both, [(inside, is_on()) async for inside in generator()]

    assert asyncio.run(main()) == ([True, False], [(True, False)] * 2)


@pytest.mark.parametrize(
    "given", [torch.nn.Linear(1, 1), torch.nn.Linear, 3], ids=["module", "class", "int"]
)
def test_only_a_function_can_be_decorated(given):
    for decorate in (P.accelerate, P.accelerate()):
        with pytest.raises(TypeError, match="decorate its forward method"):
            decorate(given)


def test_an_empty_report_says_what_it_cannot_see():
    with P.accelerate():
        assert is_on()
        with P.accelerate() as report:
            torch.linalg.det(torch.ones(500, 3, 3, device="meta"))
    assert "compiled before the block" in str(report)
