// Finding the first tensor where two models part. Part of <twite/twite.hpp>.
#ifndef TWITE_CPP_DIFF_HPP
#define TWITE_CPP_DIFF_HPP

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "../c/diff.h"
#include "benchmark.hpp"

namespace twite {
inline namespace v1 {

// Each field is that of a twite_diff_options function.
struct DiffOptions {
  std::vector<std::pair<std::string, std::vector<int64_t>>> shapes;
  uint64_t seed = 0;
  std::optional<double> tolerance;
  bool outputs_only = false;
  const CancelToken* cancel_token = nullptr;
};

// As twite_diff_tensor.
struct DiffTensor {
  std::string name, second_name, op, first_type, second_type;
  bool is_output = false, agrees = false, comparable = false, transposed = false;
  double max_error = 0, rms_error = 0, allowed_error = 0, magnitude = 0, step = 0;
  int64_t element_count = 0, differing_count = 0;
  std::string worst_index;
  double first_value = 0, second_value = 0;
};

// As twite_diff_info.
struct Diff {
  std::vector<DiffTensor> tensors;
  std::vector<BenchmarkInput> inputs;
  std::string first_backend, second_backend;
  std::vector<std::string> notes;

  // One of `tensors`, or null if they all agree.
  const DiffTensor* first_difference() const {
    for (const DiffTensor& tensor : tensors) {
      if (!tensor.agrees) return &tensor;
    }
    return nullptr;
  }
};

namespace detail {

inline Owned<twite_diff_options> make_options(const DiffOptions& options) {
  auto owned = create(twite_diff_options_create, twite_diff_options_destroy);
  twite_diff_options* made = owned.get();
  for (const auto& [name, shape] : options.shapes) {
    check(twite_diff_options_set_shape(made, c_string(name), shape.data(), shape.size()));
  }
  check(twite_diff_options_set_seed(made, options.seed));
  if (options.tolerance) check(twite_diff_options_set_tolerance(made, *options.tolerance));
  check(twite_diff_options_set_outputs_only(made, options.outputs_only ? 1 : 0));
  if (options.cancel_token) {
    check(twite_diff_options_set_cancel_token(made, options.cancel_token->handle()));
  }
  return owned;
}

}  // namespace detail

// See twite_diff_create.
inline Diff diff(const Model& first, const Model& second, const Tensors& inputs = {},
                 const DiffOptions& options = {}) {
  twite_diff* made = nullptr;
  detail::check(twite_diff_create(first.handle(), second.handle(), inputs.handle(),
                                  detail::make_options(options).get(), &made));
  const detail::Owned<twite_diff> owned(made, twite_diff_destroy);
  const twite_diff_info* info = nullptr;
  detail::check(twite_diff_get_info(made, &info));
  Diff copy{{},
            detail::copy_inputs(info->inputs, info->input_count),
            info->first_backend,
            info->second_backend,
            {info->notes, info->notes + info->note_count}};
  for (const twite_diff_tensor* each : Span(info->tensors, info->tensor_count)) {
    copy.tensors.push_back({each->name, each->second_name, each->op, each->first_type,
                            each->second_type, each->is_output != 0, each->agrees != 0,
                            each->comparable != 0, each->transposed != 0, each->max_error,
                            each->rms_error, each->allowed_error, each->magnitude, each->step,
                            each->element_count, each->differing_count, each->worst_index,
                            each->first_value, each->second_value});
  }
  return copy;
}

}  // namespace v1
}  // namespace twite

#endif  // TWITE_CPP_DIFF_HPP
