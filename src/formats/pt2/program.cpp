// Joins a program's graph to its weights, and to the names that its author gave to the arguments.
#include "formats/pt2/program.h"

#include "base/error.h"
#include "formats/aten/trees.h"
#include "formats/pt2/archive.h"
#include "formats/pt2/bodies.h"

namespace twite::pt2 {
namespace {

constexpr int64_t kSchemaMajor = 8;

void name_leaves(std::vector<Leaf>& leaves, const std::vector<std::string>& paths) {
  if (leaves.size() != paths.size()) fail(Code::kInvalidModel, "its signature misfits its graph");
  for (size_t i = 0; i < paths.size(); ++i) leaves[i].path = paths[i];
}

void read_input_roles(const std::vector<Json>& specs, const Archive& archive, Program& program) {
  if (specs.size() != program.body.inputs.size()) {
    fail(Code::kInvalidModel, "its signature misfits its graph's inputs");
  }
  for (size_t i = 0; i < specs.size(); ++i) {
    const Json& role = specs[i].only_member();
    const Operand& operand = program.body.inputs[i];
    if (role.key() == "user_input" || role.key() == "constant_input") {
      program.inputs.push_back({{}, operand});
    } else if (role.key() == "custom_obj") {
      fail(Code::kUnsupported, "it holds a pickled custom object, and Twite never unpickles; ",
           "export the model with plain tensors in its place");
    } else if (role.key() != "token" && operand.value) {
      Weight weight{*operand.value, role[role.key() + "_name"].text()};
      weight.is_parameter = role.key() == "parameter";
      in_context([&] { return str("weight ", quote(weight.name)); }, [&] { archive.find(weight); });
      program.weights.push_back(std::move(weight));
    }
  }
}

void read_output_roles(const std::vector<Json>& specs, Program& program) {
  if (specs.size() != program.body.outputs.size()) {
    fail(Code::kInvalidModel, "its signature misfits its graph's outputs");
  }
  std::map<std::string_view, const Operand*> updates;  // By the weight's name.
  for (size_t i = 0; i < specs.size(); ++i) {
    const Json& role = specs[i].only_member();
    const Operand& operand = program.body.outputs[i];
    if (role.key() == "user_output" || role.key() == "loss_output") {
      program.outputs.push_back({{}, operand});
    } else if (role.key() == "buffer_mutation" || role.key() == "parameter_mutation") {
      const std::string& name = role[role.key().substr(0, role.key().find('_')) + "_name"].text();
      updates[name] = &operand;
    } else if (role.key() != "user_input_mutation" && role.key() != "token") {
      fail(Code::kUnsupported, "it has an output of the kind ", quote(role.key()),
           "; export only the forward pass");
    }
  }
  for (Weight& weight : program.weights) {
    const auto found = updates.find(weight.name);
    if (found != updates.end()) weight.updated = *found->second;
  }
}

}  // namespace

Program read_program(const SourcePtr& source, const Cancellation& cancellation) {
  const Archive archive(source, cancellation);
  const Json json = archive.program();
  const int64_t major = json["schema_version"]["major"].integer();
  Program program{.version = str("schema ", major, '.', json["schema_version"]["minor"].integer())};
  if (major != kSchemaMajor) {
    fail(Code::kUnsupported, "it has ", program.version, ", and Twite reads schema ", kSchemaMajor,
         "; export it with PyTorch 2.9 to 2.13");
  }
  if (const Json* torch = json.find("torch_version")) program.producer = "PyTorch " + torch->text();
  const Json& module = json["graph_module"];
  program.body = read_body(module["graph"], program.records, cancellation);
  read_input_roles(module["signature"]["input_specs"].items(), archive, program);
  read_output_roles(module["signature"]["output_specs"].items(), program);

  const std::vector<Json>& calls = module["module_call_graph"].items();
  if (calls.empty()) fail(Code::kInvalidModel, "it does not say how it is called");
  const Json& signature = calls[0]["signature"];
  const auto tree = [&](const char* key) {
    return aten::read_tree(signature[key].text(), module.find("treespec_namedtuple_fields"));
  };
  std::vector<std::string> names;
  if (const Json* listed = signature.find("forward_arg_names")) {
    for (const Json& name : listed->items()) names.push_back(name.text());
  }
  name_leaves(program.inputs, aten::input_paths(tree("in_spec"), names));
  name_leaves(program.outputs, aten::output_paths(tree("out_spec")));
  std::erase_if(program.outputs, [](const Leaf& leaf) {
    return !leaf.operand.value && !leaf.operand.constant.is_number();
  });

  for (const Json& range : json["range_constraints"].members()) {
    const Json* low = range.find("min_val");
    const Json* high = range.find("max_val");
    const auto bound = [](const Json* given, int64_t fallback) {
      return given != nullptr ? std::clamp(given->integer(), -kMaxSymbolValue, kMaxSymbolValue)
                              : fallback;
    };
    program.ranges[range.key()] = {bound(low, -kMaxSymbolValue), bound(high, kMaxSymbolValue)};
  }
  if (const Json* guards = json.find("guards_code")) {
    for (const Json& guard : guards->items()) program.guards.push_back(guard.text());
  }
  return program;
}

}  // namespace twite::pt2
