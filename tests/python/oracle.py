"""Compares whole models with ONNX Runtime."""

import numpy as np
import onnxruntime

TOLERANCE = 1e-4  # Of an output's largest magnitude.


def load_oracle(path, settings=()):
    """A function from inputs to outputs, both by name. Each of `settings` is turned on."""
    options = onnxruntime.SessionOptions()
    for setting in settings:
        options.add_session_config_entry(setting, "1")
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return lambda inputs: dict(zip(names, session.run(names, inputs), strict=True))


def noise(shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def distance(actual, expected):
    """The largest difference, as a share of the largest expected magnitude."""
    return np.abs(actual.astype(np.float64) - expected).max() / np.abs(expected).max()


def assert_outputs_match(actual, expected, tolerance=TOLERANCE):
    assert list(actual) == list(expected)
    for name, want in expected.items():
        got = actual[name]
        assert (got.dtype, got.shape) == (want.dtype, want.shape), name
        assert want.any(), f"{name} is empty or all zero, so a match would prove nothing"
        if want.dtype.kind == "f":
            error = distance(got, want)
            assert error <= tolerance, f"{name} is off by {error:.1e} of its largest value"
        else:
            np.testing.assert_array_equal(got, want, err_msg=name)
