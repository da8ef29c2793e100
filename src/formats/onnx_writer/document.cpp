// The numbers of the fields are those of onnx.proto.
#include "formats/onnx_writer/document.h"

#include <set>

#include "base/error.h"
#include "formats/spec_notes.h"
#include "formats/tensor_names.h"

namespace twite::onnx_writer {
namespace {

// Hands out names that differ from one another.
class Names {
 public:
  std::string claim(const std::string& wish) {
    std::string name = wish;
    while (!taken_.insert(name).second) name = str(wish, '_', ++tries_[wish]);
    return name;
  }

 private:
  std::set<std::string> taken_;
  std::map<std::string, int> tries_;
};

int64_t ir_version_for(int64_t opset) {
  if (opset <= 18) return 8;
  return opset <= 20 ? 9 : 10;
}

class Encoder {
 public:
  Encoder(Document& document, const std::string& data_file)
      : document_(document),
        data_file_(data_file),
        needed_(document.terms.size()),
        names_(document.terms.size()) {}

  Encoded model() {
    prune(document_.main);
    // Of those that want one name, the first here keeps it.
    for (const Declared& input : document_.main.inputs) name_of(input.term, "input");
    for (const Declared& output : document_.main.outputs) name_of(output.term, "output");
    for (Term& term : document_.terms) {
      if (!needed_[term.id]) continue;
      if (!term.name.empty()) name_of(&term);
      if (dtype_bits(term.dtype) == 4) document_.require_opset(21);
    }
    for (Term& term : document_.terms) give_label(&term);

    Message graph = constants();
    add_body(graph, document_.main, "model");
    Message model;
    model.integer(1, ir_version_for(document_.opset)).text(2, "twite").message(7, graph);
    model.message(8, Message().text(1, "").integer(2, document_.opset));
    std::set<std::string_view> keys;
    for (const auto& [key, text] : document_.metadata) {
      if (keys.insert(key).second) model.message(14, Message().text(1, key).text(2, text));
    }
    // The buffers are the last inputs and the last outputs.
    const Body& main = document_.main;
    for (size_t i = 0; i < main.inputs.size(); ++i) {
      if (!main.inputs[i].otherwise) continue;
      Ref next = main.outputs[main.outputs.size() - main.inputs.size() + i].term;
      const std::string key = str(kStateNote, name_of(main.inputs[i].term));
      model.message(14, Message().text(1, key).text(2, name_of(next)));
    }
    return {std::move(model), std::move(data_)};
  }

 private:
  // A channels-last image that is only ever computed channels-first has its name that way round.
  void give_label(Ref term) {
    const std::string& label = term->label;
    Ref first = term->is_image ? term->transposed : nullptr;
    if (!needed_[term->id] && first != nullptr && first->label.empty()) term = first;
    if (label.empty() || term->constant || !needed_[term->id] || !names_[term->id].empty()) return;
    names_[term->id] = term_names_.claim(label);
  }

  void prune(Body& body) {
    for (const Declared& output : body.outputs) needed_[output.term->id] = true;
    std::vector<Operation> kept;
    for (auto each = body.operations.rbegin(); each != body.operations.rend(); ++each) {
      if (std::ranges::none_of(each->outputs, [&](Ref term) { return needed_[term->id]; }))
        continue;
      for (Ref input : each->inputs) {
        if (input != nullptr) needed_[input->id] = true;
      }
      for (const Attribute& attribute : each->attributes) {
        if (const auto* inner = std::get_if<std::shared_ptr<Body>>(&attribute.value))
          prune(**inner);
      }
      kept.push_back(std::move(*each));
    }
    std::ranges::reverse(kept);
    body.operations = std::move(kept);
  }

  const std::string& name_of(Ref term, std::string_view kind = "value") {
    std::string& name = names_[term->id];
    if (name.empty()) name = term_names_.claim(term->name.empty() ? str(kind) : term->name);
    return name;
  }

  Message tensor(Ref term, const ConstantPtr& value) {
    constexpr uint64_t kLeastExternal = 1024;  // Shape inference reads only what is inside.
    constexpr uint64_t kPage = 4096;           // So that a runtime can map it.
    Message tensor;
    for (const int64_t size : value->shape()) tensor.integer(1, size);
    tensor.integer(2, element_type_of(term->dtype)).text(8, name_of(term, "constant"));
    const uint64_t bytes = stored_bytes(*value);
    if (data_file_.empty() || bytes < kLeastExternal) return tensor.elements(9, value);
    data_.put(std::string((kPage - data_.size() % kPage) % kPage, '\0'));
    const auto entry = [&](const char* key, const std::string& text) {
      tensor.message(13, Message().text(1, key).text(2, text));
    };
    entry("location", data_file_);
    entry("offset", str(data_.size()));
    entry("length", str(bytes));
    data_.put_elements(value);
    return tensor.integer(14, 1);
  }
  Message tensor(Ref term) { return tensor(term, term->constant); }

