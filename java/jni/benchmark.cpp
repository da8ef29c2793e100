// BenchmarkBuilder.
#include <span>

#include "message.h"
#include "progress.h"
#include "settings.h"

using namespace twite::jni;

namespace {

constexpr Setter<twite_benchmark_options> kBenchmarkSetters[] = {
    {"warmup", calls<twite_benchmark_options_set_warmup>},
    {"max time", calls<twite_benchmark_options_set_max_time>},
    {"runs", calls<twite_benchmark_options_set_runs>},
    {"duration", calls<twite_benchmark_options_set_duration>},
    {"shape", calls<twite_benchmark_options_set_shape>},
    {"seed", calls<twite_benchmark_options_set_seed>},
    {"profile", calls<twite_benchmark_options_set_profile>},
};

// The callback is set before the load, and its listener exists only during the runs.
struct BenchmarkCall {
  Owned<twite_benchmark> benchmark{nullptr, twite_benchmark_destroy};
  const ProgressListener* listener = nullptr;
};

// In the order of Benchmark.Window.
int32_t report_window(const twite_benchmark_window* window, void* held) {
  return static_cast<BenchmarkCall*>(held)->listener->report(
      {window->start_seconds, static_cast<double>(window->runs), window->median_seconds,
       window->clock_mhz, window->temperature_c});
}

void add_readings(Message& message, const twite_benchmark_readings* all) {
  message.add(all != nullptr);
  if (all != nullptr) message.add(all->first).add(all->last).add(all->min).add(all->max);
}

}  // namespace

TWITE_JNI(jlong, BenchmarkBuilder, create)(JNIEnv* env, jclass, jobjectArray settings,
                                           jlong token) {
  return guard(env, [&] {
    auto held = std::make_unique<BenchmarkCall>();
    const auto options = own(twite_benchmark_options_create, twite_benchmark_options_destroy);
    apply_settings(env, settings, kBenchmarkSetters, options.get());
    check(twite_benchmark_options_set_cancel_token(options.get(), from(token)));
    check(twite_benchmark_options_set_callback(options.get(), report_window, held.get()));
    twite_benchmark* benchmark = nullptr;
    check(twite_benchmark_create(options.get(), &benchmark));
    held->benchmark.reset(benchmark);
    return to_java(held.release());
  });
}

TWITE_JNI(void, BenchmarkBuilder, destroy)(JNIEnv*, jclass, jlong held) {
  delete static_cast<BenchmarkCall*>(from(held));
}

TWITE_JNI(void, BenchmarkBuilder, endLoad)(JNIEnv* env, jclass, jlong held) {
  guard(env, [&] {
    check(twite_benchmark_end_load(static_cast<BenchmarkCall*>(from(held))->benchmark.get()));
  });
}

// It times the trainer, if there is one. The message ends with the addresses of the two reports.
TWITE_JNI(jbyteArray, BenchmarkBuilder, measure)
(JNIEnv* env, jclass, jlong address, jlong model, jlong trainer, jlong inputs, jlong targets,
 jdoubleArray numbers, jobject stops) {
  return guard(env, [&] {
    BenchmarkCall* held = from(address);
    twite_benchmark* benchmark = held->benchmark.get();
    const ProgressListener listener(env, numbers, stops);
    held->listener = &listener;
    const twite_status status =
        trainer == 0 ? twite_benchmark_run(benchmark, from(model), from(inputs), nullptr)
                     : twite_benchmark_train(benchmark, from(trainer), from(inputs), from(targets));
    held->listener = nullptr;
    check_java(env);
    check(status);
    const twite_benchmark_info* info = nullptr;
    check(twite_benchmark_get_info(benchmark, &info));
    Message message;
    for (const double figure :
         {info->load_seconds, info->first_run_seconds, info->min_seconds, info->median_seconds,
          info->mean_seconds, info->p90_seconds, info->p99_seconds, info->max_seconds,
          info->uncertainty, info->slowdown, info->clock_limit_mhz}) {
      message.add(figure);
    }
    message.add(info->stable).add(info->runs).add(info->warmup_runs).add(info->peak_memory_bytes);
    message.add(info->threads).add(info->sample_count);
    for (const double seconds : std::span(info->samples, info->sample_count)) message.add(seconds);
    add_readings(message, info->clock_mhz);
    add_readings(message, info->temperature_c);
    message.add(info->inputs, info->input_count);
    return message.add(to_java(info->placement)).add(to_java(info->profile)).finish(env);
  });
}
