#include "backends/cpu/int8_depthwise/packing.h"

#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>

#include "backends/cpu/work.h"

namespace twite::cpu {
namespace {

const DepthwiseForm& depthwise_form([[maybe_unused]] Isa isa, [[maybe_unused]] bool to_floats,
                                    [[maybe_unused]] bool nine_bits) {
#if defined(__x86_64__)
  if (isa == Isa::kAvx512Vnni) return kAvx512VnniDepthwise;
  if (isa == Isa::kAvx512) return kAvx512Depthwise;
  if (isa == Isa::kAvxVnni) return kAvxVnniDepthwise;
  return isa == Isa::kAvx2 ? kAvx2Depthwise : kSse2Depthwise;
#elif defined(__aarch64__)
  if (isa == Isa::kNeon || to_floats) return kNeonDepthwise;
  return nine_bits ? kDotProdWideDepthwise : kDotProdDepthwise;
#elif defined(__arm__)
  return kNeonDepthwise;
#else
  return kScalarDepthwise;
#endif
}

std::vector<int64_t> taps_of_terms(size_t group, int64_t taps, bool slides) {
  if (slides && group == 2) return {0, 1, 3, 4, 6, 7, 2, 5, 8, -1, -1, 2, 5, 8};
  if (slides && group == 4) return {0, 1, 2, -1, 3, 4, 5, -1, 6, 7, 8, -1};
  std::vector<int64_t> order(to_size(round_up(taps, static_cast<int64_t>(group))), -1);
  std::iota(order.begin(), order.begin() + static_cast<ptrdiff_t>(taps), 0);
  return order;
}

// What a channel's sum is multiplied by, and what is then added.
struct ChannelScaling {
  float scale;
  float offset;
  int32_t weight_zero;
};

// Writes one element of a block.
class BlockWriter {
 public:
  BlockWriter(const PackedDepthwise& packed, std::byte* block, size_t element)
      : form_(*packed.form),
        taps_(packed.taps),
        block_(block),
        element_(element),
        lane_(element / 4 % 2 * (form_.strip / 2) + element / 8 * 4 + element % 4) {}

  // `weights` are less their zero point. `staged_zero` is the input's, where bytes are staged.
  void write(std::span<const int32_t> weights, ChannelScaling scaling, int32_t staged_zero) const {
    // Two signed bytes add up to -255, but not to 255. With that weight, none is negative.
    const int32_t sign = form_.parts == 2 && std::ranges::max(weights) == 255 ? -1 : 1;
    put(0, static_cast<float>(sign) * scaling.scale);
    put(1, scaling.offset);
    if (form_.stages_bytes()) {
      put(2, -staged_zero * sign * std::accumulate(weights.begin(), weights.end(), 0));
    }
    for (size_t i = 0; i < taps_.size(); ++i) {
      const int32_t weight = taps_[i] < 0 ? 0 : sign * weights[to_size(taps_[i])];
      if (form_.group == 1) {
        copy((4 + i) * form_.strip * 2 + element_ * 2, static_cast<int16_t>(weight));
      } else if (form_.group == 2) {
        put(2 + i / 2, static_cast<int16_t>(weight), i % 2);
      } else {
        const int32_t first = std::clamp(weight, -128, 127);
        const size_t pair = 3 + i / 4 * form_.parts;
        put(pair, static_cast<int8_t>(first), i % 4);
        if (form_.parts == 2) put(pair + 1, static_cast<int8_t>(weight - first), i % 4);
      }
    }
  }

 private:
  template <class T>
  void copy(size_t offset, T value) const {
    std::memcpy(block_ + offset, &value, sizeof value);
  }
  // Into this element's four bytes of a pair of vectors.
  template <class T>
  void put(size_t pair, T value, size_t index = 0) const {
    copy((pair * form_.strip + lane_) * 4 + index * sizeof value, value);
  }

