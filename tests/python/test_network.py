"""Networks that are built in code, against NumPy."""

import gzip
import math

import numpy as np
import pytest
import twite
from numpy.lib.stride_tricks import sliding_window_view

from oracle import assert_outputs_match, load_oracle, noise


def weights_of(model):
    with twite.Trainer(model, loss="mse") as trainer:
        return trainer.weights()


def shaken(network):
    """The model with random weights, since a fresh normalization's would hide mistakes."""
    with twite.Trainer(network.build(threads=1), loss="mse") as trainer:
        weights = {
            name: noise(weight.shape, seed) ** (2 if name.endswith("running_var") else 1)
            for seed, (name, weight) in enumerate(trainer.weights().items())
        }
        trainer.set_weights(weights)
        return trainer.snapshot(), weights


def assert_gives(model, x, expected):
    assert_outputs_match(model.run(x), {"output": expected.astype(np.float32)})


def windows(x, kernel, stride, pads, fill=0.0):
    """[batch, channels, positions..., kernel...]. `pads` has (before, after) for each axis."""
    x = np.pad(x, [(0, 0), (0, 0), *pads], constant_values=fill)
    view = sliding_window_view(x, kernel, range(2, x.ndim))
    return view[tuple(slice(None, None, step) for step in (1, 1, *stride))]


def convolve(x, weights, name, stride, pads, groups=1):
    weight = weights[f"{name}.weight"]
    patches = windows(x, weight.shape[2:], stride, pads)
    formula = "nchk,ock->noh" if x.ndim == 3 else "nchwkl,ockl->nohw"
    pairs = zip(np.split(patches, groups, 1), np.split(weight, groups), strict=True)
    y = np.concatenate([np.einsum(formula, *pair) for pair in pairs], 1)
    return y + by_channel(weights.get(f"{name}.bias", np.zeros(1)), y)


def by_channel(vector, x):
    return vector.reshape(-1, *[1] * (x.ndim - 2))


def dense(x, weights, name):
    return x @ weights[f"{name}.weight"].T + weights.get(f"{name}.bias", 0)


def softmax(x):
    return np.exp(x) / np.exp(x).sum(1, keepdims=True)


ACTIVATIONS = {
    "relu": lambda x: np.maximum(x, 0),
    "relu6": lambda x: np.clip(x, 0, 6),
    "leaky_relu": lambda x: np.where(x < 0, x / 100, x),
    "elu": lambda x: np.where(x < 0, np.expm1(x), x),
    "gelu": lambda x: x * (1 + np.vectorize(math.erf)(x / 2**0.5)) / 2,
    "silu": lambda x: x / (1 + np.exp(-x)),
    "hard_swish": lambda x: x * np.clip(x + 3, 0, 6) / 6,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "tanh": np.tanh,
    "softplus": lambda x: np.log1p(np.exp(x)),
    "softmax": softmax,
    "log_softmax": lambda x: np.log(softmax(x)),
}


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activation(name):
    x = noise([2, 5, 7]) * 4
    assert_gives(twite.Network([5, 7]).activation(name).build(), x, ACTIVATIONS[name](x))


def test_dense_layers_after_a_flatten_and_an_idle_dropout():
    network = twite.Network([2, 3, 4]).flatten().dropout(0.5).dense(5).dense(3, bias=False)
    model, weights = shaken(network)
    assert list(weights) == ["dense1.weight", "dense1.bias", "dense2.weight"]
    for batch in (1, 6):
        x = noise([batch, 2, 3, 4])
        hidden = dense(x.reshape(batch, -1), weights, "dense1")
        assert_gives(model, x, dense(hidden, weights, "dense2"))


@pytest.mark.parametrize(
    ("shape", "kernel", "options", "stride", "pads"),
    [
        ([4, 9], 3, {}, [1], [(0, 0)]),
        ([4, 9], 4, {"padding": "same", "bias": False}, [1], [(1, 2)]),
        ([4, 9, 8], 3, {"stride": 2, "padding": 1, "groups": 2}, [2, 2], [(1, 1), (1, 1)]),
        ([4, 9, 8], (3, 2), {"stride": (1, 3), "padding": (2, 0)}, [1, 3], [(2, 2), (0, 0)]),
        ([4, 9, 8], 5, {"padding": "same", "groups": 4}, [1, 1], [(2, 2), (2, 2)]),
    ],
)
def test_convolution(shape, kernel, options, stride, pads):
    model, weights = shaken(twite.Network(shape).convolution(8, kernel, **options))
    x = noise([2, *shape])
    assert_gives(model, x, convolve(x, weights, "conv1", stride, pads, options.get("groups", 1)))


@pytest.mark.parametrize("shape", [[3, 9], [3, 9, 8]])
@pytest.mark.parametrize(("kind", "fill"), [("max", -np.inf), ("mean", 0)])
def test_pooling(shape, kind, fill):
    x, axes = noise([2, *shape]), len(shape) - 1
    reduce, last = getattr(np, kind), tuple(range(-axes, 0))
    for kernel, options in ((2, {}), (3, {"stride": 2, "padding": 1})):
        network = getattr(twite.Network(shape), f"{kind}_pool")(kernel, **options)
        pads = [(options.get("padding", 0),) * 2] * axes
        patches = windows(x, [kernel] * axes, [2] * axes, pads, fill)
        assert_gives(network.build(), x, reduce(patches, last))
    network = getattr(twite.Network(shape), f"global_{kind}_pool")()
    assert_gives(network.build(), x, reduce(x, last))


