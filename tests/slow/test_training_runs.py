"""Twenty updates with each optimizer, schedule and loss, against PyTorch's in float64."""

import pickle

import numpy as np
import pytest
import twite

from exported import CACHE, index_of

FOLDER = CACHE / "training_runs"


@pytest.mark.parametrize("backend", ["cpu", "reference"])
@pytest.mark.parametrize("run", index_of("training_runs"))
def test_training_follows_pytorch(run, backend):
    expected = pickle.loads((FOLDER / f"{run}.steps").read_bytes())
    settings = expected["settings"]
    kind, arguments = settings["optimizer"]
    settings["optimizer"] = getattr(twite, kind)(**arguments)
    if "schedule" in settings:
        kind, *arguments = settings["schedule"]
        settings["schedule"] = getattr(twite, kind)(*arguments)
    trainer = twite.Trainer(twite.load(FOLDER / "net.pt2", backend=backend, threads=1), **settings)

    losses = [trainer.step(x, targets) for x, targets in expected["batches"]]
    np.testing.assert_allclose(losses, expected["losses"], rtol=1e-5, atol=1e-6)
    weights = trainer.weights()
    assert weights.keys() == expected["weights"].keys()
    error = max(np.abs(weights[name] - last).max() for name, last in expected["weights"].items())
    print(f"{run}: the weights are off by {error:.1e}")
    assert error <= 1e-5
