// The doctor's report, on whatever processor or emulator runs the tests.

#include <gtest/gtest.h>

#include <algorithm>

#include "twite/twite.hpp"

namespace {

TEST(DoctorCpu, TheTierInUseGivesTheKnownValues) {
  const twite::Diagnosis diagnosis = twite::doctor();
  EXPECT_TRUE(diagnosis.ok) << diagnosis.text;
  EXPECT_EQ(diagnosis.version, TWITE_VERSION);
  EXPECT_EQ(diagnosis.backends.at(0).name, "cpu");
  EXPECT_EQ(diagnosis.backends.at(0).health, twite::BackendHealth::kWorks);
  EXPECT_GE(diagnosis.page_bytes, 4096U);

  const auto has = [&](const char* name) {
    return std::ranges::count(diagnosis.cpu_features, name) == 1;
  };
  EXPECT_TRUE(has("sse2") || has("asimd") || has("neon")) << diagnosis.text;
  if (diagnosis.isa_cap) return;
  EXPECT_EQ(has("avx2") && has("fma"), twite::isa().starts_with("avx")) << diagnosis.text;
}

TEST(Doctor, NullIsRefused) {
  const twite_diagnosis_info* info = nullptr;
  EXPECT_EQ(twite_doctor(nullptr), TWITE_ERROR_INVALID_ARGUMENT);
  EXPECT_EQ(twite_diagnosis_get_info(nullptr, &info), TWITE_ERROR_INVALID_ARGUMENT);
  EXPECT_STREQ(twite_backend_health_name(-1), "unknown");
  EXPECT_STREQ(twite_backend_health_name(3), "unknown");
  twite_diagnosis_destroy(nullptr);
}

}  // namespace
