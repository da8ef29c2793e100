#include <cmath>

#include "backends/cpu/cpu.h"
#include "backends/cpu_fixture.h"
#include "backends/windows.h"

namespace twite::test {
namespace {

// A product to quantize, and which of the forms in graph/quantized.h it gets.
struct ByteProduct {
  decltype(op::Quantized::inner) inner;
  Dims x;
  Dims weights;
  int output_axis = 0;  // Of the weights.
  bool to_bytes = true;
  bool symmetric = false;  // Weights have no zero point.
  bool extreme = false;    // Every byte is at an end of its range.
  Dims x_grids;            // If not empty, the shape of scales that are known only in the run.
  bool stored = true;      // Whether the weights are. If not, they have one scale, and no epilogue.
};

class ByteProducts {
 public:
  explicit ByteProducts(Random& random) : random_(random) {}

  // Scales are powers of two and the bias is whole, so float32 is exact while the sums are below
  // 2^24, and the kernels must give just what the decomposition does.
  Case make(ByteProduct product) {
    const DType x_dtype = any_byte();
    const DType weight_dtype = any_byte();
    const Dims out = std::visit(
        [&](const auto& op) {
          return shape_of(op, {random_.floats(product.x), random_.floats(product.weights)});
        },
        product.inner);
    const int64_t depth = element_count(product.weights) / std::max<int64_t>(out.back(), 1);

    op::Quantized op{product.inner, {op::Dequantize{}, op::Dequantize{product.output_axis}}};
    std::vector<Operand> operands{
        bytes(x_dtype, product.x, product.extreme),
        {bytes(weight_dtype, product.weights, product.extreme), product.stored}};
    const bool constant = product.x_grids.size() == 0;
    const Dims x_grids = constant ? Dims::filled(product.x.size(), 1) : product.x_grids;
    Dims weight_grids = Dims::filled(product.weights.size(), 1);
    if (random_.chance(0.5) && product.stored) {
      weight_grids[product.output_axis] = product.weights[product.output_axis];
    }
    const double middle = weight_dtype == DType::kU8 ? 128 : 0;
    std::vector<Operand> grids{
        {powers_of_two(x_grids), constant},
        {bytes(x_dtype, x_grids, product.extreme), constant},
        {powers_of_two(weight_grids), true},
        {product.symmetric ? random_.tensor(weight_dtype, weight_grids, middle, middle)
                           : bytes(weight_dtype, weight_grids, product.extreme),
         true}};

    Epilogue epilogue{.bias = random_.chance(0.8) && product.stored};
    if (epilogue.bias) {
      operands.emplace_back(random_.tensor(DType::kI32, {out.back()}, -9000, 9000), true);
      op.operands.emplace_back(op::Dequantize{});
      grids.emplace_back(floats({1}, {1}), true);
      grids.emplace_back(ints({1}, {0}, DType::kI32), true);
    }
    const double spread = std::exp2(std::ceil(std::log2(std::sqrt(depth + 1.0)))) * 256;
    if (random_.chance(0.5)) {
      epilogue.activation = {UnaryFn::kClamp, static_cast<float>(-20 * spread),
                             static_cast<float>(30 * spread)};
    }
    if (product.to_bytes) {
      const Dims one = Dims::filled(out.size(), 1);
      op.result = op::Quantize{};
      grids.emplace_back(floats(one, {random_.chance(0.9) ? spread : 0.5}), true);
      grids.emplace_back(bytes(any_byte(), one, false), true);
    } else if (product.stored) {
      epilogue.residual = random_.chance(0.5);
      if (random_.chance(0.3)) epilogue.activation = {UnaryFn::kAbs};
      if (epilogue.residual) {
        operands.emplace_back(random_.floats(out, -1e4, 1e4));
        op.operands.emplace_back();
      }
    }
    std::visit(
        [&](auto& inner) {
          if constexpr (requires { inner.epilogue; }) inner.epilogue = epilogue;
        },
        op.inner);
    operands.insert(operands.end(), grids.begin(), grids.end());
    return {op, operands, product.to_bytes ? Comparison(identical) : within(1e-6)};
  }

