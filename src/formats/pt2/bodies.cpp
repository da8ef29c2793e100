#include "formats/pt2/bodies.h"

#include <algorithm>

#include "base/checked.h"
#include "base/error.h"

namespace twite::pt2 {
namespace {

// The schema numbers the types its own way: one above c10's, but for bfloat16.
DType dtype_of_schema(int64_t number) {
  if (number == 13) return DType::kBF16;
  if (number == 28) return DType::kU16;
  if (number == 34 || number == 35) return number == 34 ? DType::kU32 : DType::kU64;
  return number >= 1 && number <= 12 ? aten::dtype_of_scalar_type(number - 1) : DType::kUnknown;
}

Extent read_extent(const Json& json) {
  const Json& choice = json.only_member();
  if (choice.key() != "as_expr") return {choice.integer()};
  const Json* hint = choice.find("hint");
  return {hint != nullptr ? hint->only_member().integer() : 2, choice["expr_str"].text()};
}

std::string short_target(std::string_view target) {
  for (const std::string_view prefix : {"torch.ops.", "aten."}) {
    if (target.starts_with(prefix)) target.remove_prefix(prefix.size());
  }
  if (target.ends_with(".default")) target.remove_suffix(8);
  return std::string(target);
}

class BodyReader {
 public:
  BodyReader(const Json& graph, std::vector<Record>& records, const Cancellation& cancellation)
      : graph_(graph), records_(records), cancellation_(cancellation) {
    for (const char* table : {"tensor_values", "sym_int_values"}) {
      for (const Json& member : graph[table].members()) recorded_[member.key()] = &member;
    }
  }

  Body read() {
    Body body;
    for (const Json& input : graph_["inputs"].items()) body.inputs.push_back(operand(input, true));
    body.outputs = read_steps(body.steps);
    return body;
  }

 private:
  std::vector<Operand> read_steps(std::vector<Step>& steps) {
    for (const Json& node : graph_["nodes"].items()) {
      cancellation_.poll();
      unsupported_.clear();
      Step step{.target = short_target(node["target"].text())};
      if (!merge_wrapper(step.target, node, steps)) steps.push_back(read_step(node, step));
    }
    std::vector<Operand> outputs;
    for (const Json& output : graph_["outputs"].items()) outputs.push_back(operand(output, false));
    return outputs;
  }

  Step read_step(const Json& node, Step step) {
    for (const Json& input : node["inputs"].items()) {
      step.inputs.push_back(operand(input["arg"], false));
      step.inputs.back().name = input["name"].text();
    }
    for (const Json& output : node["outputs"].items()) {
      const Operand result = operand(output, true);
      for (const Operand& item : result.items.value_or(std::vector{result})) {
        step.outputs.push_back(item);
        if (item.value && step.name.empty()) step.name = records_[*item.value].name;
      }
    }
    if (const Json* name = node.find("name")) step.name = name->text();
    if (step.target == "higher_order.wrap_with_autocast") {
      unsupported_ = "autocast is on; export the model outside torch.autocast";
    }
    step.unsupported = unsupported_;
    return step;
  }

  bool merge_wrapper(const std::string& target, const Json& node, std::vector<Step>& steps) {
    const bool autocast = target == "higher_order.wrap_with_autocast";
    if (!autocast && target != "higher_order.wrap_with_set_grad_enabled") return false;
    const std::vector<Json>& inputs = node["inputs"].items();
    const size_t place = autocast ? 4 : 1;
    if (inputs.size() <= place) fail(Code::kInvalidModel, target, " has no graph");
    if (autocast && inputs[2]["arg"].only_member().flag()) return false;
    BodyReader inner(inputs[place]["arg"]["as_graph"]["graph"], records_, cancellation_);
    std::vector<Operand> operands;
    for (size_t i = place + 1; i < inputs.size(); ++i) {
      operands.push_back(operand(inputs[i]["arg"], false));
    }
    inner.name_all(inner.graph_["inputs"].items(), operands);
    std::vector<Operand> results = inner.read_steps(steps);
    if (!autocast && !inputs[0]["arg"].only_member().flag()) {
      for (Operand& result : results) detach(result, steps);
    }
    name_all(node["outputs"].items(), results);
    return true;
  }

  // Only what leaves a no_grad block is detached, so that passes still fuse what is inside.
  void detach(Operand& result, std::vector<Step>& steps) {
    if (!result.value) return;
    const Record record = records_[*result.value];
    if (record.kind != Record::Kind::kTensor || !is_float(record.dtype)) return;
    const Operand detached{.value = records_.size()};
    records_.push_back(record);
    steps.push_back({record.name, "detach", {{.value = result.value}}, {detached}});
    result = detached;
  }

  void name_all(const std::vector<Json>& arguments, const std::vector<Operand>& operands) {
    std::vector<const Json*> names;
    for (const Json& argument : arguments) {
      const Json& choice = argument.only_member();
      if (!choice.is(Json::Kind::kList)) {
        names.push_back(&choice);
        continue;
      }
      for (const Json& item : choice.items()) names.push_back(&item);
    }
    if (operands.empty()) return;
    // If a name could stand for a list or a graph, a chain of wrappers could nest them without end.
    const auto nests = [](const Operand& operand) { return operand.items || operand.body; };
    if (names.size() != operands.size() || std::ranges::any_of(operands, nests)) {
      fail(Code::kInvalidModel, "a wrapper misfits its graph");
    }
    for (size_t i = 0; i < names.size(); ++i) {
      if (!names[i]->is(Json::Kind::kObject)) continue;
      for (const char* key : {"name", "as_name"}) {
        if (const Json* name = names[i]->find(key)) named_[name->text()] = operands[i];
      }
    }
  }

