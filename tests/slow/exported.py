"""The models that scripts/zoo exported from PyTorch."""

import json
import os
from pathlib import Path

import pytest

CACHE = Path(os.environ.get("TWITE_CACHE") or Path(__file__).resolve().parents[2] / "build/cache")


def each_model(group):
    """Runs a test for each of a group's files, as `path`, with its input shapes as `shapes`."""
    index = CACHE / group / "index.json"
    if not index.exists():
        pytest.fail(f"{index} is missing: `make slow` exports the models", pytrace=False)
    cases = [
        pytest.param(CACHE / group / name, shapes, id=name.removesuffix(".onnx"))
        for name, shapes in json.loads(index.read_text()).items()
    ]
    return pytest.mark.parametrize(("path", "shapes"), cases)
