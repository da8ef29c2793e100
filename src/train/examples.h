// Data sets, and cutting batches out of them.
#pragma once

#include <span>
#include <vector>

#include "base/function_ref.h"
#include "runtime/tensor_view.h"
#include "train/example_axes.h"

namespace twite::train {

// Some positions of `whole` along `axis`, copied into `memory`.
TensorView gather_examples(const TensorView& whole, int axis, int64_t count,
                           FunctionRef<int64_t(int64_t)> position_of, Buffer& memory);

class Examples {
 public:
  // Fails with kInvalidInput if it is empty, or has another count of examples than those before.
  void add(const TensorView& tensor, int axis, const std::string& name);

  // Takes over memory that some of the tensors lie in.
  void keep(std::vector<Buffer> memory) { kept_ = std::move(memory); }

  int64_t count() const { return count_; }

  // One tensor for each that was added, valid until the next call.
  std::span<const TensorView> batch(std::span<const int64_t> examples);

 private:
  struct Column {
    TensorView whole;
    int axis = 0;
    Buffer memory;
  };

  std::vector<Column> columns_;
  std::vector<Buffer> kept_;
  std::vector<TensorView> batch_;
  int64_t count_ = 0;
  std::string counted_by_;
};

}  // namespace twite::train
