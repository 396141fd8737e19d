"""From an instance of a CUDA kernel's template to its machine code."""

from __future__ import annotations

import functools
from typing import NamedTuple

from . import instance_cache, nvrtc, sources
from .toolchain import BuildError

# Functions that are marked for neither side, such as constexpr ones, are for the device.
OPTIONS = ("--std=c++17", "--device-as-default-execution-space")
# Where a generic kernel and a specialised one must give the same bits, the compiler may not choose
# which multiplications to fuse with additions.
_FUSES_ONLY_WHERE_TOLD = "cuda/linalg/driver.cuh"
_STANDARD_LIBRARY = "cuda/jit/std.cuh"
# Two compilers lay out the job, and a kernel that read it at other offsets would give no error.
_SOURCE = """\
#include "{standard_library}"
#include "{header}"
using HostsJob = {job};
static_assert(std::is_same_v<decltype({name}), void(HostsJob)>, "the kernel takes another job");
static_assert(sizeof(HostsJob) == {job_bytes} && alignof(HostsJob) == {job_alignment},
              "the host lays out the job differently");
"""


class Instance(NamedTuple):
    """What a launch asks for; see csrc/core/launcher.h."""

    header: str
    name: str  # with its template arguments
    job: str  # the type of its one argument
    job_bytes: int
    job_alignment: int
    capability: int  # of the GPU

    @property
    def source(self) -> str:
        return _SOURCE.format(standard_library=_STANDARD_LIBRARY, **self._asdict())


@functools.cache
def _headers(header: str) -> dict[str, bytes]:
    """Ours that a kernel needs, and an empty one for each standard header that those name."""
    ours = sources.AT_IMPORT.with_includes([_STANDARD_LIBRARY, header])
    return {name: b"" for text in ours.values() for name in sources.included_by(text)} | ours


def _options(header: str) -> tuple[str, ...]:
    return (*OPTIONS, "--fmad=false") if _FUSES_ONLY_WHERE_TOLD in _headers(header) else OPTIONS


def compile_instance(instance: Instance) -> nvrtc.Compiled:
    name, headers = instance.name, _headers(instance.header)
    options = _options(instance.header)
    try:
        return nvrtc.compile_kernel(instance.source, name, headers, options, instance.capability)
    except (BuildError, OSError) as error:
        raise BuildError(f"torch_paddle_ops could not compile {name}:\n{error}") from error


def build(instance: Instance) -> tuple[str, bytes]:
    """The kernel's symbol and code, compiled now unless the cache has them."""
    facts = (instance.source, *_options(instance.header), *nvrtc.identity())
    key = f"sm_{instance.capability}-{sources.digest(_headers(instance.header), facts)}"
    if not (entry := instance_cache.read(key)):
        compiled = compile_instance(instance)
        entry = compiled.symbol.encode() + b"\0" + compiled.image
        instance_cache.write(key, entry)
    symbol, image = entry.split(b"\0", 1)
    return symbol.decode(), image
