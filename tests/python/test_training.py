"""Steps: optimizers, schedules and layers' modes against NumPy, and what a trainer gives back."""

import gc
import math

import numpy as np
import pytest
import twite

from oracle import assert_outputs_match, load_oracle, noise
from snippets import parse
from trainees import (
    LABELS,
    VALUES,
    WEIGHTS,
    X,
    assert_close,
    bits,
    gradients_of,
    load,
    logits_of,
    noisy_network,
    perceptron,
    perceptron_file,
)


def update(optimizer, weight, gradient, memory, count):
    """The formulas of PyTorch's documentation. `count` starts at 1."""
    if isinstance(optimizer, twite.AdamW):
        weight = weight * (1 - optimizer.lr * optimizer.weight_decay)
    else:
        gradient = gradient + optimizer.weight_decay * weight
    if isinstance(optimizer, twite.SGD):
        speed = memory["speed"] = optimizer.momentum * memory.get("speed", 0) + gradient
        way = gradient + optimizer.momentum * speed if optimizer.nesterov else speed
        return weight - optimizer.lr * way
    first, second = optimizer.betas
    mean = memory["mean"] = first * memory.get("mean", 0) + (1 - first) * gradient
    square = memory["square"] = second * memory.get("square", 0) + (1 - second) * gradient**2
    spread = np.sqrt(square / (1 - second**count)) + optimizer.eps
    return weight - optimizer.lr * mean / (1 - first**count) / spread


OPTIMIZERS = [
    twite.SGD(0.1),
    twite.SGD(0.1, 0.9),
    twite.SGD(0.1, 0.8, nesterov=True, weight_decay=0.1),
    twite.Adam(),
    twite.Adam(0.02, (0.7, 0.9), 1e-2, 0.1),
    twite.AdamW(0.02),
    twite.AdamW(0.02, betas=(0.5, 0.99), eps=1e-3, weight_decay=0.5),
]


@pytest.mark.parametrize("optimizer", OPTIMIZERS, ids=repr)
def test_an_optimizer_follows_its_formula(optimizer):
    trainer = twite.Trainer(perceptron(), optimizer=optimizer)
    weights, memory = dict(WEIGHTS), {name: {} for name in WEIGHTS}
    for count in range(1, 7):
        trainer.step(X, LABELS)
        for name, gradient in gradients_of(weights).items():
            weights[name] = update(optimizer, weights[name], gradient, memory[name], count)
    assert_close(trainer.weights(), weights)


def test_the_default_is_adam_on_cross_entropy():
    trainers = (
        twite.Trainer(perceptron()),
        twite.Trainer(perceptron(), "cross_entropy", twite.Adam(1e-3)),
    )
    for trainer in trainers:
        trainer.step(X, LABELS)
    assert bits(trainers[0]) == bits(trainers[1])


HALF_COSINE = [0.2 + 0.4 * (1 + math.cos(math.pi * i / 4)) for i in range(5)]


@pytest.mark.parametrize(
    ("options", "factors"),
    [
        ({"warmup": 4}, [0.25, 0.5, 0.75, 1, 1]),
        ({"schedule": twite.CosineSchedule(4, 0.2)}, [*HALF_COSINE, 0.2]),
        ({"schedule": twite.LinearSchedule(4)}, [1, 0.75, 0.5, 0.25, 0, 0]),
        ({"schedule": twite.LinearSchedule(2, 0.5), "warmup": 2}, [0.5, 1, 1, 0.75, 0.5, 0.5]),
        ({"schedule": twite.StepSchedule(2, 0.5)}, [1, 1, 0.5, 0.5, 0.25]),
    ],
)
@pytest.mark.parametrize("accumulation", [1, 2])
def test_a_schedule_counts_updates(options, factors, accumulation):
    trainer = twite.Trainer(
        perceptron(), optimizer=twite.SGD(9), accumulation=accumulation, **options
    )
    trainer.set_learning_rate(0.4)
    weights = WEIGHTS
    for factor in factors:
        for _ in range(accumulation):
            assert trainer.learning_rate == pytest.approx(0.4 * factor)
            trainer.step(X, LABELS)
        weights = {n: weights[n] - 0.4 * factor * g for n, g in gradients_of(weights).items()}
    assert_close(trainer.weights(), weights)


