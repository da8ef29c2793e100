"""The doctor's report on this machine, from Python and from the shell."""

import getpass
import json
import os
import platform
import re
import resource
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import twite

from oracle import load_oracle
from snippets import parse

ROOT = Path(__file__).resolve().parents[2]


def health(diagnosis):
    return {check.name: check.health for check in diagnosis.backends}


def test_each_backend_is_run_or_has_a_reason_and_a_cure():
    diagnosis = twite.doctor()
    assert diagnosis.ok
    vulkan = "works" if any(each.backend == "vulkan" for each in twite.devices()) else "absent"
    expected = {"cpu": "works", "reference": "works", "vulkan": vulkan, "nnapi": "absent"}
    assert tuple(check.device for check in diagnosis.devices) == twite.devices()
    assert health(diagnosis) == expected
    for check in diagnosis.backends:
        assert (check.reason is None) == (check.cure is None) == (check.health == "works")
        assert f"{check.reason}\n" in str(diagnosis) or check.health == "works"


def test_a_backend_that_cannot_run_is_reported_and_not_raised():
    twite.set_limit("memory", 1)
    try:
        diagnosis = twite.doctor()
    finally:
        twite.set_limit("memory", 0)
    assert not diagnosis.ok
    assert health(diagnosis)["cpu"] == health(diagnosis)["reference"] == "fails"
    assert "memory limit" in diagnosis.backends[0].cure


def test_the_known_values_are_onnx_runtime_s(save):
    def pattern(step, *shape):
        return ((np.arange(np.prod(shape)) * step % 23 - 11) / 16).astype("f").reshape(shape)

    model = parse(
        """(float[1, 6, 6, 3] x) => (y) {
            image = Transpose<perm = [0, 3, 1, 2]>(x)
            full = Conv<pads = [1, 1, 1, 1]>(image, w, bias)
            clipped = Clip(full, low, high)
            each = Conv<pads = [1, 1, 1, 1], group = 19>(clipped, depthwise)
            squashed = Tanh(each)
            mean = GlobalAveragePool(squashed)
            row = Flatten(mean)
            scores = MatMul(row, dense)
            y = Softmax(scores)
        }""",
        w=pattern(5, 19, 3, 3, 3),
        bias=pattern(7, 19),
        low=np.float32(0),
        high=np.float32(6),
        depthwise=pattern(9, 19, 1, 3, 3),
        dense=pattern(13, 19, 5),
    )
    expected = load_oracle(save(model))({"x": pattern(3, 1, 6, 6, 3)})["y"][0]
    known = re.search(r"kKnownResults = \{(.*?)\}", (ROOT / "src/doctor/trial.cpp").read_text())
    np.testing.assert_allclose([float(each) for each in known[1].split(",")], expected, atol=1e-6)


@pytest.mark.skipif(sys.platform != "linux", reason="asks /proc")
def test_the_machine_is_as_the_system_describes_it():
    diagnosis = twite.doctor()
    assert diagnosis.version == twite.__version__
    assert diagnosis.platform == "linux-" + platform.machine().replace("aarch64", "arm64")
    assert diagnosis.system.endswith(" ".join(platform.libc_ver()))
    assert diagnosis.page_bytes == resource.getpagesize()
    assert diagnosis.isa == twite.isa()
    assert 1 <= diagnosis.big_cores <= len(os.sched_getaffinity(0)) - diagnosis.little_cores
    assert diagnosis.left_out == {}
    flags = re.search(r"^(flags|Features)\s*:(.*)", Path("/proc/cpuinfo").read_text(), re.M)[2]
    common = {"sse2", "avx", "fma", "avx2", "avx512f", "avx512_vnni", "asimd", "asimddp", "i8mm"}
    assert set(flags.split()) & common <= set(diagnosis.cpu_features) <= set(flags.split())


def test_the_shell_says_the_same(shell):
    # In a new process, since other tests have loaded the double of NNAPI into this one.
    code = """import dataclasses, json, twite
diagnosis = twite.doctor()
print(json.dumps([str(diagnosis), dataclasses.asdict(diagnosis)]))"""
    text, fields = json.loads(subprocess.check_output([sys.executable, "-c", code]))
    assert shell("doctor").stdout == text
    del fields["text"]
    assert json.loads(shell("doctor", "--json").stdout) == fields


def test_a_cap_on_the_tier_is_shown(shell):
    lowest = "sse2" if platform.machine() == "x86_64" else "neon"
    environment = os.environ | {"TWITE_ISA": lowest}
    report = json.loads(shell("doctor", "--json", env=environment).stdout)
    assert report["isa"] == report["isa_cap"] == lowest
    assert f"TWITE_ISA caps it at {lowest}" in shell("doctor", env=environment).stdout


@pytest.mark.parametrize("form", [(), ("--json",)])
def test_nothing_personal_is_printed_even_when_the_environment_is_at_fault(shell, tmp_path, form):
    names = ("HOME", "USER", "LOGNAME", "TMPDIR", "PATH", "API_TOKEN", "TWITE_ISA")
    result = shell("doctor", *form, status=1, env=dict.fromkeys(names, "/home/private-word"))
    printed = result.stdout + result.stderr
    assert "TWITE_ISA names no tier" in printed
    assert "vulkan" in printed
    assert "/" not in printed
    words = set(re.findall(r"[\w-]+", printed))
    assert not words & {"private-word", getpass.getuser(), socket.gethostname(), tmp_path.name}


def test_a_part_that_the_build_leaves_out_is_recorded_without_its_detail(tmp_path):
    (tmp_path / "main.cpp").write_text("""
        #include <cstdio>
        #include "doctor/diagnosis.h"
        int main() {
          for (auto [name, why] : twite::checkup::left_out_parts()) printf("%s|%s\\n", name, why);
        }
    """)
    (tmp_path / "build.cmake").write_text(f"""
        include("{ROOT}/cmake/dependencies.cmake")
        twite_leave_out("the part" "it needs \\"this\\" (and that); get it" " from /home/someone")
        twite_leave_out("another" "no reason")
        twite_record_left_out("{tmp_path}")
    """)
    sources = ("main.cpp", ROOT / "src/doctor/left_out.cpp")
    for command in (
        ("cmake", "-P", "build.cmake"),
        ("c++", "-std=c++20", "-I.", f"-I{ROOT}/src", *sources),
        ("./a.out",),
    ):
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert result.stdout == 'the part|it needs "this" (and that); get it\nanother|no reason\n'
