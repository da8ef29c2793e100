"""What the tests of `twite train` share."""

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper

from builders import make_model, node, value

# One step of plain descent on all examples, which NumPy can follow.
ONE_STEP = ("--optimizer", "sgd", "--learning-rate", 1, "--epochs", 1, "--batch-size", 100_000)


def linear(shape, outputs, batch="batch", dtype=np.float32):
    """y = flatten(x) @ w + b, with zeros for both."""
    nodes = [
        node("Cast", ["x"], ["floats"], to=onnx.TensorProto.FLOAT),
        node("Flatten", ["floats"], ["flat"]),
        node("Gemm", ["flat", "w", "b"], ["y"]),
    ]
    weights = {
        "w": np.zeros((int(np.prod(shape)), outputs), np.float32),
        "b": np.zeros(outputs, np.float32),
    }
    inputs = [value("x", [batch, *shape], dtype)]
    return make_model(nodes, inputs, [value("y", [batch, outputs])], weights)


def two_layers(features, classes):
    """A dense layer that is called body, and one that is called last."""
    random = np.random.default_rng(0)
    nodes = [
        node("MatMul", ["x", "body"], ["hidden"]),
        node("Tanh", ["hidden"], ["features"]),
        node("MatMul", ["features", "last"], ["y"]),
    ]
    weights = {
        "body": random.normal(0, 0.3, (features, 8)).astype(np.float32),
        "last": random.normal(0, 0.3, (8, classes)).astype(np.float32),
    }
    return make_model(
        nodes, [value("x", ["batch", features])], [value("y", ["batch", classes])], weights
    )


def predict(path, x):
    """The file's first output, in ONNX Runtime."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    return session.run(None, {session.get_inputs()[0].name: x})[0]


def weights_of(path):
    return {each.name: numpy_helper.to_array(each) for each in onnx.load(path).graph.initializer}


def assert_one_step(path, x, labels, classes):
    """The file is `linear` after ONE_STEP of cross-entropy on exactly these examples."""
    flat = x.reshape(len(x), -1).astype(np.float64)
    error = (np.eye(classes)[labels] - 1 / classes) / len(x)
    expected = flat @ (flat.T @ error) + error.sum(0)
    tolerance = 1e-5 * np.abs(expected).max()
    np.testing.assert_allclose(predict(path, x), expected, rtol=0, atol=tolerance)


def blobs(count=90, classes=3, features=4):
    """Clusters that a line can tell apart."""
    labels = np.arange(count) % classes
    noise = np.random.default_rng(1).normal(0, 0.3, (count, features))
    return (2 * np.eye(classes, features)[labels] + noise).astype(np.float32), labels


def write_table(path, x, targets):
    header = [f"x{i}" for i in range(x.shape[1])] + ["kind"]
    rows = [[*map(repr, row.tolist()), str(target)] for row, target in zip(x, targets, strict=True)]
    path.write_text("".join(",".join(row) + "\n" for row in [header, *rows]), encoding="utf-8")