@pytest.mark.parametrize("shape", [[5], [5, 4], [5, 4, 3]])
def test_normalizations(shape):
    model, weights = shaken(twite.Network(shape).batch_norm().layer_norm(name="last"))
    x = noise([2, *shape])
    w = {name: by_channel(weight, x) for name, weight in weights.items()}
    y = (x - w["norm1.running_mean"]) / np.sqrt(w["norm1.running_var"] + 1e-5)
    y = y * w["norm1.weight"] + w["norm1.bias"]
    y = (y - y.mean(1, keepdims=True)) / np.sqrt(y.var(1, keepdims=True) + 1e-5)
    assert_gives(model, x, y * w["last.weight"] + w["last.bias"])


def test_text_of_any_length():
    network = twite.Network([-1]).embedding(11, 6).dense(5).convolution(4, 3).global_max_pool()
    model, weights = shaken(network)
    assert (model.inputs[0].dtype, model.inputs[0].shape) == (np.int64, ("batch", "length"))
    for length in (3, 8):
        ids = np.random.default_rng(length).integers(0, 11, [2, length])
        x = dense(weights["embedding1.weight"][ids], weights, "dense1").swapaxes(1, 2)
        assert_gives(model, ids, convolve(x, weights, "conv1", [1], [(0, 0)]).max(2))
    with pytest.raises(twite.InvalidInputError, match=r"conv1.*kernel \[3\] is larger"):
        model.run(np.zeros([1, 2], np.int64))
    for bad in (-1, 11):
        with pytest.raises(twite.InvalidInputError, match=str(bad)):
            model.run(np.array([[0, 1, bad]]))


def test_residual_blocks_project_only_where_the_shape_changes():
    network = twite.Network([4]).begin_residual().dense(6).begin_residual().dense(6)
    model, weights = shaken(network.activation("tanh").end_residual().end_residual())
    assert "residual2.weight" not in weights
    x = noise([3, 4])
    inner = dense(x, weights, "dense1")
    inner += np.tanh(dense(inner, weights, "dense2"))
    assert_gives(model, x, inner + dense(x, weights, "residual1"))


@pytest.mark.parametrize("size", [1, 7, 8])
def test_a_strided_block_takes_images_of_any_size(size):
    network = twite.Network([3, -1, -1]).begin_residual()
    model, weights = shaken(network.convolution(3, 3, stride=2, padding="same").end_residual())
    x = noise([2, 3, size, 5])
    inner = convolve(x, weights, "conv1", [2, 2], [(1, 1)] * 2)
    assert_gives(model, x, inner + convolve(x, weights, "residual1", [2, 2], [(0, 0)] * 2))


def small_cnn(seed):
    network = twite.Network([1, 28, 28], seed=seed)
    for channels in (8, 16):
        network.convolution(channels, 5, bias=False).batch_norm().activation("relu").max_pool(2)
    return network.flatten().dropout(0.2).dense(10).build(threads=1)


def test_onnx_runtime_runs_an_exported_network(tmp_path):
    model, inputs = small_cnn(0), {"input": noise([3, 1, 28, 28])}
    model.export(tmp_path / "net.onnx")
    assert_outputs_match(model.run(inputs), load_oracle(tmp_path / "net.onnx")(inputs))


def test_a_seed_decides_every_bit():
    first, again, other = (weights_of(small_cnn(seed)) for seed in (1, 1, 2))
    assert all(first[name].tobytes() == again[name].tobytes() for name in first)
    assert not (first["conv1.weight"] == other["conv1.weight"]).any()


def test_first_weights_are_spread_as_in_pytorch():
    network = twite.Network([9]).embedding(400, 100).convolution(100, 4).flatten().dense(90)
    weights = weights_of(network.batch_norm().build())
    table = weights["embedding1.weight"]
    assert (table.mean(), table.std()) == pytest.approx((0, 1), abs=0.02)
    assert (np.abs(table) < 1).mean() == pytest.approx(0.6827, abs=0.01)
    for name, inputs in (("conv1", 400), ("dense1", 600)):
        scaled = weights[f"{name}.weight"] * inputs**0.5
        assert (scaled.min(), scaled.mean(), scaled.max()) == pytest.approx((-1, 0, 1), abs=0.02)
        assert 0.9 < np.abs(weights[f"{name}.bias"]).max() * inputs**0.5 <= 1
    for part, start in {"weight": 1, "bias": 0, "running_mean": 0, "running_var": 1}.items():
        assert (weights[f"norm1.{part}"] == start).all()


def test_a_small_cnn_learns_the_digits(shared):
    def read(name, header):
        content = gzip.decompress((shared / f"data/mnist/t10k-{name}-ubyte.gz").read_bytes())
        return np.frombuffer(content, np.uint8, offset=header)

    images = read("images-idx3", 16).reshape(-1, 1, 28, 28).astype(np.float32) / 255
    labels = read("labels-idx1", 8)
    trainer = twite.Trainer(small_cnn(0))
    trainer.fit(images[:8000], labels[:8000], epochs=3)
    answers = trainer.snapshot().run(images[8000:])["output"].argmax(1)
    assert (answers == labels[8000:]).mean() >= 0.97
