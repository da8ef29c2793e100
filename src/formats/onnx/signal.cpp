// Fourier transforms, their windows and the mel scale.
#include <array>
#include <numbers>

#include "formats/lowering/formulas.h"
#include "formats/lowering/fourier.h"
#include "formats/onnx/call.h"

namespace twite::onnx {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

Size one_size(const Call& call, size_t index, const char* what) {
  const Shape sizes = call.sizes(index, what);
  expect(sizes.size() == 1, what, " must be one number, not ", sizes.size());
  call.builder().require_at_most(1, sizes[0], "a length or a step must be positive");
  return sizes[0];
}

Value as_double(Value x) { return make::cast(x, DType::kF64); }

// ---- Transforms

// Each bin of a one-sided spectrum but the first, and the middle one, stands for its mirror too.
Value with_mirror_images(Value spectrum, const Size& period) {
  Builder& builder = spectrum.builder();
  const Value doubled = make::iota(builder, spectrum.size(-2)) * 2;
  const Value alone = make::binary(
      BinaryFn::kEqual, make::binary(BinaryFn::kMod, doubled, make::size(builder, period)),
      make::size(builder, 0));
  return make::select(make::unsqueeze(alone, {1}), spectrum, spectrum * 2);
}

// In float64: a direct sum loses more to rounding than a fast transform, which is what is expected.
Results dft(const Call& call) {
  const Value input = call.input(0, 2);
  const int64_t given = call.optional_input(2) ? call.known_int(2, "the axis")
                                               : call.integer("axis", call.opset() < 20 ? 1 : -2);
  const int axis = make::axis_in(given, input.rank());
  expect(axis != input.rank() - 1, "its axis is that of the real and imaginary parts");
  const bool inverse = call.flag("inverse");
  const bool onesided = call.flag("onesided");
  Value x = make::move_axis(as_double(input), axis, -2);
  const bool to_real = inverse && onesided;
  Size period = to_real ? (x.size(-2) - 1) * 2 : x.size(-2);
  if (call.optional_input(1)) period = one_size(call, 1, "dft_length");
  call.builder().require_at_most(1, period, "the transform's length must be positive");
  const Size half = floor_div(period, 2) + 1;

  x = make::slice(x, -2, 0, min(x.size(-2), to_real ? half : period));
  if (to_real) x = with_mirror_images(x, period);
  Value y = fourier_sums(x, period, onesided && !inverse ? half : period, inverse ? 1 : -1);
  if (to_real) y = make::slice(y, -1, 0, 1);
  if (inverse) y = y / as_double(make::size(call.builder(), period));
  return {make::cast(make::move_axis(y, -2, axis), input.dtype())};
}

Results stft(const Call& call) {
  Builder& builder = call.builder();
  const Value input = call.input(0, 2, 3);
  const Value signal = widened(input.rank() == 2 ? make::unsqueeze(input, {2}) : input);
  const Size step = one_size(call, 1, "frame_step");
  const Value window = call.optional_input(2) ? call.input(2, 1, 1) : Value();
  Size period = window ? window.size(0) : signal.size(1);
  if (call.optional_input(3)) period = one_size(call, 3, "frame_length");
  builder.require_at_most(period, signal.size(1), "the signal is shorter than a frame");

  const Size count = floor_div(signal.size(1) - period, step) + 1;
  const Value starts = make::iota(builder, count) * make::size(builder, step);
  Value frames =
      make::gather(signal, make::unsqueeze(starts, {1}) + make::iota(builder, period), 1);
  if (window) {
    builder.require_equal(window.size(0), period, "the window is not as long as a frame");
    frames = frames * make::unsqueeze(widened(window), {1});
  }
  const Size bins = call.flag("onesided", true) ? floor_div(period, 2) + 1 : period;
  return {make::cast(fourier_sums(frames, period, bins, -1), input.dtype())};
}

// ---- Windows

Results cosine_window(const Call& call, double level, double first, double second = 0) {
  Builder& builder = call.builder();
  const Size size = one_size(call, 0, "the size");
  const Value period = make::size(builder, call.flag("periodic", true) ? size : size - 1);
  const Value angles = as_double(make::iota(builder, size)) / as_double(period) * kTurn;
  const Value window = make::map(angles, UnaryFn::kCos) * -first +
                       make::map(angles * 2, UnaryFn::kCos) * second + level;
  return {make::cast(window, call.dtype("output_datatype", DType::kF32))};
}

Results hann_window(const Call& call) { return cosine_window(call, 0.5, 0.5); }

Results blackman_window(const Call& call) { return cosine_window(call, 0.42, 0.5, 0.08); }

Results hamming_window(const Call& call) {
  const bool old = call.opset() < 29;
  return cosine_window(call, call.real("alpha", old ? 25.0F / 46 : 0.54F),
                       call.real("beta", old ? 21.0F / 46 : 0.46F));
}

// Triangles whose corners are whole bins, evenly spaced on the mel scale.
Results mel_weight_matrix(const Call& call) {
  constexpr double kKneeHertz = 700;
  Builder& builder = call.builder();
  const Size bands = one_size(call, 0, "num_mel_bins");
  const Size period = one_size(call, 1, "dft_length");
  const auto number = [&](const Size& size) { return as_double(make::size(builder, size)); };
  const auto pitch = [&](size_t index) {
    return make::map(as_double(call.scalar_input(index)) / kKneeHertz, UnaryFn::kLog1p);
  };
  const Value pitches =
      as_double(make::iota(builder, bands + 2)) * ((pitch(4) - pitch(3)) / number(bands + 2)) +
      pitch(3);
  const Value hertz = make::map(pitches, UnaryFn::kExpm1) * kKneeHertz;
  const Value corners =
      make::map(hertz * number(period + 1) / as_double(call.scalar_input(2)), UnaryFn::kFloor);
  const Value low = make::slice(corners, 0, 0, bands);
  const Value peak = make::slice(corners, 0, 1, bands);
  const Value high = make::slice(corners, 0, 2, bands);

  const Value bins = make::unsqueeze(as_double(make::iota(builder, floor_div(period, 2) + 1)), {1});
  const Value slope = make::select(make::binary(BinaryFn::kLess, bins, peak),
                                   (bins - low) / (peak - low), (high - bins) / (high - peak));
  const Value weights = make::select(make::binary(BinaryFn::kEqual, bins, peak), number(1),
                                     make::binary(BinaryFn::kMax, slope, number(0)));
  return {make::cast(weights, call.dtype("output_datatype", DType::kF32))};
}

constexpr Operator kSignalOperators[] = {
    {"BlackmanWindow", blackman_window, 1, "output_datatype=TYPE periodic"},
    {"DFT", dft, 3, "axis inverse onesided"},
    {"HammingWindow", hamming_window, 1, "alpha beta output_datatype=TYPE periodic"},
    {"HannWindow", hann_window, 1, "output_datatype=TYPE periodic"},
    {"MelWeightMatrix", mel_weight_matrix, 5, "output_datatype=TYPE"},
    {"STFT", stft, 4, "onesided"},
};

}  // namespace

std::span<const Operator> signal_operators() { return kSignalOperators; }

}  // namespace twite::onnx
