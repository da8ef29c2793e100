"""The tables: the runtimes, their formats, and what converts one format to another."""

from dataclasses import dataclass

BACKENDS = ("cpu", "gpu", "nnapi")
PRECISIONS = ("f32", "f16", "bf16", "int8")
# A format's name is the ending of its file. The weights of two are in a .bin file beside it.
FORMATS = ("onnx", "tflite", "pt2", "pte", "xml", "param", "mnn", "pt")
DESCRIBED = ("onnx", "tflite", "pt2", "pte")  # Twite can tell their inputs and outputs.


@dataclass(frozen=True)
class Runtime:
    modules: tuple[str, ...]
    formats: tuple[str, ...]  # The best first.
    backends: tuple[str, ...] = ("cpu", "gpu")


RUNTIMES = {
    "twite": Runtime(("twite",), ("onnx", "tflite", "pt2", "pte"), (*BACKENDS, "reference")),
    "onnxruntime": Runtime(("onnxruntime",), ("onnx",), BACKENDS),
    "litert": Runtime(("ai_edge_litert",), ("tflite",), BACKENDS),
    "executorch": Runtime(("executorch",), ("pte",), ("cpu",)),
    "openvino": Runtime(("openvino",), ("xml",)),
    "ncnn": Runtime(("ncnn",), ("param",)),
    "mnn": Runtime(("MNN",), ("mnn",)),
    "pytorch": Runtime(("torch",), ("pt",)),
}
OWN_ADAPTER = Runtime((), ("onnx", "tflite", "pt2"), BACKENDS)  # One in a file of the user's.


def runtime_of(adapter: str) -> Runtime:
    return RUNTIMES.get(adapter, OWN_ADAPTER)


@dataclass(frozen=True)
class Kind:
    format: str
    int8: bool = False

    def __str__(self) -> str:
        return f"{'an int8' if self.int8 else 'a float'} .{self.format} file"


# A converter's goes up when its settings change, which outdates only its own files in the cache.
REVISIONS = {"from_onnx.to_openvino": 2, "quantizers.openvino": 2}


@dataclass(frozen=True)
class Conversion:
    source: Kind
    target: Kind
    function: str  # In `converters`.
    modules: tuple[str, ...]

    @property
    def label(self) -> str:
        """In the name of the cache's folder for what it makes, and for what is made from that."""
        return f"{self.target.format}{REVISIONS.get(self.function, '')}"


def _converts(source: str, target: str, function: str, *modules: str) -> Conversion:
    kinds = (Kind(text.split()[-1], text.startswith("int8")) for text in (source, target))
    return Conversion(next(kinds), next(kinds), function, modules)


# Of routes that are equally short, the one whose last step comes first is taken, so that each
# runtime gets its own quantizer's file.
CONVERSIONS = (
    _converts("pt2", "onnx", "from_torch.to_onnx", "torch", "onnxscript"),
    _converts("pt2", "pt", "from_torch.to_torchscript", "torch"),
    _converts("pt2", "tflite", "from_torch.to_tflite", "litert_torch"),
    _converts("pt2", "pte", "from_torch.to_pte", "executorch"),
    _converts("pt2", "int8 pte", "from_torch.to_int8_pte", "executorch"),
    _converts("onnx", "int8 onnx", "from_onnx.to_int8", "onnxruntime", "onnx", "sympy"),
    _converts("tflite", "int8 tflite", "quantizers.tflite", "ai_edge_quantizer"),
    _converts("xml", "int8 xml", "quantizers.openvino", "openvino", "nncf"),
    _converts("onnx", "param", "from_onnx.to_ncnn", "pnnx", "onnx"),
    _converts("onnx", "xml", "from_onnx.to_openvino", "openvino"),
    _converts("tflite", "xml", "from_onnx.to_openvino", "openvino"),
    _converts("int8 onnx", "int8 xml", "from_onnx.to_openvino", "openvino"),
    _converts("int8 tflite", "int8 xml", "from_onnx.to_openvino", "openvino"),
    _converts("onnx", "mnn", "from_onnx.to_mnn", "MNN"),
    _converts("tflite", "mnn", "from_onnx.to_mnn", "MNN"),
)

Route = tuple[Conversion, ...]


def routes(have: set[Kind], want: Kind) -> list[Route]:
    """Every way to `want`, the shortest first. The conversions have no cycle."""
    if want in have:
        return [()]
    steps = [step for step in CONVERSIONS if step.target == want]
    return sorted(((*r, step) for step in steps for r in routes(have, step.source)), key=len)
