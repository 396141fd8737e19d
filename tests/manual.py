"""The manual's pages, and the blocks of code in them."""

import re
from typing import NamedTuple

from .helpers import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
RECIPE = ROOT / "docs/architecture.md"
_BLOCK = re.compile(r"^```(\w*) ?(.*?)\n(.*?)^```$", re.M | re.S)


class Block(NamedTuple):
    language: str
    label: str  # "output" for what the block before it prints, or the name of a file
    text: str


def blocks(page):
    found = _BLOCK.findall(page.read_text())
    return [
        Block(kind, label.removeprefix("title=").strip('"'), text) for kind, label, text in found
    ]


def prose(page):
    return _BLOCK.sub("", page.read_text())
