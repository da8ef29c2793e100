// One method of a program, as plain data. It is a list of instructions over a table of entries.
#pragma once

#include "base/limits.h"
#include "formats/aten/argument.h"
#include "formats/pte/kernels.h"
#include "formats/pte/storage.h"

namespace twite::pte {

// An index into Method::entries.
using Place = size_t;
inline constexpr Place kNowhere = SIZE_MAX;

// A tensor, a list of other entries, or else a literal, which an instruction may overwrite.
struct Entry {
  enum class Kind : uint8_t { kLiteral, kList, kTensor };
  enum class Sizes : uint8_t { kFixed, kBounded, kUnbounded };
  Kind kind = Kind::kLiteral;
  aten::Argument literal;
  std::vector<Place> items;  // kNowhere is a None.

  DType dtype = DType::kUnknown;  // Of a number too.
  Dims sizes;
  Sizes dynamism = Sizes::kFixed;  // Which axes may change, the file does not say.
  Dims order;                      // Of the axes in memory, from the outermost.
  std::string name;                // Most have none in the file.
  // Equal for tensors in the same memory, or with the same stored elements. Empty for the others.
  std::string address;
  bool is_planned = false;  // Whether it has memory that a run may write to.
  bool is_stored = false;
  bool requires_grad = false;
  ConstantPtr constant;  // With its axes as in memory. Null if its data file is missing.

  // What link() finds.
  Place base = kNowhere;  // The entry that it is a view of.
  bool is_state = false;
  bool is_written = false;
  size_t last_read = 0;  // The place of the instruction after it, or 0 if nothing reads it.
};

struct Instruction {
  enum class Kind : uint8_t { kNothing, kKernel, kDelegate, kMove, kJump };
  Kind kind = Kind::kNothing;
  size_t target = 0;  // A kernel, a delegate, or where a jump leads if its input is false.
  std::vector<Place> inputs;
  std::vector<Place> outputs;
  bool is_in_place = false;
  size_t loop_end = 0;  // If a loop begins here, the place after its jump back.
};

struct Delegate {
  std::string name;
  std::optional<xnnpack::Blob> blob;  // Absent for any other kind.
};

struct Method {
  std::string name;
  std::string input_tree;
  std::string output_tree;
  std::vector<Entry> entries;
  std::vector<Place> inputs;
  std::vector<Place> outputs;
  std::vector<Kernel> kernels;
  std::vector<Delegate> delegates;
  std::vector<Instruction> instructions;
  std::string missing_weights;  // The error, if any are missing.

  // The entry whose memory it is.
  Place owner(Place place) const {
    return entries[place].base == kNowhere ? place : entries[place].base;
  }
  const Kernel* kernel_of(const Instruction& instruction) const {
    return instruction.kind == Instruction::Kind::kKernel ? &kernels[instruction.target] : nullptr;
  }
};

// Limits what a small file can expand to, since a FlatBuffer may use one list many times.
class Allowance {
 public:
  // `kind` is the size of the structure while the file is read, and the nodes in an import.
  Allowance(Cancellation cancellation, LimitKind kind);
  void spend(uint64_t items);  // Of a list, each of eight bytes.
  const Cancellation& cancellation() const { return cancellation_; }

 private:
  Cancellation cancellation_;
  LimitKind kind_;
  uint64_t bytes_ = 0;
};

std::string name_of(const Table& method);
bool is_constant(const Table& method);  // Whether it takes nothing, and only returns what it holds.

// All places and targets in the result are valid.
Method read_method(const Table& table, Storage& storage, Allowance& allowance);

}  // namespace twite::pte
