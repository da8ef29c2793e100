// The choices in converting a model to ONNX. Part of <twite/twite.hpp>.
#ifndef TWITE_CPP_EXPORT_HPP
#define TWITE_CPP_EXPORT_HPP

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "../c/export.h"
#include "tensors.hpp"

namespace twite {
inline namespace v1 {

// For Model::export_to. Each field is that of a twite_export_options function.
struct ExportOptions {
  std::vector<std::pair<std::string, std::vector<int64_t>>> shapes;
  const Tensors* constants = nullptr;
  bool keep_state = true;
  bool external_data = false;
  const CancelToken* cancel_token = nullptr;
};

namespace detail {

inline Owned<twite_export_options> make_options(const ExportOptions& options) {
  auto owned = create(twite_export_options_create, twite_export_options_destroy);
  twite_export_options* made = owned.get();
  for (const auto& [name, shape] : options.shapes) {
    check(twite_export_options_set_shape(made, c_string(name), shape.data(), shape.size()));
  }
  if (options.constants) {
    check(twite_export_options_set_constants(made, options.constants->handle()));
  }
  check(twite_export_options_set_keep_state(made, options.keep_state ? 1 : 0));
  check(twite_export_options_set_external_data(made, options.external_data ? 1 : 0));
  if (options.cancel_token) {
    check(twite_export_options_set_cancel_token(made, options.cancel_token->handle()));
  }
  return owned;
}

}  // namespace detail
}  // namespace v1
}  // namespace twite

#endif  // TWITE_CPP_EXPORT_HPP