@pytest.mark.parametrize(("norm", "most"), [(0.2, None), (100, None), (None, 0.05), (0.2, 0.03)])
@pytest.mark.parametrize("accumulation", [1, 3])
def test_the_mean_gradient_is_clipped_by_norm_and_then_by_value(norm, most, accumulation):
    options = {"clip_norm": norm, "clip_value": most, "accumulation": accumulation}
    trainer = twite.Trainer(perceptron(), optimizer=twite.SGD(1), **options)
    gradients = gradients_of(WEIGHTS)
    assert_close(trainer.gradients(X, LABELS), gradients)
    for rows in np.split(np.arange(12), accumulation):
        assert_close(trainer.weights(), WEIGHTS, 0)
        trainer.step(X[rows], LABELS[rows])
    length = math.sqrt(sum((g**2).sum() for g in gradients.values()))
    assert length > 0.2
    scale, limit = min(1, (norm or math.inf) / length), most or math.inf
    expected = {n: w - np.clip(scale * gradients[n], -limit, limit) for n, w in WEIGHTS.items()}
    assert_close(trainer.weights(), expected)


@pytest.mark.parametrize(
    ("patterns", "chosen"),
    [
        (["head.*"], ["head.weight", "head.bias"]),
        ("*.b?as", ["body.bias", "head.bias"]),
        (["head.bias", "body.weight"], ["body.weight", "head.bias"]),
        (["!*.bias"], ["body.weight", "head.weight"]),
        (["*.weight", "!body.*"], ["head.weight"]),
    ],
)
def test_only_the_chosen_weights_train(patterns, chosen):
    trainer = twite.Trainer(perceptron(), optimizer=twite.SGD(1), trainable=patterns)
    assert [spec.name for spec in trainer.trainable] == chosen
    gradients = {name: gradients_of(WEIGHTS)[name] for name in chosen}
    assert_close(trainer.gradients(X, LABELS), gradients)
    trainer.step(X, LABELS)
    weights = {name: weight - gradients.get(name, 0) for name, weight in WEIGHTS.items()}
    assert_close(trainer.snapshot().run(X), {"y": logits_of(weights)})


def test_a_whole_name_picks_a_weight_that_is_no_parameter():
    text = "(float[n, 4] x) => (float[n, 3] y) { p = Sub(x, mean) y = MatMul(p, w) }"
    w = noise((4, 3))
    model = load(parse(text, mean=noise(4), w=w))
    assert [spec.name for spec in twite.Trainer(model, trainable="*").trainable] == ["w"]
    assert_close(
        twite.Trainer(model, "output", trainable="mean").gradients(X), {"mean": -w.mean(1)}
    )


def test_frozen_layers_cost_only_their_forward_pass():
    def work(depth, trainable):
        network = twite.Network([4])
        for _ in range(depth):
            network.dense(4).activation("relu")
        model = network.dense(3, name="head").build()
        trainer = twite.Trainer(model, trainable=trainable)
        reports = trainer.profile(X, LABELS), model.profile(X)
        assert trainer.steps == 1
        step, run = (
            np.array([len(r.steps), sum(s.multiply_adds for s in r.steps)]) for r in reports
        )
        return (step - run).tolist()

    assert work(1, "head.*") == work(6, "head.*")
    assert work(6, "head.*")[1] == 12 * 4 * 3
    assert work(6, None)[1] == 2 * 12 * 4 * 3 + 11 * 12 * 4 * 4


