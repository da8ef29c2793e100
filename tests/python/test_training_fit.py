"""Whole data sets: fit and evaluate, and the ways in which they end."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import twite

from oracle import noise
from snippets import parse
from trainees import (
    LABELS,
    VALUES,
    WEIGHTS,
    X,
    assert_close,
    bits,
    cross_entropy,
    load,
    logits_of,
    noisy_network,
    perceptron,
)

FOR_EVER = 10**12


def test_without_shuffling_a_fit_is_a_loop_of_steps():
    fitted, stepped = (twite.Trainer(noisy_network(), warmup=10) for _ in range(2))
    heard = []
    history = fitted.fit(X, LABELS, epochs=2, batch_size=5, shuffle=False, callback=heard.append)
    sizes = [5, 5, 2]
    for epoch in (1, 2):
        losses = []
        for batch in range(3):
            rows = slice(5 * batch, 5 * batch + 5)
            losses.append(stepped.step(X[rows], LABELS[rows]))
            now = heard.pop(0)
            assert (now.epoch, now.batch, now.batches) == (epoch, batch + 1, 3)
            assert (now.steps, now.loss, now.ends_epoch) == (stepped.steps, losses[-1], batch == 2)
            assert now.mean_loss == pytest.approx(np.average(losses, weights=sizes[: batch + 1]))
        assert history.pop(0) == twite.Epoch(epoch, now.mean_loss, now.learning_rate, None)
    assert (bits(fitted), fitted.epochs, heard, history) == (bits(stepped), 2, [], [])


def test_each_epoch_has_every_example_once_and_in_a_new_order():
    text = "(float[n, 1] x) => (float[n, 1] y) { y = Mul(x, w) }"
    model, x = load(parse(text, w=np.float32([1]))), np.arange(20, dtype=np.float32)[:, None]

    def orders(seed):
        heard = []
        trainer = twite.Trainer(model, "mse", twite.SGD(0), seed=seed)
        trainer.fit(x, 2 * x, epochs=2, batch_size=1, callback=heard.append)
        return np.sqrt([now.loss for now in heard]).reshape(2, 20).tolist()

    first, second = orders(1)
    assert sorted(first) == sorted(second) == list(range(20))
    assert sorted(first) != first != second
    assert orders(1) == [first, second] != orders(2)


def test_the_defaults_are_one_epoch_in_batches_of_32():
    trainer = twite.Trainer(perceptron())
    assert len(trainer.fit(np.tile(X, (8, 1)), np.tile(LABELS, 8))) == 1
    assert (trainer.epochs, trainer.steps) == (1, 3)


def test_a_model_exported_with_batch_1_fits_as_the_batched_one():
    single, batched = (twite.Trainer(perceptron(batch=batch)) for batch in (1, "batch"))
    losses = [each.fit(X, LABELS, epochs=3, batch_size=5)[-1].loss for each in (single, batched)]
    assert losses[0] == pytest.approx(losses[1], 1e-5)
    assert_close(single.weights(), batched.weights())


def test_the_examples_lie_along_the_axis_that_all_inputs_share():
    text = """(float[steps, batch, 4] src, float[batch, 4] extra) => (float[batch, 3] y) {
        sum = ReduceSum<keepdims = 0>(src, first) all = Add(sum, extra) y = MatMul(all, w) }"""
    model = load(parse(text, w=noise((4, 3)), first=np.int64([0])))
    src = noise((12, 12, 4))
    fitted, stepped = twite.Trainer(model), twite.Trainer(model)
    fitted.fit({"src": src, "extra": X}, LABELS, batch_size=6, shuffle=False)
    for rows in (slice(6), slice(6, 12)):
        stepped.step({"src": src[:, rows], "extra": X[rows]}, LABELS[rows])
    assert bits(fitted) == bits(stepped)


@pytest.mark.parametrize("batch_size", [1, 5, 100])
def test_evaluation_is_over_all_examples(batch_size):
    logits, model = logits_of(WEIGHTS), perceptron()

    def evaluate(targets, **options):
        return twite.Trainer(model, **options).evaluate(X, targets, batch_size=batch_size)

    right = logits.argmax(1) == LABELS
    assert 0 < right.mean() < 1
    expected = twite.Evaluation(
        pytest.approx(cross_entropy(logits), 1e-5), pytest.approx(right.mean())
    )
    assert evaluate(LABELS) == evaluate(np.eye(3)[LABELS]) == expected
    kept = LABELS != 0
    assert evaluate(LABELS, ignored_label=0) == twite.Evaluation(
        pytest.approx(cross_entropy(logits[kept], LABELS[kept]), 1e-5),
        pytest.approx(right[kept].mean()),
    )
    binary = evaluate(VALUES > 0, loss="binary_cross_entropy")
    assert binary.accuracy == pytest.approx(((logits > 0) == (VALUES > 0)).mean())
    assert evaluate(VALUES, loss="mse").accuracy is None


def test_validation_and_a_callback_that_looks_change_nothing(tmp_path):
    watched, alone = (twite.Trainer(noisy_network()) for _ in range(2))
    seen = []

    def look(now):
        assert (watched.steps, watched.learning_rate) == (now.steps, now.learning_rate)
        watched.save(tmp_path / "run.safetensors")
        watched.export(tmp_path / "run.onnx")
        assert (now.validation is not None) == now.ends_epoch
        if now.ends_epoch:
            seen.append(cross_entropy(watched.snapshot().run(X[:5])["output"], LABELS[:5]))

    options = {"epochs": 2, "batch_size": 4}
    history = watched.fit(X, LABELS, validation=(X[:5], LABELS[:5]), callback=look, **options)
    alone.fit(X, LABELS, **options)
    assert [epoch.validation.loss for epoch in history] == pytest.approx(seen, 1e-5)
    assert (len(seen), bits(watched)) == (2, bits(alone))


def test_a_fault_in_the_validation_data_is_told_from_one_in_the_training_data():
    with pytest.raises(twite.InvalidInputError, match=r"^the validation data: the label 5 at"):
        twite.Trainer(perceptron()).fit(X, LABELS, validation=(X, LABELS + 5))


def test_a_stopped_epoch_goes_on_where_it_was():
    stopped, straight = (twite.Trainer(noisy_network()) for _ in range(2))
    error, token = KeyError("mine"), twite.CancelToken()

    def fit(callback=None, **options):
        return stopped.fit(X, LABELS, epochs=2, batch_size=2, callback=callback, **options)

    def fail(now):
        raise error

    assert fit(lambda now: now.batch == 2) == []
    with pytest.raises(KeyError) as caught:
        fit(fail)
    assert caught.value is error
    with pytest.raises(twite.CancelledError):
        fit(lambda now: token.cancel(), cancel=token)
    assert (stopped.steps, stopped.epochs, token.cancelled) == (4, 0, True)
    assert fit() == straight.fit(X, LABELS, epochs=2, batch_size=2)
    assert bits(stopped) == bits(straight)


def test_timeouts_and_tokens_end_each_call():
    trainer, token = twite.Trainer(perceptron()), twite.CancelToken()
    token.cancel()
    for call in (trainer.step, trainer.gradients, trainer.profile, trainer.fit, trainer.evaluate):
        with pytest.raises(twite.TimedOutError):
            call(X, LABELS, timeout=0)
    for call in (trainer.step, trainer.fit, trainer.evaluate):
        with pytest.raises(twite.CancelledError):
            call(X, LABELS, cancel=token)
    assert trainer.steps == 0
    with pytest.raises(twite.TimedOutError):
        trainer.fit(X, LABELS, epochs=FOR_EVER, timeout=0.05)
    trainer.step(X, LABELS)


@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
@pytest.mark.parametrize("call", ["fit", "evaluate"])
def test_ctrl_c_comes_through(call):
    """One pass over these examples would take minutes."""
    model = twite.Network([1]).dense(2000).activation("relu").dense(2000).dense(1).build(threads=1)
    trainer, x = twite.Trainer(model, "mse", twite.SGD(0)), np.zeros((10**6, 1), np.float32)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.1, signal.raise_signal, [signal.SIGINT])
    try:
        with pytest.raises(KeyboardInterrupt) as caught:
            timer.start()
            getattr(trainer, call)(x, x, batch_size=1, timeout=60)
    finally:
        timer.join()
        signal.signal(signal.SIGINT, previous)
    assert caught.value.__context__ is None
    trainer.step(x[:1], x[:1])


def test_other_threads_look_during_a_fit_and_then_close_it():
    trainer, started = twite.Trainer(perceptron()), threading.Event()
    with ThreadPoolExecutor(1) as pool, trainer:
        fit = pool.submit(trainer.fit, X, LABELS, epochs=FOR_EVER, callback=lambda _: started.set())
        assert started.wait(60)
        snapshot = trainer.snapshot()
        outputs = snapshot.run(X)
        assert trainer.evaluate(X, LABELS).loss < cross_entropy(logits_of(WEIGHTS))
        with pytest.raises(twite.InvalidArgumentError, match="fit"):
            trainer.fit(X, LABELS)
    with pytest.raises(twite.CancelledError):
        fit.result()
    assert_close(snapshot.run(X), outputs, 0)


def test_a_process_exits_while_daemon_threads_train():
    script = """
