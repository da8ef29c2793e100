"""Writes small .tflite files, and compares Twite with LiteRT's reference kernels on them.

model = Writer()
x = model.input((1, 4), np.int8, scale=0.1, zero=3)
model.outputs = [model.op("TANH", [x], model.tensor((1, 4), np.int8, scale=1 / 128))]
assert_agrees(model, [sample((1, 4), np.int8)])
"""

import flatbuffers
import numpy as np
import twite
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

BACKENDS = ("cpu", "reference")


def tensor_type(dtype):
    """The schema's number for a NumPy type, or for a name such as "INT4"."""
    return getattr(
        schema.TensorType, dtype if isinstance(dtype, str) else np.dtype(dtype).name.upper()
    )


def table(kind, **fields):
    """A table of the schema, with fields in snake case: table("AddOptions", pot_scale_int16=0)."""
    made = getattr(schema, f"{kind}T")()
    known = {name.lower(): name for name in vars(made)}
    for name, value in fields.items():
        setattr(made, known[name.replace("_", "")], value)
    return made


class Writer:
    """A subgraph. Tensors are their indices, and -1 is an input that is left out."""

    def __init__(self, model=None):
        self.model = model or table(
            "Model", version=3, operator_codes=[], subgraphs=[], buffers=[table("Buffer")]
        )
        self.index = len(self.model.subgraphs)
        self.graph = table("SubGraph", tensors=[], inputs=[], outputs=[], operators=[])
        self.model.subgraphs.append(self.graph)

    @property
    def outputs(self):
        return self.graph.outputs

    @outputs.setter
    def outputs(self, tensors):
        self.graph.outputs = list(tensors)

    def subgraph(self):
        return Writer(self.model)

    def tensor(self, shape=(), dtype=np.float32, scale=None, zero=0, axis=0, name=None, **fields):
        """A size of -1 may change. `fields` are the schema's, such as is_variable."""
        index = len(self.graph.tensors)
        made = table(
            "Tensor",
            shape=[abs(size) for size in shape],
            shape_signature=list(shape) if -1 in shape else None,
            type=tensor_type(dtype),
            name=name or f"t{index}",
            **fields,
        )
        if scale is not None:
            scales = np.atleast_1d(scale)
            made.quantization = table(
                "QuantizationParameters",
                scale=scales.tolist(),
                zero_point=np.broadcast_to(zero, scales.shape).tolist(),
                quantized_dimension=axis,
            )
        self.graph.tensors.append(made)
        return index

    def input(self, *arguments, **options):
        self.graph.inputs.append(self.tensor(*arguments, **options))
        return self.graph.inputs[-1]

    def buffer(self, content):
        self.model.buffers.append(table("Buffer", data=np.frombuffer(content, np.uint8)))
        return len(self.model.buffers) - 1

    def constant(self, array, dtype=None, **options):
        """Python's numbers become int32 and float32. The type "INT4" packs the elements."""
        if not isinstance(array, np.ndarray | np.generic):
            array = np.array(array)
            array = array.astype({"i": np.int32, "f": np.float32}.get(array.dtype.kind, bool))
        if isinstance(dtype, str):
            halves = np.append(array.ravel(), [0] * (array.size % 2)).astype(np.uint8) & 15
            content = halves[::2] | halves[1::2] << 4
        else:
            content = array = array.astype(dtype or array.dtype)
        buffer = self.buffer(content.tobytes())
        return self.tensor(array.shape, dtype or array.dtype, buffer=buffer, **options)

    def op(self, name, inputs, outputs=None, options=None, custom=None, version=1, **fields):
        """Returns `outputs`: a tensor, a list of them, or by default a new float32 tensor.

        `options` comes from table(). With the bytes `custom`, it is a custom operator.
        """
        outputs = self.tensor() if outputs is None else outputs
        code = getattr(schema.BuiltinOperator, name if custom is None else "CUSTOM")
        self.model.operatorCodes.append(
            table(
                "OperatorCode",
                deprecated_builtin_code=min(code, 127),
                builtin_code=code,
                custom_code=None if custom is None else name,
                version=version,
            )
        )
        node = table(
            "Operator",
            opcode_index=len(self.model.operatorCodes) - 1,
            inputs=list(inputs),
            outputs=[outputs] if isinstance(outputs, int) else list(outputs),
            custom_options=list(custom) if custom else None,
            **fields,
        )
        if options is not None:
            kind = type(options).__name__[:-1]
            if hasattr(schema.BuiltinOptions, kind):
                node.builtinOptionsType = getattr(schema.BuiltinOptions, kind)
                node.builtinOptions = options
            else:
                node.builtinOptions2Type = getattr(schema.BuiltinOptions2, kind)
                node.builtinOptions2 = options
        self.graph.operators.append(node)
        return outputs

    def signature(self, key, inputs, outputs):
        """Both map names to tensors."""
        inputs, outputs = (
            [table("TensorMap", name=name, tensor_index=index) for name, index in names.items()]
            for names in (inputs, outputs)
        )
        made = table(
            "SignatureDef",
            signature_key=key,
            subgraph_index=self.index,
            inputs=inputs,
            outputs=outputs,
        )
        self.model.signatureDefs = [*(self.model.signatureDefs or []), made]

    def __bytes__(self):
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        return bytes(builder.Output())


