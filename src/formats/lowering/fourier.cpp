#include "formats/lowering/fourier.h"

#include <array>
#include <bit>
#include <cmath>
#include <numbers>

#include "formats/lowering/expect.h"
#include "graph/make.h"

namespace twite::lowering {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;
constexpr int64_t kShortestInStages = 64;      // One product is as quick for a shorter transform.
constexpr int64_t kLongestSpectrum = 1 << 16;  // Whose tables take 70 MB.

// A transform of length coarse * fine, where sample n is a * fine + b. The first stage sums over a,
// and gives one result for each remainder of a bin by `coarse`. The second sums over b. Those of a
// real signal mirror one another, so half of the remainders are enough.
struct Stages {
  int64_t coarse;
  int64_t fine;

  int64_t length() const { return coarse * fine; }
  int64_t remainders() const { return coarse / 2 + 1; }
};

std::array<float, 2> root_of_unity(int64_t power, int64_t period) {
  const double angle = -kTurn * static_cast<double>(power % period) / static_cast<double>(period);
  return {static_cast<float>(std::cos(angle)), static_cast<float>(std::sin(angle))};
}

// [(remainder, part), a]
Tensor first_stage(const Stages& stages) {
  Tensor table(DType::kF32, {stages.remainders() * 2, stages.coarse});
  auto* entry = table.as<float>();
  for (int64_t row = 0; row < stages.remainders() * 2; ++row) {
    for (int64_t a = 0; a < stages.coarse; ++a) {
      *entry++ = root_of_unity(a * (row / 2), stages.coarse)[row % 2];
    }
  }
  return table;
}

// [remainder, (quotient, part), (part, b)]. A bin beyond the middle is conjugated, which makes it
// its mirror image.
Tensor second_stage(const Stages& stages) {
  const int64_t fine = stages.fine;
  Tensor table(DType::kF32, {stages.remainders(), fine * 2, fine * 2});
  auto* rows = table.as<float>();
  for (int64_t index = 0; index < stages.remainders() * fine; ++index, rows += fine * 4) {
    const int64_t bin = index % fine * stages.coarse + index / fine;
    const float sign = bin * 2 > stages.length() ? -1 : 1;
    for (int64_t b = 0; b < fine; ++b) {
      const auto [cos, sin] = root_of_unity(b * bin, stages.length());
      rows[b] = cos;
      rows[fine + b] = -sin;
      rows[fine * 2 + b] = sign * sin;
      rows[fine * 3 + b] = sign * cos;
    }
  }
  return table;
}

// Where each bin is among the second stage's (remainder, quotient).
Tensor places_of_bins(const Stages& stages) {
  Tensor places(DType::kI64, {stages.length() / 2 + 1});
  for (int64_t bin = 0; bin < places.count(); ++bin) {
    const int64_t made = bin % stages.coarse < stages.remainders() ? bin : stages.length() - bin;
    places.as<int64_t>()[bin] = made % stages.coarse * stages.fine + made / stages.coarse;
  }
  return places;
}

}  // namespace

Value fourier_sums(Value x, const Size& period, const Size& bins, double sign) {
  Builder& builder = x.builder();
  const int64_t parts = builder.constant_size(x.size(-1), "whether a signal is complex");
  expect(parts == 1 || parts == 2, "a signal's last axis must have size 1 or 2, not ", parts);
  const Size samples = x.size(-2);
  const Value steps = make::reshape(make::iota(builder, samples), {samples, 1, 1, 1}) *
                      make::reshape(make::iota(builder, bins), {bins, 1});
  const Value cycle = make::size(builder, period);
  const Value angles = make::cast(make::binary(BinaryFn::kMod, steps, cycle), DType::kF64) /
                       make::cast(cycle, DType::kF64) * (sign * kTurn);
  const Value cos = make::map(angles, UnaryFn::kCos);
  const Value sin = make::map(angles, UnaryFn::kSin);
  Value table = make::concat(std::array{cos, sin}, 3);
  if (parts == 2) {
    table = make::concat(std::array{table, make::concat(std::array{sin * -1, cos}, 3)}, 1);
  }

  Shape shape = x.shape();
  shape.resize(shape.size() - 2);
  const Value sums =
      make::matmul(make::reshape(x, {product(shape), samples * parts}),
                   make::reshape(make::cast(table, x.dtype()), {samples * parts, bins * 2}));
  shape.insert(shape.end(), {bins, 2});
  return make::reshape(sums, shape);
}

// The signals lie along the last axis in both stages, so that nothing is moved between them.
Value real_spectrum(Value x, int64_t length) {
  expect(length > 0 && std::has_single_bit(static_cast<uint64_t>(length)),
         "the transform's length is ", length, ", but must be a power of two");
  if (length > kLongestSpectrum) {
    fail(Code::kUnsupported, "the transform's length is ", length, ", and the most is ",
         kLongestSpectrum);
  }
  const int64_t bins = length / 2 + 1;
  if (length < kShortestInStages) return fourier_sums(make::unsqueeze(x, {-1}), length, bins, -1);

  Builder& builder = x.builder();
  const int64_t fine = int64_t{1} << ((std::countr_zero(static_cast<uint64_t>(length)) - 1) / 2);
  const Stages stages{length / fine, fine};
  Shape shape = x.shape();
  shape.pop_back();
  const Size signals = product(shape);
  const auto table = [&](Tensor entries) {
    return make::cast(make::constant(builder, std::move(entries)), x.dtype());
  };
  Value y = make::transpose(make::reshape(x, {signals, length}), {1, 0});
  y = make::matmul(table(first_stage(stages)), make::reshape(y, {stages.coarse, signals * fine}));
  y = make::matmul(table(second_stage(stages)),
                   make::reshape(y, {stages.remainders(), fine * 2, signals}));
  y = make::gather(make::reshape(y, {stages.remainders() * fine, signals * 2}),
                   make::constant(builder, places_of_bins(stages)), 0);
  shape.insert(shape.end(), {bins, 2});
  return make::reshape(make::transpose(make::reshape(y, {bins * 2, signals}), {1, 0}), shape);
}

}  // namespace twite::lowering
