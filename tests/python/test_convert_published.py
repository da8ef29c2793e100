"""Each published model that runs also converts, and ONNX Runtime gives the same outputs."""

import os
from pathlib import Path

import numpy as np
import onnx
import pytest
import twite
from ai_edge_litert.interpreter import OpResolverType

from oracle import TOLERANCE, distance, load_oracle
from test_published_models import photo
from test_tflite_models import MODELS, assert_within_spread
from tflite_writer import litert, sample

SHARED = Path(os.environ.get("TWITE_SHARED") or Path(__file__).resolve().parents[3] / "shared")

# Without VNNI, ONNX Runtime's products of bytes saturate. It then computes them in floats here.
SATURATES = twite.isa() in ("sse2", "avx2", "avx512")


def published():
    """Every file but those that belong to another. Without any, the `shared` fixture says why."""
    files = sorted((SHARED / "data/models").glob("*/*"))
    kept = [each for each in files if each.suffix != ".ptd" and "init_net" not in each.name]
    return [f"{each.parent.name}/{each.name}" for each in kept] or ["none"]


def files_of(path):
    """A Caffe2 predict net goes with its init net, if that is there."""
    init = path.with_name(path.name.replace("predict_net", "init_net"))
    return [path, init] if init != path and init.exists() else [path]


def open_source(files, **options):
    return twite.load(files[0] if len(files) == 1 else tuple(files), threads=1, **options)


