"""OpenVINO, tuned for latency. Left alone, it would choose bfloat16 where the processor has it."""

from typing import Any

import openvino as ov

from ..arrays import Named
from . import Run, Setup

VERSION = ov.__version__.split("-")[0]
DEVICES = {"cpu": "CPU", "gpu": "GPU"}
CAPABILITIES = {"f32": "FP32", "f16": "FP16", "bf16": "BF16"}


def load(setup: Setup) -> Run:
    core, device = ov.Core(), DEVICES[setup.backend]
    config: dict[str, Any] = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": setup.floats,
    }
    if device == "CPU":
        # Without hyper-threading it would use fewer threads than the others get.
        config |= {"INFERENCE_NUM_THREADS": setup.threads, "ENABLE_HYPER_THREADING": True}
    else:
        setup.require(any(d.startswith(device) for d in core.available_devices), "it finds no GPU")
    able = core.get_property(device, "OPTIMIZATION_CAPABILITIES")
    setup.require(CAPABILITIES[setup.floats] in able)
    model = core.read_model(setup.path)
    if model.is_dynamic():
        model.reshape({i: ov.PartialShape(x.shape) for i, x in enumerate(setup.inputs.values())})
    request = core.compile_model(model, device, config).create_infer_request()

    def run(inputs: Named) -> Any:
        return request.infer(list(inputs.values()), share_inputs=True, share_outputs=True).values()

    return run
