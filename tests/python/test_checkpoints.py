"""Saving and resuming: the same bits, whole files, and a named error for each wrong one."""

import re
import signal
import struct
import subprocess
import sys
from pathlib import Path

import pytest
import safetensors
import safetensors.numpy
import twite

from trainees import (
    LABELS,
    WEIGHTS,
    X,
    assert_close,
    bits,
    load,
    noisy_network,
    perceptron,
    perceptron_file,
)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.safetensors"


@pytest.mark.parametrize(
    "optimizer", [twite.SGD(0.1), twite.SGD(0.1, 0.9), twite.AdamW(0.02)], ids=repr
)
@pytest.mark.parametrize("accumulation", [1, 4])
def test_resuming_after_any_step_equals_never_having_stopped(optimizer, accumulation, path):
    def make():
        schedule = twite.CosineSchedule(8, 0.1)
        return twite.Trainer(
            noisy_network(),
            optimizer=optimizer,
            accumulation=accumulation,
            schedule=schedule,
            warmup=2,
            seed=3,
        )

    straight, heard = make(), []
    straight.set_learning_rate(0.03)
    straight.fit(X, LABELS, epochs=3, batch_size=4, callback=heard.append)

    trainer = make()
    trainer.set_learning_rate(0.03)
    for expected in heard:
        trainer.save(path)
        trainer = make()
        trainer.restore(path)
        again = []
        trainer.fit(X, LABELS, batch_size=4, callback=lambda now, to=again: to.append(now) or True)
        assert again == [expected]
    assert (bits(trainer), trainer.steps, trainer.epochs) == (bits(straight), 9, 3)


def test_a_restore_takes_a_trainer_back(path):
    trainer = twite.Trainer(noisy_network(), accumulation=3)
    trainer.step(X, LABELS)
    trainer.save(path)
    saved = path.read_bytes()
    first = [trainer.step(X, LABELS) for _ in range(7)], bits(trainer)
    trainer.restore(path)
    trainer.save(path)
    assert path.read_bytes() == saved
    assert ([trainer.step(X, LABELS) for _ in range(7)], bits(trainer)) == first


def test_the_safetensors_package_finds_the_weights_and_a_version(path):
    trainer = twite.Trainer(noisy_network())
    trainer.step(X, LABELS)
    trainer.save(path)
    saved, weights = safetensors.numpy.load_file(path), trainer.weights()
    assert_close({name: saved[name] for name in weights}, weights, 0)
    with safetensors.safe_open(path, "numpy") as file:
        assert [text for key, text in file.metadata().items() if "version" in key] == ["1"]


def test_a_checkpoint_of_the_first_format_opens():
    """Never write that file again. It is of `make()` after three steps."""

    def make():
        return twite.Trainer(perceptron(), optimizer=twite.Adam(0.05), accumulation=2)

    restored, trained = make(), make()
    restored.restore(Path(__file__).parents[1] / "stored/checkpoints/1/adam.safetensors")
    assert restored.steps == 3
    for trainer, steps in ((restored, 3), (trained, 6)):
        for _ in range(steps):
            trainer.step(X, LABELS)
    assert_close(restored.weights(), trained.weights())


def assert_refused(trainer, path, words=None, error=twite.InvalidCheckpointError):
    before = bits(trainer), trainer.steps
    with pytest.raises(error, match=words) as caught:
        trainer.restore(path)
    assert path.name in str(caught.value)
    assert (bits(trainer), trainer.steps) == before


OTHER_BODY = WEIGHTS | {"body.bias": WEIGHTS["body.bias"] + 1}

# What differs from a trainer of the perceptron's head, and the error's words.
STRANGERS = {
    "layers": (lambda: twite.Network([4]).dense(3, name="head").build(), {}, "model"),
    "operators": (lambda: perceptron(last="Relu"), {}, 'another model: .* "Relu"'),
    "frozen weights": (lambda: load(perceptron_file(weights=OTHER_BODY)), {}, "model"),
    "more weights": (perceptron, {"trainable": None}, r"body\."),
    "fewer weights": (perceptron, {"trainable": "head.bias"}, r"head\.weight"),
    "optimizer": (perceptron, {"optimizer": twite.SGD()}, "(?i)adam"),
}


