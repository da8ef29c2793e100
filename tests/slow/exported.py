"""The models that scripts/zoo exported from PyTorch."""

import json
import os
from pathlib import Path

import pytest

CACHE = Path(os.environ.get("TWITE_CACHE") or Path(__file__).resolve().parents[2] / "build/cache")


def index_of(group):
    index = CACHE / group / "index.json"
    if not index.exists():
        pytest.fail(f"{index} is missing: `make slow` exports the models", pytrace=False)
    return json.loads(index.read_text())


def each_model(group):
    """Runs a test for each of a group's files, as `path`, with its input shapes as `shapes`."""
    cases = [
        pytest.param(CACHE / group / name, shapes, id=name.removesuffix(".onnx"))
        for name, shapes in index_of(group).items()
    ]
    return pytest.mark.parametrize(("path", "shapes"), cases)
