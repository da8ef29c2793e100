#include <cmath>

#include "backends/cpu/cpu.h"
#include "backends/cpu_fixture.h"
#include "backends/windows.h"

namespace twite::test {
namespace {

int64_t least_of(DType dtype) { return is_signed(dtype) ? -(1 << (dtype_bits(dtype) - 1)) : 0; }
int64_t most_of(DType dtype) { return least_of(dtype) + (1 << dtype_bits(dtype)) - 1; }

Tensor any_integers(Random& random, DType dtype, const Dims& shape) {
  return random.tensor(dtype, shape, static_cast<double>(least_of(dtype)),
                       static_cast<double>(most_of(dtype)));
}

DType any_byte_type(Random& random) { return random.pick({DType::kI8, DType::kU8}); }

// Builds an op::Quantized on random bytes and grids.
class ByteNode {
 public:
  explicit ByteNode(Random& random) : random_(random) {}

  // With `entries` above 1, the first axis has that many scales.
  void add(const Dims& shape, double scale, bool constant = false, int64_t entries = 1,
           bool constant_grid = true) {
    const DType dtype = any_byte_type(random_);
    Dims grid = Dims::filled(shape.size(), 1);
    if (entries > 1) grid[0] = entries;
    op.operands.emplace_back(op::Dequantize{});
    operands_.emplace_back(any_integers(random_, dtype, shape), constant);
    grids_.emplace_back(random_.floats(grid, scale / 2, scale), constant_grid);
    const double middle = is_signed(dtype) ? 0 : 128;
    grids_.emplace_back(random_.chance(0.5) ? any_integers(random_, dtype, grid)
                                            : random_.tensor(dtype, grid, middle, middle),
                        constant_grid);
  }
  void add_floats(const Tensor& tensor, bool constant = true) {
    op.operands.emplace_back();
    operands_.emplace_back(tensor, constant);
  }
  void set_result(int rank, double scale) {
    const Dims grid = Dims::filled(rank, 1);
    op.result = op::Quantize{};
    grids_.emplace_back(random_.floats(grid, scale / 2, scale), true);
    grids_.emplace_back(any_integers(random_, any_byte_type(random_), grid), true);
  }
  Unary any_clamp(double scale) {
    const auto step = static_cast<float>(scale);
    return random_.pick<Unary>(
        {{}, {}, {UnaryFn::kClamp, 0, kInfinity}, {UnaryFn::kClamp, -20 * step, 50 * step}});
  }

  std::vector<Operand> operands() const {
    std::vector<Operand> all = operands_;
    all.insert(all.end(), grids_.begin(), grids_.end());
    return all;
  }

  op::Quantized op;

 private:
  Random& random_;
  std::vector<Operand> operands_;
  std::vector<Operand> grids_;
};

// No integer is more than one step off, and hardly any is off at all.
testing::AssertionResult nearly_the_same_integers(const Tensor& actual, const Tensor& expected) {
  if (is_float(expected.dtype())) return near(actual, expected, 1e-5);
  const std::vector<int64_t> ours = actual.to_ints();
  const std::vector<int64_t> theirs = expected.to_ints();
  size_t off = 0;
  for (size_t i = 0; i < ours.size(); ++i) {
    if (std::abs(ours[i] - theirs[i]) > 1) return identical(actual, expected);
    off += ours[i] != theirs[i] ? 1 : 0;
  }
  return off <= 1 + ours.size() / 50 ? testing::AssertionSuccess() : identical(actual, expected);
}

std::string kernel_name(const Graph& graph, Isa isa) {
  const Backend& cpu = cpu_backend(isa);
  if (graph.nodes[0].as<op::Quantized>() && !cpu.takes_whole(graph, graph.nodes[0])) return "";
  Team team(1);
  WeightCache weights;
  return cpu.compile(graph, graph.nodes[0], {weights, team})->name();
}

class ByteOperators : public Cpu {
 protected:
  // The kernel's name must have `word` in it, and its integers must be those of the narrowest tier.
  void check_kernel(const std::string& word, const Op& op, const std::vector<Operand>& operands,
                    const Comparison& agrees = nearly_the_same_integers) {
    if (!GetParam().tier) {
      check(op, operands, agrees);
      return;
    }
    const Program program = one_node(op, operands);
    if (program.graph.nodes.empty()) return;
    const std::string name = kernel_name(program.graph, GetParam());
    EXPECT_NE(name.find(word), std::string::npos) << name << " for " << to_text(program.graph);
    const Tensor narrowest =
        interpret(program.graph, program.inputs, cpu_backend(built_isas()[0]))[0];
    check(op, operands, [&](const Tensor& actual, const Tensor& expected) {
      const testing::AssertionResult same = identical(actual, narrowest);
      return same || is_float(actual.dtype()) ? agrees(actual, expected) : same;
    });
  }
  void check_layer(const std::string& word, ByteNode& node, int rank, double scale) {
    node.set_result(rank, scale);
    node.op.activation = node.any_clamp(scale);
    check_kernel(word, node.op, node.operands());
  }

