"""Writes small .pt2 files without PyTorch, laid out as torch.export.save does."""

import io
import json
import zipfile

import numpy as np

LEAF = {"type": None, "context": None, "children_spec": []}


def tree(kind, children, context=None):
    return {"type": f"builtins.{kind}", "context": json.dumps(context), "children_spec": children}


def extent(size):
    if isinstance(size, int):
        return {"as_int": size}
    return {"as_expr": {"expr_str": f"Symbol('{size}', integer=True)", "hint": {"as_int": 4}}}


def meta(shape, strides=None, offset=0):
    example = np.empty([size if isinstance(size, int) else 4 for size in shape], np.int8)
    return {
        "dtype": 7,
        "layout": 7,
        "sizes": [extent(size) for size in shape],
        "strides": [extent(stride) for stride in strides or example.strides],
        "storage_offset": extent(offset),
    }


def argument(value):
    if isinstance(value, str):
        return {"as_tensor": {"name": value}}
    if isinstance(value, list) and value and isinstance(value[0], str):
        return {"as_tensors": [{"name": name} for name in value]}
    return {f"as_{'ints' if isinstance(value, list) else type(value).__name__}": value}


class Program:
    """Of float32 tensors. It takes one dict, `args`."""

    def __init__(self, **ranges):
        self.ranges = {name: {"min_val": a, "max_val": b} for name, (a, b) in ranges.items()}
        self.inputs, self.roles, self.keys, self.nodes, self.guards = [], [], [], [], []
        self.tensors, self.index, self.storages = {}, {}, {}

    def input(self, name, shape):
        self.tensors[name] = meta(shape)
        self._take(name, {"user_input": {"arg": argument(name)}})
        self.keys.append(name)

    def fixed(self, name, value):
        self._take(value, {"constant_input": {"name": name, "value": argument(value)}})
        self.keys.append(name)

    def weight(self, name, storage, shape, strides=None, offset=0, role="buffer"):
        self.tensors[name] = meta(shape, strides, offset)
        self._take(name, {role: {"arg": {"name": name}, f"{role}_name": name}})
        self.storages[f"data/weights/{name}"] = np.asarray(storage, "<f4").tobytes()
        self.index[name] = {
            "path_name": name,
            "use_pickle": False,
            "tensor_meta": self.tensors[name],
        }

    def call(self, target, shape, /, **arguments):
        name = f"node{len(self.nodes)}"
        self.tensors[name] = meta(shape)
        inputs = [{"name": key, "arg": argument(value)} for key, value in arguments.items()]
        target = f"torch.ops.aten.{target}"
        self.nodes.append({"target": target, "inputs": inputs, "outputs": [argument(name)]})
        return name

    def members(self, *outputs):
        arguments = tree("tuple", [tree("dict", [LEAF] * len(self.keys), self.keys)])
        call = {
            "in_spec": json.dumps([1, tree("tuple", [arguments, tree("dict", [], [])])]),
            "out_spec": json.dumps([1, tree("tuple", [LEAF] * len(outputs))]),
            "forward_arg_names": ["args"],
        }
        results = [argument(name) for name in outputs]
        graph = {"inputs": self.inputs, "outputs": results, "nodes": self.nodes}
        model = {
            "graph_module": {
                "graph": graph | {"tensor_values": self.tensors, "sym_int_values": {}},
                "signature": {
                    "input_specs": self.roles,
                    "output_specs": [{"user_output": {"arg": result}} for result in results],
                },
                "module_call_graph": [{"fqn": "", "signature": call}],
            },
            "range_constraints": self.ranges,
            "guards_code": self.guards,
            "schema_version": {"major": 8, "minor": 20},
        }
        return self.storages | {
            "data/weights/model_weights_config.json": json.dumps({"config": self.index}),
            "data/constants/model_constants_config.json": json.dumps({"config": {}}),
            "models/model.json": json.dumps(model),
            "archive_format": "pt2",
        }

    def _take(self, value, role):
        self.inputs.append(argument(value))
        self.roles.append(role)


def archive(members, compression=zipfile.ZIP_STORED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression) as file:
        for name, content in members.items():
            file.writestr(f"net/{name}", content)
    return buffer.getvalue()
