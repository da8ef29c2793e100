"""Twite's checkpoints and the `safetensors` package read each other."""

import numpy as np
import pytest
import twite
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from oracle import noise

NAME = 'é"\\'


def trainer():
    return twite.Trainer(twite.Network([3]).dense(2, name=NAME).build(threads=1), threads=1)


def test_a_checkpoint_survives_a_trip_through_the_package(tmp_path):
    first, second = trainer(), trainer()
    first.step(noise((2, 3)), np.array([0, 1]))
    first.save(tmp_path / "ours")
    tensors = load_file(tmp_path / "ours")
    for name, weight in first.weights().items():
        np.testing.assert_array_equal(tensors[name], weight, strict=True)
    with safe_open(tmp_path / "ours", "numpy") as file:
        save_file(tensors, tmp_path / "theirs", file.metadata())
    second.restore(tmp_path / "theirs")
    assert second.steps == 1
    np.testing.assert_equal(second.weights(), first.weights())


def test_a_checkpoint_is_not_taken_for_a_model(tmp_path):
    trainer().save(tmp_path / "checkpoint")
    with pytest.raises(twite.UnsupportedError, match="safetensors file, which holds weights"):
        twite.load(tmp_path / "checkpoint")