  const DepthwiseForm& form_;
  const std::vector<int64_t>& taps_;
  std::byte* block_;
  size_t element_;
  size_t lane_;
};

std::optional<std::vector<ChannelScaling>> channel_scalings(const QuantizedNode& node,
                                                            const Graph& graph, int64_t channels,
                                                            int64_t taps) {
  const Tensor scales = graph[node.operands[1].scale].constant->load();
  const Tensor zeros = graph[node.operands[1].zero_point].constant->load();
  const bool biased = epilogue_of(node.inner)->bias;
  const Tensor bias = biased ? real_values(graph, node.operands[2])->load() : Tensor();
  std::vector<ChannelScaling> scalings;
  for (int64_t c = 0; c < channels; ++c) {
    const int64_t entry = scales.count() == 1 ? 0 : c;
    double scale = scales.as<float>()[entry];
    double offset = biased ? bias.as<float>()[c] : 0;
    if (const std::optional<Grid>& grid = node.result.grid) {
      scale = scale * node.operands[0].grid->scale / grid->scale;
      offset = offset / grid->scale + (grid->zero_point - range_of(*grid, node.activation).low);
      // Beyond this, an offset saturates every result.
      const double reach = std::abs(scale) * 255 * 255 * static_cast<double>(taps) + 512;
      if (!(reach < 0x1p29) || std::isnan(offset)) return std::nullopt;
      offset = std::clamp(offset, -reach, reach);
    }
    scalings.push_back({static_cast<float>(scale), static_cast<float>(offset),
                        static_cast<int32_t>(load_int(zeros.dtype(), zeros.data(), entry))});
  }
  return scalings;
}

void fill_blocks(const PackedDepthwise& packed, const Tensor& weights,
                 const std::vector<ChannelScaling>& scalings, int32_t staged_zero, std::byte* to) {
  const auto strip = static_cast<int64_t>(packed.form->strip);
  const int64_t taps = weights.count() / packed.channels;
  std::vector<int32_t> centered(to_size(taps));
  for (int64_t block = 0; block < packed.blocks; ++block, to += packed.block_bytes) {
    const int64_t first =
        packed.flat ? block * strip : std::min(block * strip, packed.channels - strip);
    for (int64_t i = 0; i < strip; ++i) {
      const int64_t channel = (first + i) % packed.channels;
      const ChannelScaling& scaling = scalings[to_size(channel)];
      convert(weights.dtype(), weights.as<uint8_t>() + channel * taps, DType::kI32, centered.data(),
              taps);
      for (int32_t& weight : centered) weight -= scaling.weight_zero;
      BlockWriter(packed, to, to_size(i)).write(centered, scaling, staged_zero);
    }
  }
}

}  // namespace

std::optional<PackedDepthwise> pack_depthwise(const QuantizedNode& node, const Request& request) {
  const Window& window = std::get<op::Conv>(node.inner).window;
  const Constant& weights = *request.constant(1);
  const int64_t channels = weights.shape()[0];
  const int64_t taps = element_count(window.kernel);
  const auto scalings = channel_scalings(node, request.graph, channels, taps);
  if (!scalings) return std::nullopt;

  const auto middle = [](DType dtype) { return is_signed(dtype) ? 0 : 128; };
  const bool nine_bits = std::ranges::any_of(*scalings, [&](const ChannelScaling& scaling) {
    return scaling.weight_zero != middle(weights.dtype());
  });
  const std::optional<Grid>& result = node.result.grid;
  const DepthwiseForm& form = depthwise_form(request.isa, !result, nine_bits);
  const auto strip = static_cast<int64_t>(form.strip);

  PackedDepthwise packed{&form, channels};
  packed.slides =
      result && window.kernel == Dims{3, 3} && window.stride[0] <= 2 && window.dilation[0] == 1;
  // With more channels an overlapping last strip wastes little, and odd ones would need many
  // blocks.
  packed.flat =
      channels < strip || (channels < 4 * strip && channels % 8 == 0 && channels % strip != 0);
  packed.taps = taps_of_terms(form.group, taps, packed.slides);
  packed.block_bytes = form.stages_bytes() ? form.strip * (12 + packed.taps.size() * form.parts)
                                           : form.strip * (8 + packed.taps.size() * 2);
  packed.blocks = packed.flat ? std::lcm(channels, strip) / strip : ceil_div(channels, strip);
  int32_t staged_zero = 0;
  if (result) {
    const IntegerRange range = range_of(*result, node.activation);
    if (range.low > range.high) return std::nullopt;
    packed.range = ByteRange::between(range.low, range.high);
    staged_zero = node.operands[0].grid->zero_point - middle(node.operands[0].grid->dtype);
  }

  // The first entry tells this layout from those of other kernels.
  std::vector<int64_t> key{-0x6477, strip, static_cast<int64_t>(form.group), packed.slides ? 1 : 0,
                           staged_zero};
  for (const ChannelScaling& scaling : *scalings) {
    key.push_back(std::bit_cast<int64_t>(std::array{scaling.scale, scaling.offset}));
    if (nine_bits) key.push_back(scaling.weight_zero);
  }
  const size_t bytes =
      byte_size(DType::kU8, checked_mul(packed.blocks, static_cast<int64_t>(packed.block_bytes)));
  packed.buffer = request.context.weights.get(weights, key, bytes, [&](std::byte* to) {
    fill_blocks(packed, weights.load(), *scalings, staged_zero, to);
  });
  return packed;
}

}  // namespace twite::cpu
