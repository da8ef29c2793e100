"""Random graphs: each way to run one against `reference`, that against ONNX Runtime, and gradients
against finite differences.

TWITE_GRAPHS is their number, and TWITE_FIRST_GRAPH the first one's seed. With -v the seed is shown
before its graph runs, and with -s the counts of what was compared are shown at the end.
"""

import os
from collections import Counter

import numpy as np
import onnx.printer
import pytest
import twite

from random_graphs.families import FAMILIES
from random_graphs.generate import generate
from random_graphs.gradients import Gradients
from random_graphs.runs import Runs, difference, optimizations, tiers

USUAL_COUNT = 400
FIRST = int(os.environ.get("TWITE_FIRST_GRAPH", "0"))
SEEDS = range(FIRST, FIRST + int(os.environ.get("TWITE_GRAPHS", USUAL_COUNT)))
# A software GPU takes most of a second to compile one graph's shaders.
VULKAN_STRIDE = int(os.environ.get("TWITE_VULKAN_CASES", "50"))

OPTIMIZATIONS = optimizations()
FOR_TRAINING = {"fold_into_variables", "fuse_standardize", "repeat_standardize"}
# Whether these have work to do depends on the processor's tier, or on the size of its cache.
FOR_SOME_PROCESSORS = {"paired_products", "depthwise_columns", "seven_bit_weights", "strips"}
TIERS = tiers()
THREADS = (2, 3, 4, 7, 2)


@pytest.fixture(scope="module")
def tally():
    return Counter()


def in_turn(choices, seed):
    return choices[seed % len(choices)]


def compare_all(seed, g, tally, request):
    """Each optimization is off where the graph aims at it, and one more is off in turn."""
    aims, extra = set(g.aims), {in_turn(OPTIMIZATIONS, seed)}
    runs = Runs(g, tally)
    runs.against_onnx_runtime()
    runs.with_optimizations_off(sorted(aims - FOR_TRAINING | extra))
    runs.on_threads(in_turn(THREADS, seed))
    for tier in TIERS[:-1]:
        runs.on_tier(tier)
    if g.theme in ("phones", "large") or seed % 10 == 0:
        request.getfixturevalue("double")
        runs.on_device("nnapi")
    if seed % VULKAN_STRIDE == 1 % VULKAN_STRIDE:
        if any(device.backend == "vulkan" for device in twite.devices()):
            runs.on_device("vulkan")
        else:
            tally["skipped: vulkan, for want of a device"] += 1
    if g.differentiable:
        off = sorted(aims & FOR_TRAINING | extra)
        Gradients(seed, g, tally).check(off, in_turn(THREADS, seed), in_turn(TIERS, seed // 4))


def described(g):
    """Long constants are shown as inputs, which leaves out their numbers."""
    model = g.model({name for name, array in g.constants if array.size > 12})
    shapes = [f"{x.name}: {[array.shape for array in arrays]}" for x, arrays in g.inputs]
    return "\n".join([onnx.printer.to_text(model), "The calls:", *shapes])


@pytest.mark.parametrize("seed", SEEDS)
def test_graph(seed, tally, request):
    g = generate(seed)
    tally.update(["graphs", *(f"family: {name}" for name in g.families)])
    tally["nodes"] += len(g.nodes)
    try:
        compare_all(seed, g, tally, request)
    except Exception:
        print(f"To repeat it: TWITE_FIRST_GRAPH={seed} TWITE_GRAPHS=1\n{described(g)}")
        raise


def test_the_graphs_reached_everything_and_little_was_skipped(tally):
    if tally["graphs"] < USUAL_COUNT:
        pytest.skip("too few graphs have run")
    print("", *(f"{count:8} {what}" for what, count in sorted(tally.items()) if count), sep="\n")
    assert [name for name in FAMILIES if not tally[f"family: {name}"]] == []
    idle = {
        name
        for name in OPTIMIZATIONS
        if not tally[f"fired: {name}"] + tally[f"fired in training: {name}"]
    }
    assert idle <= FOR_SOME_PROCESSORS
    assert tally["calls with an empty tensor"] > 0.1 * tally["calls"]
    assert tally["skipped: calls against ONNX Runtime"] < 0.02 * tally["calls"]
    assert tally["calls that needed Winograd's tolerance"] < 0.005 * tally["calls"]
    assert tally["graphs with gradients"] > 0.15 * tally["graphs"]
    assert tally["skipped: gradients, through a loop that is refused"] < 0.01 * tally["graphs"]
    assert tally["skipped: slopes at a kink"] < 0.03 * tally["slopes"]
    assert tally["slopes well above the floor"] > 0.75 * tally["slopes"]
    for backend, share in [("nnapi", 0.3), ("vulkan", 0.6)]:
        assert tally[f"backend: {backend}"] > 0 or os.environ.get("CI") != "true"
        assert tally[f"with steps on the device: {backend}"] >= share * tally[f"backend: {backend}"]


def test_a_seed_gives_one_graph():
    for seed in range(20):
        first, second = generate(seed), generate(seed)
        assert first.model() == second.model()
        np.testing.assert_equal(first.feed(0), second.feed(0))


@pytest.mark.parametrize(
    ("actual", "expected"),
    [
        ([1.0, 2.0001], [1.0, 2.0]),
        ([np.nan, 2.0], [1.0, 2.0]),
        ([5.0, -np.inf], [1.0, -np.inf]),
        ([-3e38], [-np.inf]),
        ([2**60 + 1], [2**60]),
        ([True], [False]),
        ([[1.0]], [1.0]),
        ([1], [1.0]),
    ],
)
def test_what_counts_as_a_difference(actual, expected):
    assert difference(np.array(actual), np.array(expected))
    assert not difference(np.array(expected), np.array(expected))
