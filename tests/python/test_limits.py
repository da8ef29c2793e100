"""The limits of docs/limits.md: at their defaults under a cap on memory, and adjusted."""

import os
import re
import resource
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import twite

import vast_models as vast
from vast_models import ONE, node

NAMES = ("memory", "file_size", "structure_size", "nodes", "rank", "nesting", "loop_trips")


@pytest.fixture(autouse=True)
def restore_defaults():
    yield
    for name in NAMES:
        twite.set_limit(name, 0)


def cap_at_a_gigabyte():
    resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))


@pytest.fixture
def run_capped(shell, tmp_path):
    """Runs a model on x = 1, in a process that cannot get more than 1 GB."""
    if sys.platform != "linux":
        pytest.skip("only Linux enforces a cap on the address space")
    np.save(tmp_path / "x.npy", ONE)

    def run(content, *options, status):
        if content is not None:
            (tmp_path / "model").write_bytes(content)
        arguments = ["run", "model", "-i", "x.npy", "--threads", 1, *options]
        return shell(*arguments, status=status, preexec_fn=cap_at_a_gigabyte)

    return run


def result_of(content, x=ONE):
    (y,) = twite.load(content, threads=1).run(x).values()
    return y.item()


def refused_by(name):
    return pytest.raises(twite.Error, match=f'raise the limit "{name}".*--limit {name}=N')


def test_the_manual_has_the_defaults():
    text = (Path(__file__).parents[2] / "docs/limits.md").read_text()
    rows = re.findall(r"^\| `(\w+)` \| ([\d,]*\d) ?(MiB|GiB)?", text, re.MULTILINE)
    units = {"": 1, "MiB": 2**20, "GiB": 2**30}
    stated = {name: int(digits.replace(",", "")) * units[unit] for name, digits, unit in rows}
    stated["memory"] = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    assert {name: twite.get_limit(name) for name in NAMES} == stated


@pytest.mark.parametrize("case", vast.TOO_LARGE)
def test_what_is_too_large_is_refused_within_a_gigabyte(run_capped, case):
    name, make = vast.TOO_LARGE[case]
    message = run_capped(make(), status=1).stderr
    if name is None:
        assert "describes far more than it holds" in message
    else:
        assert f'the limit "{name}"' in message
        assert f"more than {twite.get_limit(name)}" in message


def test_a_file_of_65_gigabytes_is_not_read(run_capped, tmp_path):
    with (tmp_path / "model").open("wb") as file:
        file.write(vast.nested_choices(1))
        file.truncate(65 << 30)  # A hole, which takes no room.
    assert 'the limit "file_size"' in run_capped(None, status=1).stderr


def test_a_tensor_of_terabytes_is_not_attempted(run_capped):
    content = vast.model([node("Expand", "x size", "y")], size=[1 << 42])
    assert "the device has" in run_capped(content, status=1).stderr


def test_folding_stops_before_it_takes_a_gigabyte(run_capped, tmp_path):
    run_capped(vast.long_fold(), "-o", ".", status=0)
    assert np.load(tmp_path / "y.npy") == 2


@pytest.mark.parametrize(
    ("name", "least", "content", "expected"),
    [
        ("file_size", len(vast.nested_choices(1)), vast.nested_choices(1), 2),
        ("nesting", 5, vast.nested_choices(5), 2),
        ("nesting", 4, vast.doubling_functions(3), 1),
        ("loop_trips", 3 + 9 + 27, vast.nested_loops(3, 3), 28),
        ("rank", 4, vast.model([node("Reshape", "x to", "y")], to=[1] * 4), 1),
    ],
    ids=["file_size", "branches", "functions", "loop_trips", "rank"],
)
def test_a_limit_admits_just_its_value(name, least, content, expected):
    twite.set_limit(name, least - 1)
    with refused_by(name):
        result_of(content)
    twite.set_limit(name, least)
    assert result_of(content) == expected


@pytest.mark.parametrize("shape", vast.SHAPES)
@pytest.mark.parametrize(
    ("name", "low", "high"), [("nodes", 30, 600), ("structure_size", 4000, 10**6)]
)
def test_every_format_keeps_to_the_limits(shape, name, low, high):
    content = vast.SHAPES[shape](60)

    def load_and_run():
        model = twite.load(content, threads=1)
        model.run({spec.name: np.ones(spec.shape or 1, np.float32) for spec in model.inputs})

    twite.set_limit(name, low)
    with refused_by(name):
        load_and_run()
    twite.set_limit(name, high)
    load_and_run()


def test_each_call_has_all_the_trips():
    model = twite.load(vast.counting_loop())
    twite.set_limit("loop_trips", 10)
    for _ in range(2):
        assert model.run(9.5 * ONE)["y"] == -0.5
        with refused_by("loop_trips"):
            model.run(10.5 * ONE)


def test_the_file_size_holds_for_external_weights_and_checkpoints(tmp_path):
    entry = vast.field(1, "location") + vast.field(2, "weights")
    weight = vast.number(1, 1000) + vast.number(2, 1) + vast.field(8, "w")
    weight += vast.field(13, entry) + vast.number(14, 1)
    body = vast.graph([node("Mul", "x w", "y")], "y", [vast.value("x", shape=(1, 1000))])
    content = vast.number(1, 8) + vast.field(7, body + vast.field(5, weight))
    (tmp_path / "model").write_bytes(content + vast.field(8, vast.number(2, 17)))
    (tmp_path / "weights").write_bytes(bytes(4000))
    trainer = twite.Trainer(twite.load(tmp_path / "model"), loss="mse")
    trainer.save(tmp_path / "saved")
    twite.set_limit("file_size", 3999)
    with refused_by("file_size"):
        twite.load(tmp_path / "model")
    with refused_by("file_size"):
        trainer.restore(tmp_path / "saved")


def test_the_deepest_nesting_fits_a_small_stack():
    usual = threading.stack_size(512 << 10)
    try:
        with ThreadPoolExecutor(1) as pool:
            deepest = [vast.nested_choices(32), vast.nested_loops(32, 1)]
            assert list(pool.map(result_of, deepest)) == [2, 2]
    finally:
        threading.stack_size(usual)


def test_wrong_limits_are_refused():
    with pytest.raises(twite.InvalidArgumentError, match=", ".join(NAMES)):
        twite.set_limit("node", 1)
    with pytest.raises(twite.InvalidArgumentError, match="0 or more"):
        twite.set_limit("nodes", -1)
    for name in ("rank", "nesting"):
        most = twite.get_limit(name)
        with pytest.raises(twite.InvalidArgumentError, match=f"at most {most},"):
            twite.set_limit(name, most + 1)


def test_the_shell_sets_limits(run_capped):
    content = vast.nested_loops(2, 3)
    refusal = run_capped(content, "--limit", "nodes=99", "--limit", "loop_trips=11", status=1)
    assert "more than 11 trips" in refusal.stderr
    run_capped(content, "--limit", "loop_trips=12", status=0)
    for wrong in ("nodes", "nodes=-1", "knots=1", "rank=13"):
        assert f'--limit "{wrong}"' in run_capped(content, "--limit", wrong, status=2).stderr
