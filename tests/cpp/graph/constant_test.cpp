#include "graph/constant.h"

#include <gtest/gtest.h>

#include <cstring>
#include <set>

#include "support/failure.h"
#include "support/guarded.h"
#include "support/tensors.h"

namespace twite::test {
namespace {

// Memory that counts the bytes read from it.
class CountingSource final : public Source {
 public:
  // The tensor lies after `gap` other bytes.
  CountingSource(const Tensor& tensor, size_t gap) : bytes_(gap) {
    bytes_.insert(bytes_.end(), tensor.data(), tensor.data() + tensor.bytes());
  }

  uint64_t size() const override { return bytes_.size(); }
  std::string description() const override { return "the test's memory"; }
  void read(uint64_t offset, void* target, size_t bytes) const override {
    require_inside(offset, bytes);
    std::memcpy(target, bytes_.data() + offset, bytes);
    bytes_read_ += bytes;
  }
  size_t bytes_read() const { return bytes_read_; }

 private:
  std::vector<std::byte> bytes_;
  mutable size_t bytes_read_ = 0;
};

ConstantPtr stored(const Tensor& tensor) {
  return stored_constant(std::make_shared<CountingSource>(tensor, 3), 3, tensor.dtype(),
                         tensor.shape());
}

// The whole, and pieces that start and end anywhere, read into memory of just their size.
void expect_elements(const Constant& constant, const std::vector<double>& expected) {
  ASSERT_EQ(constant.load().to_floats(), expected);
  Random random(2);
  for (int i = 0; i < 12; ++i) {
    int64_t first = random.integer(0, constant.count());
    if (dtype_bits(constant.dtype()) < 8) first -= first % 2;
    const int64_t count = random.integer(0, std::min<int64_t>(constant.count() - first, 4 << i));
    const Guarded piece(byte_size(constant.dtype(), count), Guarded::Flush::kEnd);
    constant.read(first, count, piece.data());
    for (int64_t k = 0; k < count; ++k) {
      ASSERT_EQ(load_float(constant.dtype(), piece.data(), k),
                expected[static_cast<size_t>(first + k)])
          << "element " << k << " of " << count << " from " << first;
    }
  }
}

TEST(Constant, ReadsAnyPieceOfAnyTypeAsAnyOther) {
  Random random(1);
  const auto types = {DType::kI4, DType::kU8, DType::kF16, DType::kF32, DType::kI64};
  for (const DType from : types) {
    // Small whole numbers, which every type holds. The longer one is cast in several pieces.
    const Tensor numbers = random.tensor(DType::kI64, {3, from == DType::kI4 ? 11001 : 67}, 0, 7);
    const Tensor tensor = floats(numbers.shape(), numbers.to_floats(), from);
    for (const DType to : types) {
      expect_elements(*cast_constant(stored(tensor), to), numbers.to_floats());
    }
    expect_elements(*constant_from(tensor), numbers.to_floats());
  }
}

TEST(Constant, ScalesAlongAnyAxis) {
  const Dims shape{3, 5, 19};
  const Tensor tensor = Random(1).floats(shape);
  for (int axis = 0; axis < shape.size(); ++axis) {
    std::vector<float> factors;
    for (int i = 0; i < shape[axis]; ++i) factors.push_back(static_cast<float>(1 << i));
    std::vector<double> expected = tensor.to_floats();
    for (size_t i = 0; i < expected.size(); ++i) {
      const size_t index[] = {i / 95, i / 19 % 5, i % 19};
      expected[i] *= factors[index[axis]];
    }
    expect_elements(*scaled_constant(stored(tensor), axis, factors), expected);
  }
}

TEST(Constant, ViewsReadOnlyWhatIsAskedFor) {
  const auto source = std::make_shared<CountingSource>(Random(1).tensor(DType::kF16, {600}), 0);
  const ConstantPtr wide =
      cast_constant(stored_constant(source, 0, DType::kF16, {600}), DType::kF32);
  const ConstantPtr view = scaled_constant(reshaped_constant(wide, {2, 300}), 0, {2, 3});
  EXPECT_EQ(source->bytes_read(), 0U);
  float piece[10];
  view->read(295, 10, piece);
  EXPECT_EQ(source->bytes_read(), 20U);
}

TEST(Constant, AChainOfViewsStaysShallow) {
  ConstantPtr constant = stored(floats({2}, {1, 2}));
  for (int i = 0; i < 1001; ++i) constant = scaled_constant(constant, 0, {-1, 1});
  EXPECT_LT(constant->view_depth(), 20);
  expect_elements(*constant, {-1, 2});
}

TEST(Constant, FingerprintsTellRecipesApart) {
  const SourcePtr source = std::make_shared<CountingSource>(Random(1).floats({8}), 0);
  const auto recipes = [&] {
    const ConstantPtr base = stored_constant(source, 0, DType::kF32, {2, 2});
    std::set<uint64_t> fingerprints;
    for (const ConstantPtr& constant :
         {base, stored_constant(source, 4, DType::kF32, {2, 2}),
          stored_constant(source, 0, DType::kI32, {2, 2}), reshaped_constant(base, {4}),
          cast_constant(base, DType::kI32), scaled_constant(base, 0, {1, 2}),
          scaled_constant(base, 1, {1, 2}), scaled_constant(base, 1, {2, 1}),
          constant_from(floats({2}, {1, 2})), constant_from(floats({2}, {2, 1}))}) {
      fingerprints.insert(constant->fingerprint());
    }
    return fingerprints;
  };
  EXPECT_EQ(recipes().size(), 10U);
  EXPECT_EQ(recipes(), recipes());
}

TEST(Constant, RefusesWhatDoesNotFit) {
  const SourcePtr source = std::make_shared<CountingSource>(Random(1).floats({4}), 0);
  for (const uint64_t offset : {uint64_t{1}, uint64_t{17}, UINT64_MAX - 7}) {
    expect_failure(Code::kInvalidModel, "The file is truncated",
                   [&] { stored_constant(source, offset, DType::kF32, {4}); });
  }
  EXPECT_THROW(stored_constant(source, 0, DType::kF32, {int64_t{1} << 62}), Failure);
  const ConstantPtr whole = stored_constant(source, 0, DType::kF32, {4});
  expect_failure(Code::kInvalidModel, "cannot reshape [4] to [5]",
                 [&] { reshaped_constant(whole, {5}); });
}

}  // namespace
}  // namespace twite::test