def voice(batch, rate):
    samples = sample((batch, 576 * rate // 16_000)) / 4
    return {"input": samples, "state": sample((2, batch, 128)), "sr": np.array(rate)}


FACES = ["grace_hopper.bmp", "face.jpg"]

# For the models that take only some sizes or values, or that noise would leave near 0.
CALLS = {
    "silero_vad": lambda _: [voice(1, 16_000), voice(3, 16_000), voice(2, 8_000)],
    "style_candy": lambda shared: [{"inputImage": photo(shared, "parrot.jpg", 720, 720)}],
    "style_crayon_predict_net": lambda _: [
        {"data_int8_bgra": sample(shape, np.uint8)} for shape in [(1, 64, 48, 4), (2, 56, 72, 4)]
    ],
    "xor_training": lambda _: [{"arg0": sample((1, 2)), "arg1": np.array([1])}],
    "yunet_int8": lambda shared: [{"input": photo(shared, "face.jpg", 640, 640)}],
    "yunet_n_dynamic": lambda shared: [
        {"input": np.concatenate([photo(shared, name, *sizes) for name in FACES[:batch]])}
        for batch, *sizes in [(1, 320, 320), (2, 96, 160)]
    ],
}


def seeded_call(model, number):
    """Each free size is another in each call, and on each axis, as far as its range allows."""
    sizes, inputs = {}, {}
    for place, spec in enumerate(each for each in model.inputs if not each.optional):
        shape = []
        for size in spec.shape:
            if isinstance(size, str):
                least, most = spec.ranges.get(size, (1, None))
                wanted = max(least, 1) + number * (len(sizes) + 2)
                size = sizes.setdefault(size, min(wanted, most or wanted))
            shape.append(size)
        values = sample(shape, spec.dtype, 10 * number + place)
        inputs[spec.name] = np.asarray(np.abs(values) if spec.dtype.itemsize > 1 else values)
    return inputs


def calls_for(shared, path, model):
    if path.stem in CALLS and model.inputs:
        return CALLS[path.stem](shared)
    if path.stem in MODELS:
        (spec,) = model.inputs
        calls = [{spec.name: array} for array in MODELS[path.stem](shared, spec)]
        if any(isinstance(size, str) for size in spec.shape):
            calls += [{spec.name: np.concatenate([calls[0][spec.name]] * 2)}]
        return calls
    return [seeded_call(model, number) for number in range(3)]


def in_turn(run, calls, written):
    """The outputs of each call, with each NAME.next as the next one's NAME."""
    buffers = [each.name[:-5] for each in written.graph.output if each.name.endswith(".next")]
    state = {}
    for inputs in calls:
        outputs = run(inputs | state)
        state = {name: outputs.pop(f"{name}.next") for name in buffers}
        yield outputs


def with_state(model, calls):
    state = model.new_state()
    return [model.run(inputs, state=state) for inputs in calls]


def assert_as_litert(path, calls, results):
    """By the rule for whole quantized models."""
    kernels = (OpResolverType.BUILTIN_REF, OpResolverType.AUTO)
    runners = [litert(path.read_bytes(), each) for each in kernels]
    answers = [[list(outputs.values()) for outputs in results]]
    answers += [[run(list(inputs.values())) for inputs in calls] for run in runners]
    by_output = (map(np.concatenate, zip(*each, strict=True)) for each in answers)
    for got, reference, default in zip(*by_output, strict=True):
        assert_within_spread(got, reference, default)


def assert_as_source(results, expected, other_draws, rounds):
    for actual, wanted, again in zip(results, expected, other_draws, strict=True):
        assert list(actual) == list(wanted)
        for name, want in wanted.items():
            got = actual[name]
            assert (got.dtype, got.shape) == (want.dtype, want.shape), name
            if not np.array_equal(want, again[name], equal_nan=True) or np.array_equal(got, want):
                continue  # It is left to chance, or it is exact.
            if want.dtype.kind == "f":
                usual = np.finfo(np.float16).eps if want.itemsize == 2 else TOLERANCE
                assert distance(got, want) <= (0.02 if rounds else usual), name
            else:
                # A byte, such as a pixel, may have been rounded the other way.
                assert want.dtype in (np.int8, np.uint8), name
                assert np.abs(got.astype(int) - want).max() <= 1, name


def check_conversion(shared, shell, tmp_path, files, signature):
    path, out = files[0], tmp_path / "out.onnx"
    arguments = ["convert", *files, "--signature", signature or "", "-o", out]
    try:
        source = open_source(files, signature=signature, seed=0)
    except twite.Error as error:
        refusal = shell(*arguments, status=1).stderr
        assert str(error).splitlines()[-1].split(": ")[-1] in refusal
        return
    shell(*arguments)
    written = onnx.load(out)
    onnx.checker.check_model(written, full_check=True)
    again = twite.load(out, threads=1)
    needed = [spec for spec in source.inputs if not spec.optional]
    for ours, theirs in zip([*needed, *source.outputs], again.inputs + again.outputs, strict=True):
        for field in ("name", "alias", "labels", "normalization", "quantization"):
            assert getattr(ours, field) == getattr(theirs, field), (ours.name, field)
    for ours, theirs in zip(needed, again.inputs, strict=True):
        assert ours.shape is None or ours.shape == theirs.shape
    assert source.info.metadata == again.info.metadata

    calls = calls_for(shared, path, source)
    kinds = {node.op_type for node in written.graph.node}
    if "int8" in path.stem:
        assert "DequantizeLinear" in kinds
    rounds = bool(kinds & {"QuantizeLinear", "DynamicQuantizeLinear"})
    oracle = load_oracle(out, ["session.disable_quant_qdq"] if SATURATES else [])
    for results in (list(in_turn(oracle, calls, written)), with_state(again, calls)):
        if rounds and path.stem in MODELS:
            assert_as_litert(path, calls, results)
        else:
            other = open_source(files, signature=signature, seed=1)
            assert_as_source(results, with_state(source, calls), with_state(other, calls), rounds)


@pytest.mark.parametrize("name", published())
def test_converts_if_it_runs(shared, shell, tmp_path, name):
    files = files_of(shared / "data/models" / name)
    try:
        signatures = twite.inspect(files[0] if len(files) == 1 else tuple(files)).signatures
    except twite.Error:
        signatures = ()
    for signature in signatures or [None]:
        check_conversion(shared, shell, tmp_path, files, signature)


def test_onnx_runtime_can_avoid_saturation_in_a_converted_file(shared, tmp_path):
    path, out = shared / "data/models/tflite/mlperf_resnet8_int8.tflite", tmp_path / "out.onnx"
    model = twite.load(path)
    model.export(out)
    calls = calls_for(shared, path, model)
    assert_as_litert(path, calls, map(load_oracle(out, ["session.x64quantprecision"]), calls))
