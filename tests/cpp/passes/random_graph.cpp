#include "passes/random_graph.h"

#include <cmath>

#include "backends/windows.h"
#include "base/text.h"
#include "graph/make.h"

namespace twite::test {
namespace {

using make::map;

// Every value has rank 4, and a constant size along axis 1. No expression draws two random numbers
// where compilers could take them in either order.
class Grower {
 public:
  Grower(Random& random, bool symbolic) : random_(random) {
    const auto size = [&](const char* name, int64_t most) {
      return symbolic ? builder_.add_symbol(name) : Size(random_.integer(1, most));
    };
    const Shape shape{size("n", 2), random_.integer(1, 6), size("h", 6), size("w", 6)};
    values_.push_back(builder_.add_input("image", {DType::kF32, shape}));
  }

  Graph grow(int steps) {
    for (int i = 0; i < steps; ++i) {
      const auto step =
          random_.pick({&Grower::conv, &Grower::conv, &Grower::conv, &Grower::dense, &Grower::pool,
                        &Grower::scale, &Grower::scale, &Grower::activation, &Grower::activation,
                        &Grower::combine, &Grower::combine, &Grower::normalization, &Grower::excite,
                        &Grower::shuffle, &Grower::move, &Grower::through_rows});
      const Value x = random_.chance(0.85) ? values_.back() : earlier();
      // What is left behind still counts.
      if (x != values_.back()) outputs_.push_back(values_.back());
      values_.push_back((this->*step)(x));
    }
    outputs_.push_back(values_.back());
    if (random_.chance(0.3)) outputs_.push_back(earlier());
    for (const Value output : outputs_) builder_.add_output(str("y", output.id()), output);
    return builder_.finish();
  }

 private:
  static int64_t channels(Value x) { return x.size(1).evaluate({}); }
  Value earlier() {
    return values_[static_cast<size_t>(random_.integer(0, std::ssize(values_) - 1))];
  }
  int any_axis() { return random_.pick({0, 1, 2, 3}); }

  Value weights(const Dims& shape, int64_t terms = 1) {
    const double size = 1.2 / std::sqrt(static_cast<double>(terms));
    return make::constant(builder_, random_.floats(shape, -size, size));
  }

  Value pad(Value x, const Shape& pads) {
    const auto mode = random_.chance(0.6) ? op::Pad::Mode::kConstant : op::Pad::Mode::kReflect;
    if (mode != op::Pad::Mode::kConstant) return builder_.add(op::Pad{mode, pads, pads}, {x});
    return builder_.add(op::Pad{mode, pads, pads},
                        {x, make::scalar_like(x, random_.pick({0, 0, 1}))});
  }

  Value conv(Value x) {
    const int64_t kernel = random_.pick({1, 3});
    const Window window = square(kernel, random_.pick({1, 1, 1, 2}));
    const int64_t groups = random_.pick<int64_t>({1, 1, channels(x), 2 - channels(x) % 2});
    const int64_t inputs = channels(x) / groups;
    const int64_t outputs = groups > 2 || random_.chance(0.6) ? inputs : random_.integer(1, 5);
    if (random_.chance(0.15)) x = pad(x, {0, 0, 1, random_.pick({0, 1})});
    x = make::channels_last(x);
    const bool transposed = random_.chance(0.15);
    const Value w = weights(
        {groups * (transposed ? inputs : outputs), transposed ? outputs : inputs, kernel, kernel},
        inputs * kernel * kernel);
    const Epilogue epilogue{.bias = random_.chance(0.5)};
    std::vector operands{x, w};
    if (epilogue.bias) operands.push_back(weights({groups * outputs}));
    const Op op = transposed ? Op(op::ConvTranspose{window, groups, epilogue})
                             : Op(op::Conv{window, groups, epilogue});
    return make::channels_first(builder_.add(op, operands));
  }

  Value dense(Value x) {
    const int64_t inputs = channels(x);
    const Value w = weights({random_.chance(0.5) ? inputs : random_.integer(1, 6), inputs}, inputs);
    if (random_.chance(0.3)) {
      const Value columns = make::reshape(x, {x.size(0), inputs, x.size(2) * x.size(3)});
      return make::reshape(make::matmul(w, columns), {x.size(0), w.size(0), x.size(2), x.size(3)});
    }
    const Value rows = make::channels_last(x);
    return make::channels_first(make::matmul(rows, make::transpose(w, {1, 0})));
  }

  Value pool(Value x) {
    using Kind = op::Pool::Kind;
    const Kind kind = random_.pick({Kind::kMax, Kind::kMean, Kind::kMeanWithPadding});
    const int64_t kernel = random_.pick({1, 3});
    Window window = square(kernel, random_.pick({1, 1, 2}));
    const auto image = constant_dims({x.size(2), x.size(3)});
    if (image && random_.chance(0.2)) window = {*image, {1, 1}, {1, 1}, {0, 0}, {0, 0}};
    return make::channels_first(builder_.add(op::Pool{kind, window}, {make::channels_last(x)}));
  }

  // With a constant along any axis that has a known size, or with a scalar.
  Value scale(Value x) {
    const int axis = random_.chance(0.7) ? 1 : any_axis();
    const Dims count{random_.chance(0.7) ? x.size(axis).constant().value_or(1) : 1};
    const BinaryFn fn =
        random_.pick({BinaryFn::kAdd, BinaryFn::kAdd, BinaryFn::kSub, BinaryFn::kMul,
                      BinaryFn::kDiv, BinaryFn::kMax, BinaryFn::kPrelu});
    Value other = make::along_axis(weights(count), axis, 4);
    if (fn == BinaryFn::kDiv) return x / map(other * other + 0.7, UnaryFn::kSqrt);
    if (random_.chance(0.15)) other = make::broadcast(other, x.shape());
    return random_.chance(0.7) ? make::binary(fn, x, other) : make::binary(fn, other, x);
  }

