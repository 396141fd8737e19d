"""Telling `python -m torch_paddle_ops` from an ordinary import."""

import re
import sys


def is_starting() -> bool:
    # While Python looks for the module, argv has "-m" where the command had the module's name.
    if getattr(sys, "argv", [])[:1] != ["-m"] or len(sys.argv) > len(sys.orig_argv):
        return False
    return bool(re.fullmatch(r"(-\w*m)?torch_paddle_ops", sys.orig_argv[-len(sys.argv)]))
