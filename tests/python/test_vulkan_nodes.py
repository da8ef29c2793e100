"""The ONNX project's node tests on vulkan, if TWITE_VULKAN_CASES says that one in so many runs."""

import os
import re

import pytest
import twite

from test_onnx_nodes import DISPUTED, RUNNABLE, as_array, assert_matches, prepare

STRIDE = int(os.environ.get("TWITE_VULKAN_CASES", "0"))

# All that may send a step to the CPU. A lost or faulty device is not among it.
KNOWN_REASONS = r"float64|control flow|too little work|32 bits|integers|has no random"


@pytest.mark.skipif(not STRIDE, reason="TWITE_VULKAN_CASES is not set")
@pytest.mark.parametrize(("form", "floor"), [("fixed", 0.8), ("symbolic", 0.8)])
def test_nodes(form, floor, capfd):
    """At least the share `floor` of the cases that compute must run on the device alone."""
    cases = RUNNABLE[STRIDE // 2 if form == "symbolic" else 0 :: STRIDE]
    failures, whole, computing = [], 0, 0
    for case in cases:
        inputs, outputs = case.data_sets[0]
        content, feed = prepare(case, inputs, form)
        model = twite.load(content, backend="vulkan", threads=1)
        results = model.run(feed)
        wanted = DISPUTED[case.name](content, feed, inputs) if case.name in DISPUTED else outputs
        steps = model.placement.steps
        try:
            for actual, expected in zip(results.values(), wanted, strict=True):
                assert_matches(actual, as_array(expected), case)
            for step in steps:
                assert step.fallback is None or re.search(KNOWN_REASONS, step.fallback), step
        except AssertionError as error:
            failures.append(f"{case.name}: {error}")
        computing += bool(steps)
        whole += {step.backend for step in steps} == {"vulkan"}
    # The validation layers write there.
    assert capfd.readouterr() == ("", "")
    assert not failures, "\n".join(failures)
    print(f"{whole} of {computing} cases ran on vulkan alone")
    assert whole >= floor * computing > 0
