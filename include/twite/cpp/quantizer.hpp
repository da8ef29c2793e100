// Quantizing a float model. Part of <twite/twite.hpp>.
#ifndef TWITE_CPP_QUANTIZER_HPP
#define TWITE_CPP_QUANTIZER_HPP

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "../c/quantizer.h"
#include "model.hpp"

namespace twite {
inline namespace v1 {

enum class QuantizerMode : twite_quantizer_mode {
  kDynamic = TWITE_QUANTIZER_MODE_DYNAMIC,
  kStatic = TWITE_QUANTIZER_MODE_STATIC,
  kInt4 = TWITE_QUANTIZER_MODE_INT4,
  kInt8Weights = TWITE_QUANTIZER_MODE_INT8_WEIGHTS,
};

enum class RangeMethod : twite_range_method {
  kMse = TWITE_RANGE_METHOD_MSE,
  kMinMax = TWITE_RANGE_METHOD_MINMAX,
};

inline QuantizerMode quantizer_mode_from_name(const std::string& name) {
  twite_quantizer_mode mode = TWITE_QUANTIZER_MODE_DYNAMIC;
  detail::check(twite_quantizer_mode_from_name(detail::c_string(name), &mode));
  return static_cast<QuantizerMode>(mode);
}

inline RangeMethod range_method_from_name(const std::string& name) {
  twite_range_method method = TWITE_RANGE_METHOD_MSE;
  detail::check(twite_range_method_from_name(detail::c_string(name), &method));
  return static_cast<RangeMethod>(method);
}

// Each field is that of a twite_quantizer_options function.
struct QuantizerOptions {
  QuantizerMode mode = QuantizerMode::kDynamic;
  std::optional<int64_t> block_size;
  std::optional<RangeMethod> ranges;
  bool reduce_range = false;
  std::vector<std::string> exclude;
};

namespace detail {

inline Owned<twite_quantizer_options> make_options(const QuantizerOptions& options) {
  auto owned = create(twite_quantizer_options_create, twite_quantizer_options_destroy);
  twite_quantizer_options* made = owned.get();
  check(twite_quantizer_options_set_mode(made, static_cast<twite_quantizer_mode>(options.mode)));
  if (options.block_size) check(twite_quantizer_options_set_block_size(made, *options.block_size));
  if (options.ranges) {
    check(
        twite_quantizer_options_set_ranges(made, static_cast<twite_range_method>(*options.ranges)));
  }
  check(twite_quantizer_options_set_reduce_range(made, options.reduce_range ? 1 : 0));
  for (const std::string& pattern : options.exclude) {
    check(twite_quantizer_options_exclude(made, c_string(pattern)));
  }
  return owned;
}

}  // namespace detail

// See twite_quantizer_layer.
struct QuantizerLayer {
  std::string name, op, method;
  DType weight_dtype = DType::kUnknown;
  uint64_t weight_count = 0;
};

// Writes a float model as a quantized ONNX file. See twite_quantizer.
//
//   Quantizer quantizer(model, {QuantizerMode::kStatic});
//   for (const Tensors& example : examples) quantizer.calibrate(example);
//   quantizer.export_to("net.int8.onnx");
class Quantizer {
 public:
  explicit Quantizer(const Model& model, const QuantizerOptions& options = {},
                     const CancelToken* token = nullptr)
      : handle_(nullptr, twite_quantizer_destroy) {
    twite_quantizer* quantizer = nullptr;
    detail::check(twite_quantizer_create(model.handle(), detail::make_options(options).get(),
                                         handle_of(token), &quantizer));
    handle_.reset(quantizer);
  }

  std::vector<QuantizerLayer> layers() const {
    const twite_quantizer_layer* const* all = nullptr;
    size_t count = 0;
    detail::check(twite_quantizer_get_layers(handle(), &all, &count));
    std::vector<QuantizerLayer> copies;
    for (size_t i = 0; i < count; ++i) {
      const twite_quantizer_layer& layer = *all[i];
      copies.push_back({layer.name, layer.op, layer.method, static_cast<DType>(layer.weight_dtype),
                        layer.weight_count});
    }
    return copies;
  }

  void calibrate(const Tensors& inputs, const CancelToken* token = nullptr) {
    detail::check(twite_quantizer_calibrate(handle(), inputs.handle(), handle_of(token)));
  }

  void export_to(const std::string& path, const CancelToken* token = nullptr) const {
    detail::check(twite_quantizer_export(handle(), detail::c_string(path), handle_of(token)));
  }

  twite_quantizer* handle() const { return handle_.get(); }

 private:
  static const twite_cancel_token* handle_of(const CancelToken* token) {
    return token ? token->handle() : nullptr;
  }

  detail::Owned<twite_quantizer> handle_;
};

}  // namespace v1
}  // namespace twite

#endif  // TWITE_CPP_QUANTIZER_HPP
