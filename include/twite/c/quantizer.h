/* Quantizing a float model. Part of <twite/twite.h>, which has the conventions. */
#ifndef TWITE_C_QUANTIZER_H
#define TWITE_C_QUANTIZER_H

#include "model.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Options --------------------------------------------------------------------------------- */

typedef int32_t twite_quantizer_mode;
enum {
  /* 8-bit weights by channel. Each product rounds its input to 8 bits in the run. */
  TWITE_QUANTIZER_MODE_DYNAMIC = 0,
  /* 8-bit weights by channel, and 8-bit activations whose ranges come from calibration. */
  TWITE_QUANTIZER_MODE_STATIC = 1,
  /* Only the weights: those of matmuls and vocabularies in 4 bits by block, and the rest in 8. */
  TWITE_QUANTIZER_MODE_INT4 = 2,
  /* Only the weights, all in 8 bits: those of matmuls by block, and the rest by channel. */
  TWITE_QUANTIZER_MODE_INT8_WEIGHTS = 3
};

/* How the range of an activation follows from the calibration data. */
typedef int32_t twite_range_method;
enum {
  TWITE_RANGE_METHOD_MSE = 0,   /* The least squared error, which may clip rare extremes. */
  TWITE_RANGE_METHOD_MINMAX = 1 /* All that was seen. */
};

/* From "dynamic", "static", "int4" or "int8_weights", and from "mse" or "minmax". */
TWITE_API twite_status twite_quantizer_mode_from_name(const char* name, twite_quantizer_mode* mode);
TWITE_API twite_status twite_range_method_from_name(const char* name, twite_range_method* method);

/* A setting that the mode has no use for is refused, so set the mode first. */
typedef struct twite_quantizer_options twite_quantizer_options;

TWITE_API twite_status twite_quantizer_options_create(twite_quantizer_options** options);
TWITE_API void twite_quantizer_options_destroy(twite_quantizer_options* options);

/* The default is TWITE_QUANTIZER_MODE_DYNAMIC. */
TWITE_API twite_status twite_quantizer_options_set_mode(twite_quantizer_options* options,
                                                        twite_quantizer_mode mode);

/* For the two modes of weights alone: how many share a scale. It is 16, 32, 64, 128 or 256; by
 * default 32 for 4 bits, and 128 for 8. */
TWITE_API twite_status twite_quantizer_options_set_block_size(twite_quantizer_options* options,
                                                              int64_t size);

/* For the static mode. The default is TWITE_RANGE_METHOD_MSE. */
TWITE_API twite_status twite_quantizer_options_set_ranges(twite_quantizer_options* options,
                                                          twite_range_method method);

/* For the dynamic and static modes. When nonzero, the weights of integer products use only 7 bits.
 * That is for runtimes whose 16-bit sums saturate on x86 processors without VNNI, as ONNX Runtime's
 * do. Twite's never do. */
TWITE_API twite_status twite_quantizer_options_set_reduce_range(twite_quantizer_options* options,
                                                                int32_t reduce);

/* Leaves in float the nodes whose names, or whose weights' names, match. `*` stands for any text,
 * and `?` for one character. Each call adds a pattern, which must match something. */
TWITE_API twite_status twite_quantizer_options_exclude(twite_quantizer_options* options,
                                                       const char* pattern);

/* ---- Quantizers ------------------------------------------------------------------------------ */

/* Writes a float model of any format as a quantized file of standard ONNX, with the same inputs and
 * outputs. It serves one thread at a time, and may outlive its model. Each `token` may be NULL. */
typedef struct twite_quantizer twite_quantizer;

/* `options` may be NULL. Fails with TWITE_ERROR_INVALID_ARGUMENT for a model that is quantized
 * already, or that has nothing to quantize. */
TWITE_API twite_status twite_quantizer_create(const twite_model* model,
                                              const twite_quantizer_options* options,
                                              const twite_cancel_token* token,
                                              twite_quantizer** quantizer);
TWITE_API void twite_quantizer_destroy(twite_quantizer* quantizer);

/* A convolution or a matmul with constant weights, or a lookup in a table of embeddings. */
typedef struct twite_quantizer_layer {
  const char* name; /* The file's name for the node, or else for its weights. */
  const char* op;   /* "conv" */
  /* "static" or "dynamic" for a product in integers, "weights" where only those are quantized, or
   * "excluded". */
  const char* method;
  twite_dtype weight_dtype; /* As they are written. */
  uint64_t weight_count;
} twite_quantizer_layer;

/* What becomes of each layer, in the model's order. It stays valid as long as the quantizer. */
TWITE_API twite_status twite_quantizer_get_layers(const twite_quantizer* quantizer,
                                                  const twite_quantizer_layer* const** layers,
                                                  size_t* count);

/* For the static mode: runs the float model on the inputs of one call, and notes the ranges of its
 * activations. All of those are in memory at once, so keep batches small. Fails with
 * TWITE_ERROR_NOT_FINITE for a NaN. A call that fails counts for nothing. */
TWITE_API twite_status twite_quantizer_calibrate(twite_quantizer* quantizer,
                                                 const twite_tensors* inputs,
                                                 const twite_cancel_token* token);

/* Writes the file. A failure or a kill leaves what was at `path` before. A file that holds the
 * float model is not replaced, but refused. */
TWITE_API twite_status twite_quantizer_export(const twite_quantizer* quantizer, const char* path,
                                              const twite_cancel_token* token);

#ifdef __cplusplus
}
#endif

#endif /* TWITE_C_QUANTIZER_H */
