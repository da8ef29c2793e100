"""TFLite's subgraphs, resource variables and random draws."""

import numpy as np
import pytest
import twite

from tflite_writer import Writer, assert_agrees, litert, run_twite, sample, table


def scaling(model, factor):
    branch = model.subgraph()
    branch.outputs = [branch.op("MUL", [branch.input((3,)), branch.constant(factor)])]
    return branch.index


def is_positive(graph, x):
    total = graph.op("SUM", [x, graph.constant([0])], None, table("ReducerOptions"))
    return graph.op("GREATER", [total, graph.constant(0.0)], graph.tensor((), bool))


def add_if(model, condition, inputs, yes, no):
    options = table("IfOptions", then_subgraph_index=yes, else_subgraph_index=no)
    return model.op("IF", [condition, *inputs], model.tensor((3,)), options)


def add_while(model, inputs, outputs, condition, body):
    options = table(
        "WhileOptions", cond_subgraph_index=condition.index, body_subgraph_index=body.index
    )
    return model.op("WHILE", inputs, outputs, options)


ONES = np.ones(3, np.float32)


@pytest.mark.parametrize("given", [False, True])
def test_if_on_data_or_on_an_input(given):
    model = Writer()
    x = model.input((3,))
    condition = model.input((), bool) if given else is_positive(model, x)
    model.outputs = [add_if(model, condition, [x], scaling(model, 2.0), scaling(model, -3.0))]
    assert_agrees(model, *([sign * ONES, np.array(sign > 0)][: 1 + given] for sign in (1, -1)))


def test_case_takes_its_last_branch_for_any_other_index():
    model = Writer()
    x, number = model.input((3,)), model.input(())
    index = model.op("CAST", [number], model.tensor((), np.int32))
    branches = [scaling(model, factor) for factor in (2.0, 3.0, 5.0)]
    options = table("StablehloCaseOptions", branch_subgraph_indices=branches)
    model.outputs = [model.op("STABLEHLO_CASE", [index, x], model.tensor((3,)), options)]
    loaded = twite.load(bytes(model))
    for number, factor in [(-1, 5), (0, 2), (1, 3), (2, 5), (9, 5)]:
        assert run_twite(loaded, [ONES, np.array(number, np.float32)])[0][0] == factor


def test_a_composite_is_its_decomposition():
    model = Writer()
    x = model.input((3,))
    options = table(
        "StableHLOCompositeOptions",
        name="test.double",
        decomposition_subgraph_index=scaling(model, 2.0),
        composite_attributes=[0],
    )
    model.outputs = [model.op("STABLEHLO_COMPOSITE", [x], model.tensor((3,)), options)]
    assert_agrees(model, [sample((3,))])


def recurrence(weights, skip=1):
    """As the converter writes a loop that keeps each trip's result: rows[i] = h = tanh(h @ W.T)."""
    model = Writer()
    condition, body = model.subgraph(), model.subgraph()
    (trip, _, _), (i, h, rows) = (
        [graph.input((), np.int32), graph.input((1, 3)), graph.input((4, 3))]
        for graph in (condition, body)
    )
    more = condition.tensor((), bool)
    condition.outputs = [condition.op("LESS", [trip, condition.constant(3)], more)]

    def integers(name, inputs, shape, options=None):
        return body.op(name, inputs, body.tensor(shape, np.int32), options)

    def vector(first, rest):
        lifted = integers("RESHAPE", [first, body.constant([1])], (1,))
        return integers("CONCATENATION", [lifted, body.constant([rest])], (2,), joining)

    joining = table("ConcatenationOptions")
    product = body.op("FULLY_CONNECTED", [h, body.constant(weights, name="w"), -1])
    h = body.op("TANH", [product], body.tensor((1, 3)))
    following, end = (integers("ADD", [i, body.constant(step)], ()) for step in (1, skip))
    before = body.op("SLICE", [rows, body.constant([0, 0]), vector(i, -1)])
    after = body.op("SLICE", [rows, vector(end, 0), body.constant([-1, -1])])
    rows = body.op("CONCATENATION", [before, h, after], body.tensor((4, 3)), joining)
    body.outputs = [following, h, rows]
    first = [model.constant(0), model.input((1, 3)), model.constant(sample((4, 3), seed=2))]
    last = [model.tensor((), np.int32), model.tensor((1, 3)), model.tensor((4, 3))]
    model.outputs = add_while(model, first, last, condition, body)[2:]
    return model


