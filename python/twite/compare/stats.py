"""Ratios of times, with confidence intervals.

A machine's speed drifts and its times have outliers, so a ratio is taken within each round, and the
interval is that of the median by order statistics, which assumes no distribution.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist, geometric_mean, median

from .results import Cell, Results

CONFIDENCE = 0.95
EXACT_ROUNDS = 50  # Beyond, the exact distribution takes long, and is as good as normal.


@dataclass(frozen=True)
class Ratio:
    """The interval is 0 to infinity if the rounds are too few."""

    value: float
    low: float
    high: float

    @property
    def is_bounded(self) -> bool:
        return math.isfinite(self.high)


def _trim(counts: Sequence[int]) -> int:
    """How many of the sorted values to drop at each end, or -1 if even none is too many.

    `counts[k]` is in proportion to the chance that just k values lie below the true one.
    """
    allowed, tail = 1 - CONFIDENCE, 0
    total = sum(counts)
    for k, count in enumerate(counts):
        tail += count
        if 2 * tail / total > allowed:
            return k - 1
    return -1


def _ratio(values: list[float], trim: int) -> Ratio:
    values.sort()
    low, high = (values[trim], values[-1 - trim]) if trim >= 0 else (0.0, math.inf)
    return Ratio(median(values), low, high)


def paired(times: Sequence[float], base: Sequence[float]) -> Ratio:
    """`times` over `base`, from rounds that were interleaved (the sign test's interval)."""
    ratios = [a / b for a, b in zip(times, base, strict=False)]
    return _ratio(ratios, _trim([math.comb(len(ratios), k) for k in range(len(ratios) + 1)]))


def unpaired(times: Sequence[float], base: Sequence[float]) -> Ratio:
    """`times` over `base`, from separate runs (Hodges and Lehmann's interval).

    It covers the noise within each run, but not a drift of the machine between them.
    """
    m, n = sorted([len(times), len(base)])
    ratios = [a / b for a in times for b in base]
    if m > EXACT_ROUNDS:
        u = NormalDist(m * n / 2, math.sqrt(m * n * (m + n + 1) / 12))
        return _ratio(ratios, math.floor(u.inv_cdf((1 - CONFIDENCE) / 2) - 0.5))
    # The distribution of Mann and Whitney's U: the coefficients of a Gaussian binomial.
    counts = [1] + [0] * (m * n)
    for i in range(1, m + 1):
        for k in range(m * n, n + i - 1, -1):
            counts[k] -= counts[k - n - i]
        for k in range(i, m * n + 1):
            counts[k] += counts[k - i]
    return _ratio(ratios, _trim(counts))


def _rounds(results: Results, cell: Cell) -> list[tuple[float, float]]:
    """The cell's time and the baseline's in each round, if both have figures."""
    outcomes = [results.outcomes.get(c) for c in (cell, replace(cell, runtime=results.baseline))]
    both = [outcome.figures.rounds_ms for outcome in outcomes if outcome and outcome.figures]
    return list(zip(*both, strict=False)) if len(both) == 2 else []


def against_baseline(results: Results, cell: Cell) -> Ratio | None:
    """The cell's time over the baseline's in its row: above 1, the baseline is faster."""
    return mean_against_baseline(results, [cell])


def mean_against_baseline(results: Results, cells: Sequence[Cell]) -> Ratio | None:
    """The geometric mean over those of `cells` that have a ratio, taken round by round."""
    rows = [_rounds(results, cell) for cell in cells if cell.runtime != results.baseline]
    means = [
        geometric_mean([a / b for a, b in same]) for same in zip(*filter(None, rows), strict=False)
    ]
    return paired(means, [1.0] * len(means)) if means else None
