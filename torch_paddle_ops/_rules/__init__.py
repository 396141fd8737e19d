"""Rules are chosen by an operator's form, so a new operator usually needs no line here."""

from . import flops, tracing, vmap  # noqa: F401
