"""The quantizers that work on a runtime's own format."""

from typing import Any

import numpy as np

from .. import arrays
from . import sums_saturate


def _narrow_weights(model: Any) -> None:
    """To 7 bits. NNCF's own overflow fix would put each channel's largest between two levels."""
    from openvino.op import Constant

    for product in model.get_ops():
        if product.get_type_name() != "Multiply":
            continue
        cast, scale = (value.get_node() for value in product.input_values())
        if cast.get_type_name() != "Convert" or scale.get_type_name() != "Constant":
            continue
        weights = cast.input_value(0).get_node()
        if weights.get_type_name() == "Constant" and weights.data.dtype == np.int8:
            narrow = np.rint(weights.data * (63 / 127)).astype(np.int8)
            cast.input(0).replace_source_output(Constant(narrow).output(0))
            wider = np.asarray(scale.data * (127 / 63), scale.data.dtype)
            product.input(1).replace_source_output(Constant(wider).output(0))


def openvino(source: str, target: str, samples: str) -> None:
    import nncf
    import openvino as ov

    calls, narrow = arrays.load(samples), sums_saturate()
    overflow_fix = nncf.OverflowFix.DISABLE if narrow else None
    # No other quantizer corrects biases. From so few samples, that tripled InceptionV3's error.
    advanced = nncf.AdvancedQuantizationParameters(
        overflow_fix=overflow_fix, disable_bias_correction=True
    )
    model = nncf.quantize(
        ov.Core().read_model(source),
        nncf.Dataset([list(call.values()) for call in calls]),
        subset_size=len(calls),
        model_type=nncf.ModelType.TRANSFORMER if arrays.is_text(calls[0]) else None,
        advanced_parameters=advanced,
    )
    if narrow:
        _narrow_weights(model)
    ov.save_model(model, target, compress_to_fp16=False)


def tflite(source: str, target: str, samples: str) -> None:
    from ai_edge_litert.interpreter import Interpreter
    from ai_edge_quantizer import quantizer, recipe

    calls = arrays.load(samples)
    if arrays.is_text(calls[0]):
        quantizer.Quantizer(source, recipe.dynamic_wi8_afp32()).quantize().export_model(target)
        return
    interpreter = Interpreter(source)
    signature = next(iter(interpreter.get_signature_list()), None)
    if signature is None:
        raise ValueError("the quantizer takes only files that have a signature")
    inputs = interpreter.get_signature_runner(signature).get_input_details()
    order = [details["index"] for details in interpreter.get_input_details()]
    names = sorted(inputs, key=lambda name: order.index(inputs[name]["index"]))
    data = [dict(zip(names, call.values(), strict=True)) for call in calls]
    tool = quantizer.Quantizer(source, recipe.static_wi8_ai8())
    tool.quantize(tool.calibrate({signature: data}, num_threads=1)).export_model(target)
