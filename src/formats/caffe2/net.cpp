#include "formats/caffe2/net.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/hash.h"
#include "base/limits.h"
#include "formats/lowering/expect.h"
#include "formats/protobuf.h"

namespace twite::caffe2 {
namespace {

using protobuf::Extent;
using protobuf::Message;
using protobuf::Stream;
using protobuf::WireType;

constexpr uint8_t kFloatTag = 5 << 3 | 5;  // Of each element of Argument.floats.
constexpr size_t kTaggedBytes = 1 + sizeof(float);
constexpr uint64_t kLeastStoredBytes = 1024;

// Caffe2 does not pack its lists, so each float of a weight follows a tag of its own.
class TaggedFloats final : public Constant {
 public:
  TaggedFloats(SourcePtr source, const Extent& run)
      : Constant(DType::kF32, {static_cast<int64_t>(run.size / kTaggedBytes)},
                 hash_combine(hash_combine(kFloatTag, std::bit_cast<uintptr_t>(source.get())),
                              run.offset)),
        source_(std::move(source)),
        offset_(run.offset) {}

  void read(int64_t first, int64_t count, void* target) const override {
    constexpr int64_t kPiece = int64_t{1} << 13;
    const Buffer piece(static_cast<size_t>(std::min(count, kPiece)) * kTaggedBytes);
    auto* next = static_cast<std::byte*>(target);
    for (int64_t done = 0; done < count; done += kPiece) {
      const size_t bytes = static_cast<size_t>(std::min(kPiece, count - done)) * kTaggedBytes;
      const uint64_t start = offset_ + static_cast<uint64_t>(first + done) * kTaggedBytes;
      std::byte* const tagged = piece.data();
      source_->read(start, tagged, bytes);
      for (size_t i = 0; i < bytes; i += kTaggedBytes, next += sizeof(float)) {
        if (tagged[i] != std::byte{kFloatTag}) {
          fail(Code::kInvalidModel, source_->description(), " is damaged at byte ", start + i,
               ", in a weight; copy or export it again");
        }
        std::memcpy(next, tagged + i + 1, sizeof(float));
      }
    }
  }

