/* The C interface as a C program meets it. plain_c_test.cpp calls these, and gets the reports. */

#include "capi/plain_c.h"

#include <math.h>

static const int64_t kRow[] = {1, 3};
static const float kA[] = {5, 4, 3};
static const float kB[] = {1, 2, 3};

void plain_c_load_errors(const char* file, size_t bytes, const char* unsupported,
                         size_t unsupported_bytes) {
  twite_model* loaded = NULL;
  OK(twite_model_load_memory(file, bytes, NULL, &loaded));
  twite_model* model = loaded;
  FAILS(twite_model_load("absent.onnx", NULL, &model), FILE, "\"absent.onnx\": no such file");
  CHECK(model == NULL);
  twite_model_destroy(loaded);

  FAILS(twite_model_load_memory(NULL, 0, NULL, &model), INVALID_MODEL, "empty");
  FAILS(twite_model_load_memory(file, bytes / 2, NULL, &model), INVALID_MODEL, "truncated");
  const char page[] = "<!DOCTYPE html><html><body>Not found</body></html>";
  FAILS(twite_model_load_memory(page, sizeof page - 1, NULL, &model), INVALID_MODEL, "web page");
  FAILS(twite_model_load_memory(unsupported, unsupported_bytes, NULL, &model), UNSUPPORTED,
        "Unheard");
  FAILS(twite_model_load_fd(-1, 0, -1, NULL, &model), FILE, "file descriptor -1");
  FAILS(twite_model_load(NULL, NULL, &model), INVALID_ARGUMENT, "`path` is NULL");
  FAILS(twite_model_load_memory(NULL, 1, NULL, &model), INVALID_ARGUMENT, "`data` is NULL");
  FAILS(twite_model_load_memory(file, bytes, NULL, NULL), INVALID_ARGUMENT, "`model` is NULL");
}

void plain_c_run_errors(const char* file, size_t bytes) {
  twite_model* model = NULL;
  twite_tensors* in = NULL;
  twite_tensors* out = NULL;
  OK(twite_model_load_memory(file, bytes, NULL, &model));
  OK(twite_tensors_create(&in));
  OK(twite_tensors_create(&out));

  OK(twite_tensors_set(in, "a", TWITE_DTYPE_FLOAT32, kRow, 2, kA, sizeof kA));
  FAILS(twite_model_run(model, in, out, NULL), INVALID_INPUT, "missing input \"b\"");
  OK(twite_tensors_set(in, "b", TWITE_DTYPE_INT32, kRow, 2, kB, sizeof kB));
  FAILS(twite_model_run(model, in, out, NULL), INVALID_INPUT, "but got int32 [1, 3]");
  OK(twite_tensors_set(in, "b", TWITE_DTYPE_FLOAT32, kRow + 1, 1, kB, sizeof kB));
  FAILS(twite_model_run(model, in, out, NULL), INVALID_INPUT, "but got float32 [3]");
  OK(twite_tensors_clear(in));
  OK(twite_tensors_set(in, "B", TWITE_DTYPE_FLOAT32, kRow, 2, kB, sizeof kB));
  FAILS(twite_model_run(model, in, out, NULL), INVALID_INPUT, "did you mean \"b\"?");
  FAILS(twite_model_run(NULL, in, out, NULL), INVALID_ARGUMENT, "`model` is NULL");
  FAILS(twite_model_run(model, NULL, out, NULL), INVALID_ARGUMENT, "`inputs` is NULL");
  FAILS(twite_model_run(model, in, NULL, NULL), INVALID_ARGUMENT, "`outputs` is NULL");
  FAILS(twite_model_run(model, in, in, NULL), INVALID_ARGUMENT, "two different lists");

  /* After all that, everything is still usable. */
  const twite_tensor* y = NULL;
  OK(twite_tensors_clear(in));
  OK(twite_tensors_set(in, "b", TWITE_DTYPE_FLOAT32, kRow, 2, kB, sizeof kB));
  OK(twite_tensors_set(in, "a", TWITE_DTYPE_FLOAT32, kRow, 2, kA, sizeof kA));
  OK(twite_model_run(model, in, out, NULL));
  twite_model_destroy(model);
  OK(twite_tensors_find(out, "y", &y));
  CHECK(y != NULL && y->rank == 2 && y->shape[1] == 3 && ((const float*)y->data)[0] == 4);
  twite_tensors_destroy(out);
  twite_tensors_destroy(in);
}

