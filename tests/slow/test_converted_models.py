"""What TensorFlow's converter makes of Keras models and of functions, beside LiteRT."""

import numpy as np
import twite
from ai_edge_litert.interpreter import OpResolverType

from exported import each_model
from tflite_writer import assert_close, litert, run_twite, sample


@each_model("converted")
def test_agrees_with_litert(path, shapes):
    """A quantized model may be three times as far from the reference kernels as the default ones.

    Its outputs are floats here, so one step of their grid is the least gap between them.
    """
    content = path.read_bytes()
    model = twite.load(content)
    state = model.new_state()
    reference, default = litert(content), litert(content, OpResolverType.AUTO)
    for seed in range(6):
        x = [sample(shapes[0], seed=seed)]
        results = zip(run_twite(model, x, state=state), reference(x), default(x), strict=True)
        for got, want, other in results:
            if ".float." in path.name:
                assert_close(got, want, tolerance=1e-4)
                continue
            step = np.diff(np.unique(want)).min() if ".int" in path.name else 0
            slack = max(step, 1e-4 * np.abs(want).max())
            assert np.abs(got - want).mean() <= 3 * np.abs(other - want).mean() + slack
