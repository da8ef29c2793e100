"""twite bench, and twite.benchmark. How long anything takes is for the C++ tests' own clock."""

import itertools
import json
import os
import signal
import subprocess
import threading

import numpy as np
import pytest
import twite

from builders import difference, endless, identity, unsupported
from oracle import assert_outputs_match, load_oracle, noise
from quantizing import conv_net, dense, weights
from snippets import parse

QUICK = ("--warmup", 1, "--runs", 3)


@pytest.fixture
def bench(shell):
    """Returns the JSON of a few runs."""

    def run(*arguments, timing=QUICK, **options):
        return json.loads(shell("bench", *arguments, *timing, "--json", **options).stdout)

    return run


@pytest.fixture
def seeded(bench, save, tmp_path):
    """What inputs of these types, written as in ONNX's syntax, are given."""

    def run(*inputs, arguments=()):
        names = [each.split()[-1] for each in inputs]
        body = " ".join(f"{name}_out = Identity({name})" for name in names)
        outputs = ", ".join(f"{each}_out" for each in inputs)
        model = save(parse(f"({', '.join(inputs)}) => ({outputs}) {{ {body} }}"))
        files = [each["file"] for each in bench(model, "-o", "out", *arguments)["outputs"]]
        return [np.load(tmp_path / "out" / file) for file in files]

    return run


@pytest.fixture
def sysfs(tmp_path, monkeypatch):
    """Writes files of a fake /sys."""
    monkeypatch.setenv("TWITE_SYSFS", str(tmp_path / "sys"))

    def write(folder, **files):
        (tmp_path / "sys" / folder).mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (tmp_path / "sys" / folder / name).write_text(f"{text}\n")

    return write


def test_the_figures_are_those_of_the_samples(bench, save):
    path = save(conv_net())
    report = bench(path, "--samples", "--threads", 2, timing=("--warmup", 4, "--runs", 37))
    samples = np.array(report["samples_ms"])
    assert (report["version"], report["format_version"]) == (twite.__version__, 1)
    assert (report["model"], report["task"], report["threads"]) == (str(path), "inference", 2)
    assert (report["runs"], report["warmup_runs"], len(samples)) == (37, 4, 37)
    for key, share in {"min": 0, "median": 50, "p90": 90, "p99": 99, "max": 100}.items():
        assert report[f"{key}_ms"] == pytest.approx(np.percentile(samples, share), abs=2e-6)
    assert report["runs_per_second"] == pytest.approx(1000 / samples.mean())
    assert {"load_ms", "first_run_ms", "stable", "uncertainty"} <= set(report)
    assert report["placement"]["steps"] == {"cpu": len(twite.load(path).placement.steps)}
    assert report["system"]["isa"] == twite.isa()


def test_the_text_has_each_figure(shell, save):
    text = shell("bench", save(conv_net()), "--max-time", 0.05, "--profile").stdout
    for label in ("load", "first run", "minimum", "median", "p90", "p99", "throughput"):
        assert f"\n  {label}  " in text
    assert "of peak" in text


def test_given_inputs_give_the_true_outputs(bench, save, tmp_path):
    path, x = save(dense(weights(8, 4))), noise((5, 8))
    np.save(tmp_path / "x.npy", x)
    report = bench(path, "-i", "x.npy", "-o", "out")
    assert report["inputs"] == [
        {"name": "x", "dtype": "float32", "shape": [5, 8], "values": "given"}
    ]
    assert report["outputs"] == [
        {"name": "y", "dtype": "float32", "shape": [5, 4], "file": "y.npy"}
    ]
    assert_outputs_match({"y": np.load(tmp_path / "out/y.npy")}, load_oracle(path)({"x": x}))


def test_seeded_values_suit_their_inputs(seeded):
    names = ("input_ids", "attention_mask", "token_type_ids", "position_ids")
    texts = (f"int64[batch, steps] {name}" for name in names)
    ids, mask, types, positions, length, pixels, floats, flag = seeded(
        *texts, "int64[batch] len", "uint8[n, h, w, 3] image", "float[9999] x", "bool flag"
    )
    assert ids.shape == mask.shape == (1, 128)
    assert ids.min() >= 0 and ids.max() < 100 and len(np.unique(ids)) > 30
    assert mask.all() and not types.any() and flag
    assert positions.tolist() == [list(range(128))]
    assert length.tolist() == [128]
    assert (pixels.shape, len(np.unique(pixels))) == ((1, 224, 224, 3), 256)
    assert 0 <= floats.min() < 0.01 < 0.99 < floats.max() <= 1


