/* Finding the first tensor where two models part. Part of <twite/twite.h>, which has the
 * conventions. The two may be different files, or one file that was loaded with two backends. */
#ifndef TWITE_C_DIFF_H
#define TWITE_C_DIFF_H

#include "benchmark.h"
#include "model.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Options --------------------------------------------------------------------------------- */

typedef struct twite_diff_options twite_diff_options;

TWITE_API twite_status twite_diff_options_create(twite_diff_options** options);
TWITE_API void twite_diff_options_destroy(twite_diff_options* options);

/* The shape of an input that gets seeded values, as for a benchmark. */
TWITE_API twite_status twite_diff_options_set_shape(twite_diff_options* options, const char* name,
                                                    const int64_t* shape, size_t rank);

/* For those values, and for the random operators of both models. The default is 0. */
TWITE_API twite_status twite_diff_options_set_seed(twite_diff_options* options, uint64_t seed);

/* The error that is allowed, as a share of a tensor's largest magnitude. By default it is 1e-4, or
 * 0.02 after 16-bit floats or a quantized activation, and at least 5 steps of a quantized tensor.
 * Other integers must always be equal. */
TWITE_API twite_status twite_diff_options_set_tolerance(twite_diff_options* options, double share);

/* When nonzero, no intermediate tensor is kept or compared. */
TWITE_API twite_status twite_diff_options_set_outputs_only(twite_diff_options* options,
                                                           int32_t only);

/* NULL removes the token. */
TWITE_API twite_status twite_diff_options_set_cancel_token(twite_diff_options* options,
                                                           const twite_cancel_token* token);

/* ---- Results --------------------------------------------------------------------------------- */

/* A tensor that both models compute. A quantized one counts as the real numbers that it stands for.
 * A NaN equals a NaN, and is infinitely far from all else. */
typedef struct twite_diff_tensor {
  const char* name;
  const char* second_name; /* Another only for an output that was paired by its alias or place. */
  const char* op;          /* The first file's operator that computes it, or "". */
  const char* first_type;  /* "float32 [1, 56, 56, 24]" */
  const char* second_type;
  int32_t is_output;
  int32_t agrees;
  int32_t comparable; /* 0 if the shapes do not go together. The rest is then 0 or "". */
  int32_t transposed; /* Nonzero if one has its channels first, and the other last. */
  double max_error;
  double rms_error;
  double allowed_error;
  double magnitude; /* The largest that is finite, in the first model's tensor. */
  double step;      /* The scale of a quantized tensor, and otherwise 0. */
  int64_t element_count;
  int64_t differing_count; /* The elements that are further apart than is allowed. */
  const char* worst_index; /* "[0, 3, 7, 1]": where the largest error is, in the first. */
  double first_value;      /* These two are the elements there. */
  double second_value;
} twite_diff_tensor;

typedef struct twite_diff_info {
  size_t tensor_count;
  const twite_diff_tensor* const* tensors;   /* In the order in which the first computes them. */
  const twite_diff_tensor* first_difference; /* One of those, or NULL if they all agree. */
  size_t input_count;
  const twite_benchmark_input* const* inputs; /* As the first model got them. */
  const char* first_backend;                  /* These two are where they really ran. */
  const char* second_backend;
  size_t note_count;
  const char* const* notes; /* For a person: a fallback, or outputs that have no partner. */
} twite_diff_info;

typedef struct twite_diff twite_diff;

/* Runs each model once, as a call without a state or with empty caches, and compares their outputs
 * and the intermediate tensors that have the same name in both. Both run just as they always do, so
 * a tensor that one of them fuses away is not compared. All of them are in memory at once.
 *
 * `inputs` are the first model's, and each that is left out gets seeded values. The second gets
 * them by name or else by place, in its own element type and layout. `inputs` and `options` may be
 * NULL. The models may have been loaded lazily, and need not outlive the result. */
TWITE_API twite_status twite_diff_create(const twite_model* first, const twite_model* second,
                                         const twite_tensors* inputs,
                                         const twite_diff_options* options, twite_diff** diff);
TWITE_API void twite_diff_destroy(twite_diff* diff);

/* The description stays valid as long as the diff. */
TWITE_API twite_status twite_diff_get_info(const twite_diff* diff, const twite_diff_info** info);

#ifdef __cplusplus
}
#endif

#endif /* TWITE_C_DIFF_H */
