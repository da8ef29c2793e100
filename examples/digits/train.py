"""Trains the demo's network, and writes digits.onnx and digit.png beside this file.

Needs NumPy, Pillow and onnx, and takes under a minute.
"""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from drawing import draw
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from onnx import helper, numpy_helper

Array = NDArray[np.float32]
Weights = dict[str, Array]

SIZE = 28
BATCH = 50
EPOCHS = 6
CONVOLUTIONS = ("conv1", "conv2")  # Each has stride 2, no padding, and a ReLU.
SHAPES = {"conv1": (12, 1, 4, 4), "conv2": (24, 12, 5, 5), "head": (10, 24 * 5 * 5)}


def make_examples(count: int, rng: np.random.Generator) -> tuple[Array, NDArray[np.int64]]:
    labels = rng.integers(10, size=count)
    pixels = np.stack([np.asarray(draw(int(label), SIZE, rng)) for label in labels])
    return (pixels[:, None] / 255).astype(np.float32), labels


def patches(x: Array, kernel: Array) -> Array:
    """The windows that a convolution reads, as [batch, channel, row, column, height, width]."""
    return sliding_window_view(x, kernel.shape[2:], axis=(2, 3))[:, :, ::2, ::2]


def forward(weights: Weights, images: Array) -> tuple[Array, list[Array]]:
    """The probabilities, and each layer's input."""
    inputs = [1 - images]
    for name in CONVOLUTIONS:
        kernel = weights[f"{name}.weight"]
        y = np.einsum("ncyxhw,ochw->noyx", patches(inputs[-1], kernel), kernel, optimize=True)
        inputs.append(np.maximum(y + weights[f"{name}.bias"][:, None, None], 0))
    logits = inputs[-1].reshape(len(images), -1) @ weights["head.weight"].T + weights["head.bias"]
    powers = np.exp(logits - logits.max(1, keepdims=True))
    return powers / powers.sum(1, keepdims=True), inputs


def gradients(weights: Weights, images: Array, labels: NDArray[np.int64]) -> Weights:
    """Of the mean cross-entropy."""
    probabilities, inputs = forward(weights, images)
    dy = (probabilities - np.eye(10, dtype=np.float32)[labels]) / len(labels)
    y = inputs.pop()
    result = {"head.weight": dy.T @ y.reshape(len(y), -1), "head.bias": dy.sum(0)}
    dy = (dy @ weights["head.weight"]).reshape(y.shape)
    for name in reversed(CONVOLUTIONS):
        kernel, x = weights[f"{name}.weight"], inputs.pop()
        dy = dy * (y > 0)
        result[f"{name}.bias"] = dy.sum((0, 2, 3))
        result[f"{name}.weight"] = np.einsum(
            "ncyxhw,noyx->ochw", patches(x, kernel), dy, optimize=True
        )
        spread = np.einsum("noyx,ochw->hwncyx", dy, kernel, optimize=True)
        dx, extent = np.zeros_like(x), 2 * y.shape[2]
        for row, column in np.ndindex(kernel.shape[2:]):
            dx[:, :, row : row + extent : 2, column : column + extent : 2] += spread[row, column]
        y, dy = x, dx
    return result


def train(images: Array, labels: NDArray[np.int64], rng: np.random.Generator) -> Weights:
    """Stochastic gradient descent with momentum, at a rate that falls to zero."""
    weights: Weights = {}
    for name, shape in SHAPES.items():
        deviation = np.sqrt(2 / np.prod(shape[1:]))
        weights[f"{name}.weight"] = rng.normal(0, deviation, shape).astype(np.float32)
        weights[f"{name}.bias"] = np.zeros(shape[0], np.float32)
    velocity = {name: np.zeros_like(weight) for name, weight in weights.items()}
    order = np.concatenate([rng.permutation(len(labels)) for _ in range(EPOCHS)])
    batches = order.reshape(-1, BATCH)
    for step, batch in enumerate(batches):
        rate = 0.03 * (1 - step / len(batches))
        for name, gradient in gradients(weights, images[batch], labels[batch]).items():
            velocity[name] = 0.9 * velocity[name] + gradient
            weights[name] -= rate * velocity[name]
    return weights


def to_onnx(weights: Weights) -> onnx.ModelProto:
    def node(op: str, name: str, inputs: list[str], **attributes: Any) -> onnx.NodeProto:
        parameters = [key for key in weights if key.startswith(f"{name}.")]
        return helper.make_node(op, inputs + parameters, [name], name, **attributes)

    nodes = [
        node("Sub", "ink", ["white", "image"]),
        node("Conv", "conv1", ["ink"], strides=[2, 2]),
        node("Relu", "relu1", ["conv1"]),
        node("Conv", "conv2", ["relu1"], strides=[2, 2]),
        node("Relu", "relu2", ["conv2"]),
        node("Flatten", "flatten", ["relu2"]),
        node("Gemm", "head", ["flatten"], transB=1),
        node("Softmax", "probabilities", ["head"]),
    ]
    constants = weights | {"white": np.ones((), np.float32)}
    graph = helper.make_graph(
        nodes,
        "digits",
        [helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, ["batch", 1, SIZE, SIZE])],
        [helper.make_tensor_value_info("probabilities", onnx.TensorProto.FLOAT, ["batch", 10])],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    model = helper.make_model_gen_version(
        graph, opset_imports=[helper.make_opsetid("", 17)], producer_name="examples/digits/train.py"
    )
    onnx.checker.check_model(model, full_check=True)
    return model


def main() -> None:
    rng = np.random.default_rng(0)
    weights = train(*make_examples(12_000, rng), rng)
    images, labels = make_examples(1000, rng)
    accuracy = np.mean(forward(weights, images)[0].argmax(1) == labels)
    print(f"accuracy on {len(labels)} new drawings: {accuracy:.1%}")
    folder = Path(__file__).parent
    onnx.save(to_onnx(weights), folder / "digits.onnx")
    draw(3, 4 * SIZE, rng).save(folder / "digit.png")


if __name__ == "__main__":
    main()
