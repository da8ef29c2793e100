"""`twite-compare`'s results in the short tables of docs/performance.md."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from statistics import geometric_mean
from typing import TYPE_CHECKING

from bench.sections import print_head, print_row

if TYPE_CHECKING:  # The package is found only once the build folder is known.
    from twite.compare.results import Cell, Figures, Results

# "The best" is the fastest, or the smallest, of these in a row.
RIVALS = ("onnxruntime", "litert", "executorch", "openvino")


def _peers(results: "Results") -> list[str]:
    """Those with a figure anywhere."""
    measured = (cell.runtime for cell in results.cells if results.outcomes[cell].figures)
    return [name for name in dict.fromkeys(measured) if name != results.baseline]


def _rows(results: "Results", threads: int) -> list["Cell"]:
    return [c for c in results.cells if c.runtime == results.baseline and c.threads == threads]


def _mean(ratios: Iterable[float | None]) -> str:
    known = [ratio for ratio in ratios if ratio]
    return f"**{geometric_mean(known):.2f}x**" if known else ""


def print_ratios(title: str, results: "Results", precisions: Iterable[str]) -> None:
    """Each peer's time over the baseline's, or the reason why there is none."""
    from twite.compare.stats import against_baseline

    results = replace(results, cells=[c for c in results.cells if c.precision in precisions])
    peers = _peers(results)
    rivals = [name for name in RIVALS if name in peers]
    best = ["The best"] * (len(rivals) > 1)
    several = len({cell.precision for cell in results.cells}) > 1
    print_head(title, "Model", "Threads", f"{results.baseline}, ms", *peers, *best)
    for threads in sorted({cell.threads for cell in results.cells}):
        table = []
        for first in _rows(results, threads):
            cells = [replace(first, runtime=name) for name in peers]
            found = {cell.runtime: against_baseline(results, cell) for cell in cells}
            ratios = [ratio.value if ratio else None for ratio in found.values()]
            reasons = [results.outcomes[cell].reason for cell in cells]
            if best:
                ratios.append(min((r.value for n in rivals if (r := found[n])), default=None))
                reasons.append(None)
            table.append(ratios)
            own = results.outcomes[first]
            texts = [
                f"{ratio:.2f}x" if ratio else reason.value if reason else ""
                for ratio, reason in zip(ratios, reasons, strict=True)
            ]
            time = f"{own.figures.median_ms:.3g}" if own.figures else own.detail
            print_row([first.model + f" {first.precision}" * several, threads, time, *texts])
        print_row(["Geometric mean", threads, "", *map(_mean, zip(*table, strict=True))])


def print_costs(
    title: str, results: "Results", threads: int, cost: Callable[["Figures"], float]
) -> None:
    runtimes = [results.baseline, *_peers(results)]
    print_head(f"{title}, threads={threads}", "Model", *runtimes, "The best / ours")
    ratios = []
    for first in _rows(results, threads):
        row = {name: results.outcomes[replace(first, runtime=name)].figures for name in runtimes}
        costs = {name: cost(figures) for name, figures in row.items() if figures}
        least = min((costs[name] for name in RIVALS if name in costs), default=0)
        ratios.append(least / costs[results.baseline] if costs.get(results.baseline) else 0)
        texts = [f"{costs[name]:.0f}" if name in costs else "" for name in runtimes]
        print_row([f"{first.model} {first.precision}", *texts, f"{ratios[-1]:.2f}x" * bool(least)])
    print_row(["Geometric mean", *[""] * len(runtimes), _mean(ratios)])
