"""The manual's Python."""

import sys

import pytest

from manual.given import PYTHON
from manual.pages import needs_torch, samples_by_page
from manual.running import run_python

PAGES = samples_by_page("python")


@pytest.mark.parametrize("page", PAGES)
def test_samples_run(page, stage):
    blocks, given = PAGES[page], PYTHON.get(page, "")
    if needs_torch(blocks):
        for block in blocks:
            compile(block.text, str(block), "exec")
        return
    stage(given, *(block.text for block in blocks))
    run_python(sys.executable, blocks, given)