def test_dropout_differs_from_step_to_step_unless_it_is_frozen():
    model = twite.Network([1]).dense(4000).dropout(0.25).build()

    def masks(**options):
        trainer = twite.Trainer(model, "output", twite.SGD(0), **options)
        found = []
        for _ in range(2):
            found.append(4000 * trainer.gradients([[1]])["dense1.bias"])
            weights = trainer.weights()
            outputs = weights["dense1.weight"].ravel() + weights["dense1.bias"]
            assert trainer.evaluate([[1]]).loss == pytest.approx(outputs.mean(), abs=1e-6)
            assert trainer.step([[1]]) == pytest.approx((outputs * found[-1]).mean(), abs=1e-6)
        return found

    first, second = masks()
    assert (first == 0).mean() == pytest.approx(0.25, abs=0.03)
    np.testing.assert_allclose(first[first != 0], 1 / 0.75, 1e-5)
    assert (first != second).any()
    np.testing.assert_array_equal(masks(dropout="train", seed=0)[0], first)
    assert (masks(seed=1)[0] != first).any()
    np.testing.assert_allclose(masks(dropout="frozen"), 1, 1e-5)


def test_a_file_drops_out_only_when_asked_and_with_its_own_seed():
    text = "(float[n, 64] x) => (float[n, 64] y) { p = Mul(x, w) y = Dropout(p, share) }"
    file = parse(text, w=noise(64), share=np.float32(0.5))

    def kept(model, **options):
        return (twite.Trainer(model, "output", **options).gradients([[1] * 64])["w"] != 0).tolist()

    assert all(kept(load(file)))
    seeded = kept(load(file, seed=5), dropout="train")
    assert seeded == kept(load(file), dropout="train", seed=5) != kept(load(file), dropout="train")


@pytest.mark.parametrize(
    ("options", "trains"),
    [
        ({}, True),
        ({"batch_norm": "frozen"}, False),
        ({"batch_norm": "train", "trainable": "dense*"}, False),
    ],
)
def test_batch_norm_uses_and_keeps_the_batch_statistics_unless_it_is_frozen(options, trains):
    model = twite.Network([4]).batch_norm().dense(3).build()
    trainer = twite.Trainer(model, "mse", twite.SGD(0), **options)
    weights = trainer.weights()

    def outputs(mean, variance):
        normal = (X - mean) / np.sqrt(variance + 1e-5)
        return normal @ weights["dense1.weight"].T + weights["dense1.bias"]

    used = (X.mean(0), X.var(0)) if trains else (0, 1)
    assert trainer.step(X, VALUES) == pytest.approx(((outputs(*used) - VALUES) ** 2).mean(), 1e-5)
    kept = (0.1 * X.mean(0), 0.9 + 0.1 * X.var(0, ddof=1)) if trains else (0, 1)
    assert_close(trainer.snapshot().run(X), {"output": outputs(*kept)})
    assert trainer.evaluate(X, VALUES).loss == pytest.approx(
        ((outputs(*kept) - VALUES) ** 2).mean(), 1e-5
    )
    if trains:
        np.testing.assert_allclose(trainer.weights()["norm1.running_var"], kept[1], 1e-5)


@pytest.mark.parametrize("threads", [1, 3])
def test_the_same_seed_and_threads_give_the_same_bits(threads):
    network = twite.Network([3, 12, 12]).convolution(16, 3).batch_norm().activation("relu")
    model = network.max_pool(2).flatten().dropout(0.2).dense(64).dense(3).build()
    images, labels = noise((48, 3, 12, 12)), np.tile(LABELS, 4)

    def trained(seed):
        trainer = twite.Trainer(model, seed=seed, threads=threads, clip_norm=0.5)
        trainer.fit(images, labels, epochs=2)
        return bits(trainer)

    assert trained(1) == trained(1) != trained(2)


@pytest.mark.parametrize("number", [np.nan, np.inf, 1e30])
@pytest.mark.parametrize("where", ["x", "y"])
@pytest.mark.parametrize("accumulation", [1, 2])
def test_what_is_not_finite_and_what_only_looks_leave_no_trace(number, where, accumulation):
    x, y = X.copy(), VALUES.copy()
    (x if where == "x" else y)[5, 1] = number
    troubled, calm = (
        twite.Trainer(noisy_network(), "mse", accumulation=accumulation) for _ in range(2)
    )
    for _ in range(4):
        with pytest.raises(twite.NotFiniteError):
            troubled.step(x, y)
        troubled.gradients(X, VALUES)
        troubled.evaluate(X, VALUES)
        troubled.snapshot()
        assert troubled.step(X, VALUES) == calm.step(X, VALUES)
    assert (bits(troubled), troubled.steps) == (bits(calm), 4)