def sample(shape, dtype=np.float32, seed=0):
    """Normal floats, or integers from all of a narrow type's range, or small wide ones."""
    random = np.random.default_rng(seed)
    dtype = np.dtype(dtype)
    if dtype.kind in "iu":
        limits = np.iinfo(dtype if dtype.itemsize <= 2 else np.dtype(f"{dtype.kind}1"))
        return random.integers(limits.min, limits.max, shape, dtype, endpoint=True)
    real, imaginary = random.standard_normal((2, *shape))
    return np.asarray({"b": real > 0, "c": real + 1j * imaginary}.get(dtype.kind, real), dtype)


def litert(content, kernels=OpResolverType.BUILTIN_REF):
    """A function from a list of inputs to a list of outputs. It keeps the model's state."""
    interpreter = Interpreter(model_content=content, experimental_op_resolver_type=kernels)
    shapes = None

    def run(inputs):
        nonlocal shapes
        details = interpreter.get_input_details()
        if shapes != [array.shape for array in inputs]:
            shapes = [array.shape for array in inputs]
            for detail, shape in zip(details, shapes, strict=True):
                if shape != tuple(detail["shape"]):
                    interpreter.resize_tensor_input(detail["index"], shape)
            interpreter.allocate_tensors()
        for detail, array in zip(details, inputs, strict=True):
            interpreter.set_tensor(detail["index"], array)
        interpreter.invoke()
        return [interpreter.get_tensor(each["index"]) for each in interpreter.get_output_details()]

    return run


def as_parts(array):
    """A complex array as Twite holds it."""
    return np.stack([array.real, array.imag], -1) if array.dtype.kind == "c" else array


def run_twite(model, inputs, **options):
    named = {spec.name: as_parts(array) for spec, array in zip(model.inputs, inputs, strict=True)}
    return list(model.run(named, **options).values())


def assert_close(got, want, steps=0, tolerance=1e-5):
    """Integers within `steps`, and floats within `tolerance` of the largest magnitude."""
    want = as_parts(want)
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    if want.dtype.kind == "f":
        largest = np.abs(want[np.isfinite(want)]).max(initial=0)
        np.testing.assert_allclose(got, want, rtol=0, atol=tolerance * largest)
    else:
        assert np.abs(got.astype(np.int64) - want).max(initial=0) <= steps


def assert_agrees(writer, *calls, tolerance=1e-5, steps=1, kernels=OpResolverType.BUILTIN_REF):
    """Each call is a list of inputs, and they share a state. Only outputs that have a scale may be
    off by `steps`.
    """
    content = bytes(writer)
    oracle = litert(content, kernels)
    expected = [oracle(inputs) for inputs in calls]
    tensors = writer.model.subgraphs[0].tensors
    allowed = [steps if tensors[index].quantization else 0 for index in writer.outputs]
    for backend in BACKENDS:
        model = twite.load(content, backend=backend, threads=1)
        state = model.new_state()
        for inputs, wanted in zip(calls, expected, strict=True):
            outputs = run_twite(model, inputs, state=state)
            for got, want, most in zip(outputs, wanted, allowed, strict=True):
                assert_close(got, want, most, tolerance)
