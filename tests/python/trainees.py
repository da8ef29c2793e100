"""Small models to train, with what NumPy makes of them in float64."""

import numpy as np
import twite

from builders import make_model, node, value
from oracle import distance, noise

X = noise((12, 4), 1)
LABELS = np.array([0, 1, 2, 2, 1, 0, 0, 2, 1, 1, 2, 0])
VALUES = noise((12, 3), 2)

WEIGHTS = {
    "body.weight": noise((4, 5), 3),
    "body.bias": noise(5, 4),
    "head.weight": noise((5, 3), 5),
    "head.bias": noise(3, 6),
}


def perceptron_file(batch="batch", last="Identity", weights=WEIGHTS, name="x"):
    """y = last(tanh(x @ body.weight + body.bias) @ head.weight + head.bias)"""
    nodes = [
        node("Gemm", [name, "body.weight", "body.bias"], ["sum"]),
        node("Tanh", ["sum"], ["hidden"]),
        node("Gemm", ["hidden", "head.weight", "head.bias"], ["logits"]),
        node(last, ["logits"], ["y"]),
    ]
    return make_model(nodes, [value(name, [batch, 4])], [value("y", [batch, 3])], weights)


def load(model, **options):
    return twite.load(model.SerializeToString(), **{"threads": 1} | options)


def perceptron(**options):
    return load(perceptron_file(**options))


def noisy_network(seed=0):
    """It has all the state that a trainer can have: running statistics, and a random stream."""
    network = twite.Network([4], seed=seed).dense(8).batch_norm().activation("relu")
    return network.dropout(0.3).dense(3).build(threads=1)


def logits_of(weights, x=X):
    hidden = np.tanh(x.astype(np.float64) @ weights["body.weight"] + weights["body.bias"])
    return hidden @ weights["head.weight"] + weights["head.bias"]


def log_softmax(logits, axis=-1):
    shifted = logits - logits.max(axis, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


def cross_entropy(logits, labels=LABELS):
    return -log_softmax(logits)[np.arange(len(labels)), labels].mean()


def slopes(function, weights=WEIGHTS):
    """The gradient of `function(weights)`, by central differences."""
    weights = {name: array.astype(np.float64) for name, array in weights.items()}
    result = {name: np.zeros_like(array) for name, array in weights.items()}
    for name, array in weights.items():
        for place in np.ndindex(array.shape):
            middle = array[place]
            for sign in (1, -1):
                array[place] = middle + sign * 1e-6
                result[name][place] += sign * function(weights) / 2e-6
            array[place] = middle
    return result


def gradients_of(weights, x=X, labels=LABELS):
    return slopes(lambda moved: cross_entropy(logits_of(moved, x), labels), weights)


def assert_close(actual, expected, tolerance=1e-5):
    assert list(actual) == list(expected)
    for name, want in expected.items():
        assert (actual[name].dtype, actual[name].shape) == (np.float32, want.shape), name
        assert distance(actual[name], want) <= tolerance, name


def bits(trainer):
    return {name: array.tobytes() for name, array in trainer.weights().items()}