  // A float that is no weight becomes a Constant node, so that nobody takes it for one to train.
  Message constants() {
    Message graph;
    for (Term& term : document_.terms) {
      if (!term.constant || term.is_local || !needed_[term.id]) continue;
      if ((term.name.empty() || term.is_fixed) && is_float(term.dtype)) {
        Message value;
        value.text(1, "value").message(5, tensor(&term)).integer(20, 4);
        graph.message(1, Message().text(2, name_of(&term)).text(4, "Constant").message(5, value));
      } else {
        graph.message(5, tensor(&term));
      }
    }
    return graph;
  }

  Message value_info(const Declared& declared) {
    Message shape;
    for (size_t i = 0; i < declared.shape.size(); ++i) {
      Message axis;
      if (const auto size = declared.shape[i].constant()) {
        axis.integer(1, *size);
      } else if (i < declared.axis_names.size()) {
        axis.text(2, declared.axis_names[i]);
      }
      shape.message(1, axis);
    }
    Message type;
    type.integer(1, element_type_of(declared.term->dtype)).message(2, shape);
    return Message().text(1, name_of(declared.term)).message(2, Message().message(1, type));
  }

  Message attribute(const Attribute& attribute) {
    Message out;
    out.text(1, attribute.name);
    const auto& value = attribute.value;
    if (const auto* real = std::get_if<float>(&value)) return out.real(2, *real).integer(20, 1);
    if (const auto* one = std::get_if<int64_t>(&value)) return out.integer(3, *one).integer(20, 2);
    if (const auto* text = std::get_if<std::string_view>(&value)) {
      return out.text(4, *text).integer(20, 3);
    }
    if (const auto* list = std::get_if<Ints>(&value)) {
      for (const int64_t item : *list) out.integer(8, item);
      return out.integer(20, 7);
    }
    Message graph;
    add_body(graph, *std::get<std::shared_ptr<Body>>(value), attribute.name);
    return out.message(6, graph).integer(20, 5);
  }

  void add_body(Message& graph, const Body& body, std::string_view name) {
    for (const Operation& operation : body.operations) {
      Message node;
      for (Ref input : operation.inputs) node.text(1, input == nullptr ? "" : name_of(input));
      for (Ref output : operation.outputs) {
        node.text(2, name_of(output, str(kMadeUpName, operation.type)));
      }
      node.text(3, node_names_.claim(operation.name.empty() ? operation.type : operation.name));
      node.text(4, operation.type);
      for (const Attribute& each : operation.attributes) node.message(5, attribute(each));
      graph.message(1, node);
    }
    graph.text(2, name);
    for (Ref constant : body.constants) {
      if (needed_[constant->id]) graph.message(5, tensor(constant));
    }
    for (const Declared& input : body.inputs) {
      if (input.otherwise) graph.message(5, tensor(input.term, input.otherwise));
      graph.message(11, value_info(input));
    }
    for (const Declared& output : body.outputs) graph.message(12, value_info(output));
  }

  Document& document_;
  const std::string& data_file_;
  Message data_;
  std::vector<bool> needed_;  // These two are by term.
  std::vector<std::string> names_;
  Names term_names_;
  Names node_names_;
};

}  // namespace

Ref Document::new_term(DType dtype) {
  terms.push_back({.dtype = dtype, .id = terms.size()});
  return &terms.back();
}

Ref Document::constant(ConstantPtr value, const std::string& name) {
  Ref& term = constants[{value->fingerprint(), name}];
  if (term == nullptr) {
    term = new_term(value->dtype());
    term->shape = to_shape(value->shape());
    term->name = name;
    term->constant = std::move(value);
  }
  return term;
}

int64_t element_type_of(DType dtype) {
  using enum DType;
  constexpr std::pair<DType, int64_t> kElementTypes[] = {
      {kF32, 1},  {kU8, 2},   {kI8, 3},   {kU16, 4},  {kI16, 5},   {kI32, 6}, {kI64, 7}, {kBool, 9},
      {kF16, 10}, {kF64, 11}, {kU32, 12}, {kU64, 13}, {kBF16, 16}, {kU4, 21}, {kI4, 22}};
  for (const auto& [known, number] : kElementTypes) {
    if (known == dtype) return number;
  }
  fail(Code::kInternal, "ONNX has no type for ", dtype);
}

Encoded encode(Document& document, const std::string& data_file) {
  return Encoder(document, data_file).model();
}

}  // namespace twite::onnx_writer
