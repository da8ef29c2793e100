"""Exports a model, and has the ONNX project's checker look at the file."""

from collections import Counter

import onnx


def export(model, path):
    """Returns the file's ModelProto."""
    model.export(path)
    written = onnx.load(path)
    onnx.checker.check_model(written, full_check=True)
    return written


def operators(written):
    """How often each operator is in the graph, but for Constant."""
    return Counter(node.op_type for node in written.graph.node if node.op_type != "Constant")