@pytest.mark.parametrize("skip", [1, 0])
def test_while_that_writes_to_a_list_or_inserts(skip):
    assert_agrees(recurrence(sample((3, 3), seed=1), skip), [sample((1, 3))])


def test_while_that_writes_to_a_list_has_a_gradient():
    weights, step = sample((3, 3), seed=1), np.float32(1e-3) * sample((3, 3), seed=3)
    x = sample((1, 3))
    trainer = twite.Trainer(twite.load(bytes(recurrence(weights))), loss="mse")
    gradient = trainer.gradients(x, np.zeros((4, 3), np.float32))["w"]
    up, down = (np.mean(litert(bytes(recurrence(weights + s)))([x])[0] ** 2) for s in (step, -step))
    assert (gradient * step).sum() == pytest.approx((up - down) / 2, rel=1e-2)


def test_while_with_a_growing_tensor_and_one_that_passes_through():
    model = Writer()
    condition, body = model.subgraph(), model.subgraph()
    (x, _, _), (y, seen, step) = (
        [graph.input((3,)), graph.input((-1,)), graph.input(())] for graph in (condition, body)
    )
    condition.outputs = [is_positive(condition, x)]
    longer = body.op("CONCATENATION", [seen, y], body.tensor((-1,)), table("ConcatenationOptions"))
    body.outputs = [body.op("SUB", [y, step], body.tensor((3,))), longer, step]
    inputs = [model.input((3,)), model.constant([7.0]), model.constant(0.5)]
    outputs = [model.tensor((3,)), model.tensor((-1,)), model.tensor()]
    model.outputs = add_while(model, inputs, outputs, condition, body)
    assert_agrees(model, [ONES * 2.2], [-ONES], [ONES * 0.1])


def test_a_subgraph_that_calls_itself_is_an_error():
    model = Writer()
    x = model.input((3,))
    model.outputs = [add_if(model, model.constant(True), [x], 0, 0)]
    with pytest.raises(twite.Error, match="nested more than"):
        twite.load(bytes(model)).run(ONES)


# ---- Variables


def handle(graph, name="total"):
    options = table("VarHandleOptions", container="", shared_name=name)
    return graph.op("VAR_HANDLE", [], graph.tensor((), "RESOURCE"), options)


def initialized(first, computed=False):
    model = Writer()
    start = model.subgraph()
    value = start.constant(first)
    if computed:
        value = start.op("NEG", [value], start.tensor(first.shape, first.dtype))
    start.op("ASSIGN_VARIABLE", [handle(start), value], [])
    model.op("CALL_ONCE", [], [], table("CallOnceOptions", init_subgraph_index=start.index))
    return model


def add_to_variable(graph, variable, x, shape=(3,), dtype=np.float32):
    old = graph.op("READ_VARIABLE", [variable], graph.tensor(shape, dtype))
    new = graph.op("ADD", [old, x], graph.tensor(shape, dtype))
    graph.op("ASSIGN_VARIABLE", [variable, new], [])
    return new


@pytest.mark.parametrize("computed", [False, True])
def test_a_variable_is_a_state(computed):
    model = initialized(sample((3,)), computed)
    model.outputs = [add_to_variable(model, handle(model), model.input((3,)))]
    assert_agrees(model, [ONES], [ONES * 2], [ONES])
    assert "total" in [spec.name for spec in twite.load(bytes(model)).new_state().specs]


def test_a_variable_that_nothing_changes_is_a_constant():
    model = initialized(sample((3,)))
    value = model.op("READ_VARIABLE", [handle(model)], model.tensor((3,)))
    model.outputs = [model.op("ADD", [value, model.input((3,))])]
    assert_agrees(model, [ONES])
    assert not twite.load(bytes(model)).new_state().specs


