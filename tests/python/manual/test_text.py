"""No block escapes the checks, and what the text points to is there."""

import re
from collections import Counter
from itertools import pairwise
from urllib.parse import unquote

import pytest
import twite

from manual.pages import BLOCKS, PAGES, ROOT, text_of, tokens_of

CHECKED = {"python", "java", "c", "cpp", "cmake", "sh", "console", "toml"}
FOLDERS = ("bench", "cli", "cmake", "docs", "examples", "include", "java", "python", "scripts")


def inline_of(page, *kinds):
    children = (child for token in tokens_of(page) for child in token.children or ())
    return [child for child in children if child.type in kinds]


def anchors_of(page):
    """As GitHub makes them from the headings."""
    tokens, seen = tokens_of(page), Counter()
    for opening, title in pairwise(tokens):
        if opening.type == "heading_open":
            text = "".join(child.content for child in title.children)
            anchor = re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-")
            yield anchor + f"-{seen[anchor]}" * (anchor in seen)
            seen[anchor] += 1


def test_each_block_is_checked_or_says_why_not():
    loose = [str(block) for block in BLOCKS if block.language not in CHECKED and not block.excused]
    assert loose == [], "give each a language, or a comment as in manual/__init__.py"


@pytest.mark.parametrize("block", [block for block in BLOCKS if block.source], ids=str)
def test_a_quotation_is_in_its_source(block):
    found = "".join(block.text.split()) in "".join(block.source.read_text("utf-8").split())
    assert found, f"{block.source} has changed"


@pytest.mark.parametrize("page", PAGES)
def test_links_resolve(page):
    broken = []
    for token in inline_of(page, "link_open", "image"):
        link = token.attrs.get("href") or token.attrs["src"]
        if re.match(r"\w+:", link):
            continue
        name, _, anchor = unquote(link).partition("#")
        path = ((ROOT / page).parent / name).resolve() if name else ROOT / page
        if not path.exists() or (anchor and anchor not in anchors_of(path.relative_to(ROOT))):
            broken.append(link)
    assert broken == []


@pytest.mark.parametrize("page", PAGES)
def test_paths_in_the_checkout_exist(page):
    pattern = rf"(?:{'|'.join(FOLDERS)}|src|tests)/[\w./*-]*"
    named = [re.match(pattern, token.content) for token in inline_of(page, "code_inline")]
    assert [path[0] for path in named if path and not any(ROOT.glob(path[0]))] == []


def test_the_readme_lists_each_page():
    listed = {token.attrs["href"] for token in inline_of("README.md", "link_open")}
    assert {page for page in PAGES if not page.startswith("examples/")} - listed == {"README.md"}


def test_artifacts_have_the_current_version():
    text = "".join(map(text_of, PAGES))
    assert set(re.findall(r"dev\.twite:[\w-]+:([\d.]*\d)", text)) == {twite.__version__}


def test_the_tool_has_just_the_flags_that_its_page_gives(shell):
    commands = re.findall(r"(?m)^## `twite (\w+)", text_of("docs/cli.md"))
    assert set(commands) == set(re.findall(r"(?m)^  ([a-z]+)  ", shell("--help").stdout))
    flag = r"(?<![\w-])--[a-z][\w-]*"
    known = set(re.findall(flag, "".join(shell(each, "--help").stdout for each in commands)))
    # The page gives the short forms of these.
    assert set(re.findall(flag, text_of("docs/cli.md"))) == known - {"--input", "--output"}