void plain_c_tensor_errors(void) {
  twite_tensors* list = NULL;
  OK(twite_tensors_create(&list));
  const twite_dtype f32 = TWITE_DTYPE_FLOAT32;
  const int64_t negative[] = {-1};
  const int64_t huge[] = {INT64_MAX, INT64_MAX};
  float room[4] = {0};
  FAILS(twite_tensors_set(list, "x", 99, kRow, 2, kA, 12), INVALID_ARGUMENT, "99 is not");
  FAILS(twite_tensors_set(list, "x", f32, kRow, 2, kA, 8), INVALID_ARGUMENT, "takes 12 bytes");
  FAILS(twite_tensors_set(list, "x", f32, negative, 1, kA, 4), INVALID_ARGUMENT, "negative");
  FAILS(twite_tensors_set(list, "x", f32, huge, 2, kA, 4), LIMIT_EXCEEDED, "too many elements");
  FAILS(twite_tensors_set(list, "x", f32, kRow, 99, kA, 12), LIMIT_EXCEEDED, "rank 99");
  FAILS(twite_tensors_set(list, "x", f32, NULL, 2, kA, 12), INVALID_ARGUMENT, "`shape` is NULL");
  FAILS(twite_tensors_set(list, "x", f32, kRow, 2, NULL, 12), INVALID_ARGUMENT, "`data` is NULL");
  FAILS(twite_tensors_set(list, NULL, f32, kRow, 2, kA, 12), INVALID_ARGUMENT, "`name` is NULL");
  FAILS(twite_tensors_lend(list, "x", f32, kRow, 2, (char*)room + 1, 12), INVALID_ARGUMENT,
        "aligned");

  size_t count = 1;
  const twite_tensor* tensor = NULL;
  CHECK(twite_tensors_count(list, &count) == TWITE_OK && count == 0);
  FAILS(twite_tensors_at(list, 0, &tensor), INVALID_ARGUMENT, "the list has 0");
  FAILS(twite_tensors_find(list, "x", &tensor), INVALID_ARGUMENT, "no tensor named \"x\"");

  /* The arguments may be the list's own description, which adding a tensor moves. */
  OK(twite_tensors_set(list, "x", f32, kRow, 2, kA, sizeof kA));
  for (char name[] = "a"; name[0] <= 'x'; ++name[0]) {
    OK(twite_tensors_at(list, 0, &tensor));
    OK(twite_tensors_set(list, name, f32, tensor->shape, 2, tensor->data, tensor->bytes));
  }
  CHECK(twite_tensors_find(list, "w", &tensor) == TWITE_OK && ((float*)tensor->data)[2] == 3);
  twite_tensors_destroy(list);
}

void plain_c_option_errors(void) {
  twite_options* options = NULL;
  twite_cancel_token* token = NULL;
  twite_backend backend = TWITE_BACKEND_AUTO;
  const char* const* names = NULL;
  size_t count = 0;
  OK(twite_options_create(&options));
  OK(twite_cancel_token_create(&token));
  FAILS(twite_options_set_threads(options, -1), INVALID_ARGUMENT, "but got -1");
  FAILS(twite_options_set_backend(options, 5), INVALID_ARGUMENT, "5 is not a backend");
  FAILS(twite_options_set_precision(options, -1), INVALID_ARGUMENT, "f32, f16, bf16");
  FAILS(twite_options_set_strict(NULL, 1), INVALID_ARGUMENT, "`options` is NULL");
  FAILS(twite_backend_from_name("cuda", &backend), INVALID_ARGUMENT, "cpu, reference");
  FAILS(twite_cancel_token_set_timeout(token, NAN), INVALID_ARGUMENT, "but got nan");
  FAILS(twite_get_supported_operators("keras", &names, &count), INVALID_ARGUMENT, "keras");
  CHECK(strcmp(twite_status_name(TWITE_ERROR_TIMED_OUT), "timed_out") == 0);
  CHECK(strcmp(twite_status_name(-1), "unknown") == 0);
  CHECK(strcmp(twite_dtype_name(99), "unknown") == 0 && twite_dtype_bits(-1) == 0);

  /* The options keep their token alive. */
  twite_model* model = NULL;
  OK(twite_options_set_cancel_token(options, token));
  OK(twite_cancel_token_cancel(token));
  twite_cancel_token_destroy(token);
  FAILS(twite_model_load_memory("\x08\x08", 2, options, &model), CANCELLED, "cancelled");
  twite_options_destroy(options);

  twite_model_destroy(NULL);
  twite_tensors_destroy(NULL);
  twite_options_destroy(NULL);
  twite_run_options_destroy(NULL);
  twite_cancel_token_destroy(NULL);
  twite_report_destroy(NULL);
}