def test_the_seed_decides_the_values(seeded):
    first, again, other = (seeded("float[9] x", arguments=("--seed", n)) for n in (1, 1, 2))
    assert first[0].tolist() == again[0].tolist() != other[0].tolist()


@pytest.mark.parametrize("shape", ["ids=2x7", "2x7", "ids=2,7", "ids=[2, 7]", "ids=(2,7)", "2 X 7"])
def test_free_sizes_follow_a_chosen_shape(seeded, shape):
    inputs = ("int64[batch, steps] ids", "int64[b, total] mask", "float[steps, batch, 3] turned")
    arrays = seeded(*inputs, arguments=("--shape", shape))
    assert [each.shape for each in arrays] == [(2, 7), (2, 7), (7, 2, 3)]


@pytest.mark.parametrize(("rows", "bound"), [(500, 100), (27, 2), (1, 1)])
def test_ids_fit_a_small_table(bench, save, rows, bound):
    text = "(int64[1, 64] ids) => (y) { y = Gather(table, ids) }"
    report = bench(save(parse(text, table=noise((rows, 4)))))
    assert report["inputs"][0]["values"] == f"integers below {bound}"


def test_a_decoders_cache_is_empty_in_each_run_unless_chosen(bench, save):
    path = save(
        parse("""(float[1, steps, 4] x, float[1, before, 4] past_0) => (y, present_0) {
            present_0 = Concat<axis = 1>(past_0, x) y = Neg(present_0) }""")
    )
    assert bench(path, "--shape", "x=1x5x4")["outputs"][0]["shape"] == [1, 5, 4]
    report = bench(path, "--shape", "x=1x1x4", "--shape", "past_0=1x30x4")
    assert report["outputs"][0]["shape"] == [1, 31, 4]


def test_peak_memory_is_above_the_process(bench, save):
    small, large = (bench(save(dense(weights(2048, n))))["peak_memory_bytes"] for n in (1, 4096))
    held = 2048 * 4096 * 4
    assert small < held / 4
    assert held <= large < 1.5 * held


def test_sensors_are_absent_where_the_system_does_not_tell(bench, save, sysfs):
    sysfs("devices/system/cpu/cpu0/cpufreq", scaling_cur_freq="<unknown>")
    sysfs("class/thermal/thermal_zone0", type="battery", temp=30000)
    sysfs("class/thermal/thermal_zone1", type="cpu-thermal", temp=-273000)
    report = bench(save(identity([1])), timing=("--sustained", 0.01))
    assert not {"clock_mhz", "temperature_c"} & (set(report) | set(report["timeline"][0]))


def test_sensors_are_the_processors(bench, save, sysfs):
    for core, (now, most) in {0: (600_000, 1_800_000), 7: (2_419_200, 3_187_200)}.items():
        folder = f"devices/system/cpu/cpu{core}/cpufreq"
        sysfs(folder, scaling_cur_freq=now, cpuinfo_max_freq=most)
    zones = {"cpu-0-0": 41500, "cpu-1-2": 47300, "soc": 88000, "cpu-hw-trip-0": 95000, "pa": 60000}
    for number, (name, heat) in enumerate(zones.items()):
        sysfs(f"class/thermal/thermal_zone{3 * number}", type=name, temp=heat)
    report = bench(save(identity([1])), timing=("--sustained", 0.01))
    keys = ("first", "last", "min", "max")
    assert report["clock_mhz"] == dict.fromkeys(keys, 2419.2) | {"limit": 3187.2}
    assert report["temperature_c"] == dict.fromkeys(keys, 47.3)
    assert report["timeline"][0]["temperature_c"] == 47.3
    assert sum(window["runs"] for window in report["timeline"]) == report["runs"]


