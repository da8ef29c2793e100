// One of the two models that are compared.
#pragma once

#include "bench/seeded.h"
#include "convert/watched.h"
#include "runtime/model.h"

namespace twite::conversion {

class Side {
 public:
  // Fails for the backend `auto`, which would change under way.
  Side(ModelSource source, bool outputs_only, uint64_t seed);

  // Lets a state supply a decoder's caches, which start empty.
  void start_caches();

  const ModelSource& source() const { return source_; }
  std::span<const Spec> inputs() const;  // Those that a call passes.

  void run(const TensorList& inputs, const CancelToken* token);

  // These three tell of the latest run.
  std::vector<Watched> tensors;
  std::string backend;
  std::string fallback;

 private:
  ModelSource source_;
  bool outputs_only_;
  std::unique_ptr<Wiring> wiring_;
  TensorList results_;
};

}  // namespace twite::conversion
