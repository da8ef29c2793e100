// One call of an ATen operator as its lowering sees it. Arguments go by the names in the operator's
// row, and one that the file leaves out has the row's default. One of the wrong kind fails with
// kInvalidModel, and the walk puts the node's name before the message.
#pragma once

#include <initializer_list>

#include "formats/aten/argument.h"
#include "formats/aten/operators.h"
#include "formats/lowering/expect.h"
#include "graph/make.h"

namespace twite::aten {

using lowering::expect;
using Ints = std::vector<int64_t>;

// An argument as a file gives it. Without a name, it goes by its position.
struct Passed {
  std::string_view name;
  Argument argument;
};

// What a call needs from the walk that makes it.
struct Site {
  Builder* builder = nullptr;
  // The element type that the file records for each result, or kUnknown for one that it drops.
  std::vector<DType> results;
  std::function<Value()> random_key;
};

class Call {
 public:
  // Fails with kUnsupported for an argument that the row does not name.
  Call(const Operator& row, std::string_view name, std::vector<Passed> passed, Site site);

  Builder& builder() const { return *site_.builder; }
  // Which of the row's names was called, without an in-place underscore: "add.Scalar".
  std::string_view name() const { return name_; }

  // ---- Arguments as they are

  const Argument& operator[](std::string_view name) const;
  const Argument& operator[](size_t position) const;
  bool has(std::string_view name) const;  // Whether the row names it, and it is not None.
  bool is_tensor(std::string_view name) const { return (*this)[name].as<Value>() != nullptr; }
  Call with(std::string_view name, Argument argument) const;  // A copy, with one changed.

  // ---- Tensors

  Value self() const;  // The first argument, whatever its name.
  Value tensor(std::string_view name) const;
  Value tensor(std::string_view name, int least_rank, int most_rank = kMaxRank) const;
  Value optional_tensor(std::string_view name) const;       // Absent unless has(name).
  std::vector<Value> tensors(std::string_view name) const;  // A None among them is absent.

  // A tensor or a number, as a value of `dtype`. Exports pass numbers for tensors too.
  Value value(std::string_view name, DType dtype) const {
    return to_value(builder(), (*this)[name], dtype);
  }
  // result_type() of these arguments.
  DType promoted(std::initializer_list<std::string_view> names) const;

  // ---- Numbers and texts. All but size() and sizes() must be known now: they throw MissingFacts
  // if the inputs' sizes would tell. In place of a list, None is empty and an int is a list of one.

  Size size(std::string_view name) const;  // An int, which may be symbolic, and negative.
  Shape sizes(std::string_view name) const;
  int64_t integer(std::string_view name) const;
  Ints integers(std::string_view name) const;
  // A list of `count`, for which one int may stand, as in `int[2] stride`.
  Dims integers(std::string_view name, int count) const;
  double real(std::string_view name) const;  // A float, an int or a bool.
  float share(std::string_view name) const;  // A probability; 0 if it is absent.
  std::vector<double> reals(std::string_view name) const;
  bool flag(std::string_view name) const;                    // None is false.
  std::string_view text(std::string_view name) const;        // None is empty.
  DType dtype(std::string_view name, DType fallback) const;  // The fallback unless has(name).

  // From 0 to rank - 1. As in PyTorch, a tensor of rank 0 admits 0 and -1, and both give 0.
  int axis(std::string_view name, int rank) const;
  // Sorted, and empty for None, for [] and for rank 0.
  Dims axes(std::string_view name, int rank) const;

  // What the argument's text stands for. None is "".
  template <class T>
  T choice(std::string_view name, std::initializer_list<std::pair<const char*, T>> choices) const {
    const std::string_view chosen = text(name);
    for (const auto& [word, meaning] : choices) {
      if (chosen == word) return meaning;
    }
    fail(Code::kUnsupported, "argument ", name, " = ", quote(chosen));
  }

  // ---- Results. The walk casts each to the type that the file records, and checks its rank.

  size_t result_count() const { return site_.results.size(); }
  // Whether anything reads it. A lowering may leave out, or give as absent, one that is not wanted.
  bool wants(size_t result) const {
    return result < result_count() && site_.results[result] != DType::kUnknown;
  }
  // What the file records, for an operator whose type is PyTorch's default: arange, full, ones...
  DType result_dtype(size_t result = 0) const {
    return wants(result) ? site_.results[result] : DType::kF32;
  }

  // A key for op::Random that differs for each use and each run. Only for Effect::kRandom, and
  // for a dropout whose `train` is True.
  Value random_key() const { return site_.random_key(); }

 private:
  struct Bound {
    std::string_view name;
    Argument argument;
  };
  const Bound* find(std::string_view name) const;

  std::string_view name_;
  std::vector<Bound> arguments_;  // In the row's order.
  Site site_;
};

}  // namespace twite::aten