import threading, twite
def train(started):
    trainer = twite.Trainer(twite.Network([1]).dense(1).build(), "output")
    trainer.fit([[1]], validation=([[1]], None), epochs=10**12, callback=lambda _: started.set())
for started in (threading.Event(), threading.Event()):
    threading.Thread(target=train, args=[started], daemon=True).start()
    assert started.wait(60)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=120)
    assert (result.returncode, result.stderr) == (0, b"")


def test_a_callback_may_close_its_trainer():
    trainer = twite.Trainer(perceptron())
    with pytest.raises(twite.CancelledError):
        trainer.fit(X, LABELS, epochs=FOR_EVER, callback=lambda _: trainer.close())
    trainer.close()
    for call in (trainer.snapshot, trainer.weights, lambda: trainer.step(X, LABELS)):
        with pytest.raises(twite.InvalidArgumentError, match="trainer is closed"):
            call()


def test_steps_from_many_threads_take_turns():
    shared, alone = (twite.Trainer(perceptron()) for _ in range(2))
    with ThreadPoolExecutor(4) as pool:
        losses = list(pool.map(lambda _: shared.step(X, LABELS), range(100)))
    assert sorted(losses) == sorted(alone.step(X, LABELS) for _ in range(100))
    assert bits(shared) == bits(alone)


@pytest.mark.parametrize(
    "options",
    [{"epochs": -1}, {"batch_size": 0}, {"callback": 3}, {"validation": X}, {"cancel": True}],
)
def test_a_bad_option_is_named(options):
    with pytest.raises(twite.InvalidArgumentError, match=next(iter(options)).replace("_", ".")):
        twite.Trainer(perceptron()).fit(X, LABELS, **options)
