"""Phones, through a stand-in for adb. `make devices` runs these with the arm64 tool, emulated."""

import hashlib
import itertools
import threading
import time
from dataclasses import replace

import numpy as np
import onnx
import pytest
from twite.compare.results import CellError, Reason, UsageError

from builders import endless, make_model, node, unsupported, value
from phones import ANDROID, GLIBC, NASTY, A, B, compare, fails, has_ended, make_job, program, script

either_age = pytest.mark.parametrize("old", [False, True], ids=["new", "old"])


@pytest.fixture
def job(tmp_path):
    return make_job(tmp_path / "net.onnx")


@either_age
def test_a_cell_gives_times_and_outputs(desk, job, old):
    phone = desk.plug(old=old, checksum="md5sum" if old else "sha256sum")
    (device,) = desk.devices("adb")
    info = device.connect()
    assert (device.name, info.processor, info.emulated) == ("adb:A1", "Stand-in", True)
    assert info.system == f"Android {'6.0' if old else '15'}, arm64-v8a"
    session = device.open(job)
    np.testing.assert_array_equal(session.start.outputs, [A - B])
    assert session.start.load_ms > 0
    assert min(session.turn(0.01).times_ms) > 0
    np.testing.assert_array_equal(session.infer({"a": B, "b": A}), [B - A])
    session.close()
    assert phone.leftovers() == []


@pytest.mark.parametrize(
    ("properties", "named", "emulated"),
    [({}, [], False), ({}, ["adb"], True), ({"ro_hardware": "ranchu"}, [], True)],
)
def test_emulators_are_told_from_phones(desk, properties, named, emulated):
    desk.plug(ro_kernel_qemu="", **properties)
    assert desk.devices("adb", emulated=named)[0].connect().emulated == emulated


def test_only_files_that_differ_are_pushed(desk, job):
    phone = desk.plug()

    def pushed():
        session = desk.connect().open(job)
        session.close()
        return phone.take_pushed(), session.start.outputs

    assert pushed()[0] == [desk.tool.name, "net.onnx", "net.onnx.input0.npy", "net.onnx.input1.npy"]
    assert pushed()[0] == []
    (copy,) = phone.storage.rglob("net.onnx")
    copy.write_bytes(bytes(copy.stat().st_size))
    assert pushed()[0] == ["net.onnx"]
    job.files[0].write_bytes(job.files[0].read_bytes().replace(b"Sub", b"Add"))
    files, outputs = pushed()
    assert files == ["net.onnx"]
    np.testing.assert_array_equal(outputs, [A + B])


def test_a_file_that_is_named_by_its_checksum(desk, job):
    desk.plug()
    file = job.files[0].with_name(hashlib.sha256(job.files[0].read_bytes()).hexdigest())
    session = desk.connect().open(replace(job, files=(job.files[0].rename(file),)))
    np.testing.assert_array_equal(session.start.outputs, [A - B])


def test_without_a_checksum_program_all_is_pushed(desk, job):
    phone = desk.plug(checksum=None)
    for _ in range(2):
        desk.connect().open(job).close()
        assert "net.onnx" in phone.take_pushed()


def test_external_weights_go_along(desk, job, tmp_path):
    desk.plug()
    nodes = [node("Sum", ["a", "b", "w"], ["y"])]
    a, b, y = (value(name, [2, 3]) for name in "aby")
    (tmp_path / "sub").mkdir()
    external = {"save_as_external_data": True, "location": "sub/w", "size_threshold": 0}
    onnx.save(make_model(nodes, [a, b], [y], {"w": A}), job.files[0], **external)
    session = desk.connect().open(replace(job, files=(*job.files, tmp_path / "sub/w")))
    np.testing.assert_array_equal(session.start.outputs, [A + B + A])


@either_age
def test_names_stay_text(desk, tmp_path, monkeypatch, old):
    monkeypatch.chdir(tmp_path)
    phone = desk.plug(NASTY, old=old)
    job = make_job(tmp_path / f"{NASTY}.onnx", names=(NASTY, "@b=+1"))
    job = replace(job, files=(job.files[0].relative_to(tmp_path),))
    device = desk.connect(device_folder=f"/data/local/tmp/{NASTY}")
    assert device.name == f"adb:{NASTY}"
    for expected in (True, False):
        session = device.open(job)
        np.testing.assert_array_equal(session.start.outputs, [A - B])
        session.close()
        assert (f"{NASTY}.onnx" in phone.take_pushed()) == expected
    assert [path.name for path in phone.storage.iterdir()] == [NASTY]
    assert not list(tmp_path.rglob("ran"))