@pytest.mark.parametrize("difference", STRANGERS)
def test_the_checkpoint_of_another_trainer_is_refused(difference, path):
    saved = twite.Trainer(perceptron(), trainable="head.*")
    saved.step(X, LABELS)
    saved.save(path)
    make, options, words = STRANGERS[difference]
    assert_refused(twite.Trainer(make(), **{"trainable": "head.*"} | options), path, words)


def test_a_file_that_is_no_checkpoint_is_refused(path):
    trainer = twite.Trainer(perceptron())
    assert_refused(trainer, path, "no such file", twite.FileError)
    trainer.export(path)
    assert_refused(trainer, path)
    safetensors.numpy.save_file(WEIGHTS, path)
    assert_refused(trainer, path)


def test_a_later_format_is_refused_as_such(path):
    trainer = twite.Trainer(perceptron())
    trainer.save(path)
    with safetensors.safe_open(path, "numpy") as file:
        metadata = {
            key: "99" if "version" in key else text for key, text in file.metadata().items()
        }
    safetensors.numpy.save_file(safetensors.numpy.load_file(path), path, metadata)
    assert_refused(trainer, path, "99")


@pytest.mark.parametrize("edit", ["learning rate", "second moment"])
def test_an_edit_that_would_turn_the_weights_into_nan_is_refused(edit, path):
    trainer = twite.Trainer(perceptron())
    trainer.step(X, LABELS)
    trainer.save(path)
    tensors = safetensors.numpy.load_file(path)
    with safetensors.safe_open(path, "numpy") as file:
        metadata = file.metadata()
    del metadata["twite.checksum"]
    if edit == "learning rate":
        metadata["twite.learning_rate"] = str(struct.unpack("q", struct.pack("d", 1e300))[0])
    else:
        tensors["twite.second_moment.head.bias"][0] = -1
    safetensors.numpy.save_file(tensors, path, metadata)
    assert_refused(trainer, path, edit)


def test_damage_anywhere_is_noticed(path):
    trainer = twite.Trainer(perceptron())
    trainer.step(X, LABELS)
    trainer.save(path)
    whole = path.read_bytes()
    trainer.step(X, LABELS)
    # A file may lack its checksum, so that it can be edited.
    spared = range(*re.search(rb"twite\.checksum", whole).span())
    for place in range(0, len(whole), 7):
        path.write_bytes(whole[:place])
        assert_refused(trainer, path)
        if place not in spared:
            path.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
            assert_refused(trainer, path)


def test_a_save_into_no_folder_fails(tmp_path):
    with pytest.raises(twite.FileError, match="absent"):
        twite.Trainer(perceptron()).save(tmp_path / "absent/run.safetensors")


# A limit on a file's size makes a write fail half way, as a full disk does, or kills the process.
WRITE_HALF = """
import os, resource, signal, sys, twite
path, call, action = sys.argv[1:]
trainer = twite.Trainer(twite.Network([100]).dense(100).build(), "output")
getattr(trainer, call)(path)
whole = open(path, "rb").read()
open(path + ".copy", "wb").write(whole)
trainer.step([[1] * 100])
signal.signal(signal.SIGXFSZ, getattr(signal, action))
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (len(whole) // 2,) * 2)
try:
    getattr(trainer, call)(path)
except twite.FileError:
    trainer.step([[1] * 100])
    sys.exit(7)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="limits the size of files")
@pytest.mark.parametrize("call", ["save", "export"])
@pytest.mark.parametrize("killed", [False, True])
def test_a_write_that_fails_or_is_killed_leaves_the_last_file_whole(call, killed, path):
    command = [sys.executable, "-c", WRITE_HALF, path, call, "SIG_DFL" if killed else "SIG_IGN"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert result.returncode == (-signal.SIGXFSZ if killed else 7), result.stderr
    copy = Path(f"{path}.copy")
    assert path.read_bytes() == copy.read_bytes()
    if not killed:
        assert set(path.parent.iterdir()) == {path, copy}
