"""Cuts an exported program into small ones, each with one of its results and what that needs."""

import json

LEAF = {"type": None, "context": None, "children_spec": []}
SMALL = 12_000


def without_metadata(value):
    """Which holds the paths of the machine that exported it, and most of the bytes."""
    if isinstance(value, list):
        return [without_metadata(item) for item in value]
    if isinstance(value, dict):
        return {key: without_metadata(item) for key, item in value.items() if key != "metadata"}
    return value


def names_in(value):
    if isinstance(value, list | dict):
        items = value.values() if isinstance(value, dict) else value
        return set().union(*map(names_in, items))
    return {value} if isinstance(value, str) else set()


def compact(value):
    return json.dumps(value, separators=(",", ":")).encode()


def tree(children):
    return {"type": "builtins.tuple", "context": "null", "children_spec": children}


def slice_of(program, result):
    """The program with that one result, and the names that it uses."""
    module = program["graph_module"]
    graph, needed, nodes = module["graph"], names_in(result), []
    for node in reversed(graph["nodes"]):
        if needed & names_in(node["outputs"]):
            nodes.insert(0, node)
            needed |= names_in([[each["arg"] for each in node["inputs"]], node["outputs"]])
    pairs = zip(graph["inputs"], module["signature"]["input_specs"], strict=True)
    kept = [pair for pair in pairs if needed & names_in(pair[0])]
    given = sum("user_input" in role or "constant_input" in role for _, role in kept)
    keywords = {"type": "builtins.dict", "context": "[]", "children_spec": []}
    call = {
        "in_spec": json.dumps([1, tree([tree([LEAF] * given), keywords])]),
        "out_spec": json.dumps([1, LEAF]),
        "forward_arg_names": [f"x{index}" for index in range(given)],
    }
    graph = graph | {"inputs": [value for value, _ in kept], "outputs": [result], "nodes": nodes}
    for table in [key for key in graph if key.endswith("_values")]:
        graph[table] = {name: value for name, value in graph[table].items() if name in needed}
    roles = [role for _, role in kept]
    module = {
        "graph": graph,
        "signature": {"input_specs": roles, "output_specs": [{"user_output": {"arg": result}}]},
        "module_call_graph": [{"fqn": "", "signature": call}],
    }
    return program | {"graph_module": module, "guards_code": []}, names_in(roles)


def with_program(members, path, program, weights=None):
    """The archive's members, with that program, and with only those weights if any are named."""
    members = {name: data for name, data in members.items() if "sample_inputs" not in name}
    members[path] = compact(program)
    for index in [
        name for name in members if name.endswith("_config.json") and weights is not None
    ]:
        config = json.loads(members[index])["config"]
        kept = {name: entry for name, entry in config.items() if name in weights}
        members[index] = compact({"config": kept})
        for name in config.keys() - kept.keys():
            members.pop(f"{index.rpartition('/')[0]}/{config[name]['path_name']}", None)
    return members


def slices(members):
    path = next(name for name in members if "/models/" in name)
    program = without_metadata(json.loads(members[path]))
    yield with_program(members, path, program)
    if len(compact(program)) > SMALL:
        for result in program["graph_module"]["graph"]["outputs"]:
            yield with_program(members, path, *slice_of(program, result))