@pytest.mark.parametrize(
    ("state", "name", "words"),
    [
        ("", "adb", "no device is attached"),
        ("device", "adb:B2", "not attached"),
        ("unauthorized", "adb", "unauthorized: unlock the phone"),
        ("offline", "adb", "offline: plug it in again"),
        ("no permissions (missing udev rules?)", "adb", "udev rule"),
    ],
)
def test_a_phone_that_is_not_ready(desk, state, name, words):
    desk.plug().set("state", state)
    with fails(Reason.NO_DEVICE, words):
        desk.connect(name)


def test_a_missing_adb(desk, tmp_path):
    with fails(Reason.NO_DEVICE, "cannot run .*nothing: No such file"):
        desk.connect(adb=tmp_path / "nothing")


@either_age
def test_unplugged_in_mid_run(desk, job, old):
    desk.plug(old=old).set("unplug", "--duration")
    device = desk.connect()
    session = device.open(job)
    with fails(Reason.NO_DEVICE, "the connection was lost"):
        session.turn(60)
    session.close()
    with fails(Reason.NO_DEVICE, "unplugged"):
        device.open(job)


def test_half_a_file_is_never_used(desk, job):
    phone = desk.plug()
    phone.set("unplug", "net.onnx")
    with fails(Reason.NO_DEVICE, "lost|unplugged"):
        desk.connect().open(job)
    phone.set("state", "device")
    phone.set("unplug", "net.onnx /data")
    with fails(Reason.NO_DEVICE, "unplugged"):
        desk.connect().open(job)
    assert not list(phone.storage.rglob("net.onnx"))
    phone.set("state", "device")
    phone.clear("unplug")
    np.testing.assert_array_equal(desk.connect().open(job).start.outputs, [A - B])


def test_a_full_disk(desk, job):
    phone = desk.plug()
    device = desk.connect()
    device.check(job.cell, "twite")
    phone.set("full", "")
    with fails(Reason.NO_DEVICE, "disk is full.*/data/local/tmp/twite-compare"):
        device.open(job)
    assert phone.leftovers() == []
    phone.clear("full")
    np.testing.assert_array_equal(device.open(job).start.outputs, [A - B])


@either_age
def test_the_tools_failures_become_reasons(desk, job, save, old):
    desk.plug(old=old)
    device = desk.connect()
    with fails(Reason.UNSUPPORTED, "Frobnicate"):
        device.open(replace(job, files=(save(unsupported()),), inputs={}))
    with fails(Reason.NO_PROCESSOR, "bf16"):
        device.open(replace(job, cell=replace(job.cell, precision="bf16")))
    with fails(Reason.NO_PROCESSOR, "out of a static tool's reach"):
        device.check(replace(job.cell, backend="nnapi"), "twite")


def test_a_run_past_its_limit_is_ended_on_the_phone(desk, job, save):
    phone = desk.plug()
    with fails(Reason.TIMED_OUT, "no answer in 2 s"):
        desk.connect().open(replace(job, files=(save(endless()),), inputs={}, time_limit=2))
    _, pid, command = phone.started()[-1]
    assert " bench " in command
    assert has_ended(pid)
    assert phone.leftovers() == []


def test_closing_from_another_thread_ends_the_run(desk, job):
    phone = desk.plug()
    session = desk.connect().open(job)

    def close():
        while "--duration" not in phone.started()[-1][2]:
            time.sleep(0.02)
        session.close()

    closer = threading.Thread(target=close, daemon=True)
    closer.start()
    with pytest.raises(CellError) as caught:
        session.turn(1000)
    closer.join()
    assert caught.value.reason is not Reason.TIMED_OUT
    assert has_ended(phone.started()[-1][1])
    assert phone.leftovers() == []


