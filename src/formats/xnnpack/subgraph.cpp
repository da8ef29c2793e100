// Reads a blob: its header, its nodes, and which values are the call's arguments.
#include "formats/xnnpack/subgraph.h"

#include <cstring>
#include <unordered_map>

#include "formats/xnnpack/operators.h"

namespace twite::xnnpack {
namespace {

constexpr uint32_t kNoId = UINT32_MAX;
constexpr uint32_t kMostArguments = 4096;  // As in ExecuTorch.

// The first bytes of a header, or of a FlatBuffer. Both have their identifier at byte 4.
class Start {
 public:
  explicit Start(const Range& range) {
    const auto count = static_cast<size_t>(std::min<uint64_t>(range.size, bytes_.size()));
    range.source->read(range.offset, bytes_.data(), count);
  }

  std::string_view identifier() const { return {&bytes_[4], 4}; }

  uint64_t number(size_t place, size_t bytes) const {
    uint64_t value = 0;
    std::memcpy(&value, &bytes_[place], bytes);
    return value;
  }

 private:
  std::array<char, 30> bytes_{};
};

Range part_of(const Range& blob, uint64_t offset, uint64_t size) {
  expect(offset <= blob.size && size <= blob.size - offset, "it has ", blob.size,
         " bytes, but its header tells of more. The file is truncated or damaged: copy or download "
         "it again");
  return {blob.source, blob.offset + offset, size};
}

class Parser {
 public:
  Parser(const Range& range, const NamedData& named_data, const std::string& name,
         const Cancellation& cancellation)
      : storage_{range, {}, named_data}, name_(name), cancellation_(cancellation) {}

  Subgraph run() {
    const Table root = find_root();
    storage_.is_inline = root.extent(6, 4).size > 0;
    storage_.entries = root.tables(storage_.is_inline ? 6 : 8);
    const auto arguments = root.scalar<uint32_t>(3);
    expect(arguments <= kMostArguments, "it has ", arguments, " arguments");
    graph_.arguments.assign(arguments, kNoSlot);
    graph_.contents.input_count = arguments;
    each(root, 2, "value ", &Parser::add_tensor);
    check_arguments();
    each(root, 1, "node ", &Parser::add_node);
    return std::move(graph_);
  }

 private:
  Table find_root() {
    Range tables = storage_.blob;
    if (const Start header(tables); header.identifier() == "XH00") {
      tables = part_of(storage_.blob, header.number(10, 4), header.number(14, 4));
      storage_.trailing = part_of(storage_.blob, header.number(18, 4), header.number(22, 8));
    }
    const Start start(tables);
    const std::string_view version = start.identifier();
    if (version == "XN00" || version == "XN01") {
      return Table::root(tables.source, {tables.offset, tables.size});
    }
    const bool is_later = version.starts_with("XN") || version.starts_with("XH");
    fail(is_later ? Code::kUnsupported : Code::kInvalidModel, "its format is ", quote(version),
         ", and Twite reads XN00 and XN01");
  }

  void each(const Table& root, int field, const char* what, void (Parser::*add)(const Table&)) {
    size_t index = 0;
    in_context([&] { return str(what, index); },
               [&] {
                 for (const Table& table : root.tables(field)) {
                   cancellation_.poll();
                   (this->*add)(table);
                   ++index;
                 }
               });
  }

  void add_tensor(const Table& value) {
    constexpr uint32_t kInput = 1;
    constexpr uint32_t kOutput = 2;
    const auto tag = value.scalar<uint8_t>(0);
    const Table quantized = tag == 2 ? value.table(1) : Table();
    const Table plain = tag == 2 ? quantized.table(0) : value.table(1);
    expect(plain && (tag == 1 || tag == 2), "it is no tensor");

    auto slot = static_cast<Slot>(graph_.tensors.size());
    if (const auto flags = plain.scalar<uint32_t>(5); flags != 0) {
      const auto place = plain.scalar<uint32_t>(4);
      expect(flags == kInput || flags == kOutput, "its flags are ", flags);
      expect(place < graph_.arguments.size(), "it is argument ", place, ", but there are ",
             graph_.arguments.size());
      // Values that are one argument are one tensor.
      if (graph_.arguments[place] == kNoSlot) graph_.arguments[place] = slot;
      slot = graph_.arguments[place];
      if (flags == kInput) inputs_end_ = std::max<size_t>(inputs_end_, place + 1);
      size_t& first_output = graph_.contents.input_count;
      if (flags == kOutput) first_output = std::min<size_t>(first_output, place);
    }
    if (slot == graph_.tensors.size()) graph_.tensors.emplace_back();
    graph_.tensors[slot] = parse_tensor(plain, quantized, storage_, graph_.contents.obstacles);
    slots_.emplace(plain.scalar<uint32_t>(6), slot);
  }

