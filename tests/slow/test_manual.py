"""The manual's Python that needs PyTorch, which has an environment of its own."""

import sys

import pytest

from manual.pages import ROOT, needs_torch, samples_by_page
from manual.running import run_python

PAGES = {page: blocks for page, blocks in samples_by_page("python").items() if needs_torch(blocks)}


@pytest.mark.parametrize("page", PAGES)
def test_samples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for block in PAGES[page]:
        python = ROOT / "build/torch/bin/python" if needs_torch([block]) else sys.executable
        run_python(python, [block])
