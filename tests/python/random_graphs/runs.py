"""Runs a graph in many ways, and compares each with the reference backend."""

import os
import re
from contextlib import suppress
from unittest import mock

import numpy as np
import onnxruntime
import twite

from .sizes import CALLS

TOLERANCE = 2e-5  # Of an output's largest magnitude, or of 1 if that is more.
# One layer of Winograd's method in floats may be off by 5e-6 of its largest input, some thirty
# times a plain sum's error. Only a plan that has such a layer gets this.
WINOGRAD_TOLERANCE = 1e-4

ALL_TIERS = ("sse2", "avx2", "avxvnni", "avx512", "avx512vnni", "neon", "dotprod", "i8mm")

# On an empty tensor, ONNX Runtime refuses these, or ends the process.
BEYOND_ONNX_RUNTIME = {"Attention", "Einsum", "GroupNormalization"}
KNOWN_FALLBACKS = "takes none of the model"


def optimizations():
    """All that can be turned off, as the library lists them for a name that it does not know."""
    try:
        twite.load(b"", disable_optimizations=["?"])
    except twite.InvalidArgumentError as error:
        return str(error).split("the choices are: ")[1].split(", ")


def capped(tier):
    return mock.patch.dict(os.environ, TWITE_ISA=tier)


def tiers():
    """Those that this processor has. The last is the one that it uses by default."""
    found, usual = [], twite.isa()
    for tier in ALL_TIERS:
        # A name may be another architecture's.
        with capped(tier), suppress(twite.InvalidArgumentError):
            found += [tier] * (twite.isa() == tier != usual)
    return [*found, usual]


def difference(actual, expected, tolerance=TOLERANCE, slack=0):
    """What is wrong with an output, or None. `slack` is for integers."""
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return f"is {actual.dtype} {actual.shape}, not {expected.dtype} {expected.shape}"
    wrong = actual != expected
    if not wrong.any():
        return None
    allowed = slack
    if expected.dtype.kind == "f":
        allowed = tolerance * np.abs(expected).max(initial=1, where=np.isfinite(expected))
    if allowed:
        with np.errstate(invalid="ignore"):
            wrong = wrong & ~(np.abs(actual.astype(np.float64) - expected) <= allowed)
    if not wrong.any():
        return None
    place = tuple(np.argwhere(wrong)[0].tolist())
    return (
        f"is wrong in {wrong.sum()} of {wrong.size} places: at {place} it is {actual[place]}, "
        f"not {expected[place]} within {allowed:.1g}"
    )


def plan_of(report):
    return [(step.op, step.kernel, step.output) for step in report.steps], report.arena_bytes


def has_winograd(report):
    return any("winograd" in step.kernel and step.precision == "f32" for step in report.steps)


class Runs:
    """The comparisons of one graph. `tally` is a Counter of what was compared, and what not."""

    def __init__(self, g, tally):
        self.g, self.tally = g, tally
        self.content = g.model().SerializeToString()
        self.feeds = [g.feed(call) for call in range(CALLS)]
        self.largest = max(self.feeds, key=lambda feed: sum(x.size for x in feed.values()))
        with self.load(backend="reference") as model:
            self.expected = [model.run(feed) for feed in self.feeds]
        for call, outputs in enumerate(self.expected):
            tally["calls"] += 1
            tally["calls with an empty tensor"] += self.has_empty_tensor(call)
            for y in g.outputs:
                actual = outputs[y.name]
                shape = actual.shape if y.shape is None else tuple(size[call] for size in y.shape)
                assert (actual.dtype, actual.shape) == (y.dtype, shape), f"{y.name} in call {call}"
                assert not np.isnan(actual).any(), f"{y.name} has a NaN in call {call}"

    def load(self, **options):
        return twite.load(self.content, **({"threads": 1} | options))

    def has_empty_tensor(self, call, kinds=()):
        return any(
            when == call and (not kinds or kind in kinds) for kind, when in self.g.empty_work
        )

    def mismatch(self, outputs, call, tolerance=TOLERANCE):
        for y in self.g.outputs:
            expected = self.expected[call][y.name]
            if fault := difference(outputs[y.name], expected, tolerance, y.slack):
                return f"in call {call}, {y.name} {fault}"
        return None

    def compare(self, way, model):
        """The first call comes again at the end, to meet whatever the others have left."""
        for call in (*range(CALLS), 0):
            try:
                outputs = model.run(self.feeds[call])
                fault = self.mismatch(outputs, call)
                if fault and has_winograd(model.placement):
                    self.tally["calls that needed Winograd's tolerance"] += 1
                    fault = self.mismatch(outputs, call, WINOGRAD_TOLERANCE)
            except twite.Error as error:
                fault = f"call {call} fails: {error}"
            assert not fault, f"{way}, against reference: {fault}"
        self.tally[way] += 1

    def against_onnx_runtime(self):
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        options.enable_cpu_mem_arena = False
        session = onnxruntime.InferenceSession(self.content, options, ["CPUExecutionProvider"])
        names = [y.name for y in self.g.outputs]
        for call, feed in enumerate(self.feeds):
            if self.has_empty_tensor(call, BEYOND_ONNX_RUNTIME):
                self.tally["skipped: calls against ONNX Runtime"] += 1
                continue
            fault = self.mismatch(dict(zip(names, session.run(names, feed), strict=True)), call)
            assert not fault, f"ONNX Runtime, against reference: {fault}"
            self.tally["calls against ONNX Runtime"] += 1

    def with_optimizations_off(self, names):
        """And with all on. One has fired if the steps, their kernels or the arena then differ."""
        with self.load() as model:
            self.compare("all optimizations on", model)
            usual = plan_of(model.profile(self.largest))
        for name in names:
            with self.load(disable_optimizations=[name]) as model:
                self.compare(f"off: {name}", model)
                self.tally[f"fired: {name}"] += plan_of(model.profile(self.largest)) != usual

    def on_threads(self, threads):
        with self.load(threads=threads) as model:
            self.compare(f"threads: {threads}", model)

    def on_tier(self, tier):
        with capped(tier), self.load() as model:
            self.compare(f"tier: {tier}", model)

    def on_device(self, backend):
        with self.load(backend=backend) as model:
            self.compare(f"backend: {backend}", model)
            report = model.profile(self.largest)
        self.tally[f"with steps on the device: {backend}"] += report.backend == backend
        # A fault of the device would have moved the model to the CPU, which then gave the answers.
        assert not report.fallback or re.search(KNOWN_FALLBACKS, report.fallback), report.fallback
