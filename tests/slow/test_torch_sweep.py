"""The layers of torch.nn and the common tensor methods, from both dialects, against PyTorch."""

import json
import pickle

import numpy as np
import pytest
import twite

from exported import CACHE

FOLDER = CACHE / "sweep_programs"
if not (FOLDER / "index.json").exists():
    pytest.fail(f"{FOLDER} is missing: `make slow` exports the models", pytrace=False)


def difference(actual, expected):
    """What is wrong with a result, or None."""
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return f"{actual.dtype} {actual.shape}, not {expected.dtype} {expected.shape}"
    if expected.dtype.kind == "f":
        share = 2e-3 if expected.dtype == np.float16 else 1e-4
        right = np.isclose(actual, expected, rtol=share, atol=share / 10, equal_nan=True)
    else:
        right = actual == expected
    return None if right.all() else f"{actual[~right][:3]}, not {expected[~right][:3]}"


@pytest.mark.parametrize("backend", ["cpu", "reference"])
@pytest.mark.parametrize("file", json.loads((FOLDER / "index.json").read_text()))
def test_each_case_matches_pytorch(file, backend):
    name = file.split(".")[0]
    titles = pickle.loads((FOLDER / f"{name}.notes").read_bytes())
    model = twite.load(FOLDER / file, backend=backend, threads=1)
    wrong = {}
    for inputs, outputs in pickle.loads((FOLDER / f"{name}.calls").read_bytes()):
        results = model.run(inputs)
        cases = [(titles[key], each) for key, group in outputs.items() for each in group]
        for actual, (title, expected) in zip(results.values(), cases, strict=True):
            if fault := difference(actual, expected):
                wrong[title] = fault
    assert not wrong, "\n".join(f"{title}: {fault}" for title, fault in wrong.items())
