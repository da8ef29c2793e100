"""The programs that scripts/zoo saved, as ONNX in ONNX Runtime, against PyTorch."""

import json
import pickle

import numpy as np
import pytest
import twite

from exporting import export
from oracle import load_oracle
from test_pt2_programs import SMALL, each_program, flat, recorded
from test_torch_sweep import FOLDER, difference


def in_onnx_runtime(program, folder):
    """A function from the program's nested inputs to the outputs of its export."""
    path = folder / "exported.onnx"
    names = [each.name for each in export(twite.load(program, threads=1), path).graph.input]
    run = load_oracle(path)
    return lambda inputs: run({name: x for name, x in flat(inputs).items() if name in names})


@each_program(SMALL)
def test_small_program(path, tmp_path):
    run = in_onnx_runtime(path, tmp_path)
    buffers = {}  # They start as the file has them.
    for inputs, expected in recorded(path):
        outputs = run(flat(inputs) | buffers)
        carried = [name for name in outputs if name.endswith(".next")]
        buffers = {name.removesuffix(".next"): outputs.pop(name) for name in carried}
        assert list(outputs) == list(flat(expected))
        for name, want in flat(expected).items():
            np.testing.assert_allclose(outputs[name], want, 1e-5, 1e-4, err_msg=name, strict=True)


def test_sizes_must_take_the_branch_that_was_traced(tmp_path):
    run = in_onnx_runtime(SMALL / "guarded.default.pt2", tmp_path)
    with pytest.raises(Exception, match="against"):
        run({"x": np.ones(5, np.float32)})


def test_a_program_that_needs_the_value_of_an_input_is_refused(tmp_path):
    with pytest.raises(twite.UnsupportedError, match=r'values of "inputs\.i"'):
        in_onnx_runtime(FOLDER / "rare.default.pt2", tmp_path)


def test_the_transformer_keeps_what_there_is_to_train(tmp_path):
    model = twite.load(SMALL / "dict_transformer.default.pt2", threads=1)
    output = model.outputs[0].name
    export(model, tmp_path / "exported.onnx")
    before, after = (
        {each.name: each.shape for each in twite.Trainer(it, "mse", output=output).trainable}
        for it in (model, twite.load(tmp_path / "exported.onnx", threads=1))
    )
    assert before == after


SWEEP = [name for name in json.loads((FOLDER / "index.json").read_text()) if "rare" not in name]


@pytest.mark.parametrize("file", SWEEP)
def test_each_case_of_the_sweep(file, tmp_path):
    name = file.split(".")[0]
    titles = pickle.loads((FOLDER / f"{name}.notes").read_bytes())
    run = in_onnx_runtime(FOLDER / file, tmp_path)
    wrong = {}
    for inputs, outputs in pickle.loads((FOLDER / f"{name}.calls").read_bytes()):
        cases = [(titles[key], each) for key, group in outputs.items() for each in group]
        for actual, (title, expected) in zip(run(inputs).values(), cases, strict=True):
            if fault := difference(actual, expected):
                wrong[title] = fault
    assert not wrong, "\n".join(f"{title}: {fault}" for title, fault in wrong.items())
