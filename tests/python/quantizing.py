"""Models to quantize, and what every quantized file must satisfy."""

import numpy as np
import onnx
import onnxruntime
import twite

from builders import make_model, node, value
from exporting import operators
from oracle import load_oracle, noise


def weights(*shape, seed=0):
    return noise(shape, seed + sum(shape)) / np.float32(np.sqrt(np.prod(shape[1:])))


def conv_net():
    """A residual block, two branches and a head, with batch normalization, for any image."""
    same = {"pads": [1] * 4}
    nodes = [
        node("Conv", ["x", "w1"], ["c1"], name="stem", **same),
        node("BatchNormalization", ["c1", "gamma", "beta", "mean", "variance"], ["n1"]),
        node("Relu", ["n1"], ["r1"]),
        node("MaxPool", ["r1"], ["p1"], kernel_shape=[2, 2], strides=[2, 2]),
        node("Conv", ["p1", "w2", "beta"], ["c2"], name="block/depthwise", group=16, **same),
        node("Clip", ["c2", "zero", "top"], ["r2"]),
        node("Conv", ["r2", "w3", "mean"], ["c3"], name="block/pointwise"),
        node("Add", ["c3", "p1"], ["sum"]),
        node("Relu", ["sum"], ["r3"]),
        node("Conv", ["r3", "w4"], ["c4"], name="branch"),
        node("Concat", ["r3", "c4"], ["both"], axis=1),
        node("GlobalAveragePool", ["both"], ["pooled"]),
        node("Flatten", ["pooled"], ["features"]),
        node("Gemm", ["features", "w5", "b5"], ["y"], name="head", transB=1),
    ]
    held = {
        "w1": weights(16, 3, 3, 3),
        "gamma": np.geomspace(0.3, 2, 16, dtype=np.float32),
        "beta": weights(16) / 4,
        "mean": weights(16, seed=1) / 4,
        "variance": np.full(16, 0.7, np.float32),
        "w2": weights(16, 1, 3, 3),
        "zero": np.float32(0),
        "top": np.float32(1.5),
        "w3": weights(16, 16, 1, 1),
        "w4": weights(8, 16, 1, 1),
        "w5": weights(10, 24),
        "b5": weights(10),
    }
    inputs = [value("x", ["batch", 3, "height", "width"])]
    return make_model(nodes, inputs, [value("y", ["batch", 10])], held)


def decoder():
    """Shaped as GPT-2's exports are: Gemm between reshapes, a cache, and a tied embedding."""
    nodes = [
        node("Gather", ["wte", "input_ids"], ["tokens"], name="embed"),
        node("Shape", ["tokens"], ["shape"]),
        node("Reshape", ["tokens", "rows"], ["flat"]),
        node("Gemm", ["flat", "w", "b"], ["mixed"], name="mix"),
        node("Reshape", ["mixed", "shape"], ["key"]),
        node("Concat", ["past_key_values.0.key", "key"], ["present.0.key"], axis=1),
        node("ReduceMean", ["present.0.key"], ["context"], axes=[1]),
        node("Add", ["key", "context"], ["hidden"]),
        node("Transpose", ["wte"], ["turned"]),
        node("MatMul", ["hidden", "turned"], ["logits"], name="head"),
    ]
    inputs = [
        value("input_ids", ["batch", "steps"], np.int64),
        value("past_key_values.0.key", ["batch", "past", 64]),
    ]
    outputs = [
        value("logits", ["batch", "steps", 301]),
        value("present.0.key", ["batch", "all", 64]),
    ]
    held = {"wte": weights(301, 64), "rows": [-1, 64], "w": weights(64, 64), "b": weights(64) / 9}
    return make_model(nodes, inputs, outputs, held)


def dense(matrix, bias=None, batch="batch"):
    """y = x @ matrix + bias, in a node named "fc"."""
    held = {"w": matrix} | ({} if bias is None else {"b": bias})
    nodes = [node("MatMul" if bias is None else "Gemm", ["x", *held], ["y"], name="fc")]
    x, y = (
        value(n, [batch, size], matrix.dtype) for n, size in zip("xy", matrix.shape, strict=True)
    )
    return make_model(nodes, [x], [y], held)


def error(actual, expected):
    """The root mean square of the difference, as a share of the expected one."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    wide = expected.astype(np.float64)
    return np.linalg.norm(actual - wide) / np.linalg.norm(wide)


def check_file(source, path):
    """It is standard ONNX, with the source's inputs and outputs. Returns its ModelProto."""
    written = onnx.load(path)
    onnx.checker.check_model(written, full_check=True)
    assert [each.domain for each in written.opset_import] == [""]
    before, after = twite.inspect(source), twite.inspect(path)
    for old, new in zip(before.inputs, after.inputs, strict=True):
        assert (new.name, new.dtype, new.shape) == (old.name, old.dtype, old.shape)
    assert [(s.name, s.dtype) for s in after.outputs] == [(s.name, s.dtype) for s in before.outputs]
    return written


def assert_close(source, path, inputs, bound):
    """In ONNX Runtime and in Twite, it is as near to the float model as `bound`, but not equal."""
    expected = load_oracle(source)(inputs)
    for run in (load_oracle(path), twite.load(path).run):
        for name, actual in run(inputs).items():
            assert 0 < error(actual, expected[name]) < bound, name


def fused_operators(path):
    """What ONNX Runtime makes of the file."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = f"{path}.fused"
    onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return operators(onnx.load_model_from_string(path.with_name(f"{path.name}.fused").read_bytes()))


def stored(written, name):
    """An initializer, as an array."""
    return onnx.numpy_helper.to_array(next(t for t in written.graph.initializer if t.name == name))
