// Keeps the tests out of the user's cache folder. One that needs a cache names its own.

#include <gtest/gtest.h>

#include <cstdlib>

namespace twite::test {
namespace {

class NoUserCache final : public testing::Environment {
 public:
  void SetUp() override {
#ifdef _WIN32
    _putenv("TWITE_CACHE_FOLDER=NUL");  // Windows has no empty variables.
#else
    setenv("TWITE_CACHE_FOLDER", "", 1);
#endif
  }
};

// NOLINTNEXTLINE(cert-err58-cpp, bugprone-throwing-static-initialization)
[[maybe_unused]] const auto* const kNoUserCache =
    testing::AddGlobalTestEnvironment(new NoUserCache);

}  // namespace
}  // namespace twite::test
