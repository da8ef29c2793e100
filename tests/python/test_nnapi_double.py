"""The test double of NNAPI refuses what the NDK's reference forbids, or the others prove little."""

from ctypes import POINTER, Structure, byref, c_float, c_int32, c_size_t, c_uint32, c_void_p

import numpy as np
import pytest

FLOAT, INT, FLOATS, INTS, UNSIGNED, SIGNED = 0, 1, 3, 4, 5, 14
ADD, CONV_2D, LOGISTIC, MUL, RELU, DIV, ELU = 0, 3, 14, 18, 19, 30, 98
BAD_DATA, OP_FAILED, BAD_STATE = 4, 5, 6


class OperandType(Structure):
    _fields_ = (
        ("type", c_int32),
        ("rank", c_uint32),
        ("sizes", POINTER(c_uint32)),
        ("scale", c_float),
        ("zero_point", c_int32),
    )


class RefusedError(Exception):
    pass


def ids(*values):
    return len(values), (c_uint32 * len(values))(*values)


class Client:
    """Builds a model of one operation, whose first operand is its input."""

    def __init__(self, double):
        self.double = double
        self.model = self.create("Model_create")
        self.count = 0

    def call(self, name, *arguments):
        if result := getattr(self.double.library, f"ANeuralNetworks{name}")(*arguments):
            self.double.log()
            raise RefusedError(result, self.double.violations.pop())

    def create(self, name, *arguments):
        handle = c_void_p()
        self.call(name, *arguments, byref(handle))
        return handle

    def operand(self, kind, shape=(), scale=0, zero_point=0, value=None):
        self.call(
            "Model_addOperand",
            self.model,
            byref(OperandType(kind, *ids(*shape), scale, zero_point)),
        )
        if value is not None:
            self.call("Model_setOperandValue", self.model, self.count, *memory(value))
        self.count += 1

    def finish(self, code, operands):
        for operand in operands:
            self.operand(*operand)
        last = self.count - 1
        self.call("Model_addOperation", self.model, code, *ids(*range(last)), *ids(last))
        self.call("Model_identifyInputsAndOutputs", self.model, *ids(0), *ids(last))
        self.call("Model_finish", self.model)

    def compilation(self):
        device = self.create("_getDevice", 0)
        return self.create("Compilation_createForDevices", self.model, byref(device), 1)

    def execution(self, x, y):
        compilation = self.compilation()
        self.call("Compilation_finish", compilation)
        execution = self.create("Execution_create", compilation)
        self.call("Execution_setInput", execution, 0, None, *memory(x))
        self.call("Execution_setOutput", execution, 0, None, *memory(y))
        return execution


def memory(array):
    return c_void_p(array.ctypes.data), c_size_t(array.nbytes)


def number(value):
    return INT, (), 0, 0, np.array(value, np.int32)


def conv(bias_scale=0.25, result_scale=1, side=2):
    return [
        (UNSIGNED, (1, 2, 2, 1), 0.5),
        (UNSIGNED, (1, 1, 1, 1), 0.5, 0, np.ones(1, np.uint8)),
        (INTS, (1,), bias_scale, 0, np.ones(1, np.int32)),
        *map(number, (0, 0, 0, 0, 1, 1, 0)),
        (UNSIGNED, (1, side, side, 1), result_scale),
    ]


PAIR = (FLOATS, (2,))
BYTES = (UNSIGNED, (2,), 0.5)
ONES = (*BYTES, 0, np.ones(2, np.uint8))


@pytest.mark.parametrize(
    ("code", "operands", "rule"),
    [
        (RELU, [(FLOATS, (1,) * 5)] * 2, "more than 4 axes"),
        (RELU, [(FLOATS, (2,), 0.5), PAIR], "this type has no grid"),
        (RELU, [(UNSIGNED, (2,), 0.5, -1), BYTES], "no such grid"),
        (RELU, [(SIGNED, (2,), 0.5)] * 2, "no such type at this level"),
        (RELU, [BYTES, (UNSIGNED, (2,), 0.25)], "the grid must stay"),
        (RELU, [BYTES, PAIR], "the output has the wrong type"),
        (LOGISTIC, [BYTES, BYTES], "wrong grid"),
        (ADD, [BYTES, ONES, BYTES], "too few inputs"),
        (ADD, [PAIR, ONES, number(0), PAIR], "an input has the wrong type"),
        (ADD, [PAIR, PAIR, number(0), PAIR], "an input is unset"),
        (ADD, [BYTES, ONES, number(4), BYTES], "no such FuseCode"),
        (MUL, [BYTES, ONES, number(0), (UNSIGNED, (2,), 0.25)], "too fine a grid"),
        (DIV, [BYTES, ONES, number(0), BYTES], "not for this type"),
        (ELU, [PAIR, (FLOAT, (), 0, 0, np.ones(1, np.float32)), PAIR], "at this level"),
        (CONV_2D, conv(bias_scale=0.5), "the bias's scale"),
        (CONV_2D, conv(side=3), "the output has the wrong sizes"),
    ],
)
def test_operand_rules(double, code, operands, rule):
    double.offer(level=3)
    with pytest.raises(RefusedError, match=f"^.{BAD_DATA}, .*{rule}"):
        Client(double).finish(code, operands)


def test_a_device_takes_only_what_its_level_has(double):
    double.offer(level=2)
    client = Client(double)
    client.finish(CONV_2D, conv(result_scale=0.25))
    with pytest.raises(RefusedError, match="the device lacks"):
        client.call("Compilation_finish", client.compilation())


def test_the_order_of_calls_and_the_lifetime_of_constants(double):
    client = Client(double)
    with pytest.raises(RefusedError, match=f"^.{BAD_STATE}, .*not finished"):
        client.compilation()
    x, addend, y = np.arange(120, dtype=np.float32).reshape(3, 40)
    tensor = (FLOATS, (40,))
    client.finish(ADD, [tensor, (*tensor, 0, 0, addend), number(0), tensor])
    with pytest.raises(RefusedError, match="finished already"):
        client.operand(*PAIR)
    with pytest.raises(RefusedError, match="no device is named"):
        client.create("Compilation_create", client.model)
    with pytest.raises(RefusedError, match="not finished"):
        client.create("Execution_create", client.compilation())
    with pytest.raises(RefusedError, match="wrong length"):
        client.execution(x[1:], y)

    execution = client.execution(x, y)
    client.call("Execution_compute", execution)
    np.testing.assert_array_equal(y, x + addend)
    with pytest.raises(RefusedError, match="finished already"):
        client.call("Execution_compute", execution)
    addend[0] = 0
    with pytest.raises(RefusedError, match=f"^.{OP_FAILED}, .*a constant was changed"):
        client.call("Execution_compute", client.execution(x, y))
