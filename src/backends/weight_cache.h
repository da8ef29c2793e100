// The weights of one model, in the forms that its kernels hold them. Tied weights, and the variants
// of a model that were compiled for different inputs, find each form here and so share it.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "base/function_ref.h"
#include "base/memory.h"
#include "graph/constant.h"

namespace twite {

class WeightCache {
 public:
  // The buffer of `bytes` that `fill` makes from `constant`. `form` holds whatever else decides its
  // content; the empty one is the plain elements. An entry lasts as long as someone holds it.
  std::shared_ptr<const Buffer> get(const Constant& constant, const std::vector<int64_t>& form,
                                    size_t bytes, FunctionRef<void(std::byte*)> fill);

  // The constant's elements, as they are.
  std::shared_ptr<const Buffer> plain(const Constant& constant);

  // The size of all that is held.
  uint64_t bytes() const;

 private:
  mutable std::mutex mutex_;
  std::map<std::vector<int64_t>, std::weak_ptr<const Buffer>> entries_;
  size_t sweep_at_ = 0;
};

}  // namespace twite
