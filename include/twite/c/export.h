/* Converting a model to ONNX. Part of <twite/twite.h>, which has the conventions. */
#ifndef TWITE_C_EXPORT_H
#define TWITE_C_EXPORT_H

#include "model.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct twite_export_options twite_export_options;

TWITE_API twite_status twite_export_options_create(twite_export_options** options);
TWITE_API void twite_export_options_destroy(twite_export_options* options);

/* Fixes the shape of an input, and the sizes of the same names in the others. "" stands for the
 * model's first input. Some models can be written only so. */
TWITE_API twite_status twite_export_options_set_shape(twite_export_options* options,
                                                      const char* name, const int64_t* shape,
                                                      size_t rank);

/* Makes each of these inputs a constant, which the file no longer takes. They are copied. */
TWITE_API twite_status twite_export_options_set_constants(twite_export_options* options,
                                                          const twite_tensors* inputs);

/* By default, a buffer that the model changes becomes an input NAME, which may be left out for its
 * first value, and an output NAME.next. Twite takes the pair for a buffer again. With 0 the file
 * has neither, and computes what a call without a state does. */
TWITE_API twite_status twite_export_options_set_keep_state(twite_export_options* options,
                                                           int32_t keep);

/* When nonzero, the weights go to a second file, whose name is the first's and ".data". They always
 * do if the model is too large for the 2 GB of one ONNX file. */
TWITE_API twite_status twite_export_options_set_external_data(twite_export_options* options,
                                                              int32_t external);

/* NULL removes the token. */
TWITE_API twite_status twite_export_options_set_cancel_token(twite_export_options* options,
                                                             const twite_cancel_token* token);

/* As twite_model_export, for the signature that was loaded. `options` may be NULL. Fails with
 * TWITE_ERROR_UNSUPPORTED, listing what ONNX cannot express, and with TWITE_ERROR_INVALID_ARGUMENT
 * if `path` holds a model of another format. */
TWITE_API twite_status twite_model_export_with_options(const twite_model* model, const char* path,
                                                       const twite_export_options* options);

#ifdef __cplusplus
}
#endif

#endif /* TWITE_C_EXPORT_H */
