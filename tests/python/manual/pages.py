"""The manual's pages, and their fenced blocks."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).resolve().parents[3]
PAGES = sorted(
    path.relative_to(ROOT).as_posix()
    for pattern in ("*.md", "docs/*.md", "examples/*/*.md")
    for path in ROOT.glob(pattern)
)

# A sample shows what a user would choose, and a test has no time for that.
SHORTER = {
    r"steps=50_000": "steps=1_200",
    r"TimeUnit\.MINUTES": "TimeUnit.MILLISECONDS",
    r"--sustained \d+": "--sustained 0.1",
    r"\A(twite bench (?!.*(--runs|--sustained|--peak)).*)": r"\1 --runs 2 --warmup 0",
    r"\A(twite train .*)": r"\1 --epochs 1",
    r"\A(twite-compare --models .*) --threads[ \d]+": r"\1 --rounds 1 --turn 0.01",
    r"(twite\.benchmark\(.*)\)$": r"\1, runs=2, warmup=0)",
}


@dataclass(frozen=True)
class Block:
    page: str
    line: int  # Of the opening fence, from 1.
    language: str
    text: str
    comment: str  # The one right above it, without its marks.

    def __str__(self):
        return f"{self.page}:{self.line}"

    @property
    def identifier(self):
        return re.sub(r"\W", "_", str(self))

    @property
    def source(self):
        """The file that it is quoted from, if any."""
        found = re.fullmatch(r"quoted from (\S+)", self.comment)
        return found and ROOT / found[1]

    @property
    def excused(self):
        return bool(self.source or re.fullmatch(r"(?s)not run: \S.*", self.comment))

    def check_prints(self, printed):
        shown = re.findall(r"(?m)print(?:ln)?\(.*\);? +(?:#|//) (.*[^.\n])$", self.text)
        assert [line for line in shown if line not in printed.splitlines()] == [], printed


def shortened(text):
    for pattern, replacement in SHORTER.items():
        text = re.sub(pattern, replacement, text, flags=re.MULTILINE)
    return text


@cache
def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


@cache
def tokens_of(page):
    return MarkdownIt("commonmark").enable("table").parse(text_of(page))


def blocks_of(page):
    """A block without a language counts as `sh`, and so does an indented one."""
    comment = ""
    for token in tokens_of(page):
        if token.type in ("fence", "code_block"):
            language = token.info.strip() or "sh"
            yield Block(page, token.map[0] + 1, language, token.content, comment)
        found = token.type == "html_block" and re.fullmatch(r"(?s)<!-- (.*) -->\s*", token.content)
        comment = found[1] if found else ""


BLOCKS = [block for page in PAGES for block in blocks_of(page)]


def samples(*languages):
    return [block for block in BLOCKS if block.language in languages and not block.excused]


def samples_by_page(*languages):
    pages = {}
    for block in samples(*languages):
        pages.setdefault(block.page, []).append(block)
    return pages


def needs_torch(blocks):
    return any(re.search(r"(?m)^import torch\b", block.text) for block in blocks)