def test_sensors_are_read_after_each_window(save, sysfs):
    heats = iter([70000, 55000])

    def heat_up(_):
        heat = next(heats, None)
        sysfs("class/hwmon/hwmon2", temp1_input=heat)
        return heat is None

    sysfs("class/hwmon/hwmon2", name="coretemp", temp1_input=40000)
    result = twite.benchmark(save(identity([1])), runs=2**62, callback=heat_up)
    assert [window.temperature_c for window in result.windows] == [40, 70, 55]
    assert result.temperature_c == twite.BenchmarkReadings(first=40, last=55, min=40, max=70)
    assert result.slowdown == result.windows[2].median_seconds / result.windows[0].median_seconds


def test_the_profile_and_its_trace(bench, save, tmp_path):
    report = bench(save(conv_net()), "--trace", "t.json", "--threads", 2)
    steps, peaks = report["profile"]["steps"], report["profile"]["peaks"]
    assert sum(step["share"] for step in steps) == pytest.approx(1)
    assert peaks[0]["isa"] == twite.isa()
    peak = next(each["gops"] for each in peaks if each["precision"] == "f32")
    products = [step for step in steps if "multiply_adds" in step]
    assert products
    for step in products:
        rate = 2e-6 * step["multiply_adds"] / step["ms"]
        assert step["share_of_peak"] == pytest.approx(rate / (2 * peak), rel=0.01)
    events = json.loads((tmp_path / "t.json").read_text())["traceEvents"]
    slices = [event for event in events if event["ph"] == "X"]
    assert [event["args"] for event in slices] == steps
    assert all(a["ts"] + a["dur"] <= b["ts"] for a, b in itertools.pairwise(slices))


def test_each_tier_has_a_peak_for_floats_and_bytes(shell):
    def peaks(**environment):
        result = shell("bench", "--peak", "--json", env=os.environ | environment)
        return [(each["isa"], each["precision"]) for each in json.loads(result.stdout)["peaks"]]

    baseline = peaks()[-1][0]
    assert peaks(TWITE_ISA=baseline) == [(baseline, "f32"), (baseline, "int8")]


@pytest.mark.parametrize(("loss", "shape"), [("cross_entropy", [6]), ("mse", [6, 4])])
@pytest.mark.parametrize("batch", ["batch", 2])
def test_training_steps(bench, save, loss, shape, batch):
    path = save(dense(weights(8, 4), batch=batch))
    report = bench(path, "--train", "--loss", loss, "--shape", "6x8", "--profile")
    assert (report["task"], report["inputs"][-1]["shape"]) == ("training", shape)
    assert len(report["profile"]["steps"]) > len(twite.load(path).placement.steps)


def test_training_where_only_a_run_tells_the_targets_shape(bench, save):
    text = "(float[n, 1, h, w] x) => (y) { y = Conv<strides = [2, 2]>(x, k) }"
    report = bench(save(parse(text, k=weights(3, 1, 2, 2))), "--train", "--shape", "2x1x8x6")
    assert report["inputs"][-1]["shape"] == [2, 4, 3]


def test_a_fallback_is_reported_and_auto_is_awaited(bench, save):
    path = save(conv_net())
    placement = bench(path, "--backend", "nnapi")["placement"]
    assert (placement["requested"], placement["backend"]) == ("nnapi", "cpu")
    assert "nnapi" in placement["fallback"]
    assert bench(path, "--backend", "nnapi", "--strict", status=1)["error"]["code"] == "unsupported"
    model = twite.load(path, backend="auto")
    chosen = twite.benchmark(model, warmup=0, runs=1).placement.choice
    model.await_backend()
    assert chosen == model.placement.choice