  // Any of the forms.
  Case vary(ByteProduct product) {
    product.to_bytes = random_.chance(0.7);
    product.symmetric = random_.chance(0.5);
    if (!product.to_bytes && random_.chance(0.6)) {
      const bool is_matmul = std::holds_alternative<op::MatMul>(product.inner);
      product.x_grids = Dims::filled(product.x.size(), 1);
      const int64_t axes = random_.integer(0, is_matmul ? product.x.size() - 1 : 1);
      for (int i = 0; i < axes; ++i) product.x_grids[i] = product.x[i];
    }
    return make(std::move(product));
  }

 private:
  DType any_byte() { return random_.pick({DType::kI8, DType::kU8}); }

  Tensor bytes(DType dtype, const Dims& shape, bool extreme) {
    const int64_t least = dtype == DType::kU8 ? 0 : -128;
    std::vector<int64_t> values(static_cast<size_t>(element_count(shape)));
    for (int64_t& value : values) {
      value = least + (extreme ? 255 * random_.integer(0, 1) : random_.integer(0, 255));
    }
    return ints(shape, values, dtype);
  }

  Tensor powers_of_two(const Dims& shape) {
    std::vector<double> values(static_cast<size_t>(element_count(shape)));
    for (double& value : values) value = random_.pick({0.5, 1.0});
    return floats(shape, values);
  }

