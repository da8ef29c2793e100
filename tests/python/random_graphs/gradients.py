"""Compares a trainer's gradients with finite differences.

The differences come from the same graph in float64, on the reference backend, with the weights as
inputs. There a step can be so short that it hardly ever crosses a kink.
"""

import numpy as np
import twite

from .generate import generate
from .runs import capped, plan_of
from .sizes import CALLS

STEP = 1e-6
# Of the gradient's length, since a direction's elements are about 1. FLOOR is for a gradient that
# is all rounding error, as that of a bias before a normalization is.
TOLERANCE, FLOOR = 1e-4, 2e-6
MOST_WEIGHTS = 5


class Gradients:
    """Some of a graph's weights train, and the others are left to be folded."""

    def __init__(self, seed, g, tally):
        self.g, self.tally = g, tally
        self.content = g.model().SerializeToString()
        self.chosen = g.sample(g.weights, min(len(g.weights), g.randint(1, MOST_WEIGHTS)))
        # A trainer refuses a batch without examples. Tensors further in may still be empty.
        full = [call for call in range(CALLS) if all(x.size for x in g.feed(call).values())]
        calls = g.sample(full, min(len(full), 2)) if self.chosen and g.loss else []
        self.slopes = self.finite_differences(generate(seed, np.float64), calls) if calls else {}
        # It also refuses a weight that the loss does not depend on.
        rows = [row for rows in self.slopes.values() for row in rows]
        self.chosen = sorted({name for name, _, *sides in rows if any(sides)})

    def finite_differences(self, wide, calls):
        """For each call, rows of a weight's name, a direction, and the slope on either side."""
        assert wide.weights == self.g.weights
        weights = {name: array for name, array in wide.constants if name in self.chosen}
        content = wide.model(self.chosen).SerializeToString()
        slopes = {call: [] for call in calls}
        with twite.load(content, backend="reference", threads=1) as model:
            for call in calls:
                feed = wide.feed(call) | weights
                here = model.run(feed)[wide.loss.name]
                for name, w in weights.items():
                    direction = self.g.numbers.standard_normal(w.shape)
                    sides = []
                    for step in (STEP, -STEP):
                        moved = feed | {name: np.asarray(w + step * direction)}
                        sides.append((model.run(moved)[wide.loss.name] - here) / step)
                    slopes[call].append((name, direction, *sides))
        return slopes

    def compare(self, way, threads=1, **options):
        """Returns the plan of a step."""
        with (
            twite.load(self.content, threads=threads, **options) as model,
            twite.Trainer(
                model, "output", trainable=self.chosen, output=self.g.loss.name, threads=threads
            ) as trainer,
        ):
            for call, rows in self.slopes.items():
                gradients = trainer.gradients(self.g.feed(call))
                for name, direction, ahead, behind in rows:
                    if name not in self.chosen:
                        continue
                    allowed = TOLERANCE * np.linalg.norm(gradients[name]) + FLOOR
                    expected = (ahead + behind) / 2
                    if abs(ahead - behind) > 2 * allowed:
                        self.tally["skipped: slopes at a kink"] += 1
                        continue
                    slope = (gradients[name] * direction).sum()
                    assert abs(slope - expected) <= allowed, (
                        f"gradients, {way}: in call {call}, that of {name} among {self.chosen} "
                        f"gives a slope of {slope}, not {expected} within {allowed:.1g}"
                    )
                    self.tally["slopes"] += 1
                    self.tally["slopes well above the floor"] += bool(abs(expected) > 100 * FLOOR)
            return plan_of(trainer.profile(self.g.feed(call)))

    def check(self, optimizations, threads, tier):
        """With all optimizations on, with each of these off, on these threads and on this tier."""
        if not self.chosen:
            self.tally["skipped: gradients, for want of a weight or of examples"] += 1
            return
        try:
            usual = self.compare("all optimizations on")
        except twite.UnsupportedError as error:
            # The file gives two names to one size, so the state is not known to keep its shape.
            if "a value changes its size between trips" not in str(error):
                raise
            self.tally["skipped: gradients, through a loop that is refused"] += 1
            return
        for name in optimizations:
            plan = self.compare(f"off: {name}", disable_optimizations=[name])
            self.tally[f"fired in training: {name}"] += plan != usual
        with capped(tier):
            self.compare(f"threads: {threads}, tier: {tier}", threads)
        self.tally["graphs with gradients"] += 1
