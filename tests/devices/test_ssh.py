"""Linux boards, through the real ssh and an sshd on loopback. The board is this machine."""

import os
import platform
import signal
import threading
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from twite.compare.results import Reason

from builders import endless
from phones import ANDROID, NASTY, A, B, compare, fails, has_ended, make_devices, make_job, program

TOOL = Path(os.environ.get("TWITE_CLI") or Path(__file__).parents[2] / "build/release/bin/twite")


def connect(sshd, host="board", **settings):
    settings = {"ssh_config": sshd.config, "device_tools": [TOOL]} | settings
    (device,) = make_devices([f"ssh:{host}"], **settings)
    device.connect()
    return device


def running(sshd):
    """Waits for a program to start on the board, and returns its process id."""
    for _ in range(6000):
        for file in sshd.home.glob(".cache/twite-compare/run-*/pid"):
            if text := file.read_text():
                return int(text)
        time.sleep(0.01)
    pytest.fail("nothing started")


@pytest.fixture
def job(tmp_path):
    return make_job(tmp_path / "net.onnx")


def test_the_command_fills_a_checked_cell(sshd, job, tmp_path):
    flags = ["--models", job.files[0], "--shapes", "a=2x3", "b=2x3", "--runtimes", "twite"]
    flags += ["--devices", "ssh:board", "--ssh-config", sshd.config, "--device-tools", TOOL]
    results = compare(tmp_path, *flags, "--rounds", 1, "--turn", 0.01, "--cool-down", 0)
    assert results.outcomes[results.cells[0]].figures.error == 0
    assert results.devices["ssh:board"].system.endswith(platform.machine())
    assert not results.devices["ssh:board"].emulated
    assert os.listdir(sshd.home / ".cache/twite-compare") == ["files"]


def test_names_stay_text_and_files_are_sent_once(sshd, tmp_path):
    job = make_job(tmp_path / f"{NASTY}.onnx", names=(NASTY, "b"))
    device, copies = connect(sshd, device_folder=NASTY), []
    for _ in range(2):
        session = device.open(job)
        np.testing.assert_array_equal(session.start.outputs, [A - B])
        session.close()
        copies.append({path: path.stat().st_ino for path in (sshd.home / NASTY).glob("files/*/*")})
    assert len(copies[0]) == 4
    assert copies[0] == copies[1]
    assert not list(sshd.home.rglob("ran"))


def test_a_build_that_does_not_start_gives_way_to_the_next(sshd, job, tmp_path):
    machine = {"x86_64": 62, "aarch64": 183}[platform.machine()]
    unfit = [
        program(tmp_path / n, machine, loader) for n, loader in {"a": ANDROID, "b": "/x"}.items()
    ]
    with fails(Reason.NOT_INSTALLED, "a is the NDK's build.*b does not start there"):
        connect(sshd, device_tools=unfit).check(job.cell, "twite")
    device = connect(sshd, device_tools=[*unfit, TOOL])
    device.check(job.cell, "twite")
    with fails(Reason.NO_PROCESSOR, "only Android has NNAPI"):
        device.check(replace(job.cell, backend="nnapi"), "twite")


def test_a_board_that_cannot_be_used(sshd):
    with fails(Reason.NO_DEVICE, "Permission denied.*ssh-copy-id"):
        connect(sshd, "stranger")
    with fails(Reason.NO_DEVICE, "cannot make the folder.*Not a directory"):
        connect(sshd, device_folder="known/folder")
    (sshd.home / "known").write_text("")
    with fails(Reason.NO_DEVICE, "Host key verification failed; connect once"):
        connect(sshd)
    sshd.stop()
    with fails(Reason.NO_DEVICE, "Connection refused"):
        connect(sshd)


def test_a_run_past_its_limit_is_ended_on_the_board(sshd, job, tmp_path):
    (tmp_path / "endless.onnx").write_bytes(endless().SerializeToString())
    job = replace(job, files=(tmp_path / "endless.onnx",), inputs={}, time_limit=5)
    device, ids = connect(sshd), []
    threading.Thread(target=lambda: ids.append(running(sshd)), daemon=True).start()
    with fails(Reason.TIMED_OUT, "no answer in 5 s"):
        device.open(job)
    assert has_ended(ids[0])


def test_a_program_that_is_killed_is_no_lost_connection(sshd, job):
    session = connect(sshd).open(job)
    threading.Thread(target=lambda: os.kill(running(sshd), signal.SIGKILL), daemon=True).start()
    with fails(Reason.CRASHED, "SIGKILL, as when memory is short"):
        session.turn(60)
