#include "sound.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <numbers>

#include "failure.h"
#include "text.h"

namespace twite::cli {
namespace {

constexpr double kLeastRate = 1000;
constexpr double kMostRate = 768'000;

struct Wave {
  size_t channels = 0;
  double rate = 0;
  size_t sample_bytes = 0;
  bool floats = false;
  std::string_view data;

  size_t frames() const { return data.size() / (channels * sample_bytes); }
};

uint64_t little_endian(std::string_view bytes, size_t offset, size_t count) {
  uint64_t value = 0;
  std::memcpy(&value, bytes.data() + offset, count);
  return value;
}

void read_wave_format(std::string_view chunk, Wave& wave) {
  constexpr uint64_t kIntegers = 1;
  constexpr uint64_t kFloats = 3;
  constexpr uint64_t kExtensible = 0xFFFE;  // The real code comes later.
  if (chunk.size() < 16) throw Failure("it is cut short, inside its WAV header");
  uint64_t code = little_endian(chunk, 0, 2);
  if (code == kExtensible && chunk.size() >= 26) code = little_endian(chunk, 24, 2);
  const auto bits = static_cast<size_t>(little_endian(chunk, 14, 2));
  wave.channels = static_cast<size_t>(little_endian(chunk, 2, 2));
  wave.rate = static_cast<double>(little_endian(chunk, 4, 4));
  wave.sample_bytes = (bits + 7) / 8;
  wave.floats = code == kFloats;
  if (wave.floats ? bits != 32 && bits != 64 : code != kIntegers || bits == 0 || bits > 32) {
    throw Failure("its sound is compressed, or not in plain samples: convert it to 16-bit PCM");
  }
  if (wave.channels == 0 || wave.rate < kLeastRate || wave.rate > kMostRate) {
    throw Failure(format("it is damaged: it has %zu channels at %g Hz", wave.channels, wave.rate));
  }
}

Wave parse_wave(std::string_view bytes) {
  Wave wave;
  for (std::string_view rest = bytes.substr(12); rest.size() >= 8;) {
    // A recorder that writes to a pipe cannot go back to fill in the size of its data.
    const auto size =
        static_cast<size_t>(std::min<uint64_t>(little_endian(rest, 4, 4), rest.size() - 8));
    if (rest.starts_with("fmt ")) read_wave_format(rest.substr(8, size), wave);
    if (rest.starts_with("data")) wave.data = rest.substr(8, size);
    rest.remove_prefix(std::min(8 + size + size % 2, rest.size()));
  }
  if (wave.channels == 0 || wave.frames() == 0) throw Failure("it is a WAV file with no sound");
  return wave;
}

double sample_at(const Wave& wave, size_t index) {
  const uint64_t bits = little_endian(wave.data, index * wave.sample_bytes, wave.sample_bytes);
  if (wave.floats) {
    return wave.sample_bytes == 8 ? std::bit_cast<double>(bits)
                                  : double{std::bit_cast<float>(static_cast<uint32_t>(bits))};
  }
  const double half = std::ldexp(1, static_cast<int>(8 * wave.sample_bytes) - 1);
  const auto value = static_cast<double>(bits);
  if (wave.sample_bytes == 1) return value / half - 1;  // Only these have no sign.
  return (value < half ? value : value - 2 * half) / half;
}

double mono_at(const Wave& wave, size_t frame) {
  double sum = 0;
  for (size_t i = 0; i < wave.channels; ++i) sum += sample_at(wave, frame * wave.channels + i);
  return sum / static_cast<double>(wave.channels);
}

// Through a sinc in a Hann window, which leaves out what the lower of the two rates cannot carry.
double resampled_at(const Wave& wave, size_t index, double rate) {
  constexpr double kCrossings = 16;
  const double centre = static_cast<double>(index) * wave.rate / rate;
  const double band = std::min(1.0, rate / wave.rate);
  const auto first = static_cast<size_t>(std::max(0.0, std::ceil(centre - kCrossings / band)));
  const size_t end = std::min(wave.frames(), static_cast<size_t>(centre + kCrossings / band) + 1);
  double sum = 0;
  for (size_t frame = first; frame < end; ++frame) {
    const double angle = std::numbers::pi * band * (static_cast<double>(frame) - centre);
    const double sinc = angle == 0 ? 1 : std::sin(angle) / angle;
    sum += mono_at(wave, frame) * band * sinc * (1 + std::cos(angle / kCrossings)) / 2;
  }
  return sum;
}

// The shape of `count` samples in the input: along its one long axis, or else its last free one.
std::vector<int64_t> waveform_shape(const Spec& input, size_t count) {
  std::vector<int64_t> shape = input.shape;
  const auto long_axes = std::ranges::count_if(shape, [](int64_t size) { return size > 1; });
  const auto last_free = std::find(shape.rbegin(), shape.rend(), -1);
  // A wave swings both ways. What cannot be negative is a spectrum.
  const int32_t least = input.dtype == DType::kInt8    ? INT8_MIN
                        : input.dtype == DType::kInt16 ? INT16_MIN
                                                       : 0;
  const bool swings =
      input.quantization ? input.quantization->zero_points[0] > least : is_float(input.dtype);
  if (long_axes > 1 || (long_axes == 0 && last_free == shape.rend()) || !swings) {
    throw Failure(
        "input " + quote(input.name) + " takes " + describe(input) +
        ", which is no waveform from -1 to 1: compute its features, and pass a .npy file");
  }
  if (long_axes == 0) *last_free = static_cast<int64_t>(count);
  std::ranges::replace(shape, -1, 1);
  return shape;
}

}  // namespace

bool is_wav(std::string_view bytes) {
  return bytes.size() >= 12 && bytes.starts_with("RIFF") && bytes.substr(8, 4) == "WAVE";
}

std::optional<double> find_sample_rate(const ModelInfo& model) {
  for (const auto& [key, value] : model.metadata) {
    const double rate = key.ends_with("sample_rate") ? std::strtod(value.c_str(), nullptr) : 0;
    if (rate >= kLeastRate && rate <= kMostRate) return rate;
  }
  return std::nullopt;
}

PreparedSound prepare_sound(std::string_view wav, const Spec& input, std::optional<double> rate) {
  const Wave wave = parse_wave(wav);
  const double wanted = rate.value_or(wave.rate);
  const double seconds = static_cast<double>(wave.frames()) / wave.rate;
  const auto count = static_cast<size_t>(std::max(std::round(seconds * wanted), 1.0));
  Array array{is_float(input.dtype) ? input.dtype : DType::kFloat32, waveform_shape(input, count)};
  const size_t length = element_count(array.shape);
  const size_t item = bits_of(array.dtype) / 8;
  array.bytes.resize(length * item);
  for (size_t i = 0; i < std::min(count, length); ++i) {
    const double sample = wanted == wave.rate ? mono_at(wave, i) : resampled_at(wave, i, wanted);
    store_element(array.dtype, sample, &array.bytes[i * item]);
  }

  std::vector<std::string> steps = {format("%.3g s WAV at %g Hz", seconds, wave.rate)};
  if (!rate) steps[0] += " (assumed to be the model's rate, which its file does not give)";
  if (wave.channels > 1) steps.push_back(format("%zu channels mixed", wave.channels));
  if (wanted != wave.rate) steps.push_back(format("resampled to %g Hz", wanted));
  if (count != length) {
    steps.push_back(format(count > length ? "cut to the first %.3g s" : "padded to %.3g s",
                           static_cast<double>(length) / wanted));
  }
  return {std::move(array), join(steps, ", ")};
}

}  // namespace twite::cli
