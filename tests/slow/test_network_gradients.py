"""The gradients of whole networks, against PyTorch's in float64."""

import pickle

import numpy as np
import pytest
import twite

from exported import CACHE, index_of

FOLDER = CACHE / "network_gradients"


@pytest.mark.parametrize("file", index_of("network_gradients"))
def test_a_network_has_pytorchs_gradients(file):
    expected = pickle.loads((FOLDER / f"{file}.gradients").read_bytes())
    trainer = twite.Trainer(twite.load(FOLDER / file, threads=1))
    found = trainer.gradients(expected["inputs"], expected["labels"])
    assert found.keys() == expected["gradients"].keys()
    shares = {}
    for name, (gradient, pytorchs_error) in expected["gradients"].items():
        assert found[name].shape == gradient.shape
        allowed = max(1e-4 * np.abs(gradient).max(), 3 * pytorchs_error)
        shares[name] = np.abs(found[name] - gradient).max() / allowed
    worst = max(shares, key=shares.get)
    print(f"{file}: {worst} has {shares[worst]:.3f} of the error allowed")
    assert shares[worst] <= 1, worst

    loss = trainer.step(expected["inputs"], expected["labels"])
    assert loss == pytest.approx(expected["loss"], rel=1e-4)
    weights = trainer.weights()
    assert bool(expected["running"]) == (".training." in file)
    for name, statistic in expected["running"].items():
        np.testing.assert_allclose(weights[name], statistic, rtol=1e-4, atol=1e-5, err_msg=name)
