"""Each runtime in a bare timing loop, which shares no code with `twite-compare`.

Usage: python bench/bare.py RUNTIME FILE THREADS TURNS SECONDS, for a float32 classifier of
224 x 224 images. It prints the best turn's median time in milliseconds.
"""

import importlib
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

Call = Callable[[], object]
X = np.random.default_rng(0).standard_normal((1, 3, 224, 224), np.float32)
use = importlib.import_module


def twite(path: str, threads: int) -> Call:
    model = use("twite").load(path, threads=threads)
    return lambda: model.run(X)


def onnxruntime(path: str, threads: int) -> Call:
    ort = use("onnxruntime")
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    session = ort.InferenceSession(path, options)
    return lambda: session.run(None, {"input": X})


def litert(path: str, threads: int) -> Call:
    interpreter = use("ai_edge_litert.interpreter").Interpreter(path, num_threads=threads)
    interpreter.allocate_tensors()
    index, x = interpreter.get_input_details()[0]["index"], X.transpose(0, 2, 3, 1).copy()
    return lambda: (interpreter.set_tensor(index, x), interpreter.invoke())


def executorch(path: str, threads: int) -> Call:
    x, library = use("torch").from_numpy(X), use("executorch.extension.pybindings.portable_lib")
    library._unsafe_reset_threadpool(threads)
    module = library._load_for_executorch(path)
    return lambda: module.forward([x])


def openvino(path: str, threads: int) -> Call:
    config = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32"}
    model = (
        use("openvino").Core().compile_model(path, "CPU", config | {"ENABLE_HYPER_THREADING": True})
    )
    return lambda: model(X)


def ncnn(path: str, threads: int) -> Call:
    library = use("ncnn")
    net = library.Net()
    net.opt.num_threads = threads
    net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = False
    net.load_param(path)
    net.load_model(path.removesuffix("param") + "bin")

    def call() -> Any:
        with net.create_extractor() as extractor:
            extractor.input("in0", library.Mat(X[0]).clone())
            return extractor.extract("out0")

    return call


def mnn(path: str, threads: int) -> Call:
    library = use("MNN")
    interpreter = library.Interpreter(path)
    session = interpreter.createSession({"numThread": threads, "precision": "high"})
    x = library.Tensor(X.shape, library.Halide_Type_Float, X, library.Tensor_DimensionType_Caffe)
    source = interpreter.getSessionInput(session)
    return lambda: (source.copyFrom(x), interpreter.runSession(session))


def pytorch(path: str, threads: int) -> Call:
    torch = use("torch")
    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    module, x = torch.jit.optimize_for_inference(torch.jit.load(path)), torch.from_numpy(X)
    return lambda: module(x)


def median_ms(call: Call, seconds: float) -> float:
    times, end = [], time.perf_counter() + seconds
    while (start := time.perf_counter()) < end:
        call()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times)


if __name__ == "__main__":
    runtime, file, count, turns, seconds = sys.argv[1:]
    loop = globals()[runtime](file, int(count))
    median_ms(loop, 0.5)
    print(f"\n{min(median_ms(loop, float(seconds)) for _ in range(int(turns)))}")
