#include "doctor/trial.h"

#include <gtest/gtest.h>

#include <cmath>

namespace {

TEST(Doctor, WrongValuesAreNoticed) {
  using twite::checkup::compare_with_known;
  const std::vector<double> right = twite::checkup::run_trial(twite::BackendKind::kReference);
  EXPECT_EQ(compare_with_known(right), "");
  for (const double error : {1e-4, std::nan("")}) {
    std::vector<double> wrong = right;
    wrong.back() += error;
    EXPECT_NE(compare_with_known(wrong), "");
  }
  EXPECT_NE(compare_with_known({}), "");
}

}  // namespace
