// What a model carries from one call to the next: caches, recurrent state, changed buffers and the
// random stream.
//
// A call writes each next value into spare memory, which is a second buffer or, for a tensor that
// is only extended, the room after its end. Nothing counts until commit(), so a failed call leaves
// the state as it was.
#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/error.h"
#include "runtime/wiring.h"

namespace twite {

class State {
 public:
  // While it lives, others that would change the state fail with kInvalidArgument. With `changes`,
  // readers do too.
  class Use {
   public:
    Use(const State& state, bool changes);
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;
    ~Use();

   private:
    std::atomic<int>& users_;
    int weight_;
  };

  State(std::shared_ptr<const Wiring> wiring, WeightCache& weights, std::optional<uint64_t> seed);

  const Wiring& wiring() const { return *wiring_; }

  // Keeps the memory. The random stream starts as if there had been this many calls.
  void reset(int64_t calls = 0);

  // Copies the tensor of that name into the list, as the model's file lays it out.
  void read(std::string_view name, TensorList& tensors) const;

  // Copies all of the list in, or nothing. Fails with kInvalidInput if a tensor does not fit.
  void write(const TensorList& tensors);

  // ---- The parts of a call, in order, under a Use

  // Sets the graph's inputs that are the state's. `bound` is the caller's, from Signature::bind().
  void supply(std::span<const TensorView> bound, std::span<TensorView> inputs);

  // Changes them to the layout of a program, which has an outer axis for each pair.
  void lay_out(std::span<const int> outer_axes, std::span<TensorView> inputs);

  // The memory for a slot's next value. With `in_place` it begins with the present one, which may
  // have moved there.
  void* prepare(size_t slot, const TensorView& next, bool in_place);

  void commit();

  // The pairs' types, for a message about sizes that do not fit. May be empty.
  std::string describe_pairs() const;

 private:
  struct Cell {
    bool started = false;  // Until then, it stands for its initial value.
    Dims shape;            // As in the file.
    int outer = 0;         // The axis that is outermost in `held`.
    Buffer held;
    std::shared_ptr<const Buffer> initial;

    Buffer spare;
    Dims next_shape;  // As stored.
    bool next_in_place = false;
  };

  size_t find(std::string_view name, Code otherwise) const;
  Dims first_shape(const StateSlot& slot, std::span<const TensorView> bound) const;
  TensorView view(size_t slot) const;

  const std::shared_ptr<const Wiring> wiring_;
  const std::optional<uint64_t> seed_;
  std::vector<Cell> cells_;
  std::array<int64_t, 2> stream_{};  // The initial value of the random stream.
  bool caches_filled_ = false;       // The memory of the wiring's cache switch.
  mutable std::atomic<int> users_{0};
};

}  // namespace twite
