// Sparse weights. They are stored as a tree with a level for each axis, and then one for each axis
// that is cut into blocks. A level is dense, or lists its children as compressed rows do.
#include <algorithm>
#include <cstring>

#include "formats/lowering/expect.h"
#include "formats/tflite/parser.h"

namespace twite::tflite {
namespace {

using lowering::expect;

struct Level {
  int64_t size = 0;
  int64_t stride = 0;  // In the dense tensor.
  bool is_sparse = false;
  Ints segments;  // Where the indices of each parent's children begin, and the last one's end.
  Ints indices;
};

// The union SparseIndexVector: int32, uint16 or uint8.
Ints sparse_indices(const Table& level, int field, Allowance& allowance) {
  const int tag = level.scalar<uint8_t>(field);
  expect(tag >= 1 && tag <= 3, "a sparse axis lacks its indices");
  const size_t bytes = size_t{8} >> tag;
  Ints numbers = allowance.ints(level.table(field + 1), 0, bytes);
  for (int64_t& number : numbers) number &= (int64_t{1} << (8 * bytes)) - 1;
  return numbers;
}

std::vector<Level> levels_of(const Dims& shape, const Table& sparsity, Allowance& allowance) {
  const Dims order(allowance.ints(sparsity, 0));
  const Dims blocked(allowance.ints(sparsity, 1));
  const std::vector<Table> tables = allowance.tables(sparsity, 2);
  const Dims all = Dims::range(shape.size() + blocked.size());
  expect(std::ssize(tables) == all.size() && std::ranges::is_permutation(order, all),
         "its traversal order, ", order, ", does not fit its shape and blocks");

  Dims sizes = shape;
  Dims strides = dense_strides(shape);
  for (const int64_t axis : blocked) {
    const auto level = static_cast<size_t>(inverse_permutation(order)[sizes.size()]);
    const int64_t block = tables[level].scalar<int32_t>(1);
    expect(axis >= 0 && axis < shape.size() && block >= 1 && sizes[axis] % block == 0,
           "its sparse blocks do not fit its shape, ", shape);
    sizes.push_back(block);
    strides.push_back(strides[axis]);
    sizes[axis] /= block;
    strides[axis] *= block;
  }

  std::vector<Level> levels;
  for (const Table& table : tables) {
    const int64_t axis = order[std::ssize(levels)];
    Level& level = levels.emplace_back();
    level = {sizes[axis], strides[axis], table.scalar<int8_t>(0) != 0};
    if (!level.is_sparse) continue;
    level.segments = sparse_indices(table, 2, allowance);
    level.indices = sparse_indices(table, 4, allowance);
    expect(std::ranges::is_sorted(level.segments), "its sparse segments do not ascend");
  }
  return levels;
}

struct Densifier {
  std::vector<Level> levels;
  std::string stored;
  size_t element_bytes;
  std::byte* dense;
  size_t next = 0;

  // It goes as deep as there are levels, which a Dims limits.
  void fill(size_t depth, size_t parent, int64_t place) {  // NOLINT(misc-no-recursion)
    if (depth == levels.size()) {
      expect(element_bytes <= stored.size() - next, "its buffer has too few elements");
      std::memcpy(dense + static_cast<size_t>(place) * element_bytes, &stored[next], element_bytes);
      next += element_bytes;
      return;
    }
    const Level& level = levels[depth];
    if (!level.is_sparse) {
      for (int64_t i = 0; i < level.size; ++i) {
        fill(depth + 1, parent * static_cast<size_t>(level.size) + static_cast<size_t>(i),
             place + i * level.stride);
      }
      return;
    }
    expect(parent < level.segments.size() && parent + 1 < level.segments.size() &&
               level.segments[parent + 1] <= std::ssize(level.indices),
           "its sparse segments do not fit its indices");
    for (int64_t i = level.segments[parent]; i < level.segments[parent + 1]; ++i) {
      const int64_t index = level.indices[static_cast<size_t>(i)];
      expect(index < level.size, "its sparse index ", index, " is outside an axis of ", level.size);
      fill(depth + 1, static_cast<size_t>(i), place + index * level.stride);
    }
  }
};

}  // namespace

Tensor densified(const SourcePtr& source, const TensorInfo& tensor, const Table& sparsity,
                 Allowance& allowance) {
  if (dtype_bits(tensor.dtype) < 8 || tensor.kind != TensorInfo::Kind::kPlain) {
    fail(Code::kUnsupported, "sparse weights of 4-bit or complex elements are not supported");
  }
  constexpr uint64_t kMostGrowth = 64;
  const size_t bytes = byte_size(tensor.dtype, element_count(tensor.shape));
  allowance.spend(tensor.stored.size + bytes / kMostGrowth);
  Tensor dense(tensor.dtype, tensor.shape);
  if (bytes == 0) return dense;
  std::memset(dense.data(), 0, bytes);
  Densifier densifier{levels_of(tensor.shape, sparsity, allowance),
                      read_bytes(*source, tensor.stored), byte_size(tensor.dtype, 1), dense.data()};
  densifier.fill(0, 0, 0);
  return dense;
}

}  // namespace twite::tflite