  Random& random_;
};

ByteProduct byte_conv(const Window& window, Dims x, int64_t inputs, int64_t outputs,
                      int64_t groups = 1) {
  x.push_back(groups * inputs);
  Dims weights{groups * outputs, inputs};
  for (const int64_t size : window.kernel) weights.push_back(size);
  return {op::Conv{window, groups}, x, weights};
}

TEST_P(IntegerOperators, MatMulsOfBytes) {
  ByteProducts products(random_);
  for (int i = 0; i < 40; ++i) {
    const int64_t depth = i == 0 ? 0 : awkward(70);
    const int64_t columns = awkward(100);
    const bool turned = random_.chance(0.5);
    const Dims x = random_.chance(0.7) ? Dims{awkward(30), depth} : Dims{3, awkward(9), depth};
    check(products.vary({op::MatMul{.transpose_b = turned}, x,
                         turned ? Dims{columns, depth} : Dims{depth, columns}, turned ? 0 : 1}));
  }
}

TEST_P(IntegerOperators, MatMulsOfTwoTensorsOfBytes) {
  ByteProducts products(random_);
  for (int i = 0; i < 40; ++i) {
    const int64_t rows = i == 1 ? 401 : awkward(i % 4 == 0 ? 60 : 12);
    const int64_t depth = i == 0 ? 0 : awkward(i == 1 ? 9 : 50);
    const int64_t columns = awkward(i == 1 ? 9 : 90);
    const bool turned = random_.chance(0.5);
    Dims right = random_.pick({Dims{}, Dims{1}, Dims{2}});
    right.push_back(turned ? columns : depth);
    right.push_back(turned ? depth : columns);
    const bool to_bytes = random_.chance(0.6);
    check(products.make({.inner = op::MatMul{.transpose_b = turned},
                         .x = {random_.pick({1, 2}), rows, depth},
                         .weights = right,
                         .to_bytes = to_bytes,
                         .symmetric = random_.chance(0.3),
                         .extreme = random_.chance(0.2),
                         .x_grids = to_bytes ? Dims{} : Dims{1, 1, 1},
                         .stored = false}));
  }
}

TEST_P(IntegerOperators, ConvolutionsOfBytes) {
  ByteProducts products(random_);
  for (int i = 0; i < 50; ++i) {
    const int rank = random_.pick({1, 2, 2, 2, 3});
    Window window = any_window(random_, rank);
    if (random_.chance(0.3)) window.pad_begin = window.pad_end = Shape(window.pad_begin.size(), 0);
    const int64_t inputs = random_.pick({1, 3, 4, 8, 9});
    check(products.vary(byte_conv(window, image_for(random_, window, rank == 3 ? 1 : 5), inputs,
                                  awkward(rank == 3 ? 5 : 18), random_.pick({1, 1, 1, 2}))));
  }
}

TEST_P(IntegerOperators, TransposedConvolutionsOfBytes) {
  ByteProducts products(random_);
  for (int i = 0; i < 25; ++i) {
    const int rank = random_.pick({1, 2, 2});
    Window window = any_window(random_, rank);
    const int64_t groups = random_.pick({1, 1, 2});
    Dims x{random_.pick({1, 2})};
    Dims weights{groups * random_.pick({1, 3, 8}), awkward(17)};
    for (int axis = 0; axis < rank; ++axis) {
      window.pad_begin[static_cast<size_t>(axis)] = random_.integer(-1, 1);
      window.pad_end[static_cast<size_t>(axis)] = random_.integer(-1, 1);
      x.push_back(random_.integer(3, 5));
      weights.push_back(window.kernel[axis]);
    }
    x.push_back(weights[0]);
    check(products.vary({op::ConvTranspose{window, groups}, x, weights, 1}));
  }
}

// Several blocks down and across, windows far apart, deep panels, and threads that share the
// panels.
TEST_P(IntegerOperators, ProductsOfBytesInManyBlocks) {
  ByteProducts products(random_);
  Window sparse = square(3, 1);
  sparse.dilation = {40, 40};
  sparse.pad_begin = sparse.pad_end = {40, 40};
  for (const ByteProduct& product :
       {byte_conv(square(3, 2), {1, 61, 47}, 3, 8), byte_conv(square(3, 1, 1), {2, 1100}, 4, 5),
        byte_conv(square(1, 1), {2, 19, 19}, 16, 24), byte_conv(square(1, 1), {1, 3, 3}, 128, 330),
        byte_conv(square(1, 5), {1, 21, 21}, 72, 16), byte_conv(sparse, {1, 5, 6}, 20, 9),
        byte_conv(square(3, 1), {1, 3, 4}, 60, 70)}) {
    check(products.vary(product));
    check(products.make(product));
  }
}

#if defined(__x86_64__)

// The results must be those of the direct product, to the bit.
class CpuIntegerPatches {
 public:
  explicit CpuIntegerPatches(Isa isa)
      : backend_(cpu_backend(isa)), direct_(backend_, {kWinogradOptimization}) {}

  bool takes(const Case& each) const {
    Team team(1);
    WeightCache cache;
    const Graph graph = one_node(each.op, each.operands).graph;
    const auto kernel = backend_.compile(graph, graph.nodes.at(0), {cache, team});
    return kernel->name().starts_with("int8 winograd");
  }

  Tensor direct(const Case& each) const {
    const Program program = one_node(each.op, each.operands);
    return interpret(program.graph, program.inputs, direct_)[0];
  }

