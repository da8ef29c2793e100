// Finite differences for each operator and function. An operator that has neither cases here nor a
// place among those without a gradient fails a test.
#include "autodiff/gradient_fixture.h"
#include "autodiff/rules.h"
#include "backends/windows.h"

namespace twite::test {
namespace {

// ---- Elementwise

// Where the function is defined, and away from its kinks.
Tensor domain_of(UnaryFn fn) {
  switch (fn) {
    case UnaryFn::kSqrt:
    case UnaryFn::kLog:
    case UnaryFn::kLog1p:
    case UnaryFn::kAcosh:
      return floats({3}, {1.1, 1.9, 7}, DType::kF64);
    case UnaryFn::kAsin:
    case UnaryFn::kAcos:
    case UnaryFn::kAtanh:
      return floats({3}, {-0.8, 0.1, 0.6}, DType::kF64);
    default:
      return floats({7}, {-3.7, -1.2, -0.3, 0.1, 0.45, 1.3, 4.2}, DType::kF64);
  }
}

// A function that claims to have no slope is added to its operand, so that the claim is checked.
void cases(const op::Map& /*op*/, GradientCheck& check) {
  for (int i = 0; i < static_cast<int>(UnaryFn::kCount); ++i) {
    const auto fn = static_cast<UnaryFn>(i);
    if (row_of(fn).on_floats == nullptr) continue;
    SCOPED_TRACE(row_of(fn).name);
    for (const float alpha : {0.25F, -0.5F, 1.5F}) {
      check({domain_of(fn)}, [&](const Values& x) {
        const Value y = make::cast(make::map(x[0], fn, alpha, 0.5F), x[0].dtype());
        return autodiff::has_slope(fn) ? y : y + x[0];
      });
      if (fn < UnaryFn::kClamp || fn > UnaryFn::kHardSwish) break;
    }
  }
}

void cases(const op::Binary& /*op*/, GradientCheck& check) {
  for (int i = 0; i < static_cast<int>(BinaryFn::kCount); ++i) {
    const auto fn = static_cast<BinaryFn>(i);
    if (row_of(fn).on_floats == nullptr) continue;
    SCOPED_TRACE(row_of(fn).name);
    const Function function = [&](const Values& x) {
      const Value y = make::cast(make::binary(fn, x[0], x[1]), x[0].dtype());
      return autodiff::has_slope(fn, 0) && autodiff::has_slope(fn, 1) ? y : y + x[0] * x[1];
    };
    const double low = fn == BinaryFn::kPow ? 0.5 : -3;
    check({check.any({2, 3}, low, 3), check.any({2, 3}, 0.5, 2)}, function, {2});
    check({check.any({2, 1, 3}, low, 3), check.any({4, 1}, -2, -0.5)}, function, {2, 4});
  }
  check({check.any({3})}, [](const Values& x) { return x[0] * x[0] + (x[0] - x[0] / 3); });
  check({check.any({3})}, [](const Values& x) {
    return make::binary(BinaryFn::kPow, x[0], make::scalar_like(x[0], 2));
  });
}

void cases(const op::Select& op, GradientCheck& check) {
  check(op, {ints({3, 1}, {1, 0, 1}, DType::kBool), check.any({3, 2}), check.any({1, 2})}, {3});
}

// Differences cannot see through float32, so the answer is written down.
void cases(const op::Cast& /*op*/, GradientCheck& /*check*/) {
  const std::vector<Tensor> found = gradients_of({floats({2}, {1, -2})}, [](const Values& x) {
    const Value wide = make::cast(x[0], DType::kF64);
    return wide * wide;
  });
  EXPECT_TRUE(identical(found[0], floats({2}, {2, -4})));
}

void cases(const op::Chain& /*op*/, GradientCheck& check) {
  const op::Chain chain{
      {{BinaryFn::kMul, 0, 1}, {Unary{UnaryFn::kTanh}, 2}, {BinaryFn::kSub, 3, 0}}};
  check({check.any({2, 3}), check.any({1, 3})}, [&](const Values& x) {
    if (x[0].dtype() == DType::kF32) return x[0].builder().add(chain, x);
    return make::map(x[0] * x[1], UnaryFn::kTanh) - x[0];
  });
}

void cases(const op::Dequantize& /*op*/, GradientCheck& check) {
  const Tensor x = ints({2, 5}, {1, -3, 7, 0, 2, 5, 5, -8, 4, 1}, DType::kI8);
  check(op::Dequantize{}, {x, check.any({2, 1}), ints({2, 1}, {1, -2}, DType::kI8)});
  check(op::Dequantize{1, 2}, {x, check.any({1, 3}), ints({1, 3}, {1, -2, 0}, DType::kI8)});
}

// ---- Moving data

void cases(const op::Reshape& /*op*/, GradientCheck& check) {
  check(op::Reshape{{3, 1, 4}}, {check.any({2, 6})});
  // The gradients that come to these are the same along one axis.
  for (const Shape& shape : {Shape{2, 1, 6}, Shape{6, 2}, Shape{2, 3, 2}}) {
    check({check.any({1, 2, 6})}, [&](const Values& x) {
      return make::reduce(make::reshape(x[0], shape), Reduction::kSum, {-1});
    });
  }
}

void cases(const op::Transpose& /*op*/, GradientCheck& check) {
  check(op::Transpose{{2, 0, 1}}, {check.any({2, 3, 4})}, {3});
}

void cases(const op::Broadcast& /*op*/, GradientCheck& check) {
  check(op::Broadcast{{2, 3, 4}}, {check.any({1, 3, 1})});
}

void cases(const op::Slice& /*op*/, GradientCheck& check) {
  check(op::Slice{{1, 2}, {1, 1}, {2, 2}}, {check.any({4, 5})});
  check(op::Slice{{3, 1}, {-1, 2}, {3, 2}}, {check.any({4, 5})});
  check(op::Slice{{0, 4}, {1, -3}, {4, 2}}, {check.any({4, 5})});
  check(op::Slice{{0, 9}, {1, 1}, {4, 0}}, {check.any({4, 5})});
  // Parts with a gap, an overlap, and another axis.
  check({check.any({3, 7})},
        [](const Values& x) {
          const auto part = [&](const Size& start) { return make::slice(x[0], 1, start, 2); };
          const Value row = make::slice(make::slice(x[0], 0, 1, 1), 1, 0, 2);
          return part(0) * part(x[0].size(1) - 2) + part(3) * part(1) * row;
        },
        {7});
}

void cases(const op::Pad& /*op*/, GradientCheck& check) {
  using Mode = op::Pad::Mode;
  check(op::Pad{Mode::kConstant, {1, 0}, {2, 1}}, {check.any({2, 3}), check.any({})}, {2});
  for (const Mode mode : {Mode::kReflect, Mode::kEdge, Mode::kWrap}) {
    check(op::Pad{mode, {1, 0, 5}, {0, 0, 2}}, {check.any({2, 2, 3})}, {3});
  }
}

void cases(const op::Concat& /*op*/, GradientCheck& check) {
  check(op::Concat{1}, {check.any({2, 3}), check.any({2, 0}), check.any({2, 1})}, {3});
}

void cases(const op::Gather& /*op*/, GradientCheck& check) {
  const Tensor indices = ints({2, 2}, {2, -1, 0, 0});
  check(op::Gather{1}, {check.any({2, 3, 2}), indices}, {3});
  check(op::Gather{0}, {check.any({3, 2}), ints({}, {1}, DType::kI32)});
  check(op::Gather{1, true}, {check.any({4, 3}), indices});
}

void cases(const op::Scatter& /*op*/, GradientCheck& check) {
  using Combine = op::Scatter::Combine;
  const Tensor indices = ints({2, 2}, {2, -1, 0, 1});
  for (const Combine combine :
       {Combine::kReplace, Combine::kAdd, Combine::kMul, Combine::kMin, Combine::kMax}) {
    check(op::Scatter{1, false, combine}, {check.any({2, 3}), indices, check.any({2, 2, 2})});
    check(op::Scatter{1, true, combine}, {check.any({4, 3}), indices, check.any({2, 2})});
  }
  check(op::Scatter{0, false, Combine::kMul},
        {floats({3}, {2, 3, 0}, DType::kF64), ints({5}, {0, 0, 1, 1, 2}),
         floats({5}, {0, 4, 0, 0, 5}, DType::kF64)});
}

void cases(const op::Resize& /*op*/, GradientCheck& check) {
  using Filter = op::Resize::Filter;
  for (const Filter filter : {Filter::kNearest, Filter::kLinear, Filter::kCubic}) {
    op::Resize resize{{{0, 5}, {2, 2}}, filter};
    check(resize, {check.any({3, 2, 5})});
    resize.antialias = true;
    check(resize, {check.any({3, 2, 5})});
  }
  op::Resize crop{{{0, 4, 0, -0.5F, 0.8F}}, Filter::kLinear};
  crop.coordinates = op::Resize::Coordinates::kCropAndResize;
  check(crop, {check.any({5})});
}

// ---- Along axes

Tensor with_zeros() {
  return floats({3, 4}, {2, -1, 3, 0.5, 2, 0, 3, -1, 2, 0, 3, 0}, DType::kF64);
}

void cases(const op::Reduce& /*op*/, GradientCheck& check) {
  for (const Reduction reduction :
       {Reduction::kSum, Reduction::kMean, Reduction::kProduct, Reduction::kMin, Reduction::kMax}) {
    check(op::Reduce{reduction, {0, 2}}, {check.any({2, 4, 3})}, {3});
  }
  check(op::Reduce{Reduction::kProduct, {1}}, {with_zeros()});
}

void cases(const op::Cumulative& /*op*/, GradientCheck& check) {
  for (const Reduction reduction : {Reduction::kSum, Reduction::kProduct}) {
    for (const int flags : {0, 1, 2, 3}) {
      check(op::Cumulative{reduction, 1, flags % 2 == 1, flags >= 2}, {with_zeros()});
    }
  }
}

void cases(const op::TopK& /*op*/, GradientCheck& check) {
  check(op::TopK{1, 2}, {check.any({3, 5})}, {3});
  check(op::TopK{0, 3, false}, {check.any({3, 5})});
}

void cases(const op::Softmax& /*op*/, GradientCheck& check) {
  check(op::Softmax{1}, {check.any({2, 4, 3})}, {2});
  check(op::Softmax{2, true}, {check.any({2, 4, 3})}, {3});
}

void cases(const op::Normalize& /*op*/, GradientCheck& check) {
  check(op::Normalize{{1, 2}, 0.01F}, {check.any({2, 4, 3})}, {2});
  check(op::Normalize{{1}, 0.01F, false}, {check.any({2, 4, 3})}, {4});
}

// ---- Products and windows

void cases(const op::MatMul& /*op*/, GradientCheck& check) {
  const std::pair<Dims, Dims> batches[] = {
      {{}, {}}, {{2}, {}}, {{2}, {1}}, {{2}, {2}}, {{1, 2}, {2, 1}}};
  for (const auto& [first, second] : batches) {
    for (const int flags : {0, 1, 2, 3}) {
      const op::MatMul op{flags % 2 == 1, flags >= 2};
      const auto matrices = [&](Dims shape, int64_t rows, int64_t columns, bool swapped) {
        shape.push_back(swapped ? columns : rows);
        shape.push_back(swapped ? rows : columns);
        return check.any(shape);
      };
      check(op, {matrices(first, 3, 4, op.transpose_a), matrices(second, 4, 2, op.transpose_b)},
            {3});
    }
  }
  check(op::MatMul{.epilogue = {true, true, {UnaryFn::kTanh}}},
        {check.any({3, 4}), check.any({4, 2}), check.any({2}), check.any({3, 2})});
}

// It leaves the last column of a [5, 6] image unread.
Window uneven_window() { return {{2, 3}, {1, 2}, {2, 1}, {1, 0}, {0, 0}}; }

void cases(const op::Conv& /*op*/, GradientCheck& check) {
  check(op::Conv{uneven_window()}, {check.any({1, 5, 6, 2}), check.any({3, 2, 2, 3})}, {5, 6});
  check(op::Conv{square(3, 2), 2, {true, false, {UnaryFn::kClamp, 0, 1}}},
        {check.any({2, 3, 4, 2}), check.any({4, 1, 3, 3}), check.any({4})});
  check(op::Conv{{{2}, {2}, {1}, {0}, {0}, true}}, {check.any({2, 5, 2}), check.any({3, 2, 2})});
  check(op::Conv{{{1, 2, 1}, {2, 1, 1}, {1, 1, 1}, {0, 1, 0}, {1, 0, 0}}},
        {check.any({1, 3, 2, 2, 2}), check.any({2, 2, 1, 2, 1})});
}

void cases(const op::ConvTranspose& /*op*/, GradientCheck& check) {
  check(op::ConvTranspose{uneven_window(), 2}, {check.any({1, 4, 2, 2}), check.any({2, 2, 2, 3})},
        {4});
  check(op::ConvTranspose{{{3}, {2}, {1}, {-1}, {-2}}, 1, {.bias = true}},
        {check.any({2, 3, 2}), check.any({2, 3, 3}), check.any({3})});
}

void cases(const op::ConvWeightGradient& /*op*/, GradientCheck& check) {
  check(op::ConvWeightGradient{uneven_window(), 2},
        {check.any({1, 5, 6, 2}), check.any({1, 4, 2, 4})});
}

constexpr op::Pool::Kind kPoolKinds[] = {op::Pool::Kind::kMax, op::Pool::Kind::kSum,
                                         op::Pool::Kind::kMean, op::Pool::Kind::kMeanWithPadding};

void cases(const op::Pool& /*op*/, GradientCheck& check) {
  Window window = uneven_window();
  window.ceil_mode = true;
  for (const auto kind : kPoolKinds) check(op::Pool{kind, window}, {check.any({1, 5, 6, 2})}, {6});
}

void cases(const op::PoolGradient& /*op*/, GradientCheck& check) {
  for (const auto kind : kPoolKinds) {
    check({check.any({1, 5, 6, 2}), check.any({1, 4, 2, 2})}, [&](const Values& x) {
      return x[0].builder().add(op::PoolGradient{{kind, uneven_window()}}, x) + x[0];
    });
  }
}

// ---- Composites and layers

void cases(const op::Attention& /*op*/, GradientCheck& check) {
  const std::vector plain{check.any({2, 2, 3, 2}), check.any({2, 2, 4, 2}),
                          check.any({2, 2, 4, 1})};
  check(op::Attention{0.7F}, plain, {3, 4});
  check(op::Attention{0.7F, Size(-1)}, plain);  // The first query sees nothing.
  check(op::Attention{.scale = 2, .causal = Size(1), .softcap = 1.5F},
        {check.any({1, 4, 3, 2}), check.any({1, 2, 4, 2}), check.any({1, 2, 4, 2}),
         check.any({1, 4, 1, 4})});
  op::Attention turned;
  turned.orders = {{{0, 2, 1}, {1, 2, 0}, {0, 1, 2}, {2, 0, 1}}};
  check(turned, {check.any({1, 3, 2, 2}), check.any({4, 1, 2, 2}), check.any({1, 2, 4, 2})});
}

void cases(const op::Rotary& /*op*/, GradientCheck& check) {
  for (const bool interleaved : {false, true}) {
    check(op::Rotary{interleaved}, {check.any({3, 4}), check.any({1, 4}), check.any({3, 4})}, {3});
  }
}

void cases(const op::Dropout& /*op*/, GradientCheck& check) {
  check(op::Dropout{0.5F}, {check.any({4, 3}), ints({2}, {5, 6})}, {4});
  check(op::Dropout{0.5F}, {check.any({3})});
}

void cases(const op::BatchNorm& /*op*/, GradientCheck& check) {
  for (const bool from_batch : {false, true}) {
    check(op::BatchNorm{1, 0.01F, 0.1F, from_batch},
          {check.any({4, 2, 3}), check.any({2}), check.any({2}), check.any({2}),
           check.any({2}, 0.5, 1)});
  }
}

void cases(const op::Moments& op, GradientCheck& check) { check(op, {check.any({4, 2, 3})}, {4}); }

constexpr op::Standardize kClamped{0.01F, {UnaryFn::kClamp, 0, 0.75F}};

void cases(const op::Standardize& /*op*/, GradientCheck& check) {
  for (const op::Standardize& op : {op::Standardize{0.01F}, kClamped}) {
    check({check.any({4, 2, 3}), check.any({3}), check.any({3}, 0, 0.5)},
          [&](const Values& x) {
            Builder& builder = x[0].builder();
            return builder.add(op, {x[0], builder.add(op::Moments{}, {x[0]}), x[1], x[2]});
          },
          {4});
  }
}

std::vector<Tensor> standardize_operands(GradientCheck& check) {
  return {check.any({4, 3}), check.any({2, 3}, 0.3, 0.6), check.any({3}), check.any({3}, 0, 0.5),
          check.any({4, 3})};
}

void cases(const op::StandardizeSums& /*op*/, GradientCheck& check) {
  check(op::StandardizeSums{kClamped}, standardize_operands(check));
}

void cases(const op::StandardizeGradient& /*op*/, GradientCheck& check) {
  std::vector<Tensor> operands = standardize_operands(check);
  operands.push_back(check.any({2, 3}));
  check(op::StandardizeGradient{kClamped}, operands);
}

// If and Loop have control_test.cpp, and Detach has survey_test.cpp. Quantized is made only after
// the gradients. The rest give no floats, or take none.
template <class AnyOp>
constexpr bool kNeedsNoCases = std::is_constructible_v<
    std::variant<op::If, op::Loop, op::Detach, op::Quantized, op::Sizes, op::Measure, op::Quantize,
                 op::ArgReduce, op::Iota, op::Random, op::NonZero, op::NonMaxSuppression>,
    std::in_place_type_t<AnyOp>>;

template <size_t... Index>
std::vector<Op> operators_with_gradients(std::index_sequence<Index...> /*all*/) {
  std::vector<Op> ops{Op(std::in_place_index<Index>)...};
  std::erase_if(ops, [](const Op& op) {
    return std::visit([]<class AnyOp>(const AnyOp&) { return kNeedsNoCases<AnyOp>; }, op);
  });
  return ops;
}

class GradientOf : public testing::TestWithParam<size_t> {
 public:
  static std::vector<Op> all() {
    return operators_with_gradients(std::make_index_sequence<std::variant_size_v<Op>>());
  }
};

INSTANTIATE_TEST_SUITE_P(, GradientOf, testing::Range(size_t{0}, GradientOf::all().size()),
                         [](const auto& each) { return op_name(GradientOf::all()[each.param]); });

TEST_P(GradientOf, MatchesFiniteDifferences) {
  GradientCheck check;
  std::visit(
      [&]<class AnyOp>(const AnyOp& op) {
        if constexpr (requires { cases(op, check); }) {
          cases(op, check);
        } else {
          ADD_FAILURE() << "this operator needs its cases";
        }
      },
      all()[GetParam()]);
}

}  // namespace
}  // namespace twite::test
