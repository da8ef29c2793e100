"""Small models in ONNX's text syntax, compared with ONNX Runtime."""

import numpy as np
import onnx
import onnx.parser
import twite

from oracle import load_oracle

BACKENDS = ("cpu", "reference")


def parse(text, opset=20, **weights):
    """`text` is a graph without its name, followed by any functions of the domain `local`."""
    domains = f'"": {opset}, "local": 1' + (', "com.microsoft": 1' * ("com.microsoft." in text))
    header = f"<ir_version: 10, opset_import: [{domains}]> test "
    model = onnx.parser.parse_model(header + text)
    for name, array in weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(array), name))
    return model


def ints(*values):
    return np.array(values, np.int64)


def assert_agrees(path, *cases):
    """Runs one loaded model on each case, a tuple of its inputs. Returns the expected outputs."""
    oracle = load_oracle(path)
    models = [twite.load(path, backend=backend) for backend in BACKENDS]
    names = [spec.name for spec in models[0].inputs]
    results = []
    for number, case in enumerate(cases):
        inputs = dict(zip(names, map(np.asarray, case), strict=True))
        expected = oracle(inputs)
        for backend, model in zip(BACKENDS, models, strict=True):
            actual = model.run(inputs)
            for name, want in expected.items():
                where = f"{name} in case {number}, on {backend}"
                np.testing.assert_allclose(
                    actual[name], want, 1e-5, 1e-5, err_msg=where, strict=True
                )
        results.append(list(expected.values()))
    return results
