#include "formats/tflite/model.h"

#include <algorithm>

#include "base/checked.h"
#include "formats/lowering/expect.h"
#include "formats/tflite/parser.h"

namespace twite::tflite {
namespace {

using lowering::expect;

// In the order of their codes, each with a space after it.
constexpr std::string_view kBuiltinNames =
    "ADD AVERAGE_POOL_2D CONCATENATION CONV_2D DEPTHWISE_CONV_2D DEPTH_TO_SPACE DEQUANTIZE "
    "EMBEDDING_LOOKUP FLOOR FULLY_CONNECTED HASHTABLE_LOOKUP L2_NORMALIZATION L2_POOL_2D "
    "LOCAL_RESPONSE_NORMALIZATION LOGISTIC LSH_PROJECTION LSTM MAX_POOL_2D MUL RELU RELU_N1_TO_1 "
    "RELU6 RESHAPE RESIZE_BILINEAR RNN SOFTMAX SPACE_TO_DEPTH SVDF TANH CONCAT_EMBEDDINGS "
    "SKIP_GRAM CALL CUSTOM EMBEDDING_LOOKUP_SPARSE PAD UNIDIRECTIONAL_SEQUENCE_RNN GATHER "
    "BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND TRANSPOSE MEAN SUB DIV SQUEEZE "
    "UNIDIRECTIONAL_SEQUENCE_LSTM STRIDED_SLICE BIDIRECTIONAL_SEQUENCE_RNN EXP TOPK_V2 SPLIT "
    "LOG_SOFTMAX DELEGATE BIDIRECTIONAL_SEQUENCE_LSTM CAST PRELU MAXIMUM ARG_MAX MINIMUM LESS NEG "
    "PADV2 GREATER GREATER_EQUAL LESS_EQUAL SELECT SLICE SIN TRANSPOSE_CONV SPARSE_TO_DENSE TILE "
    "EXPAND_DIMS EQUAL NOT_EQUAL LOG SUM SQRT RSQRT SHAPE POW ARG_MIN FAKE_QUANT REDUCE_PROD "
    "REDUCE_MAX PACK LOGICAL_OR ONE_HOT LOGICAL_AND LOGICAL_NOT UNPACK REDUCE_MIN FLOOR_DIV "
    "REDUCE_ANY SQUARE ZEROS_LIKE FILL FLOOR_MOD RANGE RESIZE_NEAREST_NEIGHBOR LEAKY_RELU "
    "SQUARED_DIFFERENCE MIRROR_PAD ABS SPLIT_V UNIQUE CEIL REVERSE_V2 ADD_N GATHER_ND COS WHERE "
    "RANK ELU REVERSE_SEQUENCE MATRIX_DIAG QUANTIZE MATRIX_SET_DIAG ROUND HARD_SWISH IF WHILE "
    "NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5 SCATTER_ND SELECT_V2 DENSIFY SEGMENT_SUM "
    "BATCH_MATMUL PLACEHOLDER_FOR_GREATER_OP_CODES CUMSUM CALL_ONCE BROADCAST_TO RFFT2D CONV_3D "
    "IMAG REAL COMPLEX_ABS HASHTABLE HASHTABLE_FIND HASHTABLE_IMPORT HASHTABLE_SIZE REDUCE_ALL "
    "CONV_3D_TRANSPOSE VAR_HANDLE READ_VARIABLE ASSIGN_VARIABLE BROADCAST_ARGS "
    "RANDOM_STANDARD_NORMAL BUCKETIZE RANDOM_UNIFORM MULTINOMIAL GELU DYNAMIC_UPDATE_SLICE "
    "RELU_0_TO_1 UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_SUM ATAN2 "
    "UNSORTED_SEGMENT_MIN SIGN BITCAST BITWISE_XOR RIGHT_SHIFT STABLEHLO_LOGISTIC STABLEHLO_ADD "
    "STABLEHLO_DIVIDE STABLEHLO_MULTIPLY STABLEHLO_MAXIMUM STABLEHLO_RESHAPE STABLEHLO_CLAMP "
    "STABLEHLO_CONCATENATE STABLEHLO_BROADCAST_IN_DIM STABLEHLO_CONVOLUTION STABLEHLO_SLICE "
    "STABLEHLO_CUSTOM_CALL STABLEHLO_REDUCE STABLEHLO_ABS STABLEHLO_AND STABLEHLO_COSINE "
    "STABLEHLO_EXPONENTIAL STABLEHLO_FLOOR STABLEHLO_LOG STABLEHLO_MINIMUM STABLEHLO_NEGATE "
    "STABLEHLO_OR STABLEHLO_POWER STABLEHLO_REMAINDER STABLEHLO_RSQRT STABLEHLO_SELECT "
    "STABLEHLO_SUBTRACT STABLEHLO_TANH STABLEHLO_SCATTER STABLEHLO_COMPARE STABLEHLO_CONVERT "
    "STABLEHLO_DYNAMIC_SLICE STABLEHLO_DYNAMIC_UPDATE_SLICE STABLEHLO_PAD STABLEHLO_IOTA "
    "STABLEHLO_DOT_GENERAL STABLEHLO_REDUCE_WINDOW STABLEHLO_SORT STABLEHLO_WHILE "
    "STABLEHLO_GATHER STABLEHLO_TRANSPOSE DILATE STABLEHLO_RNG_BIT_GENERATOR REDUCE_WINDOW "
    "STABLEHLO_COMPOSITE STABLEHLO_SHIFT_LEFT STABLEHLO_CBRT STABLEHLO_CASE ";

constexpr int64_t kCustomCode = 32;

// The options that name subgraphs, and the run of fields that do.
struct Callees {
  int tag;
  int first;
  int count;
};
constexpr Callees kCallees[] = {
    {92, 0, 2},              // IF
    {93, 0, 2},              // WHILE
    {103, 0, 1},             // CALL_ONCE
    {kOptions2 + 6, 1, 1},   // STABLEHLO_REDUCE
    {kOptions2 + 7, 6, 1},   // STABLEHLO_SCATTER
    {kOptions2 + 13, 5, 1},  // STABLEHLO_REDUCE_WINDOW
    {kOptions2 + 14, 2, 1},  // STABLEHLO_SORT
    {kOptions2 + 15, 0, 2},  // STABLEHLO_WHILE
    {kOptions2 + 21, 1, 1},  // STABLEHLO_COMPOSITE
};
constexpr int kCaseOptions = kOptions2 + 23;  // These have a list.

std::string builtin_name(int64_t code) {
  std::string_view rest = kBuiltinNames;
  for (int64_t i = 0; i < code && !rest.empty(); ++i) rest.remove_prefix(rest.find(' ') + 1);
  if (code < 0 || rest.empty()) return str("builtin operator ", code);
  return std::string(rest.substr(0, rest.find(' ')));
}

size_t checked_index(int64_t index, size_t count, const char* what) {
  expect(index >= 0 && std::cmp_less(index, count), "it refers to ", what, ' ', index,
         ", but there are ", count);
  return static_cast<size_t>(index);
}

// Bytes after the FlatBuffer, whose offset and size are two fields. Offset 1 is a placeholder.
Extent trailing_extent(const Source& source, const Table& table, int field) {
  const Extent extent{table.scalar<uint64_t>(field), table.scalar<uint64_t>(field + 1)};
  if (extent.offset <= 1) return {};
  expect(extent.offset <= source.size() && extent.size <= source.size() - extent.offset, "its ",
         extent.size, " bytes at byte ", extent.offset, " run past the end of the file, which has ",
         source.size(), ". The file is truncated or damaged: copy or download it again");
  return extent;
}

class ModelParser {
 public:
  ModelParser(const SourcePtr& source, const Cancellation& cancellation)
      : allowance_(*source, cancellation), model_{source} {}

