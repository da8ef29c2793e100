/* Times a model's call from C, through the shared library, for bench/java.py. For each line of
 * input, a number of seconds, it prints a call's mean nanoseconds, 0 for its garbage, and its first
 * result. The model has one float32 input of a fixed shape. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <twite/twite.h>

static void check(twite_status status) {
  if (status == TWITE_OK) return;
  fprintf(stderr, "%s\n", twite_last_error());
  abort();
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void set_input(twite_tensors* inputs, const twite_spec* spec) {
  size_t count = 1;
  for (size_t axis = 0; axis < spec->rank; ++axis) count *= (size_t)spec->shape[axis];
  float* values = calloc(count, sizeof *values);
  for (size_t i = 0; values != NULL && i < count; ++i) values[i] = (float)(i % 17) / 8 - 1;
  check(twite_tensors_set(inputs, spec->name, TWITE_DTYPE_FLOAT32, spec->shape, spec->rank, values,
                          count * sizeof *values));
  free(values);
}

int main(int count, char** arguments) {
  twite_options* options = NULL;
  twite_model* model = NULL;
  twite_tensors* inputs = NULL;
  twite_tensors* outputs = NULL;
  const twite_model_info* info = NULL;
  check(twite_options_create(&options));
  check(twite_options_set_threads(options, 1));
  check(twite_model_load(count == 2 ? arguments[1] : NULL, options, &model));
  check(twite_model_get_info(model, &info));
  check(twite_tensors_create(&inputs));
  check(twite_tensors_create(&outputs));
  set_input(inputs, info->inputs[0]);

  char line[64];
  long batch = 1; /* Grows until reading the clock costs next to nothing. */
  while (fgets(line, sizeof line, stdin) != NULL) {
    const double start = now();
    double elapsed = 0;
    long calls = 0;
    for (const double seconds = strtod(line, NULL); calls == 0 || elapsed < seconds;) {
      for (long i = 0; i < batch; ++i) check(twite_model_run(model, inputs, outputs, NULL));
      calls += batch;
      const double earlier = elapsed;
      elapsed = now() - start;
      if (elapsed - earlier < 1e-4) batch *= 2;
    }
    const twite_tensor* result = NULL;
    check(twite_tensors_at(outputs, 0, &result));
    printf("%f 0 %.9g\n", 1e9 * elapsed / (double)calls, *(const float*)result->data);
    fflush(stdout);
  }

  twite_tensors_destroy(outputs);
  twite_tensors_destroy(inputs);
  twite_model_destroy(model);
  twite_options_destroy(options);
  return 0;
}
