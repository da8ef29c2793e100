"""An int8 InceptionV3 from TensorFlow's converter, beside LiteRT."""

import os
from pathlib import Path

import numpy as np
import pytest
import twite
from ai_edge_litert.interpreter import OpResolverType

from exported import CACHE
from test_tflite_models import assert_within_spread, pixels
from tflite_writer import litert, run_twite

SHARED = Path(os.environ.get("TWITE_SHARED") or Path(__file__).resolve().parents[3] / "shared")


@pytest.fixture(scope="module")
def path():
    file = CACHE / "tflite/inception_v3_int8.tflite"
    if not file.exists():
        pytest.fail(f"{file} is missing: `make slow` converts it", pytrace=False)
    return file


def test_agrees_with_litert(path):
    alone, together = (twite.load(path, threads=threads) for threads in (1, 2))
    calls = [[pixels(SHARED, name, alone.inputs[0])] for name in ("parrot.jpg", "owl.jpg")]
    runners = (
        lambda inputs: run_twite(alone, inputs),
        lambda inputs: run_twite(together, inputs),
        litert(path.read_bytes()),
        litert(path.read_bytes(), OpResolverType.AUTO),
    )
    got, again, reference, default = (np.stack([run(x)[0] for x in calls]) for run in runners)
    np.testing.assert_array_equal(got, again)
    assert_within_spread(got, reference, default)

    # The other photo's answer must fail by the same measure.
    with pytest.raises(AssertionError):
        assert_within_spread(reference[::-1], reference, default)
