#include <stdio.h>
#include <twite/twite.h>

int main(int argc, char** argv) {
  const float a[] = {5, 4, 3};
  const float b[] = {1, 2, 3};
  const int64_t shape[] = {1, 3};
  twite_model* model = NULL;
  twite_tensors* inputs = NULL;
  twite_tensors* outputs = NULL;
  const twite_tensor* y = NULL;

  twite_status status = twite_model_load(argc > 1 ? argv[1] : NULL, NULL, &model);
  if (!status) status = twite_tensors_create(&inputs);
  if (!status) status = twite_tensors_create(&outputs);
  if (!status) status = twite_tensors_set(inputs, "a", TWITE_DTYPE_FLOAT32, shape, 2, a, sizeof a);
  if (!status) status = twite_tensors_set(inputs, "b", TWITE_DTYPE_FLOAT32, shape, 2, b, sizeof b);
  if (!status) status = twite_model_run(model, inputs, outputs, NULL);
  if (!status) status = twite_tensors_at(outputs, 0, &y);
  if (!status) {
    const float* values = y->data;
    printf("%s: %g %g %g\n", y->name, values[0], values[1], values[2]);
  } else {
    fprintf(stderr, "%s: %s\n", twite_status_name(status), twite_last_error());
  }

  twite_tensors_destroy(outputs);
  twite_tensors_destroy(inputs);
  twite_model_destroy(model);
  return status ? 1 : 0;
}
