"""The quantizers that work on a runtime's own format."""

from .. import arrays


def openvino(source: str, target: str, samples: str) -> None:
    import nncf
    import openvino as ov

    calls = arrays.load(samples)
    model = nncf.quantize(
        ov.Core().read_model(source),
        nncf.Dataset([list(call.values()) for call in calls]),
        subset_size=len(calls),
        model_type=nncf.ModelType.TRANSFORMER if arrays.is_text(calls[0]) else None,
    )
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