def test_a_counter_chooses_a_branch_and_a_slice():
    model = initialized(np.array([0], np.int32))
    count = add_to_variable(model, handle(model), model.constant([1]), (1,), np.int32)
    early = model.op("LESS", [count, model.constant([2])], model.tensor((1,), bool))
    x = model.op("SLICE", [model.input((9,)), count, model.constant([3])], model.tensor((3,)))
    model.outputs = [add_if(model, early, [x], scaling(model, 2.0), scaling(model, -3.0))]
    assert_agrees(model, *[[sample((9,))]] * 4)


def test_a_loop_changes_a_variable_through_its_handle():
    model = initialized(ONES)
    condition, body = model.subgraph(), model.subgraph()
    (x, _), (y, variable) = (
        [graph.input((3,)), graph.input((), "RESOURCE")] for graph in (condition, body)
    )
    condition.outputs = [is_positive(condition, x)]
    body.outputs = [body.op("SUB", [y, body.constant(1.0)], body.tensor((3,))), variable]
    add_to_variable(body, variable, y)
    outputs = [model.tensor((3,)), model.tensor((), "RESOURCE")]
    _, variable = add_while(model, [model.input((3,)), handle(model)], outputs, condition, body)
    model.outputs = [model.op("READ_VARIABLE", [variable], model.tensor((3,)))]
    assert_agrees(model, [ONES * 3], [-ONES], [ONES * 2])


def test_variables_pass_from_one_signature_to_another():
    model = initialized(ONES)
    x = model.input((3,))
    model.outputs = [add_to_variable(model, handle(model), x)]
    model.signature("add", {"x": x}, {"y": model.outputs[0]})
    reader = model.subgraph()
    reader.outputs = [reader.op("READ_VARIABLE", [handle(reader)], reader.tensor((3,)))]
    reader.signature("read", {}, {"y": reader.outputs[0]})
    add, read = (twite.load(bytes(model), signature=name) for name in ("add", "read"))
    first, second = add.new_state(), read.new_state()
    add.run(ONES, state=first)
    second.update(first)
    np.testing.assert_array_equal(read.run({}, state=second)["y"], ONES * 2)


def test_a_variable_that_changes_its_shape_is_refused_by_name():
    model = initialized(ONES)
    model.outputs = [model.input((4,))]
    model.op("ASSIGN_VARIABLE", [handle(model), model.outputs[0]], [])
    with pytest.raises(twite.Error, match=r'variable "total" changes from float32 \[3\] to'):
        twite.load(bytes(model)).run(sample((4,)))


# ---- Random draws


def draws(model, *inputs):
    loaded = twite.load(bytes(model), seed=1)
    state = loaded.new_state()
    return [run_twite(loaded, inputs, state=state)[0] for _ in range(2)]


@pytest.mark.parametrize(
    ("name", "mean", "deviation"),
    [("RANDOM_UNIFORM", 0.5, 12**-0.5), ("RANDOM_STANDARD_NORMAL", 0, 1)],
)
def test_draws_follow_their_distribution_and_differ_between_calls(name, mean, deviation):
    model = Writer()
    shape = model.input((2,), np.int32)
    model.outputs = [model.op(name, [shape], None, table("RandomOptions", seed=3, seed2=4))]
    first, second = draws(model, np.array([100, 200], np.int32))
    assert first.shape == (100, 200)
    assert (first.mean(), first.std()) == pytest.approx((mean, deviation), abs=0.03)
    assert abs(np.corrcoef(first.ravel(), second.ravel())[0, 1]) < 0.03


def test_multinomial():
    model = Writer()
    inputs = [model.input((1, 3)), model.constant(20000)]
    model.outputs = [model.op("MULTINOMIAL", inputs, model.tensor((), np.int64))]
    classes, _ = draws(model, np.log(np.array([[1, 3, 6]], np.float32)))
    assert np.bincount(classes[0]) / 20000 == pytest.approx([0.1, 0.3, 0.6], abs=0.02)
