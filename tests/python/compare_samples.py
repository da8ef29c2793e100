"""Made-up results, for the tests of the reports. None of these figures was measured."""

from twite.compare.results import Cell, DeviceInfo, Figures, Outcome, Reason, Results

NAMES = [
    "=1+1",
    "+a b",
    "-a 'b' \"c\"",
    "@SUM(A1)",
    " =2;=3",
    "$(touch ran) `x` $y$",
    "</style><script>alert(1)</script>",
    '"><img src=x onerror=alert(1)>',
    "a|b\\|c\\",
    "[red]x[/bold] :smile:",
    "*a* _b_ ~~c~~ &amp; [d](e) {{ 7 * 7 }}",
    "https://example.org www.example.org",
    "1. modèle_模型",
    "#" + "long" * 30,
]


def figures(ms, spread=0.01, rounds=7, **others):
    times = tuple(ms * (1 + spread * (2 * n / (rounds - 1) - 1)) for n in range(rounds))
    return Outcome(Figures(ms, times, times[0], **{"error": 1e-6} | others))


def make_results(outcomes, emulated=()):
    """`outcomes` is by (model, runtime) or (model, runtime, device). None is still to do."""
    cells = {Cell(m, r, "cpu", "f32", 1, *d): each for (m, r, *d), each in outcomes.items()}
    done = {cell: outcome for cell, outcome in cells.items() if outcome}
    devices = {c.device: DeviceInfo("A chip", "A system", 8, c.device in emulated) for c in cells}
    baseline = next(iter(cells)).runtime
    return Results(list(cells), baseline, done, devices, {"rounds": 7}, "2026-01-02T03:04:05+00:00")


def typical():
    runtimes = ["twite", "onnxruntime", "litert", "executorch", "openvino", "ncnn", "mnn", "torch"]
    outcomes = {}
    for row, (model, ms) in enumerate({"mobilenet_v2": 4, "resnet50": 40, "minilm": 9}.items()):
        for index, runtime in enumerate(runtimes):
            scale = 1 + 0.17 * index - 0.3 * (index == 4 - row)
            outcomes[model, runtime] = figures(
                ms * scale,
                spread=0.01 * (1 + index),
                p90_ms=ms * scale * 1.1,
                peak_memory_bytes=int(ms * 3e6 * scale**2),
                error=10.0 ** -(7 - index % 3),
                top1=None if row == 2 else 0.72 - index / 100,
                top5=None if row == 2 else 0.91,
            )
    outcomes["minilm", "ncnn"] = Outcome(reason=Reason.UNSUPPORTED, detail="Gather")
    outcomes["minilm", "mnn"] = None
    outcomes["mobilenet_v2", "twite", "adb:A1"] = figures(900)
    outcomes["mobilenet_v2", "ncnn", "adb:A1"] = figures(990, error=None, note="by benchncnn")
    return make_results(outcomes, ["adb:A1"])


def named(name):
    """With `name` in every place that holds a user's text."""
    outcomes = {
        (name, name, name): figures(
            1, version=name, note=name, peak_memory_bytes=1, top1=0.5, top5=1.0
        ),
        (name, name + "2", name): figures(2),
        (name, "other", name): Outcome(reason=Reason.CRASHED, detail=name),
    }
    results = make_results(outcomes)
    results.devices[name] = DeviceInfo(name)
    results.method[name] = name
    return results