@pytest.mark.parametrize(
    ("model", "arguments", "code", "words"),
    [
        (None, (), "file", "absent.onnx"),
        (unsupported(), (), "unsupported", ""),
        (identity([2]), ("--shape", "z=2"), "invalid_input", '"z"'),
        (identity([2]), ("--shape", "3"), "invalid_input", "[3]"),
        (identity([2]), ("-i", "x.npy", "--shape", "2"), "invalid_input", "so are its values"),
        (identity([2]), ("-i", "absent.npy"), "invalid_input", "absent.npy"),
        (identity(None), (), "invalid_input", "no shape"),
        (identity(["a", "b"]), ("--shape", "2000000000x99999"), "out_of_memory", ""),
        (identity([2]), ("--trace", "absent/t.json"), "file", "absent"),
        (identity([2]), ("--trace", "model0.onnx"), "file", "would replace"),
        (identity([2]), ("--timeout", 0.05, "--duration", 999), "timed_out", ""),
    ],
)
def test_a_failure_has_a_code(bench, save, tmp_path, model, arguments, code, words):
    np.save(tmp_path / "x.npy", noise((2,)))
    report = bench("absent.onnx" if model is None else save(model), *arguments, timing=(), status=1)
    assert list(report) == ["version", "format_version", "error"]
    assert report["error"]["code"] == code
    assert words in report["error"]["message"]


@pytest.mark.parametrize(
    "arguments",
    [
        "--runs 0",
        "--duration nan",
        "--runs 2 --max-time 1",
        "--shape x=2x",
        "--shape x=-1",
        "--shape x=2 --shape x=3",
        "--samples",
        "--loss mse",
        "--train -o out",
        "--normalize imagenet",
        "--peak",
    ],
)
def test_wrong_usage(shell, arguments):
    assert shell("bench", "net.onnx", *arguments.split(), status=2).stdout == ""


def test_ctrl_c_ends_a_sustained_run(cli, save):
    command = [cli, "bench", save(identity([1])), "--sustained", "15"]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A shell's background job ignores it, and so would the tool.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as tool:
        assert " ms" in tool.stdout.readline()
        tool.send_signal(signal.SIGINT)
        assert "cancelled" in tool.communicate()[1]
    assert tool.returncode == 1


def test_python_measures_a_file_a_function_or_an_open_model(save):
    path = save(difference())
    given = {"a": noise((2, 3))}
    result = twite.benchmark(path, given, warmup=2, runs=5, threads=3, profile=True)
    assert (result.runs, result.warmup_runs, result.threads) == (5, 2, 3)
    assert result.median_seconds == np.median(result.samples)
    assert [each.values for each in result.inputs] == ["given", "from 0 to 1"]
    assert len(result.profile.steps) == len(result.placement.steps) == 1
    assert twite.benchmark(lambda: twite.load(path), runs=1).load_seconds is not None
    with twite.load(path) as model:
        result = twite.benchmark(model, runs=1)
        assert (result.load_seconds, result.peak_memory_bytes, result.profile) == (None,) * 3
        model.run(given | {"b": given["a"]})


def test_python_times_training(save):
    path, options = save(dense(weights(8, 4))), {"runs": 2, "trainer": twite.Trainer}
    result = twite.benchmark(path, shapes={"x": (3, 8)}, targets=[0, 1, 3], **options)
    assert result.inputs[-1] == twite.BenchmarkInput("(targets)", "int64", (3,), "given")
    with pytest.raises(twite.InvalidInputError, match="label 4"):
        twite.benchmark(path, targets=[4], **options)


def test_python_can_be_stopped(save):
    path, token = save(identity([1])), twite.CancelToken()
    with pytest.raises(twite.CancelledError):
        twite.benchmark(path, duration=15, cancel=token, callback=lambda _: token.cancel())
    with pytest.raises(ZeroDivisionError):
        twite.benchmark(path, duration=15, callback=lambda _: 1 / 0)
    with pytest.raises(twite.TimedOutError):
        twite.benchmark(save(endless()), timeout=0.05)
    model = twite.load(path)
    closer = threading.Thread(target=model.close)
    with pytest.raises(twite.CancelledError):
        twite.benchmark(
            model, duration=15, callback=lambda _: None if closer.ident else closer.start()
        )
    closer.join()


@pytest.mark.parametrize(
    "options",
    [{"runs": 0}, {"duration": -1}, {"runs": 1, "max_time": 1}, {"shapes": [1]}, {"targets": [1]}],
)
def test_python_refuses_wrong_options(save, options):
    with pytest.raises(twite.InvalidArgumentError):
        twite.benchmark(save(identity([1])), **options)
