#include "quantize/quantizer.h"

#include <bit>

#include "capi/settings.h"

using namespace twite;
using namespace twite::capi;

struct twite_quantizer_options {
  quantize::Options chosen;
};

struct twite_quantizer {
  twite_quantizer(const ModelSource& source, const quantize::Options& options,
                  const CancelToken* token)
      : quantizer(source, options, token) {
    for (const quantize::Layer& layer : quantizer.layers()) {
      layers.add(
          {layer.name.c_str(), layer.op, quantize::kMethodNames[static_cast<size_t>(layer.method)],
           static_cast<twite_dtype>(layer.dtype), static_cast<uint64_t>(layer.weights->count())});
    }
  }

  quantize::Quantizer quantizer;
  Table<twite_quantizer_layer> layers;
};

namespace {

static_assert(static_cast<int>(quantize::Mode::kInt8Weights) == TWITE_QUANTIZER_MODE_INT8_WEIGHTS);
static_assert(static_cast<int>(quantize::RangeMethod::kMinMax) == TWITE_RANGE_METHOD_MINMAX);

// It checks a copy, so that a value that is refused changes nothing.
twite_status set_for_quantizer(twite_quantizer_options* options,
                               FunctionRef<void(quantize::Options&)> set) {
  return guard([&] {
    quantize::Options chosen = need(options, "options").chosen;
    set(chosen);
    check(chosen);
    options->chosen = std::move(chosen);
  });
}

}  // namespace

twite_status twite_quantizer_mode_from_name(const char* name, twite_quantizer_mode* mode) {
  return guard([&] {
    result(mode, "mode");
    *mode = place_of(name, quantize::kModeNames, "mode");
  });
}

twite_status twite_range_method_from_name(const char* name, twite_range_method* method) {
  return guard([&] {
    result(method, "method");
    *method = place_of(name, quantize::kRangeMethodNames, "method for ranges");
  });
}

twite_status twite_quantizer_options_create(twite_quantizer_options** options) {
  return create(options, "options");
}

void twite_quantizer_options_destroy(twite_quantizer_options* options) { delete options; }

twite_status twite_quantizer_options_set_mode(twite_quantizer_options* options,
                                              twite_quantizer_mode mode) {
  return set_for_quantizer(options, [&](auto& chosen) {
    chosen.mode = checked_enum<quantize::Mode>(mode, quantize::kModeNames, "mode");
  });
}

twite_status twite_quantizer_options_set_block_size(twite_quantizer_options* options,
                                                    int64_t size) {
  return set_for_quantizer(options, [&](auto& chosen) {
    if (size < quantize::Options::kLeastBlock || size > quantize::Options::kLargestBlock ||
        !std::has_single_bit(static_cast<uint64_t>(size))) {
      fail(Code::kInvalidArgument, "the block size must be 16, 32, 64, 128 or 256, but got ", size);
    }
    chosen.block_size = size;
  });
}

twite_status twite_quantizer_options_set_ranges(twite_quantizer_options* options,
                                                twite_range_method method) {
  return set_for_quantizer(options, [&](auto& chosen) {
    chosen.ranges = checked_enum<quantize::RangeMethod>(method, quantize::kRangeMethodNames,
                                                        "method for ranges");
  });
}

twite_status twite_quantizer_options_set_reduce_range(twite_quantizer_options* options,
                                                      int32_t reduce) {
  return set_for_quantizer(options, [&](auto& chosen) { chosen.reduce_range = reduce != 0; });
}

twite_status twite_quantizer_options_exclude(twite_quantizer_options* options,
                                             const char* pattern) {
  return set_for_quantizer(
      options, [&](auto& chosen) { chosen.excluded.emplace_back(need_text(pattern, "pattern")); });
}

twite_status twite_quantizer_create(const twite_model* model,
                                    const twite_quantizer_options* options,
                                    const twite_cancel_token* token, twite_quantizer** quantizer) {
  return guard([&] {
    result(quantizer, "quantizer");
    const auto open = need(model, "model").keep_open();
    const ModelSource& source = model->model.source();
    const quantize::Options chosen = options == nullptr ? quantize::Options() : options->chosen;
    in_context(
        [&] { return source.name; },
        [&] {
          *quantizer =
              std::make_unique<twite_quantizer>(source, chosen, token_inside(token)).release();
        });
  });
}

void twite_quantizer_destroy(twite_quantizer* quantizer) { delete quantizer; }

twite_status twite_quantizer_get_layers(const twite_quantizer* quantizer,
                                        const twite_quantizer_layer* const** layers,
                                        size_t* count) {
  return guard([&] {
    result(layers, "layers");
    result(count, "count");
    *layers = need(quantizer, "quantizer").layers.pointers.data();
    *count = quantizer->layers.pointers.size();
  });
}

twite_status twite_quantizer_calibrate(twite_quantizer* quantizer, const twite_tensors* inputs,
                                       const twite_cancel_token* token) {
  return guard([&] {
    need(quantizer, "quantizer")
        .quantizer.calibrate(need(inputs, "inputs").list, token_inside(token));
  });
}

twite_status twite_quantizer_export(const twite_quantizer* quantizer, const char* path,
                                    const twite_cancel_token* token) {
  return guard([&] {
    need(quantizer, "quantizer")
        .quantizer.export_onnx(std::string(need_text(path, "path")), token_inside(token));
  });
}