  ModelInfo run() {
    const Table root = Table::root(model_.source, {0, model_.source->size()});
    model_.version = root.scalar<uint32_t>(0);
    if (model_.version != 3) {
      fail(Code::kUnsupported, "its schema has version ", model_.version, ", and Twite reads 3");
    }
    model_.description = allowance_.text(root, 3);
    buffers_ = allowance_.tables(root, 4);
    for (const Table& code : allowance_.tables(root, 1)) add_code(code);

    const std::vector<Table> subgraphs = allowance_.tables(root, 2);
    expect(!subgraphs.empty(), "it has no subgraph");
    model_.subgraphs.resize(subgraphs.size());
    for (size_t i = 0; i < subgraphs.size(); ++i) {
      in_context([&] { return str("subgraph ", i); },
                 [&] { parse_subgraph(subgraphs[i], model_.subgraphs[i]); });
    }
    for (const Table& signature : allowance_.tables(root, 7)) add_signature(signature);
    for (const Table& entry : allowance_.tables(root, 6)) {
      const std::string name = allowance_.text(entry, 0);
      model_.metadata.emplace_back(
          name,
          in_context(
              [&] { return str("metadata ", quote(name)); },
              [&] { return buffer_extent(*model_.source, buffers_, entry.scalar<uint32_t>(1)); }));
    }
    return std::move(model_);
  }

 private:
  // Codes outgrew their first field, which holds 127 for the later ones.
  void add_code(const Table& table) {
    const int64_t code = std::max<int64_t>(table.scalar<int8_t>(0), table.scalar<int32_t>(3));
    const bool is_custom = code == kCustomCode;
    codes_.push_back({is_custom ? allowance_.text(table, 1) : builtin_name(code), is_custom});
  }

  Ints tensor_list(const Table& table, int field, const Subgraph& graph, bool optional = false) {
    Ints indices = allowance_.ints(table, field);
    for (const int64_t index : indices) {
      if (!optional || index != kNoTensor) checked_index(index, graph.tensors.size(), "tensor");
    }
    return indices;
  }