  void check_arguments() {
    Contents& contents = graph_.contents;
    expect(inputs_end_ <= contents.input_count, "an input comes after an output");
    contents.output_count = graph_.arguments.size() - contents.input_count;
    for (size_t i = contents.input_count; i < graph_.arguments.size(); ++i) {
      expect(graph_.arguments[i] != kNoSlot, "no value is its argument ", i);
    }
  }

  Slot slot_of(uint32_t id) const {
    const auto found = slots_.find(id);
    expect(found != slots_.end(), "it refers to value ", id, ", which does not exist");
    return found->second;
  }

  // "NAME.conv2d_3" is the fourth of its kind.
  OriginPtr next_origin(size_t tag, std::string_view kind) {
    std::string label(kind.substr(3));
    for (char& letter : label) {
      if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
    }
    return std::make_shared<Origin>(
        Origin{str(name_, '.', label, '_', counts_[tag]++), std::string(kind)});
  }

  void add_node(const Table& outer) {
    const size_t tag = outer.scalar<uint8_t>(0);
    const Table table = outer.table(1);
    expect(tag != 0 && table, "it is empty");
    std::vector<OperatorUse>& uses = graph_.contents.operators;
    if (tag > all_operators().size()) {
      uses.push_back(
          {str("XNNPACK's node kind ", tag), 1, "it is newer than this version of Twite"});
      return;
    }
    const Operator& row = all_operators()[tag - 1];
    NodeInfo& node = graph_.nodes.emplace_back();
    node.row = &row;
    node.origin = next_origin(tag, row.name);
    if (const Table limits = outer.table(3)) {
      node.clamp = {UnaryFn::kClamp, limits.scalar<float>(0), limits.scalar<float>(1)};
      expect(node.clamp.alpha <= node.clamp.beta, "it clamps from ", node.clamp.alpha, " to ",
             node.clamp.beta);
    }
    const int known = read_fields(table, node);
    std::string refusal;
    if (const uint32_t flags = node.flags & ~uint32_t{row.flags})
      refusal = str("the flags ", flags);
    constexpr int kMostFields = 64;
    for (int field = known; field < std::min(table.field_count(), kMostFields); ++field) {
      if (table.has(field)) refusal = str("field ", field, " of its table");
    }
    uses.push_back({row.name, 1, std::move(refusal)});
  }

  // Gives the number of fields that the schema has.
  int read_fields(const Table& table, NodeInfo& node) const {
    const Operator& row = *node.row;
    int field = 0;
    for (size_t lists = 0; field < row.attributes; ++field) {
      if ((row.lists >> field & 1) != 0) {
        node.lists[lists++] = list_in(table, field);
      } else {
        node.fields[static_cast<size_t>(field)] = table.scalar<uint32_t>(field);
      }
    }
    const bool is_concat = row.family == Operator::Family::kConcat;
    const int first_output = field + (is_concat ? 4 : row.inputs);
    const int flags = first_output + row.outputs;
    for (int i = 0; i < row.inputs; ++i) {
      const auto id = table.scalar<uint32_t>(field + i < first_output ? field + i : flags + 1);
      const bool is_bias = row.family == Operator::Family::kLayer && i == 2;
      if (!is_bias || id != kNoId) node.inputs.push_back(slot_of(id));
    }
    for (field = first_output; field < flags; ++field) {
      node.outputs.push_back(slot_of(table.scalar<uint32_t>(field)));
    }
    node.flags = table.scalar<uint32_t>(flags);
    return flags + (is_concat ? 2 : 1);
  }

  Storage storage_;
  const std::string& name_;
  const Cancellation& cancellation_;
  Subgraph graph_;
  std::unordered_map<uint32_t, Slot> slots_;  // By the id that nodes use.
  std::array<uint32_t, 256> counts_{};        // Of the nodes so far, by tag.
  size_t inputs_end_ = 0;
};

}  // namespace

Subgraph parse_subgraph(const Range& range, const NamedData& named_data, const std::string& name,
                        const Cancellation& cancellation) {
  return Parser(range, named_data, name, cancellation).run();
}

}  // namespace twite::xnnpack
