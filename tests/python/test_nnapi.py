"""The nnapi backend on its test double: devices, parts, caching, faults and `auto`."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import twite

from nnapi_double import ACCELERATOR, BUILT, CPU, GPU, OTHER, REFERENCE, reasons
from oracle import assert_outputs_match, distance, load_oracle, noise
from snippets import parse

X = {"x": noise((3, 40))}


def dense(seed=1, rows=3):
    text = f"(float[{rows}, 40] x) => (y) {{ p = MatMul(x, w) y = Tanh(p) }}"
    return parse(text, w=noise((40, 5), seed) / 8)


def run_rightly(path, inputs=X, **options):
    model = twite.load(path, **{"backend": "nnapi", "threads": 1, **options})
    assert_outputs_match(model.run(inputs), load_oracle(path)(inputs))
    return model


def offer_a_phone(double):
    double.configure(
        REFERENCE,
        f"device=acme-cpu,{CPU},4 device=acme-default,{OTHER},4 device=acme-gpu,{GPU},3",
        f"device=acme-DSP,{ACCELERATOR},4 device=acme-hta,{ACCELERATOR},6 version=7.1",
    )


def test_devices_are_listed_with_their_kinds(double):
    offer_a_phone(double)
    assert [(d.name, d.kind, d.driver) for d in twite.devices() if d.backend == "nnapi"] == [
        ("acme-hta", "npu", "7.1, feature level 6"),
        ("acme-DSP", "dsp", "7.1, feature level 4"),
        ("acme-gpu", "gpu", "7.1, feature level 3"),
        ("acme-default", "other", "7.1, feature level 4"),
        ("nnapi-reference", "software", "7.1, feature level 6"),
        ("acme-cpu", "software", "7.1, feature level 4"),
    ]


@pytest.mark.parametrize(
    ("wanted", "used"),
    [(None, "acme-hta"), ("gpu", "acme-gpu"), ("nnapi-reference", "nnapi-reference")],
)
def test_only_the_named_device_is_used(double, save, wanted, used):
    offer_a_phone(double)
    assert run_rightly(save(dense()), device=wanted).placement.device.name == used
    assert double.log() == [f"compile for {used}", f"compute on {used}"]


def test_the_cpu_fallback_is_no_accelerator(double, save):
    double.configure(REFERENCE)
    placement = run_rightly(save(dense())).placement
    assert placement.backend == "cpu"
    assert "has no accelerator; it has nnapi-reference (software)" in placement.fallback
    assert double.log() == []


@pytest.mark.parametrize(
    ("folder", "reason"),
    [("none", "libneuralnetworks.so"), ("nnapi_double_api28", "before Android 10")],
)
def test_without_a_usable_library_the_cpu_answers(shell, save, tmp_path, folder, reason):
    np.save(tmp_path / "x.npy", X["x"])
    environment = {**os.environ, "LD_LIBRARY_PATH": str(BUILT / folder)}
    result = shell("run", save(dense()), "-i", "x.npy", "--backend", "nnapi", env=environment)
    assert reason in result.stderr


@pytest.mark.parametrize(("fault", "status"), [("", 0), ("wrong", 1)])
def test_the_doctor_runs_each_device(shell, fault, status):
    environment = {
        **os.environ,
        "LD_LIBRARY_PATH": str(BUILT / "nnapi_double"),
        "NNAPI_DOUBLE": f"device=acme,{ACCELERATOR},3 {fault}",
    }
    report = shell("doctor", env=environment, status=status).stdout
    assert f"acme (npu), 1.0, feature level 3: {'fail' if fault else 'works'}" in report


def test_a_model_is_divided_where_the_device_lacks_an_operation(double, save):
    text = """(float[64, 400] x) => (y, a) {
        a = MatMul(x, w) b = Softmax(a) c = MatMul(b, w) y = Add(c, x) }"""
    path = save(parse(text, w=noise((400, 400)) / 20))
    double.offer(lacks=["SOFTMAX"])
    model = run_rightly(path, {"x": noise((64, 400))})
    assert [step.backend for step in model.placement.steps] == ["nnapi", "cpu", "nnapi"]
    assert reasons(model) == ["the nnapi device npu does not take this SOFTMAX"]
    assert double.log().count("compute on npu") == 2
    with pytest.raises(twite.UnsupportedError, match="does not take this SOFTMAX"):
        twite.load(path, backend="nnapi", strict=True)


def test_each_size_is_compiled_once(double, save):
    path = save(dense(rows="n"))
    model, oracle = twite.load(path, backend="nnapi"), load_oracle(path)
    for rows in (2, 5, 2, 5):
        inputs = {"x": noise((rows, 40))}
        assert_outputs_match(model.run(inputs), oracle(inputs))
    log = double.log()
    assert (log.count("compile for npu"), log.count("compute on npu")) == (2, 4)
    assert model.run({"x": noise((0, 40))})["y"].shape == (0, 5)


def test_threads_share_a_compilation_and_closing_frees_it(double, save):
    path = save(dense())
    calls = [{"x": noise((3, 40), seed)} for seed in range(40)]
    with twite.load(path, backend="nnapi") as model, ThreadPoolExecutor(4) as pool:
        for got, want in zip(
            pool.map(model.run, calls), map(load_oracle(path), calls), strict=True
        ):
            assert_outputs_match(got, want)
        assert double.live_objects() > 0
    assert double.log().count("compile for npu") == 1
    assert double.live_objects() <= 0


def test_float16_is_used_only_when_permitted(double, save):
    path = save(dense())
    model = twite.load(path, backend="nnapi", precision="f16")
    assert 1e-5 < distance(model.run(X)["y"], load_oracle(path)(X)["y"]) < 2e-3
    assert model.placement.steps[0].precision == "f16"
    assert "compile for npu relaxed" in double.log()
    assert run_rightly(path, precision="bf16").placement.steps[0].precision == "f32"
    assert "compile for npu" in double.log()


def test_the_cache_token_covers_weights_sizes_precision_and_driver(double, save, tmp_path):
    def outcome(model, **options):
        twite.load(save(model), backend="nnapi", cache_folder=tmp_path / "a/b", **options).close()
        return double.log()[0]

    assert [outcome(dense()), outcome(dense())] == ["cache miss", "cache hit"]
    assert outcome(dense(seed=2)) == "cache miss"
    assert outcome(dense(rows=4)) == "cache miss"
    assert outcome(dense(), precision="f16") == "cache miss"
    double.offer("version=2.0")
    assert [outcome(dense()), outcome(dense())] == ["cache miss", "cache hit"]


@pytest.mark.parametrize(
    ("function", "code", "name"),
    [
        ("_getDeviceCount", 5, "OP_FAILED"),
        ("Device_getFeatureLevel", 9, "UNAVAILABLE_DEVICE"),
        ("Model_create", 1, "OUT_OF_MEMORY"),
        ("Model_addOperation", 4, "BAD_DATA"),
        ("Model_getSupportedOperationsForDevices", 14, "DEAD_OBJECT"),
        ("Compilation_createForDevices", 1, "OUT_OF_MEMORY"),
        ("Compilation_finish", 13, "RESOURCE_EXHAUSTED_PERSISTENT"),
        ("Execution_create", 1, "OUT_OF_MEMORY"),
        ("Execution_setOutput", 99, "error 99"),
        ("Execution_compute", 14, "DEAD_OBJECT"),
    ],
)
def test_a_fault_gives_the_cpus_answer_and_the_reason(double, save, function, code, name):
    path = save(dense())
    double.offer(f"fail={function},{code}")
    reason = f"the nnapi driver failed with {name} in ANeuralNetworks{function}"
    with run_rightly(path) as model:
        assert model.placement.backend == "cpu"
        assert reason in model.placement.fallback
    assert double.live_objects() <= 0
    with pytest.raises(twite.UnsupportedError, match=reason):
        run_rightly(path, strict=True)


def test_a_device_that_dies_between_runs(double, save):
    model = run_rightly(save(dense()))
    first = model.run(X)
    double.offer("fail=Execution_compute,14")
    assert_outputs_match(model.run(X), first)
    assert "DEAD_OBJECT" in model.placement.fallback


def test_a_run_that_timed_out_leaves_the_device_in_use(double, save):
    model = run_rightly(save(dense()))
    first = model.run(X)
    double.offer("hang=Execution_compute")
    with pytest.raises(twite.TimedOutError):
        model.run({"x": -X["x"]}, timeout=0.05)
    double.offer()
    assert_outputs_match(model.run(X), first, 0)
    assert model.placement.backend == "nnapi"
    model.close()
    double.await_freed()


@pytest.mark.parametrize(
    "function",
    [
        "_getDeviceCount",
        "Model_getSupportedOperationsForDevices",
        "Compilation_finish",
        "Execution_compute",
    ],
)
def test_a_driver_that_hangs_is_left_behind(double, save, function):
    double.offer(f"hang={function}")
    with run_rightly(save(dense()), driver_timeout=0.2) as model:
        assert "the nnapi driver did not answer" in model.placement.fallback
    # It wakes after the model is gone, and must still find its constants and its buffers.
    double.offer()
    double.await_freed()


def audition(path, inputs):
    model = run_rightly(path, inputs, backend="auto", device="npu")
    model.await_backend()
    assert_outputs_match(model.run(inputs), load_oracle(path)(inputs))
    return model.placement


def test_auto_adopts_a_device_that_is_faster(double, save):
    # The CPU has a billion multiply-adds to do, and the double only repeats its first answer.
    text = "(float[64, 512] x) => (v60) { v0 = Tanh(x) "
    text += " ".join(f"v{i + 1} = MatMul(v{i}, w)" for i in range(60)) + " }"
    rotation = np.linalg.qr(noise((512, 512)))[0]
    double.offer("recall")
    placement = audition(save(parse(text, w=rotation)), {"x": noise((64, 512))})
    assert placement.backend == "nnapi", placement.choice


@pytest.mark.parametrize(
    ("words", "finding"),
    [
        ([f"device=npu,{ACCELERATOR},4", "slow"], "against the cpu's"),
        ([f"device=npu,{ACCELERATOR},4", "wrong"], "gives wrong numbers"),
        ([f"device=npu,{ACCELERATOR},4", "fail=Compilation_finish,5"], "OP_FAILED"),
        ([f"device=npu,{ACCELERATOR},4,floats"], "takes none of the model"),
        ([f"device=npu,{CPU},4", "recall"], "is not hardware"),
    ],
)
def test_auto_rejects_a_device(double, save, words, finding):
    double.configure(*words)
    placement = audition(save(dense()), X)
    assert placement.backend == "cpu"
    assert finding in placement.fallback