 private:
  const Backend& backend_;
  Adjusted direct_;
};

TEST_P(CpuInteger, WinogradGivesTheDirectProductsResults) {
  const CpuIntegerPatches patches(GetParam());
  ByteProducts products(random_);
  const auto of_sides = [](int64_t rows, int64_t columns) {
    const Shape pads{rows / 2, columns / 2};
    return Window{{rows, columns}, {1, 1}, {1, 1}, pads, pads};
  };
  const Window lopsided{{3, 3}, {1, 1}, {1, 1}, {7, 0}, {0, 8}};
  const ByteProduct layers[] = {
      byte_conv(square(3, 1), {1, 24, 28}, 96, 96),  byte_conv(square(3, 1), {2, 23, 26}, 36, 37),
      byte_conv(square(3, 1), {1, 7, 7}, 124, 88),   byte_conv(square(3, 1), {1, 11, 13}, 38, 48),
      byte_conv(lopsided, {3, 6, 5}, 64, 63),        byte_conv(square(5, 1), {1, 12, 15}, 44, 64),
      byte_conv(of_sides(1, 7), {1, 5, 17}, 60, 61), byte_conv(of_sides(7, 1), {2, 17, 3}, 64, 72),
      byte_conv(of_sides(3, 1), {1, 11, 4}, 96, 64), byte_conv(of_sides(6, 3), {1, 10, 8}, 32, 32),
      byte_conv(square(4, 1, 1), {2, 50}, 64, 48)};
  for (const ByteProduct& layer : layers) {
    for (const Case& each : {products.make(layer), products.vary(layer)}) {
      check(each.op, each.operands, identical, patches.direct(each));
    }
    // With VNNI, only large squares pay.
    if (&layer == layers || GetParam().tier == Isa::kSse2 || GetParam().tier == Isa::kAvx2) {
      EXPECT_TRUE(patches.takes(products.make(layer))) << str(layer.weights);
    }
  }
}

// Every product is as large as it can be, and has one sign. The shallowest sums just fit one
// segment.
TEST_P(CpuInteger, WinogradHoldsTheLargestSums) {
  const CpuIntegerPatches patches(GetParam());
  const auto constant = [](Tensor x) { return Operand(std::move(x), true); };
  const Dims one{1, 1, 1, 1};
  for (const auto [inputs, weight, zero] :
       {std::array{224, -128, 0}, {228, -128, 0}, {112, 127, -128}, {480, -128, 127}}) {
    for (const bool striped : {false, true}) {
      std::vector<int64_t> x(static_cast<size_t>(144 * inputs), -128);
      for (size_t i = 0; striped && i < x.size(); ++i) {
        const size_t pixel = i / static_cast<size_t>(inputs);
        if ((pixel % 12 / 2 + pixel / 24) % 2 == 0) x[i] = 127;
      }
      const Operand unit = constant(floats(one, {1}));
      const Case each{
          op::Quantized{
              op::Conv{square(3, 1)}, {op::Dequantize{}, op::Dequantize{}}, {}, op::Quantize{}},
          {ints({1, 12, 12, inputs}, x, DType::kI8),
           constant(random_.tensor(DType::kI8, {64, inputs, 3, 3}, weight, weight)), unit,
           constant(ints(one, {5}, DType::kI8)), unit, constant(ints(one, {zero}, DType::kI8)),
           unit, constant(ints(one, {0}, DType::kI32))}};
      // With VNNI, segments do not pay at this size.
      const bool has_vnni = GetParam().tier == Isa::kAvxVnni || GetParam().tier == Isa::kAvx512Vnni;
      EXPECT_TRUE(patches.takes(each) || inputs % 32 != 0 || has_vnni) << inputs;
      check(each.op, each.operands, identical, patches.direct(each));
    }
  }
}

// Inputs that are nearly all small take another way than those of the full range.
TEST_P(CpuInteger, WeightsOfSevenBitsGiveTheSameResults) {
  const Backend& tier = cpu_backend(GetParam());
  const Adjusted plain(tier, {kWinogradOptimization, kSevenBitsOptimization});
  const auto change_bytes = [](const Tensor& bytes, const std::function<int(int)>& change) {
    const int flip = bytes.dtype() == DType::kU8 ? 0 : 0x80;
    auto* each = static_cast<uint8_t*>(static_cast<void*>(bytes.data()));
    for (int64_t i = 0; i < bytes.count(); ++i) {
      each[i] = static_cast<uint8_t>(change(each[i] ^ flip) ^ flip);
    }
  };
  ByteProducts products(random_);
  for (const ByteProduct& layer :
       {byte_conv(square(1, 1), {1, 9, 11}, 300, 41), byte_conv(square(3, 2), {2, 7, 6}, 21, 56),
        byte_conv(square(1, 1), {1, 1, 1}, 70, 41), byte_conv(square(3, 1), {1, 12, 13}, 64, 48)}) {
    for (const bool small : {false, true}) {
      const Case each = products.vary(layer);
      const size_t weight_zeros = std::get<op::Quantized>(each.op).operands.size() + 3;
      for (const size_t operand : {size_t{1}, weight_zeros}) {
        change_bytes(each.operands[operand].tensor, [](int byte) { return byte / 2 + 64; });
      }
      change_bytes(each.operands[0].tensor,
                   [&](int byte) { return small && !random_.chance(0.02) ? byte / 8 : byte; });
      const Program program = one_node(each.op, each.operands);
      Team team(1);
      WeightCache cache;
      const auto kernel = tier.compile(program.graph, program.graph.nodes.at(0), {cache, team});
      EXPECT_EQ(kernel->name().ends_with("7-bit"), GetParam().tier == Isa::kAvx2) << kernel->name();
      check(each.op, each.operands, each.agrees,
            interpret(program.graph, program.inputs, plain)[0]);
    }
  }
}

#endif

TEST_P(IntegerOperators, ProductsOfBytesNeverSaturate) {
  ByteProducts products(random_);
  for (int i = 0; i < 8; ++i) {
    check(products.make({.inner = op::MatMul{},
                         .x = {13, 60},
                         .weights = {60, 17},
                         .output_axis = 1,
                         .to_bytes = false,
                         .symmetric = i % 2 == 0,
                         .extreme = true}));
  }
}

// A channel that training has left dead has tiny weights, and a bias of more steps than a sum
// holds.
TEST_P(IntegerOperators, AProductOfBytesKeepsABiasThatDwarfsItsSums) {
  const auto constant = [](Tensor x) { return Operand(std::move(x), true); };
  const Operand no_zero = constant(ints({1, 1}, {0}, DType::kI8));
  const Operand one = constant(floats({1, 1}, {1}));
  check(op::Quantized{op::MatMul{.epilogue = {.bias = true}},
                      {op::Dequantize{}, op::Dequantize{1}, std::nullopt},
                      {},
                      op::Quantize{}},
        {ints({1, 2}, {3, 4}, DType::kI8), constant(ints({2, 3}, {1, 2, 3, 4, 5, 6}, DType::kI8)),
         constant(floats({3}, {-77, 0.6, 1e30})), one, no_zero,
         constant(floats({1, 3}, {1e-12, 2, 1})), constant(ints({1, 3}, {0, 0, 0}, DType::kI8)),
         one, no_zero},
        identical, ints({1, 3}, {-77, 53, 127}, DType::kI8));
}

// With scales that round, the decomposition may be a step away, but no tier may differ from
// another.
TEST_P(CpuInteger, ProductsOfBytesAreTheSameOnEveryTier) {
  ByteProducts products(random_);
  for (int i = 0; i < 4; ++i) {
    Case each = products.make(byte_conv(square(3, 1), {1, 9, 9}, 6, 21));
    for (Operand& operand : each.operands) {
      if (operand.tensor.dtype() != DType::kF32) continue;
      const double scale = load_float(DType::kF32, operand.tensor.data(), 0);
      operand.tensor = random_.floats(operand.tensor.shape(), scale, 1.5 * scale);
    }
    const Program program = one_node(each.op, each.operands);
    const Tensor first = interpret(program.graph, program.inputs, cpu_backend(built_isas()[0]))[0];
    check(each.op, each.operands, identical, first);
    const auto as_floats = [](const Tensor& x) { return run_op(op::Cast{DType::kF32}, {x}); };
    EXPECT_TRUE(near_each(as_floats(first), as_floats(run_op(each.op, each.operands)), 0, 1));
  }
}

}  // namespace
}  // namespace twite::test
