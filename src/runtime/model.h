// A loaded model. It may be used from many threads at once: each call borrows a context of its own.
#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <vector>

#include "base/process.h"
#include "formats/model_file.h"
#include "runtime/options.h"
#include "runtime/report.h"
#include "runtime/state.h"
#include "runtime/tensor_list.h"
#include "runtime/variants.h"

namespace twite {

struct DataFiles;

// What a model is made from. Trainers, and models that are derived from it, share these.
struct ModelSource {
  std::string name;  // Stands for it in messages.
  std::shared_ptr<const ModelFile> file;
  ModelOptions options;
  std::shared_ptr<WeightCache> weights = std::make_shared<WeightCache>();
  uint64_t heads = 0;  // Each wraps the file once more.
};

class Model {
 public:
  // `token` may be null, and governs the load only. A failure names the source.
  Model(const SourcePtr& source, const ModelOptions& options, const CancelToken* token = nullptr);
  Model(const SourcePtr& source, const DataFiles& data_files, const ModelOptions& options,
        const CancelToken* token);
  explicit Model(ModelSource source, const CancelToken* token = nullptr);
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;
  ~Model();  // Cancels the calls that are running, and waits for them.

  // The first half of that, for an owner that has other work to wait for. Later runs fail too.
  void begin_closing() { closing_.cancel(); }

  // The file's, with the outputs' shapes as the import worked them out.
  const Description& description() const { return description_; }

  const ModelSource& source() const { return source_; }

  Report placement() const;

  // With `auto`, waits until it has chosen, if a call has given it something to choose by.
  void await_backend(const CancelToken* token = nullptr) const;

  // It holds the declared pairs, the caches and the model's own state, and may outlive the model.
  std::unique_ptr<State> new_state(std::span<const StatePair> declared = {}) const;

  // `token`, `profile` and `state` may be null. What the state holds is in neither list.
  void run(const TensorList& inputs, TensorList& outputs, const CancelToken* token = nullptr,
           Report* profile = nullptr, State* state = nullptr) const;

 private:
  struct Context;
  struct Mode;
  class Call;

  Variants& prepared(Mode& mode, const Cancellation& cancellation) const;
  void follow_fork() const;
  Mode& mode_of(const State& state) const;
  void execute(Mode& mode, Context& context, State& state, TensorList& outputs,
               const Cancellation& cancellation, Report* profile) const;

  const ModelSource source_;
  const int threads_;
  Description description_;
  CancelToken closing_;
  const BackendChoice backend_;
  const std::unique_ptr<Mode> plain_;  // With no pairs.
  mutable std::atomic<const Mode*> latest_;
  mutable std::atomic<int64_t> stateless_calls_{0};

  mutable std::mutex mutex_;
  mutable std::condition_variable call_ended_;
  mutable size_t calls_ = 0;
  mutable int forks_ = process::forks;
  mutable std::vector<std::unique_ptr<Mode>> paired_;
  mutable std::vector<std::unique_ptr<Context>> idle_;
};

}  // namespace twite
