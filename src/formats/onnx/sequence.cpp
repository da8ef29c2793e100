#include "formats/onnx/sequence.h"

#include "formats/lowering/shapes.h"
#include "formats/onnx/call.h"

namespace twite::onnx {
namespace {

class Placeholder final : public Constant {
 public:
  explicit Placeholder(std::vector<Value> items)
      : Constant(DType::kI64, {}, 0), items_(std::move(items)) {}

  const std::vector<Value>& items() const { return items_; }
  bool is_placeholder() const override { return true; }

  void read(int64_t /*first*/, int64_t /*count*/, void* /*target*/) const override {
    fail(Code::kUnsupported, "a sequence is used where Twite needs a tensor");
  }

 private:
  std::vector<Value> items_;
};

// Each placeholder holds its own list, so a sequence that is changed often is costly.
Value make_sequence(const Call& call, std::vector<Value> items) {
  constexpr int64_t kItemsLikeANode = 16;
  call.scope().spend(std::ssize(items) / kItemsLikeANode);
  return call.builder().add_constant(std::make_shared<const Placeholder>(std::move(items)));
}

const std::vector<Value>& sequence_input(const Call& call) {
  const std::vector<Value>* items = items_of(call.any_input(0));
  expect(items != nullptr, "its input 0 must be a sequence");
  return *items;
}

// The input's position among `length` items, counted from the start. It is at most `last`, which is
// also the default.
int64_t position(const Call& call, size_t index, int64_t length, int64_t last) {
  const int64_t given = call.optional_input(index) ? call.known_int(index, "a position") : last;
  expect(given >= -length && given <= last, "a sequence of ", length, " has no position ", given);
  return given < 0 ? given + length : given;
}

Results empty(const Call& call) { return {make_sequence(call, {})}; }

Results construct(const Call& call) { return {make_sequence(call, call.inputs())}; }

Results length(const Call& call) {
  return {make::size(call.builder(), std::ssize(sequence_input(call)))};
}

Results at(const Call& call) {
  const std::vector<Value>& items = sequence_input(call);
  expect(static_cast<bool>(call.optional_input(1)), "the position is missing");
  return {
      call.builder().capture(items[position(call, 1, std::ssize(items), std::ssize(items) - 1)])};
}

Results insert(const Call& call) {
  std::vector<Value> items = sequence_input(call);
  items.insert(items.begin() + position(call, 2, std::ssize(items), std::ssize(items)),
               call.input(1));
  return {make_sequence(call, std::move(items))};
}

Results erase(const Call& call) {
  std::vector<Value> items = sequence_input(call);
  items.erase(items.begin() + position(call, 1, std::ssize(items), std::ssize(items) - 1));
  return {make_sequence(call, std::move(items))};
}

Shape piece_sizes(const Call& call, const Size& whole) {
  const Value given = call.optional_input(1);
  if (given && given.rank() > 0) return call.sizes(1, "the pieces' sizes");
  const Size piece = given ? call.sizes(1, "the pieces' size")[0] : 1;
  call.builder().require_at_most(1, piece, "the pieces' size must be positive");
  const int64_t count = call.builder().constant_size(ceil_div(whole, piece), "a sequence's length");
  call.scope().spend(count);
  Shape sizes(static_cast<size_t>(count), piece);
  if (count > 0) sizes.back() = whole - piece * (count - 1);
  return sizes;
}

Results split_to_sequence(const Call& call) {
  const Value x = call.input(0, 1);
  const int axis = call.axis(x.rank(), 0);
  const bool drop_axis = !call.optional_input(1) && !call.flag("keepdims", true);
  const Shape sizes = piece_sizes(call, x.size(axis));
  std::vector<Value> items = split_along(x, axis, sizes);
  for (Value& item : items) {
    if (drop_axis) item = make::squeeze(item, {axis});
  }
  return {make_sequence(call, std::move(items))};
}

Results concat_from_sequence(const Call& call) {
  const int64_t axis = call.integer("axis");
  std::vector<Value> items = sequence_input(call);
  for (Value& item : items) {
    item = call.builder().capture(item);
    if (call.flag("new_axis")) item = make::unsqueeze(item, {axis});
  }
  return {make::concat(items, axis)};
}

constexpr Operator kSequenceOperators[] = {
    {"ConcatFromSequence", concat_from_sequence, 1, "axis new_axis"},
    {"SequenceAt", at, 2},
    {"SequenceConstruct", construct, kAnyNumber},
    {"SequenceEmpty", empty, 0, "dtype=TYPE"},
    {"SequenceErase", erase, 2},
    {"SequenceInsert", insert, 3},
    {"SequenceLength", length, 1},
    {"SplitToSequence", split_to_sequence, 2, "axis keepdims"},
};

}  // namespace

const std::vector<Value>* items_of(Value value) {
  if (!value) return nullptr;
  const Constant* constant = value.builder().graph()[value.id()].constant.get();
  if (constant == nullptr || !constant->is_placeholder()) return nullptr;
  return &static_cast<const Placeholder*>(constant)->items();
}

std::span<const Operator> sequence_operators() { return kSequenceOperators; }

}  // namespace twite::onnx
