// Parses the model's structure. The field numbers are those of onnx.proto.

#include "formats/onnx/proto.h"

#include "base/error.h"
#include "base/limits.h"
#include "formats/onnx/weights.h"

namespace twite::onnx {
namespace {

using protobuf::Message;

std::string domain_in(const Message& message) {
  std::string domain = message.text();
  return domain == "ai.onnx" ? "" : domain;
}

// Sets `opset` if this OperatorSetIdProto is about the standard operators.
void parse_opset(Message message, int64_t& opset) {
  enum { kDomain = 1, kVersion = 2 };
  bool standard = true;
  int64_t version = 0;
  while (message.next()) {
    if (message.field() == kDomain) standard = domain_in(message).empty();
    if (message.field() == kVersion) version = message.integer();
  }
  if (standard) opset = version;
}

std::vector<ValueProto::Axis> parse_shape(Message message) {
  enum { kDim = 1, kValue = 1, kParam = 2 };
  std::vector<ValueProto::Axis> shape;
  while (message.next()) {
    if (message.field() != kDim) continue;
    ValueProto::Axis& axis = shape.emplace_back();
    for (Message dim = message.message(); dim.next();) {
      if (dim.field() == kValue) axis.size = std::max<int64_t>(dim.integer(), -1);
      if (dim.field() == kParam) axis.name = dim.text();
    }
  }
  return shape;
}

void parse_type(Message message, ValueProto& value) {
  enum { kTensor = 1, kElementType = 1, kShape = 2 };
  constexpr std::pair<uint32_t, const char*> kContainers[] = {
      {4, "sequence"}, {5, "map"}, {7, "opaque"}, {8, "sparse tensor"}, {9, "optional"}};
  while (message.next()) {
    for (const auto& [field, name] : kContainers) {
      if (message.field() == field) value.container = name;
    }
    if (message.field() != kTensor) continue;
    for (Message tensor = message.message(); tensor.next();) {
      if (tensor.field() == kElementType) value.element_type = tensor.integer();
      if (tensor.field() == kShape) value.shape = parse_shape(tensor.message());
    }
  }
}

ValueProto parse_value(Message message) {
  enum { kName = 1, kType = 2 };
  ValueProto value;
  while (message.next()) {
    if (message.field() == kName) value.name = message.text();
    if (message.field() == kType) parse_type(message.message(), value);
  }
  return value;
}

// Each call of a function copies its names and lists again, however long they are.
uint64_t cost_of(const NodeProto& node) {
  uint64_t bytes =
      node.name.size() + node.op_type.size() + node.domain.size() + node.overload.size();
  for (const auto* names : {&node.inputs, &node.outputs}) {
    for (const std::string& name : *names) bytes += name.size();
  }
  for (const Attribute& attribute : node.attributes) {
    bytes +=
        attribute.name.size() + sizeof(int64_t) * (attribute.ints.size() + attribute.floats.size());
    for (const std::string& text : attribute.texts) bytes += 1 + text.size();
  }
  const uint64_t operands = node.inputs.size() + node.outputs.size() + node.attributes.size();
  return 1 + operands / kOperandsLikeANode + bytes / (4 * kBytesLikeANode);
}

void add_node(NodeProto node, GraphProto& graph) {
  require_within(LimitKind::kNodes, graph.cost += cost_of(node));
  graph.nodes.push_back(std::move(node));
}

void finish_graph(GraphProto& graph) {
  graph.cost += 1 + graph.initializers.size() +
                (graph.inputs.size() + graph.outputs.size()) / kOperandsLikeANode;
  require_within(LimitKind::kNodes, graph.cost);
  put_in_order(graph);
}

GraphProto parse_graph(Message message, WeightReader& weights);

// Gives the type that the message's current field implies, or kOther if it holds no value.
Attribute::Type parse_attribute_value(const Message& message, WeightReader& weights,
                                      Attribute& attribute) {
  enum { kF = 2, kI, kS, kT, kG, kFloats, kInts, kStrings, kSparse = 22 };
  using Type = Attribute::Type;
  const uint32_t field = message.field();
  switch (field) {
    case kF:
    case kFloats:
      message.append_to(attribute.floats);
      return field == kF ? Type::kFloat : Type::kFloats;
    case kI:
    case kInts:
      message.append_to(attribute.ints);
      return field == kI ? Type::kInt : Type::kInts;
    case kS:
    case kStrings:
      attribute.texts.push_back(message.text());
      return field == kS ? Type::kText : Type::kTexts;
    case kT:
    case kSparse:
      attribute.tensor = std::make_unique<TensorProto>(
          field == kT ? weights.dense(message.message()) : weights.sparse(message.message()));
      return Type::kTensor;
    case kG:
      attribute.graph = std::make_unique<GraphProto>(parse_graph(message.message(), weights));
      return Type::kGraph;
    default:
      return Type::kOther;
  }
}

Attribute parse_attribute(Message message, WeightReader& weights) {
  enum { kName = 1, kType = 20, kReference = 21 };
  using enum Attribute::Type;
  // By AttributeProto.AttributeType. A tensor or a graph counts only if it is there.
  constexpr Attribute::Type kDeclared[] = {kOther, kFloat,  kInt,  kText, kOther,
                                           kOther, kFloats, kInts, kTexts};
  Attribute attribute;
  Attribute::Type declared = kOther;
  while (message.next()) {
    if (message.field() == kName) attribute.name = message.text();
    if (message.field() == kReference) attribute.reference = message.text();
    if (message.field() == kType) {
      const auto number = static_cast<uint64_t>(message.integer());
      if (number < std::size(kDeclared)) declared = kDeclared[number];
    }
    const Attribute::Type seen = parse_attribute_value(message, weights, attribute);
    if (seen != kOther) attribute.type = seen;
  }
  if (declared != kOther) attribute.type = declared;
  // A proto3 writer leaves out a value that is zero or empty.
  if (attribute.type == kInt) attribute.ints.resize(1);
  if (attribute.type == kFloat) attribute.floats.resize(1);
  if (attribute.type == kText) attribute.texts.resize(1);
  return attribute;
}

NodeProto parse_node(Message message, WeightReader& weights) {
  enum { kInput = 1, kOutput, kName, kOpType, kAttribute, kDomain = 7, kOverload };
  NodeProto node;
  node.inputs.reserve(3);  // Enough for most nodes.
  while (message.next()) {
    const uint32_t field = message.field();
    if (field == kInput) node.inputs.push_back(message.text());
    if (field == kOutput) node.outputs.push_back(message.text());
    if (field == kName) node.name = message.text();
    if (field == kOpType) node.op_type = message.text();
    if (field == kAttribute) node.attributes.push_back(parse_attribute(message.message(), weights));
    if (field == kDomain) node.domain = domain_in(message);
    if (field == kOverload) node.overload = message.text();
  }
  if (node.name.empty() && !node.outputs.empty()) node.name = node.outputs[0];
  return node;
}

GraphProto parse_graph(Message message, WeightReader& weights) {
  enum { kNode = 1, kInitializer = 5, kInput = 11, kOutput = 12, kSparseInitializer = 15 };
  // A subgraph lies in an attribute of a node of a graph.
  require_within(LimitKind::kNesting, static_cast<uint64_t>(message.depth() / 3));
  GraphProto graph;
  while (message.next()) {
    const uint32_t field = message.field();
    if (field == kNode) add_node(parse_node(message.message(), weights), graph);
    if (field == kInitializer) graph.initializers.push_back(weights.dense(message.message()));
    if (field == kSparseInitializer)
      graph.initializers.push_back(weights.sparse(message.message()));
    if (field == kInput) graph.inputs.push_back(parse_value(message.message()));
    if (field == kOutput) graph.outputs.push_back(parse_value(message.message()));
  }
  finish_graph(graph);
  return graph;
}

void parse_function(Message message, WeightReader& weights, ModelProto& model) {
  enum { kName = 1, kInput = 4, kOutput, kAttribute, kNode, kOpset = 9, kDomain, kDefault };
  enum { kOverload = 13 };
  NodeProto call;
  FunctionProto function;
  while (message.next()) {
    const uint32_t field = message.field();
    if (field == kName) call.op_type = message.text();
    if (field == kDomain) call.domain = domain_in(message);
    if (field == kOverload) call.overload = message.text();
    if (field == kInput) function.body.inputs.push_back({message.text()});
    if (field == kOutput) function.body.outputs.push_back({message.text()});
    if (field == kNode) add_node(parse_node(message.message(), weights), function.body);
    if (field == kOpset) parse_opset(message.message(), function.opset);
    if (field == kAttribute) function.attribute_names.push_back(message.text());
    if (field == kDefault) {
      function.defaults.push_back(parse_attribute(message.message(), weights));
      function.attribute_names.push_back(function.defaults.back().name);
    }
  }
  finish_graph(function.body);
  if (!model.functions.emplace(qualified_name(call), std::move(function)).second) {
    fail(Code::kInvalidModel, "the function ", quote(qualified_name(call)), " is defined twice");
  }
}

}  // namespace

std::string qualified_name(const NodeProto& node) {
  std::string name = node.domain.empty() ? node.op_type : str(node.domain, ':', node.op_type);
  return node.overload.empty() ? name : str(name, ':', node.overload);
}

const FunctionProto* ModelProto::function_of(const NodeProto& node) const {
  if (functions.empty()) return nullptr;
  const auto found = functions.find(qualified_name(node));
  return found == functions.end() ? nullptr : &found->second;
}

ModelProto parse_model(const SourcePtr& source, const DataFiles& data_files,
                       const Cancellation& cancellation) {
  enum { kIrVersion = 1, kProducer, kProducerVersion, kGraph = 7, kOpset };
  enum { kMetadata = 14, kFunction = 25 };
  protobuf::Stream stream(source, cancellation);
  WeightReader weights(stream, data_files);
  ModelProto model;
  std::string producer_version;
  int graphs = 0;
  bool has_opsets = false;
  for (Message message(stream); message.next();) {
    const uint32_t field = message.field();
    if (field == kIrVersion) model.ir_version = message.integer();
    if (field == kProducer) model.producer = message.text();
    if (field == kProducerVersion) producer_version = message.text();
    if (field == kGraph) model.graph = parse_graph(message.message(), weights);
    if (field == kOpset) parse_opset(message.message(), model.opset);
    if (field == kMetadata) model.metadata.push_back(parse_entry(message.message()));
    if (field == kFunction) parse_function(message.message(), weights, model);
    graphs += field == kGraph ? 1 : 0;
    has_opsets |= field == kOpset;
  }
  if (graphs == 0 || !has_opsets) {
    fail(Code::kInvalidModel, "the file is truncated: it begins as an ONNX model, but has no ",
         graphs == 0 ? "graph" : "opset", "; download or copy it again");
  }
  if (graphs > 1) fail(Code::kInvalidModel, "the file holds ", graphs, " models, end to end");
  if (model.graph.outputs.empty()) fail(Code::kInvalidModel, "the model has no outputs");
  if (!producer_version.empty()) model.producer += str(' ', producer_version);
  for (auto& [name, function] : model.functions) {
    if (function.opset == 0) function.opset = model.opset;
  }
  return model;
}

}  // namespace twite::onnx
