"""The README and the other pages of the manual, as data."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]


@dataclass
class Page:
    path: Path

    @cached_property
    def tokens(self):
        return MarkdownIt().enable("table").parse(self.path.read_text(encoding="utf-8"))

    @property
    def blocks(self):
        """The code blocks, fenced or indented. Each has `info` (its language), `content` and `map`."""
        return [token for token in self.tokens if token.type in ("fence", "code_block")]

    @property
    def spans(self):
        return [span.content for span in self._inline("code_inline")]

    @property
    def links(self):
        return [each.attrs.get("href") or each.attrs["src"] for each in self._inline("link_open", "image")]

    @property
    def headings(self):
        return [
            self.tokens[at + 1].content for at, each in enumerate(self.tokens) if each.type == "heading_open"
        ]

    def _inline(self, *types):
        return [child for token in self.tokens for child in token.children or () if child.type in types]


PAGES = [Page(path) for pattern in ("*.md", "docs/*.md") for path in sorted(ROOT.glob(pattern))]
WITH_PYTHON = [
    page
    for page in PAGES
    if any(block.info == "python" for block in page.blocks)
    and page.path.name not in ("tutorial.md", "export.md")
]


@pytest.fixture(params=PAGES, ids=lambda page: page.path.name)
def page(request):
    return request.param


@pytest.fixture(params=WITH_PYTHON, ids=lambda page: page.path.name)
def page_with_python(request):
    """Not the tutorial, whose examples need its commands, nor export's, which run without handful."""
    return request.param


@pytest.fixture(scope="session")
def open_page():
    """`open_page("docs/python.md")`"""
    return lambda path: Page(ROOT / path)
