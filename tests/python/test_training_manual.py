"""The examples in docs/training.md run, one after another, and their assertions hold."""

import re
from pathlib import Path

import twite


def test_the_examples_run(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/training.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in re.findall(r"(?s)```python\n(.*?)```", page):
        exec(example, names)
    assert names["resumed"].steps == 2
    assert twite.load("circle.onnx").outputs[0].shape == ("batch", 2)
