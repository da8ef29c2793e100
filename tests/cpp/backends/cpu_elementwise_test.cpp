#include <cmath>
#include <limits>

#include "backends/cpu_fixture.h"

namespace twite::test {
namespace {

constexpr double kLargest = std::numeric_limits<float>::max();
// Anything below may be flushed to zero.
constexpr double kLeast = std::numeric_limits<float>::min();

// Where functions saturate, overflow, change their formula, or round a tie.
std::vector<double> special_values() {
  std::vector<double> values{kNan};
  for (const double x :
       {0.0,       1e-37,     1e-20,  1e-7, 0.49999997, 0.5,  0.99999994, 1.0,
        1.0000001, 1.5,       2.0,    2.5,  3.0,        6.0,  9.1,        17.0,
        20.0,      44.5,      80.0,   87.0, 88.5,       89.0, 104.0,      1e3,
        4194304.5, 8388609.0, 0x1p31, 1e10, 1e20,       1e37, kLargest,   double{kInfinity}}) {
    values.push_back(x);
    values.push_back(-x);
  }
  return values;
}

Tensor as_vector(const std::vector<double>& values) { return floats({std::ssize(values)}, values); }

// Of either sign, and evenly spread over the exponents.
Tensor any_magnitudes(Random& random, int count, double least_exponent, double most_exponent) {
  std::vector<double> values;
  for (int i = 0; i < count; ++i) {
    const double magnitude = std::exp2(random.real(least_exponent, most_exponent));
    values.push_back(random.chance(0.5) ? magnitude : -magnitude);
  }
  return as_vector(values);
}

Unary with_usual_parameters(UnaryFn fn) {
  if (fn == UnaryFn::kClamp || fn == UnaryFn::kInside) return {fn, 0, 6};
  if (fn == UnaryFn::kHardSigmoid || fn == UnaryFn::kHardSwish) return {fn, 1.0F / 6, 0.5F};
  return {fn, 0.3F, 0};
}

// 1e-6 is about eight units in the last place.
Comparison accuracy_of(UnaryFn fn) {
  switch (fn) {
    case UnaryFn::kAbs:
    case UnaryFn::kNeg:
    case UnaryFn::kSign:
    case UnaryFn::kFloor:
    case UnaryFn::kCeil:
    case UnaryFn::kRound:
    case UnaryFn::kClamp:
      return each_within(0, 0);
    // These hold a factor that cancels to 0, so their error is relative to 1 and to x.
    case UnaryFn::kHardSigmoid:
    case UnaryFn::kHardSwish:
    case UnaryFn::kGelu:
    case UnaryFn::kGeluTanh:
      return each_within(1e-6, 1e-6);
    // x times a sigmoid that is flushed to zero below -87.
    case UnaryFn::kSilu:
      return each_within(1e-6, 128 * kLeast);
    default:
      return each_within(1e-6, kLeast);
  }
}

// Each axis is the result's or 1.
Dims broadcast_from(Random& random, Dims shape) {
  const double chance = random.pick({0.0, 0.3, 0.6, 1.0});
  for (int64_t& size : shape) {
    if (random.chance(chance)) size = 1;
  }
  return shape;
}

// Its values stay near 1, and an error in one link is not magnified much by the next.
op::Chain any_chain(Random& random, int operands) {
  op::Chain chain;
  const auto links = static_cast<int>(random.pick({1, 2, 3, 5, op::Chain::kMaxLinks}));
  for (int i = 0; i < links; ++i) {
    const int last = operands + i - 1;
    const auto other = static_cast<int>(random.integer(0, last));
    if (i % 3 == 2 || random.chance(0.2)) {
      const UnaryFn fn = random.pick(
          {UnaryFn::kSigmoid, UnaryFn::kTanh, UnaryFn::kHardSigmoid, UnaryFn::kErf, UnaryFn::kSin});
      chain.links.push_back({with_usual_parameters(fn), last});
    } else {
      const BinaryFn fn = random.pick({BinaryFn::kAdd, BinaryFn::kSub, BinaryFn::kMul,
                                       BinaryFn::kMin, BinaryFn::kMax, BinaryFn::kPrelu});
      const bool swapped = random.chance(0.5);
      chain.links.push_back({fn, swapped ? other : last, swapped ? last : other});
    }
  }
  return chain;
}

template <class Fn>
std::vector<Fn> functions_of_floats() {
  std::vector<Fn> functions;
  for (int i = 0; i < static_cast<int>(Fn::kCount); ++i) {
    if (row_of(static_cast<Fn>(i)).on_floats != nullptr) functions.push_back(static_cast<Fn>(i));
  }
  return functions;
}

}  // namespace

TEST_P(Operators, MapOverWideRanges) {
  for (const UnaryFn fn : functions_of_floats<UnaryFn>()) {
    for (const Tensor& x :
         {random_.floats({1001}, -1, 1), random_.floats({1002}, -10, 10),
          random_.floats({503}, -110, 110), any_magnitudes(random_, 997, -120, 127)}) {
      check(op::Map{with_usual_parameters(fn)}, {x}, accuracy_of(fn));
    }
  }
}

TEST_P(Operators, MapOfSpecialValues) {
  const Tensor x = as_vector(special_values());
  for (const UnaryFn fn : functions_of_floats<UnaryFn>()) {
    check(op::Map{with_usual_parameters(fn)}, {x}, accuracy_of(fn));
  }
  for (const Unary clamp : {Unary{UnaryFn::kClamp, 0, kInfinity},
                            {UnaryFn::kClamp, -kInfinity, 1},
                            {UnaryFn::kClamp, 2, 1}}) {
    check(op::Map{clamp}, {x}, each_within(0, 0));
  }
  check(op::Map{{UnaryFn::kLeakyRelu, 2}}, {x}, each_within(0, 0));
  check(op::Map{{UnaryFn::kLeakyRelu, -1}}, {x}, each_within(0, 0));
}

TEST_P(Operators, MapOfEveryLength) {
  for (int64_t count = 0; count <= 70; ++count) {
    const UnaryFn fn = random_.pick({UnaryFn::kClamp, UnaryFn::kSigmoid, UnaryFn::kExp});
    check(op::Map{with_usual_parameters(fn)}, {random_.floats({count}, -8, 8)}, accuracy_of(fn));
  }
  check(op::Map{{UnaryFn::kTanh}}, {random_.floats({3, 50021})}, accuracy_of(UnaryFn::kTanh));
}

TEST_P(Operators, BinaryOfSpecialValues) {
  const std::vector<double> values{kNan, 0,    -0.0, 1,      -1,   0.5,       -2,
                                   3,    -7.5, 1e15, -1e-15, 3e37, kInfinity, -kInfinity};
  const auto count = std::ssize(values);
  for (const BinaryFn fn : functions_of_floats<BinaryFn>()) {
    check(op::Binary{fn}, {floats({count, 1}, values), floats({1, count}, values)},
          each_within(1e-6, kLeast));
  }
}

TEST_P(Operators, PowerOfAConstant) {
  const Tensor x = as_vector(special_values());
  for (const double exponent : {0.0, 1.0, 2.0, 3.0, 0.5, -1.0, -0.5, 1.7}) {
    check(op::Binary{BinaryFn::kPow}, {x, {floats({1}, {exponent}), true}},
          each_within(1e-6, kLeast));
  }
}

TEST_P(Operators, BinaryWithEveryBroadcast) {
  const Dims shape{3, 2, 19};
  const auto masked = [&](int mask) {
    return random_.floats(
        {mask & 1 ? 1 : shape[0], mask & 2 ? 1 : shape[1], mask & 4 ? 1 : shape[2]});
  };
  for (int masks = 0; masks < 64; ++masks) {
    check(op::Binary{BinaryFn::kSub}, {masked(masks % 8), masked(masks / 8)}, identical);
  }
}

TEST_P(Operators, BinaryOfAnyShape) {
  for (const BinaryFn fn : functions_of_floats<BinaryFn>()) {
    for (int rank = 0; rank < 6; ++rank) {
      const Dims shape = awkward_shape(rank);
      check(op::Binary{fn},
            {random_.floats(broadcast_from(random_, shape), -4, 4),
             {random_.floats(broadcast_from(random_, shape), -4, 4), random_.chance(0.3)}},
            each_within(1e-6, kLeast));
    }
  }
}

TEST_P(Operators, BinaryLargeEnoughToShare) {
  const Tensor x = random_.floats({2, 53, 37, 35});
  for (const Dims& other :
       {x.shape(), Dims{1, 1, 1, 35}, Dims{2, 1, 1, 35}, Dims{2, 53, 37, 1}, Dims{1, 1, 1, 1}}) {
    check(op::Binary{BinaryFn::kSub}, {random_.floats(other), x}, identical);
  }
  check(op::Binary{BinaryFn::kMul}, {random_.floats({40001, 3}), random_.floats({1, 3})},
        identical);
}

TEST_P(Operators, BinaryOfOtherTypes) {
  for (const DType dtype : {DType::kU8, DType::kI32, DType::kI64, DType::kF16, DType::kF64}) {
    for (const BinaryFn fn : {BinaryFn::kAdd, BinaryFn::kMax, BinaryFn::kLess}) {
      check(op::Binary{fn},
            {random_.tensor(dtype, {3, 17}, -200, 200), random_.tensor(dtype, {1, 17}, -200, 200)},
            identical);
    }
  }
}

TEST_P(Operators, ComparisonsAndLogicOfAnyShape) {
  using enum BinaryFn;
  for (int i = 0; i < 80; ++i) {
    const DType dtype = random_.pick({DType::kF32, DType::kI32, DType::kI64, DType::kBool});
    const BinaryFn fn = dtype == DType::kBool  ? random_.pick({kAnd, kOr})
                        : dtype == DType::kF32 ? random_.pick({kEqual, kLess, kLessEqual})
                                               : random_.pick({kEqual, kLessEqual, kSub, kMul});
    const Dims shape = awkward_shape(i % 5);
    check(op::Binary{fn},
          {random_.tensor(dtype, broadcast_from(random_, shape), -3, 3),
           random_.tensor(dtype, broadcast_from(random_, shape), -3, 3)},
          identical);
  }
}

TEST_P(Operators, SelectOfAnyShape) {
  for (int i = 0; i < 40; ++i) {
    const Dims shape = i == 0 ? Dims{301, 333} : awkward_shape(i % 5);
    const Tensor a = any_elements(broadcast_from(random_, shape));
    check(op::Select{},
          {random_.tensor(DType::kBool, broadcast_from(random_, shape)), a,
           random_.tensor(a.dtype(), broadcast_from(random_, shape), -100, 100)},
          identical);
  }
}

TEST_P(Operators, ChainOfAnyShape) {
  for (int i = 0; i < 80; ++i) {
    const Dims shape = i < 3 ? Dims{29, 41, 50} : awkward_shape(i % 5, i % 4 == 0 ? 1500 : 70);
    const int count = i < 3 ? 1 + i : random_.pick({1, 2, 3, 4, op::Chain::kMaxOperands});
    std::vector<Operand> operands;
    for (int k = 0; k < count; ++k) {
      const Tensor operand =
          random_.floats(k == 0 && i < 3 ? shape : broadcast_from(random_, shape));
      operands.emplace_back(operand, random_.chance(0.3));
    }
    check(any_chain(random_, count), operands, each_within(4e-6, 4e-6));
  }
}

TEST_P(Operators, ChainWithEveryFunction) {
  const Tensor a = random_.floats({5, 21}, 0.1, 0.9);
  const Tensor b = random_.floats({1, 21}, 0.1, 0.9);
  for (const UnaryFn fn : functions_of_floats<UnaryFn>()) {
    if (row_of(fn).gives_bool) continue;
    check(op::Chain{{{with_usual_parameters(fn), 0}, {BinaryFn::kMul, 2, 1}}}, {a, b},
          each_within(2e-6, 1e-6));
  }
  for (const BinaryFn fn : functions_of_floats<BinaryFn>()) {
    if (row_of(fn).gives_bool) continue;
    check(op::Chain{{{fn, 1, 0}, {Unary{UnaryFn::kNeg}, 2}}}, {a, b}, each_within(1e-6, 0));
  }
}

TEST_P(Operators, CastBetweenAllTypes) {
  for (int from = 1; from < kDTypeCount; ++from) {
    for (int to = 1; to < kDTypeCount; ++to) {
      const int64_t count = awkward(70);
      check(op::Cast{static_cast<DType>(to)},
            {random_.tensor(static_cast<DType>(from), {count}, -300, 300)}, identical);
    }
  }
}

TEST_P(Operators, CastOfSpecialValuesAndLargeTensors) {
  for (const DType to :
       {DType::kF16, DType::kF64, DType::kU8, DType::kI32, DType::kI64, DType::kBool}) {
    check(op::Cast{to}, {as_vector(special_values())}, identical);
  }
  for (const DType from : {DType::kU8, DType::kF16, DType::kI4}) {
    check(op::Cast{DType::kF32}, {random_.tensor(from, {150001}, 0, 255)}, identical);
  }
}

}  // namespace twite::test