 private:
  SourcePtr source_;
  uint64_t offset_;
};

ConstantPtr stored_row(const Stream& stream, const Extent& extent, DType dtype) {
  const auto count = static_cast<int64_t>(extent.size / byte_size(dtype, 1));
  return stored_constant(stream.source(), extent.offset, dtype, {count});
}

// Null unless the floats begin with the current field and fill the argument, which ends at `end`.
ConstantPtr stored_floats(Stream& stream, const Message& message, uint64_t end) {
  const Extent& first = message.payload();
  const Extent run{first.offset - 1, end - first.offset + 1};
  if (run.size < kLeastStoredBytes) return nullptr;
  if (message.wire_type() == WireType::kBytes) {
    const bool is_all = first.offset + first.size == end && first.size % sizeof(float) == 0;
    return is_all ? stored_row(stream, first, DType::kF32) : nullptr;
  }
  if (run.size % kTaggedBytes != 0 || stream.byte_at(run.offset) != kFloatTag ||
      stream.byte_at(end - kTaggedBytes) != kFloatTag) {
    return nullptr;
  }
  return std::make_shared<TaggedFloats>(stream.source(), run);
}

// NOLINTBEGIN(misc-no-recursion): protobuf::Message limits the nesting.
void read_net(Stream& stream, Message message, Net& net);

void read_argument(Stream& stream, const Message& holder, Argument& argument) {
  enum : uint8_t { kName = 1, kFloat, kInt, kText, kFloats, kInts, kTexts, kNet };
  const Extent whole = holder.bytes();
  for (Message message = holder.message(); message.next();) {
    const uint32_t field = message.field();
    const bool is_weight = argument.name == "values" && !argument.stored;
    if (field == kName) {
      argument.name = message.text();
    } else if (field == kFloat || field == kFloats) {
      if (is_weight && argument.floats.empty()) {
        argument.stored = stored_floats(stream, message, whole.offset + whole.size);
        if (argument.stored) return;
      }
      message.append_to(argument.floats);
    } else if (field == kInt || field == kInts) {
      message.append_to(argument.ints);
    } else if ((field == kText || field == kTexts) && is_weight) {
      argument.stored = stored_row(stream, message.bytes(), DType::kU8);
    } else if (field == kText || field == kTexts) {
      argument.texts.push_back(message.text());
    } else if (field == kNet) {
      argument.net = std::make_unique<Net>();
      read_net(stream, message.message(), *argument.net);
    }
  }
}

void read_op(Stream& stream, Message message, OpDef& op) {
  enum : uint8_t { kInput = 1, kOutput, kName, kType, kArgument, kEngine = 7 };
  while (message.next()) {
    const uint32_t field = message.field();
    if (field == kInput) op.inputs.push_back(message.text());
    if (field == kOutput) op.outputs.push_back(message.text());
    if (field == kName) op.name = message.text();
    if (field == kType) op.type = message.text();
    if (field == kEngine) op.engine = message.text();
    if (field == kArgument) read_argument(stream, message, op.arguments.emplace_back());
  }
  lowering::expect(!op.type.empty(), "the file is damaged: an operator has no type");
}

void read_net(Stream& stream, Message message, Net& net) {
  enum : uint8_t { kName = 1, kOp, kInput = 7, kOutput };
  while (message.next()) {
    const uint32_t field = message.field();
    if (field == kName) net.name = message.text();
    if (field == kOp) read_op(stream, message.message(), net.ops.emplace_back());
    require_within(LimitKind::kNodes, net.ops.size());
    if (field == kInput) net.inputs.push_back(message.text());
    if (field == kOutput) net.outputs.push_back(message.text());
  }
}
// NOLINTEND(misc-no-recursion)

void expect_kind(bool holds, std::string_view argument, const char* kind) {
  lowering::expect(holds, "argument ", argument, " must be ", kind);
}

// Never destroyed: another thread may be loading a model when the process exits.
const Argument& or_empty(const Argument* argument) {
  static const auto* const kEmpty = new Argument();
  return argument == nullptr ? *kEmpty : *argument;
}

}  // namespace

const Argument* OpDef::find(std::string_view argument) const {
  for (const Argument& each : arguments) {
    if (each.name == argument) return &each;
  }
  return nullptr;
}

int64_t OpDef::integer(std::string_view argument, int64_t otherwise) const {
  const Argument* found = find(argument);
  if (found == nullptr) return otherwise;
  expect_kind(found->ints.size() == 1, argument, "an integer");
  return found->ints[0];
}

float OpDef::real(std::string_view argument, float otherwise) const {
  const Argument* found = find(argument);
  if (found == nullptr) return otherwise;
  expect_kind(found->floats.size() + found->ints.size() == 1, argument, "a number");
  return found->ints.empty() ? found->floats[0] : static_cast<float>(found->ints[0]);
}

std::string_view OpDef::text(std::string_view argument, std::string_view otherwise) const {
  const Argument* found = find(argument);
  if (found == nullptr) return otherwise;
  expect_kind(found->texts.size() == 1, argument, "a text");
  return found->texts[0];
}

const std::vector<int64_t>& OpDef::integers(std::string_view argument) const {
  const Argument& found = or_empty(find(argument));
  expect_kind(found.floats.empty() && found.texts.empty(), argument, "a list of integers");
  return found.ints;
}

const std::vector<std::string>& OpDef::texts(std::string_view argument) const {
  return or_empty(find(argument)).texts;
}

Net parse_net(const SourcePtr& source, const Cancellation& cancellation) {
  require_within(LimitKind::kFileSize, source->size());
  Stream stream(source, cancellation);
  Net net;
  read_net(stream, Message(stream), net);
  return net;
}

}  // namespace twite::caffe2