  Operand reference(const std::string& name, Record::Kind kind, bool defines) {
    if (defines) {
      Record record{.kind = kind, .dtype = DType::kBool};
      if (kind == Record::Kind::kFloat) record.dtype = DType::kF64;
      if (kind == Record::Kind::kTensor || kind == Record::Kind::kInt) {
        const auto found = recorded_.find(name);
        if (found == recorded_.end()) fail(Code::kInvalidModel, quote(name), " has no type");
        record = kind == Record::Kind::kTensor
                     ? read_tensor_record(*found->second)
                     : Record{kind, {}, DType::kI64, {read_extent(*found->second)}};
      }
      record.name = name;
      named_[name] = {.value = records_.size()};
      records_.push_back(std::move(record));
    }
    const auto found = named_.find(name);
    if (found == named_.end()) fail(Code::kInvalidModel, "nothing defines the value ", quote(name));
    const std::optional<ValueNumber>& value = found->second.value;
    if (value && records_[*value].dtype == DType::kUnknown) {
      unsupported_ = "a complex, 8-bit float or sparse tensor";
    }
    return found->second;
  }

  Operand operand(const Json& argument, bool defines) {
    const Json& choice = argument.only_member();
    return operand(choice.key(), choice, defines);
  }

  Operand operand(std::string_view kind, const Json& json, bool defines) {
    using Kind = Record::Kind;
    if (json.is(Json::Kind::kList) && kind.ends_with('s')) {
      std::string item_kind(kind.substr(0, kind.size() - 1));
      if (kind.ends_with("_lists")) item_kind = str(kind.substr(0, kind.size() - 6), 's');
      std::vector<Operand> items;
      for (const Json& item : json.items()) items.push_back(operand(item_kind, item, defines));
      return {.items = std::move(items)};
    }
    if (kind == "as_tensor") return reference(json["name"].text(), Kind::kTensor, defines);
    if (kind == "as_optional_tensor") return operand(json, defines);
    if (kind.starts_with("as_sym_")) {
      const Json* name = json.find("as_name");
      if (name == nullptr) return operand(json, defines);
      const Kind number = kind == "as_sym_bool" ? Kind::kBool : Kind::kFloat;
      return reference(name->text(), kind == "as_sym_int" ? Kind::kInt : number, defines);
    }
    if (kind == "as_graph") {
      return {.body = std::make_shared<Body>(read_body(json["graph"], records_, cancellation_))};
    }
    return {.constant = constant(kind, json)};
  }

  aten::Argument constant(std::string_view kind, const Json& json) {
    if (kind == "as_none") return {};
    if (kind == "as_int") return {Size(json.integer())};
    if (kind == "as_float") return {json.real()};
    if (kind == "as_bool") return {json.flag()};
    if (kind == "as_string") return {json.text()};
    if (kind == "as_device") return {json["type"].text()};
    if (kind == "as_layout" && json.integer() == 7) return {std::string("strided")};
    if (kind == "as_memory_format") return {str("memory format ", json.integer())};
    if (kind == "as_scalar_type" && dtype_of_schema(json.integer()) != DType::kUnknown) {
      return {dtype_of_schema(json.integer())};
    }
    unsupported_ = str("an argument of the kind ", quote(kind));
    return {};
  }

  const Json& graph_;
  std::vector<Record>& records_;
  Cancellation cancellation_;
  std::map<std::string_view, const Json*> recorded_;
  std::map<std::string, Operand> named_;
  std::string unsupported_;
};

}  // namespace

Body read_body(const Json& graph, std::vector<Record>& records, const Cancellation& cancellation) {
  return BodyReader(graph, records, cancellation).read();
}

Record read_tensor_record(const Json& json) {
  constexpr int64_t kStrided = 7;
  Record record;
  if (json["layout"].integer() == kStrided) record.dtype = dtype_of_schema(json["dtype"].integer());
  for (const Json& size : json["sizes"].items()) record.sizes.push_back(read_extent(size));
  for (const Json& stride : json["strides"].items()) record.strides.push_back(read_extent(stride));
  record.strides.resize(record.sizes.size());
  record.offset = read_extent(json["storage_offset"]);
  return record;
}

std::vector<int64_t> examples_of(const std::vector<Extent>& extents) {
  std::vector<int64_t> examples;
  for (const Extent& extent : extents) examples.push_back(extent.example);
  return examples;
}

bool is_dense(const Record& record) {
  int64_t count = 1;
  for (size_t axis = record.strides.size(); axis-- > 0;) {
    if (record.sizes[axis].example != 1 && record.strides[axis].example != count) return false;
    count = checked_mul(count, record.sizes[axis].example);
  }
  return true;
}

}  // namespace twite::pt2
