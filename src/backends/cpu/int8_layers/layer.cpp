#include "backends/cpu/int8_layers/layer.h"

#include <cmath>
#include <cstring>

namespace twite::cpu {
namespace {

ByteMap::Table requantizing(const Grid& input, const ByteResult& result) {
  const Coding coding = coding_of(input);
  ByteMap::Table table;
  for (int32_t byte = 0; byte < 256; ++byte) {
    const float real = static_cast<float>((byte ^ coding.flip) - coding.zero) * input.scale;
    table[to_size(byte)] = result.at(real / result.grid.scale);
  }
  return table;
}

class Int8LayerKernel final : public Kernel {
 public:
  using Bind = std::function<std::unique_ptr<Step>(const BindContext&)>;

  Int8LayerKernel(std::string name, DType arithmetic, size_t first_held, Bind bind, bool spreads)
      : name_(std::move(name)),
        arithmetic_(arithmetic),
        first_held_(first_held),
        bind_(std::move(bind)),
        spreads_(spreads) {}

  std::string name() const override { return name_; }
  std::optional<DType> arithmetic() const override { return arithmetic_; }
  bool holds(size_t operand) const override { return operand >= first_held_; }
  bool spreads_rows() const override { return spreads_; }
  std::unique_ptr<Step> bind(const BindContext& context) const override { return bind_(context); }

 private:
  std::string name_;
  DType arithmetic_;
  size_t first_held_;
  Bind bind_;
  bool spreads_;
};

}  // namespace

const Int8LayerKernels& int8_layer_kernels([[maybe_unused]] Isa isa) {
#if defined(__x86_64__)
  if (base_tier(isa) == Isa::kAvx512) return kAvx512Int8Layers;
  return base_tier(isa) == Isa::kAvx2 ? kAvx2Int8Layers : kSse2Int8Layers;
#elif defined(__aarch64__) || defined(__arm__)
  return kNeonInt8Layers;
#else
  return kScalarInt8Layers;
#endif
}

void RunKernel::operator()(RunArgs args) const {
  const size_t left = args.count & (width - 1U);
  const size_t done = args.count - left;
  args.count = done;
  if (done > 0) whole(args);
  if (left == 0) return;
  // The last elements go through a whole vector's room.
  float room[RunArgs::kOperands + 1][Int8LayerKernels::kMostWidth];
  for (size_t i = 0; i < RunArgs::kOperands && in_bytes[i] > 0; ++i) {
    std::memset(room[i], 0, size_t{width} * in_bytes[i]);
    std::memcpy(room[i], static_cast<const std::byte*>(args.in[i]) + done * in_bytes[i],
                left * in_bytes[i]);
    args.in[i] = room[i];
  }
  auto* out = static_cast<std::byte*>(std::exchange(args.out, room[RunArgs::kOperands]));
  args.count = width;
  whole(args);
  std::memcpy(out + done * out_bytes, args.out, left * out_bytes);
}

Coding coding_of(const Grid& grid) {
  const int32_t flip = is_signed(grid.dtype) ? 1 << (dtype_bits(grid.dtype) - 1) : 0;
  return {flip, grid.zero_point + flip, grid.scale};
}

uint8_t ByteResult::at(double steps) const {
  if (std::isnan(steps)) return 0;
  const double integer = std::rint(steps) + grid.zero_point;
  return static_cast<uint8_t>(static_cast<int32_t>(
      std::min<double>(std::max<double>(integer, integers.low), integers.high)));
}

ByteMap::ByteMap(const Int8LayerKernels& kernels, const Table& table)
    : kernels_(kernels), table_(table) {
  for (size_t i = 0; i < table.size(); ++i) only_flips_ = only_flips_ && table[i] == (i ^ table[0]);
}

ByteMap::ByteMap(const Int8LayerKernels& kernels, const Grid& input, const ByteResult& result)
    : ByteMap(kernels, requantizing(input, result)) {}

void ByteMap::apply(const uint8_t* x, uint8_t* y, int64_t count) const {
  if (only_flips_ && table_[0] == 0 && x == y) return;
  (only_flips_ ? kernels_.flip : kernels_.look_up)(
      {.in = {x}, .out = y, .count = to_size(count), .a = {table_[0]}, .table = table_.data()});
}

void ByteMap::apply_to_rows(const uint8_t* x, uint8_t* y, int64_t rows, int64_t columns,
                            int64_t pitch) const {
  kernels_.look_up_rows({.in = {x}, .out = y, .count = to_size(columns), .table = table_.data()},
                        to_size(rows), to_size(pitch));
}

KernelPtr make_int8_kernel(std::string name, DType arithmetic, size_t first_held,
                           std::function<std::unique_ptr<Step>(const BindContext&)> bind,
                           bool spreads_rows) {
  return std::make_unique<Int8LayerKernel>(std::move(name), arithmetic, first_held, std::move(bind),
                                           spreads_rows);
}

}  // namespace twite::cpu
