"""How torch's transforms treat our operators. Each module here registers a rule for every operator
in `declarations`, chosen by its form, so a new operator needs no line here."""

from . import flops, tracing, vmap  # noqa: F401
