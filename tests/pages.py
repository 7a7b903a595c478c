"""The manual's pages, taken apart for the tests that run what they say."""

import re
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[1]


@dataclass(frozen=True)
class Code:
    language: str
    text: str
    lead_in: str
    """The paragraph or comment just before it."""

    @property
    def file(self):
        """The name that a lead-in such as "`config.toml`:" gives it."""
        named = re.fullmatch(r"`([\w./-]+)`:", self.lead_in)
        return named and named[1]


class Page:
    def __init__(self, path):
        self.path = path
        self.blocks, self.spans, self.links, self.anchors = [], [], [], set()
        lead_in, opened = "", ""
        for token in MarkdownIt().enable("table").parse(path.read_text()):
            if token.type in ("fence", "code_block"):
                self.blocks.append(Code(token.info.strip(), token.content, lead_in))
            if token.content:
                lead_in = token.content.strip()
            if opened == "heading_open":
                self.anchors.add(re.sub(r"[^\w -]", "", lead_in.lower()).replace(" ", "-"))
            opened = token.type
            for child in token.children or ():
                if child.type == "code_inline":
                    self.spans.append(child.content)
                elif target := child.attrs.get("href") or child.attrs.get("src"):
                    self.links.append(target)

    def code(self, *languages):
        return [block for block in self.blocks if block.language in languages]
