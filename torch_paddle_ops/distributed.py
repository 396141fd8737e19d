"""Importing this teaches `DTensor` our operators. DDP and FSDP2 need nothing.

Along each dimension of the mesh, a call keeps one axis sharded: that of its largest operand which
is sharded along an axis that may be. The other operands are redistributed to match. A result that
has the axis is sharded along it, and one that sums over it is `Partial`.
"""

from ._rules import sharding as _sharding  # noqa: F401

__all__: list[str] = []
