"""Each of the ONNX node tests that Twite passes, after an export, in ONNX Runtime."""

import re

import onnx
import pytest
import twite
from onnx import numpy_helper

from exporting import export
from oracle import load_oracle
from test_onnx_nodes import DISPUTED, RUNNABLE, as_array, assert_matches, prepare

# ONNX Runtime misses the expected values of these with the original too, and is compared with that.
LESS_PRECISE = (
    r"test_(logsoftmax_small_log_probability_float(32|64)_axis_-?\d|sce_small_loss_float(32|64).*"
    r"|geglu_tanh.*)"
)
WITHOUT_KERNEL = {"test_top_k_uint64"}


def assert_all_match(results, wanted, case):
    for actual, expected in zip(results.values(), wanted, strict=True):
        assert_matches(actual, expected, case)


def original_in_onnx_runtime(case, inputs):
    """It lacks the newest opset, so it gets the case that spells a new operator out."""
    name = "test_geglu_tanh_expanded" if case.name == "test_geglu_tanh" else case.name
    model, feed = prepare(next(each for each in RUNNABLE if each.name == name), inputs, "fixed")
    model = onnx.load_from_string(model)
    model.ir_version = 10
    model.opset_import[0].version = min(model.opset_import[0].version, 21)
    return load_oracle(model.SerializeToString())(feed).values()


def with_settings_as_weights(model, feed, names):
    model = onnx.load_from_string(model)
    model.graph.initializer.extend(numpy_helper.from_array(feed[name], name) for name in names)
    return model.SerializeToString(), {name: x for name, x in feed.items() if name not in names}


def exported(case, inputs, path):
    """Exports the most general form that is not refused, and returns it with its feed."""
    for form in ("symbolic", "fixed"):
        model, feed = prepare(case, inputs, form)
        while True:
            try:
                export(twite.load(model, backend="reference", threads=1), path)
            except twite.UnsupportedError as error:
                if "depends on the values of" in str(error):
                    names = re.findall(r'"([^"]*)"', str(error))
                    model, feed = with_settings_as_weights(model, feed, names)
                    continue
                if form == "fixed":
                    raise
                break
            return model, feed
    raise AssertionError


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("exports") / "model.onnx"


@pytest.mark.parametrize("case", RUNNABLE, ids=lambda case: case.name)
def test_node(case, path):
    inputs, outputs = case.data_sets[0]
    model, feed = exported(case, inputs, path)
    wanted = DISPUTED[case.name](model, feed, inputs) if case.name in DISPUTED else outputs
    wanted = [as_array(each) for each in wanted]
    assert_all_match(twite.load(path, threads=1).run(feed), wanted, case)
    if any(x.dtype.name == "bfloat16" for x in (*feed.values(), *wanted)):
        return  # ONNX Runtime takes and gives no such array.
    if case.name in WITHOUT_KERNEL:
        for file in (model, path):
            with pytest.raises(Exception, match="NOT_IMPLEMENTED"):
                load_oracle(file)
        return
    if re.fullmatch(LESS_PRECISE, case.name):
        wanted = original_in_onnx_runtime(case, inputs)
    assert_all_match(load_oracle(path)(feed), wanted, case)
