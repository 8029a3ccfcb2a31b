"""The fenced blocks of the README and the manual."""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}

_FENCE = re.compile(r"^```(\w*)([^\n]*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Block:
    language: str
    title: str | None
    tested_by: str | None
    text: str


def blocks(page):
    for language, info, text in _FENCE.findall(PAGES[page].read_text("utf-8")):
        attributes = dict(re.findall(r'([\w-]+)="([^"]*)"', info))
        yield Block(language, attributes.get("title"), attributes.get("tested-by"), text)


def block(page, title):
    [text] = [each.text for each in blocks(page) if each.title == title]
    return text
