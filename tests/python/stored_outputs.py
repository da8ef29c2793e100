"""Samples for test_stored.py of all else that users keep: models, states and reports."""

import csv
import dataclasses
import json

import numpy as np
import onnx
import twite
from twite.compare import report
from twite.compare.report.text import to_csv

from builders import make_model, node, value
from compare_samples import typical
from oracle import noise
from tflite_writer import Writer, table
from trainees import X, perceptron_file


def key_paths(item, path):
    """Where a JSON value has which kind of value. A null may stand for any."""
    if isinstance(item, dict):
        return {each for key in item for each in key_paths(item[key], f"{path}.{key}")}
    if isinstance(item, list):
        return {each for element in item for each in key_paths(element, f"{path}[]")}
    if path.endswith(".format_version") and isinstance(item, int):
        return {f"{path} = {item}"}
    kinds = {bool: "flag", str: "text", int: "number", float: "number"}
    return set() if item is None else {f"{path}: {kinds[type(item)]}"}


def json_keys(folder):
    for file in folder.glob("*.json"):
        yield from key_paths(json.loads(file.read_text()), file.stem)


# ---- Exported models, whose metadata holds what ONNX has no place for

NOTES = {
    "twite.alias:x": "pixels",
    "twite.description:x": "Four levels",
    "twite.mean:x": "127.5",
    "twite.std:x": "64",
    "twite.labels:y": "ant\nbee\ncat",
    "twite.quantization:level": "0.5\n3",
    "twite.value_labels:level": "low\nhigh",
}


def recurrent_file():
    writer = Writer()
    weights = [writer.constant(noise(shape, 1)) for shape in [(3, 4), (3, 3), (3,)]]
    memory = writer.tensor((1, 3), is_variable=True, name="rnn/memory:0")
    operands = [writer.input((1, 4), name="x"), *weights, memory]
    options = table("RNNOptions", fused_activation_function=4)
    writer.outputs = [writer.op("RNN", operands, writer.tensor((1, 3), name="y"), options)]
    return bytes(writer)


def write_models(folder, _):
    noted = perceptron_file()
    noted.graph.node.append(node("ArgMax", ["y"], ["best"], axis=1))
    noted.graph.node.append(node("Cast", ["best"], ["level"], to=onnx.TensorProto.UINT8))
    noted.graph.output.append(value("level", ["batch", 1], np.uint8))
    onnx.helper.set_model_props(noted, NOTES)
    twite.load(noted.SerializeToString()).export(folder / "noted.onnx", external_data=True)
    twite.load(recurrent_file()).export(folder / "recurrent.onnx")


def model_keys(folder):
    for file in folder.glob("*.onnx"):
        model = onnx.load(file)
        yield from (f"{file.stem}: {entry.key}" for entry in model.metadata_props)
        yield from (f"{file.stem}: opset {each.version}" for each in model.opset_import)


def read_models(folder, _):
    answers = {}
    for file in sorted(folder.glob("*.onnx")):
        model = twite.load(file)
        state = model.new_state()
        runs = [model.run({"x": X[row : row + 1]}, state=state) for row in range(2)]
        answers[file.stem] = {
            "specs": [dataclasses.asdict(spec) for spec in model.inputs + model.outputs],
            "outputs": [{name: array.tolist() for name, array in run.items()} for run in runs],
        }
    return answers


# ---- The folders of `twite run --state`

CARRYING = {"recurrent": "", "noisy_sum": "--carry total=next --seed 1"}


def run_with_state(folder, tool, name):
    tool(f"run {name}.model -i x=x.npy --state {name} -o out {CARRYING[name]}")
    return np.load(folder / "out/y.npy").tolist()


def write_states(folder, tool):
    nodes = [
        node("Add", ["total", "x"], ["next"]),
        node("RandomUniformLike", ["x"], ["draw"]),
        node("Add", ["next", "draw"], ["y"]),
    ]
    ports = ([value(name, [1, 4]) for name in pair] for pair in (("x", "total"), ("y", "next")))
    (folder / "noisy_sum.model").write_bytes(make_model(nodes, *ports).SerializeToString())
    (folder / "recurrent.model").write_bytes(recurrent_file())
    np.save(folder / "x.npy", X[:1] / 4)
    for name in CARRYING:
        run_with_state(folder, tool, name)
    (folder / "out/y.npy").unlink()
    (folder / "out").rmdir()


def state_keys(folder):
    for file in folder.glob("*/*.npy"):
        array = np.load(file)
        yield f"{file.parent.name}/{file.name}: {array.dtype} {array.shape}"


def read_states(folder, tool):
    return {file.stem: run_with_state(folder, tool, file.stem) for file in folder.glob("*.model")}


# ---- The JSON of the tool's commands. Programs read these, so each key must still be written.

REPORTS = {
    "bench": "bench net.onnx --runs 9 --warmup 1 --samples --profile -o out",
    "bench_sustained": "bench net.onnx --warmup 1 --sustained 0.05 --backend nnapi",
    "bench_failure": "bench absent.onnx",
    "inspect": "inspect net.onnx",
    "diff": "diff net.onnx net.onnx",
    "quantize": "quantize net.onnx -o out/small.onnx",
    "doctor": "doctor",
}


def write_reports(folder, tool):
    (folder / "out").mkdir()
    (folder / "net.onnx").write_bytes(perceptron_file().SerializeToString())
    for name, command in REPORTS.items():
        printed = tool(f"{command} --json", status=int("failure" in name))
        (folder / f"{name}.json").write_text(printed)
    for file in (*folder.glob("out/*"), folder / "net.onnx"):
        file.unlink()
    (folder / "out").rmdir()


# ---- The results of twite-compare


def write_comparisons(folder, _):
    report.save(typical(), folder / "results.json")


def comparison_keys(folder):
    """But for those that the user names."""
    results = json.loads((folder / "results.json").read_text())
    return key_paths(results | {"devices": [*results["devices"].values()], "method": {}}, "results")


def read_comparisons(folder, _):
    results = report.load(folder / "results.json")
    report.save(results, folder / "again")
    stored, again = (json.loads((folder / name).read_text()) for name in ("results.json", "again"))
    assert not differences(stored, again, "results.json")
    return {"csv": list(csv.DictReader(to_csv(results).splitlines()))}


def differences(old, new, path):
    """Where `new` does not hold `old`. It may have more keys, and round otherwise."""
    if isinstance(old, dict) and isinstance(new, dict):
        pairs = [(old[key], new.get(key, "nothing"), f"{path}.{key}") for key in old]
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        pairs = [(old[index], new[index], f"{path}[{index}]") for index in range(len(old))]
    elif isinstance(old, float) and isinstance(new, int | float):
        return [] if abs(new - old) <= 1e-5 * max(1, abs(old)) else [f"{path}: {old} is now {new}"]
    else:
        return [] if old == new else [f"{path}: {old} is now {new}"]
    return [difference for pair in pairs for difference in differences(*pair)]