def test_the_batch_size_may_change():
    trainer = twite.Trainer(perceptron())
    for size in (5, 12, 1, 5):
        x, labels = X[:size], LABELS[:size]
        assert_close(trainer.gradients(x, labels), gradients_of(WEIGHTS, x, labels))


def test_the_model_and_snapshots_stay_as_they_were():
    model = perceptron()
    trainer = twite.Trainer(model, optimizer=twite.SGD(1))
    trainer.step(X, LABELS)
    snapshot, weights = trainer.snapshot(), trainer.weights()
    trainer.step(X, LABELS)
    trainer.close()
    assert_close(model.run(X), {"y": logits_of(WEIGHTS)})
    assert_close(snapshot.run(X), {"y": logits_of(weights)})
    assert (snapshot.inputs, snapshot.outputs) == (model.inputs, model.outputs)


def test_a_snapshot_has_the_options_of_its_model():
    snapshot = twite.Trainer(load(perceptron_file(), backend="reference")).snapshot()
    assert {step.backend for step in snapshot.placement.steps} == {"reference"}


def test_what_is_made_from_a_model_outlives_it_and_its_bytes():
    size = len(perceptron_file().SerializeToString())
    made = perceptron()
    litter = []
    for make in (
        lambda m: m.with_head(2),
        lambda m: twite.Trainer(m, trainable="head.bias"),
        twite.Trainer.snapshot,
    ):
        with made as source:
            made = make(source)
        gc.collect()
        litter += [bytes([255]) * size for _ in range(50)]  # It takes the place of freed bytes.
    assert_close(made.run(X), perceptron().with_head(2).run(X))


def test_weights_are_set_all_or_none_and_the_optimizer_stays():
    trainer = twite.Trainer(perceptron(), optimizer=twite.SGD(1, 0.5))
    trainer.step(X, LABELS)
    before = bits(trainer)
    for name, bad in [
        ("head.bias", np.zeros(4, np.float32)),
        ("absent", [1.0]),
        ("head.bias", [0, np.nan, 0]),
    ]:
        with pytest.raises(twite.Error, match=name):
            trainer.set_weights({"body.bias": WEIGHTS["body.bias"], name: bad})
    trainer.weights()["body.bias"][:] = 0
    assert bits(trainer) == before
    trainer.set_weights(WEIGHTS | {"head.bias": WEIGHTS["head.bias"].tolist()})
    trainer.step(X, LABELS)
    assert_close(
        trainer.weights(), {n: WEIGHTS[n] - 1.5 * g for n, g in gradients_of(WEIGHTS).items()}
    )


@pytest.mark.parametrize("make", [noisy_network, perceptron, lambda: perceptron(last="Softmax")])
def test_an_export_agrees_with_onnx_runtime_and_trains_on(make, tmp_path):
    trainer = twite.Trainer(make(), optimizer=twite.Adam(0.05))
    trainer.fit(X, LABELS, epochs=3, batch_size=4)
    snapshot = trainer.snapshot()
    trainer.export(tmp_path / "trainer.onnx")
    snapshot.export(tmp_path / "snapshot.onnx")
    for path in (tmp_path / "trainer.onnx", tmp_path / "snapshot.onnx"):
        assert_outputs_match(snapshot.run(X), load_oracle(path)({snapshot.inputs[0].name: X}))
        again = twite.Trainer(twite.load(path), batch_norm="train")
        assert bits(again) == bits(trainer)


