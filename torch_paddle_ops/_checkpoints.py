"""Rerouting under hooks on saved tensors.

Some of our stand-ins save other tensors than torch's operators do. In torch's checkpoint nobody can
tell, provided that the replay takes the same calls as the first run, so we note which those were.
Any other hook gets torch's saved tensors, and our kernels run below autograd.
"""

from __future__ import annotations

from collections.abc import Callable
from weakref import WeakKeyDictionary

from ._native import module
from ._torch_private import current_checkpoint, hide_from_dynamo

# For each checkpoint, the calls that we took. A call is known by how much was saved before it.
_taken: WeakKeyDictionary[object, set[tuple[int, str, int]]] = WeakKeyDictionary()


def _arbitrate(op: str, rank: int, decide: Callable[[], bool]) -> bool:
    checkpoint = current_checkpoint()
    if checkpoint is None:
        return False
    call = checkpoint.saved, op, rank
    if not checkpoint.is_replay and decide():
        _taken.setdefault(checkpoint.frame, set()).add(call)
    return call in _taken.get(checkpoint.frame, ())


hide_from_dynamo(_arbitrate)
module.set_arbiter(_arbitrate)
