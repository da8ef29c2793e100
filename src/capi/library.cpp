// The calls that concern the library as a whole.

#include <map>
#include <mutex>

#include "base/cpu.h"
#include "base/limits.h"
#include "base/log.h"
#include "capi/settings.h"
#include "formats/model_file.h"

using namespace twite;
using namespace twite::capi;

namespace {

static_assert(static_cast<int>(DType::kU4) == TWITE_DTYPE_UINT4);
static_assert(kDTypeCount == TWITE_DTYPE_UINT4 + 1);
static_assert(static_cast<int>(LimitKind::kLoopTrips) == TWITE_LIMIT_LOOP_TRIPS);
static_assert(static_cast<int>(Severity::kOff) == TWITE_LOG_OFF);

DType known_or_unknown(twite_dtype dtype) {
  return dtype > 0 && dtype < kDTypeCount ? static_cast<DType>(dtype) : DType::kUnknown;
}

}  // namespace

const char* twite_version() { return TWITE_VERSION; }

twite_status twite_get_isa(const char** name) {
  return guard([&] {
    const char*& found = result(name, "name");
    found = isa_name(default_isa());
  });
}

twite_status twite_limit_from_name(const char* name, twite_limit* limit) {
  return guard([&] { need(limit, "limit") = place_of(name, kLimitNames, "limit"); });
}

twite_status twite_set_limit(twite_limit limit, uint64_t value) {
  return guard([&] { set_limit(checked_enum<LimitKind>(limit, kLimitNames, "limit"), value); });
}

twite_status twite_get_limit(twite_limit limit, uint64_t* value) {
  return guard([&] {
    need(value, "value") = limit_on(checked_enum<LimitKind>(limit, kLimitNames, "limit"));
  });
}

twite_status twite_set_log_level(twite_log_level level) {
  return guard(
      [&] { set_least_logged(checked_enum<Severity>(level, kSeverityNames, "log level")); });
}

twite_status twite_set_log_callback(twite_log_callback callback, void* user_data) {
  return guard([&] { set_log_callback(callback, user_data); });
}

const char* twite_dtype_name(twite_dtype dtype) { return dtype_name(known_or_unknown(dtype)); }

size_t twite_dtype_bits(twite_dtype dtype) {
  return static_cast<size_t>(dtype_bits(known_or_unknown(dtype)));
}

twite_status twite_get_supported_operators(const char* format, const char* const** names,
                                           size_t* count) {
  return guard([&] {
    if (count != nullptr) *count = 0;
    result(names, "names");
    need(count, "count");
    const std::vector<std::string>& operators = supported_operators(need_text(format, "format"));

    static std::mutex mutex;
    static std::map<const void*, std::vector<const char*>> lists;
    const std::lock_guard lock(mutex);
    std::vector<const char*>& pointers = lists[&operators];
    if (pointers.empty()) {
      pointers.reserve(operators.size());
      for (const std::string& name : operators) pointers.push_back(name.c_str());
    }
    *names = pointers.data();
    *count = pointers.size();
  });
}
