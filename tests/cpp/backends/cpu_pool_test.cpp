#include "backends/cpu_fixture.h"
#include "backends/windows.h"

namespace twite::test {

TEST_P(Operators, PoolOfAnyWindow) {
  using Kind = op::Pool::Kind;
  for (const Kind kind :
       {Kind::kMax, Kind::kSum, Kind::kMean, Kind::kMeanWithPadding, Kind::kArgMax}) {
    for (int i = 0; i < (kind == Kind::kArgMax ? 6 : 36); ++i) {
      const int rank = random_.pick({1, 2, 2, 2, 3});
      Window window =
          i % 3 == 0 ? square(2 + i % 2, 1 + i % 4 / 2, rank) : any_window(random_, rank);
      window.ceil_mode = random_.chance(0.5);
      Dims shape = image_for(random_, window, rank == 3 ? 2 : 8);
      shape.push_back(awkward(rank == 3 ? 9 : 70));
      // Mostly negative, so that padding which counts as 0 would win.
      check(op::Pool{kind, window}, {random_.floats(shape, -1, 0.25)},
            kind == Kind::kMax ? identical : within(1e-6));
    }
  }
}

TEST_P(Operators, PoolOverAWholeImage) {
  using Kind = op::Pool::Kind;
  for (const Kind kind : {Kind::kMax, Kind::kSum, Kind::kMean, Kind::kMeanWithPadding}) {
    // Padding at the end, which the one window does not reach.
    const Window whole{{7, 11}, {7, 11}, {1, 1}, {0, 0}, {0, 2}};
    check(op::Pool{kind, whole}, {random_.floats({3, 7, 11, awkward(40)}, -1, 0.25)},
          kind == Kind::kMax ? identical : within(1e-6));
  }
}

TEST_P(Operators, PoolLargeEnoughToShare) {
  using Kind = op::Pool::Kind;
  const Window whole{{13, 13}, {1, 1}, {1, 1}, {0, 0}, {0, 0}};
  check(op::Pool{Kind::kMax, square(3, 2)}, {random_.floats({1, 55, 57, 67})}, identical);
  check(op::Pool{Kind::kMean, square(3, 1)}, {random_.floats({2, 17, 17, 100})}, within(1e-6));
  check(op::Pool{Kind::kMean, whole}, {random_.floats({1, 13, 13, 1000})}, within(1e-5));
  check(op::Pool{Kind::kMax, square(3, 2)}, {random_.tensor(DType::kI8, {1, 9, 9, 5}, -128, 127)},
        identical);
}

}  // namespace twite::test
