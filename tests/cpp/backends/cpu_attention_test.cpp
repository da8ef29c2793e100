#include <cmath>

#include "backends/cpu_fixture.h"

namespace twite::test {
namespace {

// Some scores are hidden, and now and then a whole row.
Tensor any_mask(Random& random, Dims shape) {
  for (int64_t& size : shape) size = random.chance(0.4) ? 1 : size;
  const Tensor mask = random.floats(shape);
  for (int64_t i = 0; i < mask.count(); ++i) {
    if (random.chance(0.3)) mask.as<float>()[i] = -kInfinity;
  }
  return mask;
}

}  // namespace

TEST_P(Operators, AttentionOfAnyShapeAndOrder) {
  for (int i = 0; i < 60; ++i) {
    const int64_t batch = random_.integer(1, 2);
    const int64_t key_heads = random_.integer(1, 2);
    const int64_t heads = key_heads * random_.pick({1, 1, 2});
    const int64_t queries = i % 3 == 0 ? random_.integer(1, 3) : awkward(37);
    const int64_t keys = i == 1 ? 0 : awkward(i % 10 == 0 ? 80 : 20);
    const int64_t depth = awkward(i % 4 == 0 ? 35 : 9);
    op::Attention op{
        .scale = 0.7F, .softcap = i % 7 == 0 ? 1.5F : 0, .zero_masked_rows = i % 5 > 0};
    if (i % 2 == 0) op.causal = random_.pick<int64_t>({0, keys - queries, -2, 1000});
    for (auto& order : op.orders) {
      const Dims axes = random_.permutation(3);
      std::copy(axes.begin(), axes.end(), order.begin());
    }
    const auto stored = [&](size_t role, const Dims& shape) {
      return random_.floats(permuted(shape, inverse_permutation(op.order(role))));
    };
    std::vector<Operand> operands{
        stored(op::Attention::kQuery, {batch, heads, queries, depth}),
        stored(op::Attention::kKey, {batch, key_heads, keys, depth}),
        stored(op::Attention::kValue, {batch, key_heads, keys, awkward(i % 4 == 1 ? 35 : 9)})};
    if (random_.chance(0.6))
      operands.emplace_back(any_mask(random_, {batch, heads, queries, keys}));
    check(op, operands, each_within(0, 5e-6));
  }
}

TEST_P(Operators, AttentionLargeEnoughToShare) {
  const Dims shape{1, 3, 70, 16};
  check(op::Attention{.scale = 4, .causal = Size(0)},
        {random_.floats(shape), random_.floats(shape), random_.floats(shape),
         random_.floats({1, 1, 1, 70})},
        within(1e-5));
}

// The last panel has one or two queries, which take another way than the rest.
TEST_P(Operators, AttentionWithQueriesLeftOver) {
  for (const int64_t queries : {33, 34}) {
    const Dims keys{1, 2, 35, 16};
    check(op::Attention{.scale = 0.7F, .causal = Size(queries == 33 ? 1 : -33)},
          {random_.floats({1, 2, queries, 16}), random_.floats(keys), random_.floats(keys),
           random_.floats({1, 2, queries, 35})},
          each_within(0, 5e-6));
  }
}

TEST_P(Operators, RotaryOfAnyShape) {
  for (int i = 0; i < 24; ++i) {
    const Dims shape{random_.integer(1, 3), random_.integer(1, 5), 2 * awkward(40)};
    const Dims angles{i % 3 == 0 ? shape[0] : 1, i % 4 == 0 ? 1 : shape[1], shape[2]};
    check(op::Rotary{i % 2 == 0},
          {random_.floats(shape), random_.floats(angles), random_.floats(angles)},
          each_within(0, 1e-6));
  }
}

}  // namespace twite::test
