"""Writes the files in models/. They are stored, so that the sanitizers' runs need no Python.

PYTHONPATH=build/release/python:tests/python build/venv/bin/python tests/faults/make_models.py

A sweep's time grows with the square of a scenario's length, so each is as small as can be.
"""

from pathlib import Path

import numpy as np
import onnx

import caffe2_writer
import pt2_writer
import pte_writer
import tflite_writer
import xnnpack_writer

FOLDER = Path(__file__).with_name("models")


def weights(*shape):
    return np.sin(np.arange(np.prod(shape)) ** 2).astype(np.float32).reshape(shape)


def onnx_model(text, **arrays):
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> net {text}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(a, n) for n, a in arrays.items())
    return model


def write_onnx():
    conv = """(float[n, 4] x) => (y) {
        shape = Constant<value_ints = [-1, 1, 2, 2]>()
        image = Reshape(x, shape)
        features = Conv<pads = [1, 1, 1, 1]>(image, w)
        y = Relu(features)
    }"""
    control = """(float[n, 4] x) => (stack, places) {
        trips = Size(x)
        last, stack = Loop(trips, , x)
            <body = trip (int64 i, bool go, float[n, 4] v) => (on, w, w) {
            on = Identity(go)
            w = Sin(v)
        }>
        sum = ReduceSum<keepdims = 0>(last)
        some = Cast<to = 9>(sum)
        chosen = If(some) <then_branch = yes () => (a) { a = Relu(x) },
                           else_branch = no () => (b) { b = Neg(x) }>
        places = NonZero(chosen)
    }"""
    cache = """(float[n, 4] x, float[past, 4] past_0) => (y, float[all, 4] present_0) {
        present_0 = Concat<axis = 0>(past_0, x)
        y = ReduceMean<axes = [0]>(present_0)
    }"""
    wide = "(float[n, 4] x) => (float[n, 80] y) { y = MatMul(x, w) }"
    (FOLDER / "conv.onnx.data").unlink(missing_ok=True)
    onnx.save(
        onnx_model(conv, w=weights(2, 1, 3, 3)),
        FOLDER / "conv.onnx",
        save_as_external_data=True,
        location="conv.onnx.data",
        size_threshold=0,
    )
    onnx.save(onnx_model(control), FOLDER / "control.onnx")
    onnx.save(onnx_model(cache), FOLDER / "cache.onnx")
    onnx.save(onnx_model(wide, w=weights(4, 80)), FOLDER / "wide.onnx")


def write_tflite():
    model = tflite_writer.Writer()
    x = model.input((-1, 4), np.int8, scale=1 / 100)
    w = model.constant((weights(3, 4) * 100).astype(np.int8), scale=1 / 100)
    y = model.tensor((-1, 3), np.int8, scale=1 / 50)
    model.outputs = [model.op("FULLY_CONNECTED", [x, w, -1], y)]
    (FOLDER / "int8.tflite").write_bytes(bytes(model))


def write_pt2():
    program = pt2_writer.Program(n=(1, 100))
    program.weight("w", weights(3, 4), (3, 4), role="parameter")
    program.input("x", ("n", 4))
    y = program.call("linear.default", ("n", 3), input="x", weight="w")
    (FOLDER / "linear.pt2").write_bytes(pt2_writer.archive(program.members(y)))


def write_pte():
    method, w = pte_writer.Method(), weights(4, 3)
    x, y = method.input((8, 4), bounded=True), method.tensor((8, 3), bounded=True)
    method.outputs = [method.kernel("aten::mm.out", x, method.constant(w, external="w"), out=y)]
    (FOLDER / "linear.pte").write_bytes(pte_writer.program(method))
    (FOLDER / "linear.ptd").write_bytes(pte_writer.data_file(w=w))

    blob = xnnpack_writer.Blob()
    operands = [blob.input((8, 4)), blob.constant(weights(3, 4)), xnnpack_writer.NO_VALUE]
    blob.node("FullyConnected", operands, to=blob.output((8, 3)))
    content = blob.program([weights(8, 4)], [weights(8, 3)], dynamic=True)
    (FOLDER / "xnnpack.pte").write_bytes(content)


def write_caffe2():
    ops = [caffe2_writer.op("FC", "x w b")]
    nets = caffe2_writer.pair(ops, {"w": weights(3, 4), "b": weights(3)})
    caffe2_writer.write_pair(FOLDER / "caffe2", nets)


if __name__ == "__main__":
    for write in write_onnx, write_tflite, write_pt2, write_pte, write_caffe2:
        write()