def test_a_phone_rests_between_runs_of_any_cell(desk, job, tmp_path):
    phone = desk.plug()
    peer = script(tmp_path / "peer/benchmark.out", "echo 'avg = 1.0 ms'")
    device = desk.connect(cool_down=0.4, device_programs={"mnn": peer})
    sessions = [device.open(replace(job, adapter="mnn")) for _ in range(2)]
    sessions[0].turn(0.01)
    starts = [float(start) for start, _, _ in phone.started()]
    # A sleep is never short, however busy the machine is.
    assert [b - a >= 0.4 for a, b in itertools.pairwise(starts)] == [True, True]


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda path: program(path, loader=GLIBC), "dynamically to a desktop's C library"),
        (lambda path: program(path, 62), "is for x86_64, but the device runs arm64-v8a"),
        (lambda path: path.write_bytes(program(path).read_bytes()[:70]), "cut short"),
        (lambda path: path.write_bytes(b"MZ"), "not a program for Android"),
        (lambda path: None, "cannot be read"),
    ],
)
def test_a_tool_that_cannot_run_is_never_pushed(desk, job, tmp_path, make, words):
    phone = desk.plug()
    make(tmp_path / "twite")
    with fails(Reason.NOT_INSTALLED, f"for arm64-v8a with --device-tools; .*{words}"):
        desk.connect(device_tools=[tmp_path / "twite"]).open(job)
    assert phone.take_pushed() == []


def test_each_phone_gets_the_best_build_for_its_abi(desk, job, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    builds = {"arm64": (183, ""), "glibc": (183, GLIBC), "ndk": (183, ANDROID), "x64": (62, "")}
    tools = {n: program(tmp_path / "build" / n / "bin/twite", *b) for n, b in builds.items()}
    phones = {
        "ndk": desk.plug("A1", host=True),
        "x64": desk.plug("B2", host=True, ro_product_cpu_abilist="x86_64,arm64-v8a"),
    }
    devices = desk.devices("adb", "adb:B2", device_tools=[])
    for device, (build, phone) in zip(devices, phones.items(), strict=True):
        device.connect()
        device.check(job.cell, "twite")
        assert [c.read_bytes() for c in phone.storage.rglob("twite")] == [tools[build].read_bytes()]
    with fails(Reason.NO_PROCESSOR, "(?i)nnapi"):  # The tool was asked, and this machine has none.
        devices[0].open(replace(job, cell=replace(job.cell, backend="nnapi")))


@pytest.mark.parametrize(
    ("name", "settings", "words"),
    [
        ("phone", {}, "expected local, adb"),
        ("ssh:", {}, "expected local, adb"),
        ("ssh:-V", {}, "expected local, adb"),
        ("adb:A1", {"emulated": ["adb:A2"]}, "--emulated: 'adb:A2' is not"),
        ("adb:A1", {"device_programs": {"litertt": "x"}}, "litertt: .*did you mean litert"),
    ],
)
def test_mistakes_are_named(desk, name, settings, words):
    with pytest.raises(UsageError, match=words):
        desk.devices(name, **settings)


def test_the_command_on_several_phones_of_which_some_fail(desk, job, tmp_path):
    phones = {serial: desk.plug(serial, old=serial == "B") for serial in "ABC"}
    phones["B"].set("unplug", "--duration")
    phones["C"].set("state", "unauthorized")
    # It gives an input back as its answer.
    said = "echo 'Model executed successfully 1 time(s) in 5 ms.'"
    peer = script(tmp_path / "peer/runner", f"{said}; cp input0.bin output-0.bin")
    (tmp_path / "net.pte").write_bytes(b"only the runner opens it")
    flags = ["--models", "net=net.onnx", "net=net.pte", "--shapes", "a=2x3", "b=2x3"]
    flags += ["--runtimes", "twite", "executorch", "--device-programs", f"executorch={peer}"]
    flags += ["--devices", "adb", *desk.flags(), "--rounds", 1, "--turn", 0.01]

    def outcomes(*more):
        results = compare(tmp_path, *flags, "--markdown", "table.md", *more)
        return {(c.device[-1], c.runtime): results.outcomes[c] for c in results.cells}

    first = outcomes()
    assert first["A", "twite"].figures.error == 0
    assert "is off by" in first["A", "executorch"].detail
    assert "connection was lost" in first["B", "twite"].detail
    assert "unauthorized" in first["C", "twite"].detail
    assert " ms (emulated) | wrong answer |" in (tmp_path / "table.md").read_text()

    phones["B"].set("state", "device")
    phones["B"].clear("unplug")
    second = outcomes("--resume")
    assert second["A", "twite"] == first["A", "twite"]
    assert second["B", "twite"].figures.error == 0
