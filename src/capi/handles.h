// The handles that more than one part of the C interface looks into.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/cancel.h"
#include "capi/model_info.h"
#include "formats/data_files.h"
#include "runtime/model.h"
#include "runtime/options.h"
#include "runtime/report.h"
#include "runtime/tensor_list.h"
#include "train/turns.h"
#include "twite/twite.h"

struct twite_cancel_token {
  std::shared_ptr<twite::CancelToken> token = std::make_shared<twite::CancelToken>();
};

namespace twite::capi {
inline const CancelToken* token_inside(const twite_cancel_token* token) {
  return token == nullptr ? nullptr : token->token.get();
}
}  // namespace twite::capi

struct twite_options {
  twite::ModelOptions model;
  // These govern the load only.
  std::string name;
  std::string file;  // The path, or else the name.
  decltype(twite::DataFiles::resolver) resolver;
  std::shared_ptr<const twite::CancelToken> token;
};

struct twite_run_options {
  std::shared_ptr<const twite::CancelToken> token;
  twite_report* profile = nullptr;
  twite_state* state = nullptr;
};

struct twite_model {
  twite_model(const twite::SourcePtr& source, const twite_options& options)
      : model(source, {options.model.data_folder, options.resolver, options.file}, options.model,
              options.token.get()),
        info(model.description()) {}
  explicit twite_model(twite::ModelSource source, const twite::CancelToken* token = nullptr)
      : model(std::move(source), token), info(model.description()) {}
  ~twite_model() {
    model.begin_closing();
    readers.close();
  }

  // The model guards its own calls. Any other that works on it holds this, so that destroying
  // waits.
  twite::train::Turns::Visit keep_open() const { return twite::train::Turns::Visit(readers); }

  twite::Model model;
  twite::capi::ModelInfo info;
  twite::train::Turns readers;
};

struct twite_state {
  std::unique_ptr<twite::State> state;
  twite::capi::SpecTable specs;
};

struct twite_tensors {
  // Runs `body`, which may leave up to `most` entries in the list, and brings the views up to date
  // even if it fails.
  void change(size_t most, twite::FunctionRef<void()> body);

  twite::TensorList list;
  std::vector<twite_tensor> views;
  std::vector<twite_quantization> quantizations;  // Of some of the views.
};

struct twite_report {
  void fill(twite::Report content);
  // For the profile of a call that has taken effect, and so must not fail for want of memory.
  void fill_if_possible(twite::Report content);

  twite::Report report;
  std::string table;
  std::vector<twite_step> steps;
  std::vector<const twite_step*> step_pointers;
  twite_device device{};
  twite_report_info info = {.table = "", .backend = ""};
};