  void parse_subgraph(const Table& table, Subgraph& graph) {
    graph.tensors = parse_tensors(model_.source, allowance_.tables(table, 0), buffers_, allowance_);
    in_context([] { return "the list of inputs or outputs"; },
               [&] {
                 graph.inputs = tensor_list(table, 1, graph);
                 graph.outputs = tensor_list(table, 2, graph);
               });
    for (const Table& entry : allowance_.tables(table, 3)) {
      NodeInfo node;
      const auto describe = [&] {
        return str("operator ", graph.nodes.size(),
                   node.kind.empty() ? "" : str(" (", printable(node.kind), ')'),
                   node.outputs.empty()
                       ? ""
                       : str(", which gives tensor ", quote(graph[node.outputs[0]].name)));
      };
      in_context(describe, [&] { parse_node(entry, graph, node); });
      graph.nodes.push_back(std::move(node));
    }
  }

  void parse_node(const Table& table, const Subgraph& graph, NodeInfo& node) {
    node = codes_[checked_index(table.scalar<uint32_t>(0), codes_.size(), "operator code")];
    allowance_.spend(node.kind.size());
    node.outputs = tensor_list(table, 2, graph);
    node.inputs = tensor_list(table, 1, graph, true);
    node.intermediates = tensor_list(table, 8, graph, true);
    if (const int tag = table.scalar<uint8_t>(11); tag != 0) {
      node.options_tag = kOptions2 + tag;
      node.options = table.table(12);
    } else {
      node.options_tag = table.scalar<uint8_t>(3);
      if (node.options_tag != 0) node.options = table.table(4);
    }
    node.custom_options = trailing_extent(*model_.source, table, 9);
    if (node.custom_options.size == 0) node.custom_options = table.extent(5);

    Ints callees = node.options_tag == kCaseOptions ? allowance_.ints(node.options, 0) : Ints();
    for (const auto& [tag, first, count] : kCallees) {
      for (int i = 0; i < count && tag == node.options_tag; ++i) {
        callees.push_back(node.options.scalar<int32_t>(first + i));
      }
    }
    for (const int64_t index : callees) {
      node.callees.push_back(checked_index(index, model_.subgraphs.size(), "subgraph"));
    }
  }

  void add_signature(const Table& table) {
    SignatureInfo& signature = model_.signatures.emplace_back();
    signature.key = allowance_.text(table, 2);
    in_context([&] { return str("signature ", quote(signature.key)); },
               [&] {
                 signature.subgraph =
                     checked_index(table.scalar<uint32_t>(4), model_.subgraphs.size(), "subgraph");
                 const Subgraph& graph = model_.subgraphs[signature.subgraph];
                 signature.inputs = tensor_names(table, 0, graph);
                 signature.outputs = tensor_names(table, 1, graph);
               });
  }

  SignatureInfo::Names tensor_names(const Table& table, int field, const Subgraph& graph) {
    SignatureInfo::Names names;
    for (const Table& entry : allowance_.tables(table, field)) {
      names.emplace_back(allowance_.text(entry, 0), entry.scalar<uint32_t>(1));
      in_context([&] { return str("tensor ", quote(names.back().first)); },
                 [&] { checked_index(names.back().second, graph.tensors.size(), "tensor"); });
    }
    return names;
  }

  Allowance allowance_;
  ModelInfo model_;
  std::vector<Table> buffers_;
  std::vector<NodeInfo> codes_;
};

}  // namespace

Allowance::Allowance(const Source& source, const Cancellation& cancellation)
    : left_(8 * source.size() + (uint64_t{1} << 20)), cancellation_(cancellation) {}

void Allowance::spend(uint64_t bytes) {
  cancellation_.poll();
  if (bytes > left_) fail(Code::kLimitExceeded, "the file describes far more than it holds");
  left_ -= bytes;
}

std::string Allowance::text(const Table& table, int field) {
  spend(table.extent(field).size);
  structure_.add(table.extent(field).size);
  return table.text(field);
}

Ints Allowance::ints(const Table& table, int field, size_t element_bytes) {
  spend(table.extent(field, element_bytes).size);
  structure_.add(table.extent(field).size * sizeof(int64_t));
  return table.ints(field, element_bytes);
}

std::vector<float> Allowance::floats(const Table& table, int field) {
  spend(table.extent(field, sizeof(float)).size);
  structure_.add(table.extent(field).size * sizeof(float));
  return table.floats(field);
}

// Each counts as its offset and a table of its own.
std::vector<Table> Allowance::tables(const Table& table, int field) {
  spend(4 * table.extent(field, 4).size);
  structure_.add(table.extent(field).size * flatbuffer::kTableBytes);
  return table.tables(field);
}

Extent buffer_extent(const Source& source, const std::vector<Table>& buffers, int64_t index) {
  if (index == 0 && buffers.empty()) return {};
  const Table& buffer = buffers[checked_index(index, buffers.size(), "buffer")];
  const Extent inside = buffer.extent(0);
  return inside.size > 0 ? inside : trailing_extent(source, buffer, 1);
}

ModelInfo parse_model(const SourcePtr& source, const Cancellation& cancellation) {
  return ModelParser(source, cancellation).run();
}

std::string read_bytes(const Source& source, Extent extent) {
  std::string bytes(checked_cast<size_t>(extent.size), '\0');
  if (!bytes.empty()) source.read(extent.offset, bytes.data(), bytes.size());
  return bytes;
}

}  // namespace twite::tflite
