"""ONNX Runtime, with all its optimizations and threads that spin."""

import onnxruntime as ort

from . import Run, Setup

VERSION = ort.__version__
PROVIDERS: dict[str, dict[str, dict[str, str]]] = {
    "cpu": {"CPUExecutionProvider": {}},
    "gpu": {
        "CUDAExecutionProvider": {"use_tf32": "0"},
        "DmlExecutionProvider": {},
        "WebGpuExecutionProvider": {},
    },
    "nnapi": {"NnapiExecutionProvider": {}},
}

ort.disable_telemetry_events()


def load(setup: Setup) -> Run:
    setup.require(setup.floats == "f32", "it computes in the types of the file")
    wanted = PROVIDERS[setup.backend]
    names = [name for name in wanted if name in ort.get_available_providers()][:1]
    setup.require(names, f"this build has no {' or '.join(wanted)}")
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = setup.threads
    options.inter_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "1")
    options.add_session_config_entry("session.set_denormal_as_zero", "1")
    session = ort.InferenceSession(setup.path, options, [(names[0], wanted[names[0]])])
    setup.require(session.get_providers()[0] == names[0], f"{names[0]} found no device")
    return lambda inputs: session.run(None, inputs)
