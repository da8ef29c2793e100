/* Timing a model on this device. Part of <twite/twite.h>, which has the conventions.
 *
 *   twite_benchmark_create(NULL, &benchmark);
 *   twite_model_load("net.onnx", NULL, &model);   (or in any other way)
 *   twite_benchmark_end_load(benchmark);
 *   twite_benchmark_run(benchmark, model, NULL, NULL);
 *   twite_benchmark_get_info(benchmark, &info);
 */
#ifndef TWITE_C_BENCHMARK_H
#define TWITE_C_BENCHMARK_H

#include "model.h"
#include "training.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Results. A figure that is not known is NaN ---------------------------------------------- */

/* A stretch of the timed runs: half a second, or a thirtieth of a longer duration. */
typedef struct twite_benchmark_window {
  double start_seconds; /* From the first timed run. */
  int64_t runs;
  double median_seconds;
  double clock_mhz;     /* At its end, of the core that was fastest then. */
  double temperature_c; /* At its end, of the processor's hottest sensor. */
} twite_benchmark_window;

/* A sensor's readings, before the timed runs and after each window. */
typedef struct twite_benchmark_readings {
  double first;
  double last;
  double min;
  double max;
} twite_benchmark_readings;

typedef struct twite_benchmark_input {
  const char* name; /* That of a trainer's targets is "(targets)". */
  twite_dtype dtype;
  size_t rank;
  const int64_t* shape;
  const char* values; /* "given", or what was seeded, such as "integers below 100". */
} twite_benchmark_input;

typedef struct twite_benchmark_info {
  double load_seconds;
  double first_run_seconds;
  /* Over the timed runs. Percentiles are interpolated between neighbours. */
  double min_seconds;
  double median_seconds;
  double mean_seconds;
  double p90_seconds;
  double p99_seconds;
  double max_seconds;
  double uncertainty; /* Half of the median's 95% interval, as a share of it. It needs 8 runs. */
  double slowdown;    /* The last window's median over the first's. It needs two. */
  /* Whether the uncertainty is at most 1%, and the two halves of the runs agree within 2%. */
  int32_t stable;
  int64_t runs;
  int64_t warmup_runs;
  /* The most that was resident, above what was before loading. -1 if it is not known. */
  int64_t peak_memory_bytes;
  /* Each timed run's seconds, in order. Past 131,072 runs they are thinned evenly, and the
   * percentiles come from those that are left. */
  size_t sample_count;
  const double* samples;
  size_t window_count;
  const twite_benchmark_window* const* windows;
  const twite_benchmark_readings* clock_mhz; /* These two are NULL if the system does not tell. */
  const twite_benchmark_readings* temperature_c;
  double clock_limit_mhz; /* The most that any core is made for. */
  size_t input_count;
  const twite_benchmark_input* const* inputs;
  const twite_report* placement;
  const twite_report* profile; /* With each step's median time. NULL unless it was asked for. */
  int32_t threads;
  const char* platform; /* These three are as in twite_diagnosis_info. */
  int32_t big_cores;
  int32_t little_cores;
} twite_benchmark_info;

/* ---- Options --------------------------------------------------------------------------------- */

/* By default a benchmark warms up for a quarter of a second, and then runs for at least a second,
 * until it is stable or 10 seconds have passed. */
typedef struct twite_benchmark_options twite_benchmark_options;

TWITE_API twite_status twite_benchmark_options_create(twite_benchmark_options** options);
TWITE_API void twite_benchmark_options_destroy(twite_benchmark_options* options);

/* The untimed runs after the first. */
TWITE_API twite_status twite_benchmark_options_set_warmup(twite_benchmark_options* options,
                                                          int64_t runs);

/* The most to wait for a stable figure, warm-up included. One run is timed in any case. */
TWITE_API twite_status twite_benchmark_options_set_max_time(twite_benchmark_options* options,
                                                            double seconds);

/* In the place of that: just so many runs, or for so long. With both, whichever ends first. */
TWITE_API twite_status twite_benchmark_options_set_runs(twite_benchmark_options* options,
                                                        int64_t runs);
TWITE_API twite_status twite_benchmark_options_set_duration(twite_benchmark_options* options,
                                                            double seconds);

/* The shape of an input that gets seeded values. "" stands for the model's first input. The free
 * sizes of the others follow it. */
TWITE_API twite_status twite_benchmark_options_set_shape(twite_benchmark_options* options,
                                                         const char* name, const int64_t* shape,
                                                         size_t rank);

/* For those values. The default is 0. */
TWITE_API twite_status twite_benchmark_options_set_seed(twite_benchmark_options* options,
                                                        uint64_t seed);

/* When nonzero, some more runs time each step, after the timed ones. */
TWITE_API twite_status twite_benchmark_options_set_profile(twite_benchmark_options* options,
                                                           int32_t profile);

/* Called after each window, on the thread that runs. Anything but 0 ends the timed runs, with
 * TWITE_OK. It must not use the benchmark. */
typedef int32_t (*twite_benchmark_callback)(const twite_benchmark_window* window, void* user_data);

/* NULL removes either. */
TWITE_API twite_status twite_benchmark_options_set_callback(twite_benchmark_options* options,
                                                            twite_benchmark_callback callback,
                                                            void* user_data);
TWITE_API twite_status twite_benchmark_options_set_cancel_token(twite_benchmark_options* options,
                                                                const twite_cancel_token* token);

/* ---- Benchmarks ------------------------------------------------------------------------------ */

typedef struct twite_benchmark twite_benchmark;

/* Notes the time and the resident memory, so load the model next. `options` may be NULL. */
TWITE_API twite_status twite_benchmark_create(const twite_benchmark_options* options,
                                              twite_benchmark** benchmark);
TWITE_API void twite_benchmark_destroy(twite_benchmark* benchmark);

/* Says that the model, or the trainer, is ready. Without this call, as for one that was loaded
 * earlier, the load time and the peak memory are not known. */
TWITE_API twite_status twite_benchmark_end_load(twite_benchmark* benchmark);

/* Times the first run, waits for the choice of `auto`, warms up and times the rest. Each input that
 * is not in `inputs` gets seeded values, and a decoder's caches are empty in each run unless one is
 * given. `outputs` gets the last run's. Both may be NULL. The model must outlive the call. */
TWITE_API twite_status twite_benchmark_run(twite_benchmark* benchmark, const twite_model* model,
                                           const twite_tensors* inputs, twite_tensors* outputs);

/* The same for steps on one batch, which change the trainer's weights. `inputs` and `targets` may
 * be NULL. */
TWITE_API twite_status twite_benchmark_train(twite_benchmark* benchmark, twite_trainer* trainer,
                                             const twite_tensors* inputs,
                                             const twite_tensors* targets);

/* Fails unless the latest of those two calls has succeeded. The description stays valid until the
 * next of them, or until the benchmark is destroyed. */
TWITE_API twite_status twite_benchmark_get_info(const twite_benchmark* benchmark,
                                                const twite_benchmark_info** info);

#ifdef __cplusplus
}
#endif

#endif /* TWITE_C_BENCHMARK_H */
