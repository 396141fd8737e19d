"""What every later release must keep. A line of `interface.txt` may be added, but not changed or
removed. Running this module adds the new ones.

`exported_program.pt2` is `programs.every_operator`, as release 0.1 exported it with torch 2.10.
`exported_linalg.pt2` is `programs.linear_algebra`, from release 0.2. They must never be made again,
and neither must `prepacked_format_1.pt`, which `test_prepack.py` opens.
"""

import inspect
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

import torch_paddle_ops as P

from ..helpers import ops

HERE = Path(__file__).parent
INTERFACE = HERE / "interface.txt"


def signatures(owner=P, prefix="P"):
    for name in getattr(owner, "__all__", None) or sorted(vars(owner)):
        value = getattr(owner, name)
        if name.startswith("_"):
            continue
        if inspect.ismodule(value) or inspect.isclass(value):
            yield f"{prefix}.{name}"
            yield from signatures(value, f"{prefix}.{name}")
        elif inspect.isfunction(value):
            parameters = inspect.signature(value).parameters.values()
            bare = [parameter.replace(annotation=parameter.empty) for parameter in parameters]
            yield f"{prefix}.{name}{inspect.Signature(bare)}"
        else:
            yield f"{prefix}.{name}"


def schemas():
    for name in sorted(torch._C._dispatch_get_all_op_names()):
        if name.startswith("paddle_ops::"):
            yield str(getattr(ops, name.removeprefix("paddle_ops::")).default._schema)


def interface():
    return [*signatures(), *schemas()]


def test_signatures_and_schemas_are_the_pinned_ones():
    assert interface() == INTERFACE.read_text().splitlines()


@pytest.mark.parametrize("name", ["exported_program", "exported_linalg"])
def test_a_program_exported_by_an_earlier_release_still_runs(name):
    stored = torch.load(HERE / f"{name}_results.pt")
    program = torch.export.load(HERE / f"{name}.pt2")
    assert "paddle_ops" in str(program.graph)
    assert_close(program.module()(*stored["arguments"]), stored["results"])


if __name__ == "__main__":
    pinned, current = INTERFACE.read_text().splitlines(), interface()
    if lost := set(pinned) - set(current):
        raise SystemExit("\n".join(["these were changed or removed:", *sorted(lost)]))
    INTERFACE.write_text("".join(f"{line}\n" for line in current))