  Value activation(Value x) {
    switch (random_.integer(0, 7)) {
      case 0:
        return x * map(x, UnaryFn::kSigmoid);
      case 1:
        return x * map(x + 3, UnaryFn::kClamp, 0, 6) / random_.pick({6, 6, 5});
      case 2:
        return x * 0.5 * (map(x / random_.pick({std::sqrt(2.0), 1.5}), UnaryFn::kErf) + 1);
      case 3:
        return make::binary(BinaryFn::kPow, map(x, UnaryFn::kTanh),
                            make::scalar_like(x, random_.pick({1, 2, 3, 4})));
      case 4:
        return make::select(make::binary(BinaryFn::kLess, x, make::scalar_like(x, 0)), x * 0.1, x);
      case 5:
        return make::cast(map(make::cast(x, DType::kF64), UnaryFn::kSin), DType::kF32);
      default:
        return map(x, UnaryFn::kClamp, random_.pick({0.0F, -0.5F}), 1);
    }
  }

  // With the latest other value that fits, or else with itself.
  Value combine(Value x) {
    const bool joins = channels(x) <= 8 && random_.chance(0.25);
    Value other = x;
    for (const Value value : values_) {
      Shape shape = value.shape();
      if (joins) shape[1] = x.size(1);
      if (shape == x.shape() && value != x) other = value;
    }
    if (random_.chance(0.1)) {
      Shape shape = x.shape();
      for (Size& size : shape) size = size.is_constant() || size.as_symbol() ? size : 1;
      const Value side = builder_.add_input(str("side", x.id()), {DType::kF32, shape});
      return x + side;
    }
    if (random_.chance(0.5)) std::swap(x, other);
    if (joins) return make::concat(std::array{x, other}, 1);
    return make::binary(random_.pick({BinaryFn::kAdd, BinaryFn::kAdd, BinaryFn::kAdd,
                                      BinaryFn::kSub, BinaryFn::kMin}),
                        x, other);
  }

  Value normalization(Value x) {
    const Dims axes = random_.pick<Dims>({{1}, {3}, {2, 3}, {1, 2, 3}, {0, 2}});
    switch (random_.integer(0, 3)) {
      case 0:
        return builder_.add(op::Softmax{any_axis()}, {x});
      case 1:
        return builder_.add(op::Normalize{axes, 0.5F}, {x});
      case 2:
        x = x - make::reduce(x, Reduction::kMean, random_.chance(0.8) ? axes : Dims{1});
        [[fallthrough]];
      default:
        return x / map(make::reduce(x * x, Reduction::kMean, axes) + 0.5, UnaryFn::kSqrt);
    }
  }

  Value excite(Value x) {
    const Value means = make::reduce(x, Reduction::kMean, {2, 3});
    const Value row = make::reshape(means, {x.size(0), x.size(1)});
    const Value mixed = make::matmul(row, weights({channels(x), channels(x)}, channels(x)));
    return x * map(make::reshape(mixed, means.shape()), UnaryFn::kSigmoid);
  }

  // Of channels, or of channels into pixels.
  Value shuffle(Value x) {
    const int64_t parts = channels(x) % 3 == 0 ? 3 : 2 - channels(x) % 2;
    const Shape split{x.size(0), parts, channels(x) / parts, x.size(2), x.size(3)};
    const Value grouped = make::reshape(x, split);
    if (random_.chance(0.7)) return make::reshape(make::move_axis(grouped, 1, 2), x.shape());
    return make::reshape(make::move_axis(grouped, 1, 4),
                         {split[0], split[2], split[3], split[4] * parts});
  }

  Value move(Value x) {
    const int axis = any_axis();
    const Size size = x.size(axis);
    switch (random_.integer(0, 6)) {
      case 0:
        return make::slice(x, axis, size - 1, ceil_div(size, 2), -2);
      case 1:
        return pad(x, {0, random_.pick({0, 1}), 1, 0});
      case 2:
        return builder_.add(op::Resize{{{axis, size + 1}}, op::Resize::Filter::kLinear}, {x});
      case 3:
        return make::reduce(x, random_.pick({Reduction::kMean, Reduction::kMax}), {axis});
      case 4: {
        const Tensor picks = random_.tensor(DType::kI64, {3}, -1, 0);
        return make::gather(x, make::constant(builder_, picks), axis);
      }
      default: {
        const Dims order = random_.permutation(4);
        return make::transpose(x, x.size(order[1]).is_constant() ? order : Dims{0, 1, 3, 2});
      }
    }
  }

  // As a transformer sees an image: [batch, pixels, channels].
  Value through_rows(Value x) {
    const Value flat = make::reshape(x, {x.size(0), x.size(1), x.size(2) * x.size(3)});
    Value rows = make::transpose(flat, {0, 2, 1});
    if (random_.chance(0.5)) {
      rows = make::matmul(rows, weights({channels(x), channels(x)}, channels(x)));
    }
    if (random_.chance(0.5)) rows = rows + weights({channels(x)});
    if (random_.chance(0.5)) rows = activation(rows);
    return make::reshape(make::transpose(rows, {0, 2, 1}), x.shape());
  }

  Random& random_;
  Builder builder_;
  std::vector<Value> values_;
  std::vector<Value> outputs_;
};

}  // namespace

Graph random_graph(Random& random, int steps, bool symbolic) {
  return Grower(random, symbolic).grow(steps);
}

}  // namespace twite::test