  void check_depthwise(const Window& window, Dims image, int64_t groups, int64_t multiplier) {
    const int64_t channels = groups * multiplier;
    const bool to_floats = random_.chance(0.15);
    const bool dynamic = to_floats && random_.chance(0.7);
    image.push_back(groups);
    Dims weights{channels, 1};
    for (const int64_t size : window.kernel) weights.push_back(size);
    const double scale = 0.02 * std::sqrt(static_cast<double>(element_count(window.kernel)));

    ByteNode node(random_);
    node.add(image, 0.02, false, dynamic && random_.chance(0.5) ? image[0] : 1, !dynamic);
    node.add(weights, 0.01, true, random_.chance(0.6) ? channels : 1);
    op::Conv conv{window, groups, {random_.chance(0.8), false, node.any_clamp(scale)}};
    if (conv.epilogue.bias) node.add_floats(random_.floats({channels}));
    if (to_floats && random_.chance(0.5)) {
      conv.epilogue.residual = true;
      const Dims shape =
          shape_of(op::Conv{window, groups}, {random_.floats(image), random_.floats(weights)});
      node.add_floats(random_.floats(shape), false);
    }
    if (!to_floats) node.set_result(image.size(), scale);
    node.op.inner = conv;
    check_kernel("int8 depthwise", node.op, node.operands());
  }
};

INSTANTIATE_TEST_SUITE_P(, ByteOperators, testing::ValuesIn(and_vulkan(built_isas())),
                         testing::PrintToStringParamName());

TEST_P(ByteOperators, DepthwiseTakesAnyWindow) {
  for (int i = 0; i < 40; ++i) {
    const Window window = any_window(random_, random_.pick({1, 2, 2}));
    const int64_t multiplier = random_.pick({1, 1, 1, 2, 9});
    check_depthwise(window, image_for(random_, window, 4), awkward(multiplier > 1 ? 4 : 40),
                    multiplier);
  }
}

TEST_P(ByteOperators, Depthwise3x3TakesAnyChannels) {
  for (const int64_t channels : {3, 8, 16, 24, 32, 40, 67, 144}) {
    for (const int64_t stride : {1, 1, 2}) {
      const Window window = square(3, stride);
      check_depthwise(window, image_for(random_, window, channels > 40 ? 3 : 7), channels, 1);
    }
  }
}

TEST_P(ByteOperators, DepthwiseCutsLargeImagesIntoTiles) {
  check_depthwise(square(3, 1), {1, 35, 90}, 8, 1);
  check_depthwise(square(3, 1), {1, 17, 9}, 200, 1);
  check_depthwise(square(3, 2), {1, 19, 37}, 72, 1);
  check_depthwise(square(5, 1, 1), {2, 150}, 16, 1);
  Window dilated = square(3, 1);
  dilated.dilation = {9, 9};
  dilated.pad_begin = dilated.pad_end = {9, 9};
  check_depthwise(dilated, {1, 5, 6}, 16, 1);
}

TEST_P(ByteOperators, DepthwiseSumsTheLargestProductsExactly) {
  for (const int64_t zero : {0, 255}) {
    const auto grid = [](double scale, int64_t zero_point, std::vector<Operand>& operands) {
      operands.emplace_back(floats({1, 1, 1, 1}, {scale}), true);
      operands.emplace_back(ints({1, 1, 1, 1}, {zero_point}, DType::kU8), true);
    };
    const auto extreme = static_cast<double>(255 - zero);
    std::vector<Operand> operands{
        random_.tensor(DType::kU8, {1, 3, 3, 16}, extreme, extreme),
        {random_.tensor(DType::kU8, {16, 1, 3, 3}, extreme, extreme), true}};
    grid(1, zero, operands);
    grid(1, zero, operands);
    grid(255 * 9, 0, operands);
    check_kernel(
        "int8 depthwise",
        op::Quantized{
            op::Conv{square(3, 1), 16}, {op::Dequantize{}, op::Dequantize{}}, {}, op::Quantize{}},
        operands, identical);
  }
}

TEST_P(ByteOperators, TwoOperandsBroadcast) {
  const std::pair<BinaryFn, const char*> kinds[] = {
      {BinaryFn::kAdd, "elementwise"}, {BinaryFn::kSub, "elementwise"},
      {BinaryFn::kMul, "elementwise"}, {BinaryFn::kPrelu, "elementwise"},
      {BinaryFn::kDiv, "float32"},     {BinaryFn::kAtan2, "float32"}};
  for (const auto& [fn, word] : kinds) {
    for (int i = 0; i < 6; ++i) {
      const Dims shape = i == 0 ? Dims{2, 50, 90} : i == 1 ? Dims{2, 4200} : awkward_shape(4, 130);
      ByteNode node(random_);
      node.op.inner = op::Binary{fn};
      for (int j = 0; j < 2; ++j) {
        Dims own = shape;
        for (int64_t& size : own) size = random_.chance(0.25) ? 1 : size;
        node.add(own, 0.02);
      }
      check_layer(word, node, shape.size(), 0.04);
    }
  }
}

TEST_P(ByteOperators, AFunctionOfOneOperandIsAnExactTable) {
  for (const UnaryFn fn : {UnaryFn::kIdentity, UnaryFn::kSigmoid, UnaryFn::kLog, UnaryFn::kGelu}) {
    ByteNode node(random_);
    node.op.inner = op::Chain{{{BinaryFn::kMul, 0, 1}, {Unary{fn}, 2}}};
    node.add_floats(floats({1}, {1.5}));
    node.add({random_.integer(1500, 1600)}, 0.03);
    node.set_result(1, 0.02);
    check_kernel("table", node.op, node.operands(), identical);
  }
  const Operand scale{floats({1}, {0.5}), true};
  check_kernel("table", op::Quantized{op::Map{}, {op::Dequantize{}}, {}, op::Quantize{}},
               {any_integers(random_, DType::kU8, {99}),
                scale,
                {ints({1}, {130}, DType::kU8), true},
                scale,
                {ints({1}, {2}, DType::kI8), true}},
               identical);
}

TEST_P(ByteOperators, Pools) {
  using Kind = op::Pool::Kind;
  for (int i = 0; i < 32; ++i) {
    op::Pool pool{random_.pick({Kind::kMax, Kind::kSum, Kind::kMean, Kind::kMeanWithPadding}),
                  any_window(random_, random_.pick({1, 2, 2}))};
    pool.window.ceil_mode = random_.chance(0.3);
    Dims shape = image_for(random_, pool.window, 3);
    shape.push_back(i % 8 == 0 ? 1 : awkward(70));
    ByteNode node(random_);
    node.op.inner = pool;
    node.add(shape, 0.02);
    check_layer("int8", node, shape.size(), 0.03);
    if (pool.kind == Kind::kMax) check_kernel("int8", pool, {node.operands()[0]}, identical);
  }
}

TEST_P(ByteOperators, Reductions) {
  for (const Reduction reduction :
       {Reduction::kSum, Reduction::kMean, Reduction::kMin, Reduction::kMax}) {
    for (const Dims& shape :
         {Dims{2, 7, 7, 70}, Dims{1, 30, 20, 5}, Dims{9, 1, 91, 1}, Dims{2, 0, 3, 4}}) {
      const op::Reduce reduce{reduction, {1, 2}};
      ByteNode node(random_);
      node.op.inner = reduce;
      node.add(shape, 0.02);
      check_layer("int8", node, 4, reduction == Reduction::kSum ? 2 : 0.03);
      if (reduction == Reduction::kMin)
        check_kernel("int8", reduce, {node.operands()[0]}, identical);
    }
  }
}

TEST_P(ByteOperators, SoftmaxAndSearch) {
  for (int i = 0; i < 12; ++i) {
    const Dims shape{2, awkward(100), random_.pick({1, 1, 3})};
    const bool log = i % 3 == 0;
    ByteNode node(random_);
    node.op.inner = op::Softmax{1, log};
    node.add(shape, 0.1);
    check_layer("int8", node, 3, log ? 0.1 : 1.0 / 256);
    check_kernel("int8", op::ArgReduce{1, i % 2 == 0, i % 4 < 2}, {node.operands()[0]}, identical);
  }
}

TEST_P(ByteOperators, Resizes) {
  using Coordinates = op::Resize::Coordinates;
  for (int i = 0; i < 12; ++i) {
    op::Resize resize{{{1, random_.integer(1, 9)}}};
    if (i % 3 != 0) resize.axes.push_back({2, random_.integer(1, 9)});
    if (i % 2 == 0) resize.filter = op::Resize::Filter::kLinear;
    resize.coordinates = random_.pick({Coordinates::kHalfPixel, Coordinates::kAlignCorners});
    ByteNode node(random_);
    node.op.inner = resize;
    node.add({2, random_.integer(1, 6), random_.integer(1, 6), awkward(20)}, 0.02);
    check_layer("int8", node, 4, 0.02);
    if (i % 2 == 1) check_kernel("int8", resize, {node.operands()[0]}, identical);
  }
}

TEST_P(ByteOperators, ConversionsAreExact) {
  for (const DType dtype : {DType::kI8, DType::kU8, DType::kI16, DType::kU16}) {
    for (const Dims& entries : {Dims{1, 1, 1}, Dims{2, 3, 1}, Dims{1, 1, 77}, Dims{1, 3, 1}}) {
      const Dims shape{2, 3, 77};
      const Tensor scales = random_.floats(entries, 0.01, 0.02);
      const Tensor zeros = any_integers(random_, dtype, entries);
      const double reach = 0.02 * static_cast<double>(most_of(dtype));
      const Tensor x = random_.floats(shape, -reach, reach);
      const float special[] = {kInfinity, -kInfinity, NAN, 1e30F, -1e30F, -0.0F};
      std::copy(std::begin(special), std::end(special), x.as<float>());
      // Ties, or as near to them as a product comes.
      for (int i = 6; i < 40; ++i) x.as<float>()[i] = (i - 20.5F) * scales.as<float>()[0];
      check_kernel("convert", op::Quantize{}, {x, scales, zeros}, identical);
      check_kernel("convert", op::Dequantize{},
                   {any_integers(random_, dtype, shape), scales, zeros}, identical);
    }
  }
}

}  // namespace
}  // namespace twite::test
