"""Reads a Markdown page: its code blocks, inline code, links and anchors."""

import re
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from markdown_it import MarkdownIt

_MARK = re.compile(r"<!-- (not run|heavy): \S.*-->\s*", re.DOTALL)


@dataclass
class Block:
    language: str
    text: str
    line: int
    # "not run" or "heavy", from a comment above the block that also gives the reason.
    mark: str | None

    @property
    def file(self):
        """The file that a first line like `# app/search.py` names."""
        named = re.match(r"# (\S+\.(?:py|ya?ml))\n", self.text)
        return named and named[1]


class Page:
    def __init__(self, path: Path):
        self.path, self.text = path, path.read_text()
        self._tokens = MarkdownIt("commonmark").enable("table").parse(self.text)
        self._inline = [child for token in self._tokens for child in token.children or ()]

    @property
    def blocks(self):
        return [
            Block(
                token.info,
                token.content,
                token.map[0] + 1,
                (mark := _MARK.fullmatch(above.content)) and mark[1],
            )
            for above, token in pairwise(self._tokens)
            if token.type == "fence"
        ]

    @property
    def code_spans(self):
        return [token.content for token in self._inline if token.type == "code_inline"]

    @property
    def links(self):
        """Those within the repository, images too."""
        targets = (token.attrs.get("href") or token.attrs.get("src") for token in self._inline)
        return [target for target in targets if target and "://" not in target]

    @property
    def anchors(self):
        """As GitHub makes them from the headings."""
        return {
            re.sub(r"[^\w -]", "", "".join(part.content for part in title.children).lower()).replace(" ", "-")
            for opening, title in pairwise(self._tokens)
            if opening.type == "heading_open"
        }
