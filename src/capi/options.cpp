// Cancel tokens, and the options for loading and for running.

#include <cmath>

#include "backends/cpu/cpu.h"
#include "capi/settings.h"
#include "passes/passes.h"

using namespace twite;
using namespace twite::capi;

namespace {

static_assert(static_cast<int>(BackendKind::kAuto) == TWITE_BACKEND_AUTO);
static_assert(static_cast<int>(Precision::kBF16) == TWITE_PRECISION_BF16);

twite_status set_option(twite_options* options, FunctionRef<void(ModelOptions&)> set) {
  return guard([&] { set(need(options, "options").model); });
}

}  // namespace

// ---- Cancel tokens

twite_status twite_cancel_token_create(twite_cancel_token** token) {
  return create(token, "token");
}

void twite_cancel_token_destroy(twite_cancel_token* token) { delete token; }

twite_status twite_cancel_token_cancel(twite_cancel_token* token) {
  return guard([&] { need(token, "token").token->cancel(); });
}

twite_status twite_cancel_token_set_timeout(twite_cancel_token* token, double seconds) {
  return guard([&] {
    need(token, "token");
    if (std::isnan(seconds) || seconds < 0) {
      fail(Code::kInvalidArgument, "a timeout must be 0 seconds or more, but got ", seconds);
    }
    constexpr double kNever = 1e9;  // Thirty years, and far from an overflow.
    token->token->set_deadline(seconds >= kNever ? INT64_MAX
                                                 : now_ns() + static_cast<int64_t>(seconds * 1e9));
  });
}

// ---- Loading

twite_status twite_backend_from_name(const char* name, twite_backend* backend) {
  return guard([&] {
    result(backend, "backend");
    *backend = place_of(name, kBackendNames, "backend");
  });
}

twite_status twite_precision_from_name(const char* name, twite_precision* precision) {
  return guard([&] {
    result(precision, "precision");
    *precision = place_of(name, kPrecisionNames, "precision");
  });
}

twite_status twite_options_create(twite_options** options) { return create(options, "options"); }

void twite_options_destroy(twite_options* options) { delete options; }

twite_status twite_options_set_threads(twite_options* options, int32_t threads) {
  return set_option(options, [&](ModelOptions& model) {
    model.threads = checked_threads(threads, "one on each big core");
  });
}

twite_status twite_options_set_backend(twite_options* options, twite_backend backend) {
  return set_option(options, [&](ModelOptions& model) {
    model.backend = checked_enum<BackendKind>(backend, kBackendNames, "backend");
  });
}

twite_status twite_options_set_precision(twite_options* options, twite_precision precision) {
  return set_option(options, [&](ModelOptions& model) {
    model.precision = checked_enum<Precision>(precision, kPrecisionNames, "precision");
  });
}

twite_status twite_options_set_strict(twite_options* options, int32_t strict) {
  return set_option(options, [&](ModelOptions& model) { model.strict = strict != 0; });
}

twite_status twite_options_set_device(twite_options* options, const char* name) {
  return set_option(options, [&](ModelOptions& model) { model.device = need_text(name, "name"); });
}

twite_status twite_options_set_cache_folder(twite_options* options, const char* path) {
  return set_option(options, [&](ModelOptions& model) {
    const std::string_view folder = need_text(path, "path");
    model.cache_folder = folder.empty() ? "" : folder_of(str(folder, '/'));
  });
}

twite_status twite_options_set_driver_timeout(twite_options* options, double seconds) {
  return set_option(options, [&](ModelOptions& model) {
    if (std::isnan(seconds) || seconds <= 0) {
      fail(Code::kInvalidArgument, "the driver timeout must be more than 0 seconds, but got ",
           seconds);
    }
    model.driver_timeout = seconds;
  });
}

twite_status twite_options_set_lazy(twite_options* options, int32_t lazy) {
  return set_option(options, [&](ModelOptions& model) { model.lazy = lazy != 0; });
}

twite_status twite_options_set_signature(twite_options* options, const char* name) {
  return set_option(options,
                    [&](ModelOptions& model) { model.signature = need_text(name, "name"); });
}

twite_status twite_options_set_data_folder(twite_options* options, const char* path) {
  return set_option(options, [&](ModelOptions& model) {
    const std::string_view folder = need_text(path, "path");
    model.data_folder = folder.empty() ? "" : folder_of(str(folder, '/'));
  });
}

twite_status twite_options_set_seed(twite_options* options, uint64_t seed) {
  return set_option(options, [&](ModelOptions& model) { model.seed = seed; });
}

twite_status twite_options_disable_optimization(twite_options* options, const char* name) {
  return set_option(options, [&](ModelOptions& model) {
    std::vector<std::string> known = optimization_names();
    for (const char* each : kCpuOptimizations) known.emplace_back(each);
    place_of(name, known, "optimization");
    model.disabled_optimizations.emplace_back(name);
  });
}

twite_status twite_options_set_cancel_token(twite_options* options,
                                            const twite_cancel_token* token) {
  return set_token(options, token);
}

// ---- Running

twite_status twite_run_options_create(twite_run_options** options) {
  return create(options, "options");
}

void twite_run_options_destroy(twite_run_options* options) { delete options; }

twite_status twite_run_options_set_cancel_token(twite_run_options* options,
                                                const twite_cancel_token* token) {
  return set_token(options, token);
}

twite_status twite_run_options_set_profile(twite_run_options* options, twite_report* report) {
  return guard([&] { need(options, "options").profile = report; });
}

twite_status twite_run_options_set_state(twite_run_options* options, twite_state* state) {
  return guard([&] { need(options, "options").state = state; });
}