def test_operators_without_a_gradient_are_all_listed():
    text = """(float[n, 4] x) => (float[n, 4] y) {
        p = MatMul(x, w) a = Sign(p) b = Floor(p) s = Add(a, b) y = Add(s, v) }"""
    model = load(parse(text, w=noise((4, 4)), v=noise(4)))
    with pytest.raises(twite.UnsupportedError, match=r"(?si)(?=.*sign)(?=.*floor)"):
        twite.Trainer(model, "mse")
    twite.Trainer(model, "mse", trainable="v").step(X, X)


BAD_OPTIONS = [
    ({"loss": "l2"}, "huber"),
    ({"trainable": ["haed.*"]}, r"(?s)haed\.\*.*head\.weight"),
    ({"trainable": ["head.*", "!tail.*"]}, "tail"),
    ({"trainable": ["!*"]}, "train"),
    ({"trainable": []}, "trainable is empty"),
    ({"trainable": 3}, "trainable"),
    ({"optimizer": "adam"}, r"twite\.Adam\(\)"),
    ({"optimizer": twite.Adam}, r"twite\.Adam\(\)"),
    ({"optimizer": twite.Adam(-1)}, "learning rate"),
    ({"optimizer": twite.Adam(math.nan)}, "learning rate"),
    ({"optimizer": twite.Adam("fast")}, "lr"),
    ({"optimizer": twite.Adam(betas=0.9)}, "betas"),
    ({"optimizer": twite.Adam(betas=(0.9, 1))}, "beta"),
    ({"optimizer": twite.AdamW(weight_decay=-1)}, "decay"),
    ({"optimizer": twite.Adam(0, weight_decay=1e25)}, "decay must be at most"),
    ({"optimizer": twite.AdamW(0.5, weight_decay=10)}, "rate times the weight decay"),
    ({"optimizer": twite.SGD(nesterov=True)}, "momentum"),
    ({"schedule": "cosine"}, "CosineSchedule"),
    ({"schedule": twite.CosineSchedule(0)}, "updates"),
    ({"schedule": twite.StepSchedule(1, -1)}, "factor"),
    ({"warmup": -1}, "warmup"),
    ({"clip_norm": -1}, "norm"),
    ({"clip_value": math.nan}, "value"),
    ({"accumulation": 0}, "accumulat"),
    ({"loss": "huber", "huber_delta": 0}, "delta"),
    ({"label_smoothing": 2}, "smoothing"),
    ({"loss": "mse", "label_smoothing": 0.1}, "cross_entropy"),
    ({"loss": "binary_cross_entropy", "ignored_label": 0}, "ignored label"),
    ({"loss": "output", "class_axis": 1}, "class axis"),
    ({"loss": "mse", "huber_delta": 2}, "huber"),
    ({"class_axis": 2}, "axis"),
    ({"dropout": "eval"}, "frozen"),
    ({"batch_norm": False}, "frozen"),
    ({"seed": -1}, "seed"),
    ({"threads": 1.5}, "threads"),
]


@pytest.mark.parametrize(("options", "words"), BAD_OPTIONS, ids=repr)
def test_a_bad_option_is_named(options, words):
    with pytest.raises(twite.InvalidArgumentError, match=words):
        twite.Trainer(perceptron(), **options).step(X, LABELS)


def test_a_trainer_needs_an_open_model_with_weights():
    with pytest.raises(twite.InvalidArgumentError, match=r"Network\.build"):
        twite.Trainer(twite.Network([4]).dense(2))
    with pytest.raises(twite.Error, match=r"weight|parameter"):
        twite.Trainer(load(parse("(float[n, 4] x) => (float[n, 4] y) { y = Relu(x) }")))
    with perceptron() as model:
        pass
    with pytest.raises(twite.InvalidArgumentError, match="model is closed"):
        twite.Trainer(model)


def test_a_layer_that_is_refused_is_not_added():
    network = twite.Network([2, 8])
    with pytest.raises(twite.InvalidArgumentError):
        network.convolution(4, 3, name="")
    model = network.convolution(5, 3, stride=2, padding="same").build()
    assert model.outputs[0].shape == ("batch", 5, 4)
