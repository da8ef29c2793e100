/* Loading and running a model. Part of <twite/twite.h>, which has the conventions. */
#ifndef TWITE_C_MODEL_H
#define TWITE_C_MODEL_H

#include "core.h"
#include "devices.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Options for loading --------------------------------------------------------------------- */

typedef int32_t twite_backend;
enum {
  TWITE_BACKEND_CPU = 0,
  TWITE_BACKEND_REFERENCE = 1, /* Plain scalar code: slow, and the oracle for the others. */
  TWITE_BACKEND_VULKAN = 2,
  TWITE_BACKEND_NNAPI = 3,
  TWITE_BACKEND_AUTO = 4
};

/* The least precision that the caller accepts. The placement says which was used. */
typedef int32_t twite_precision;
enum { TWITE_PRECISION_F32 = 0, TWITE_PRECISION_F16 = 1, TWITE_PRECISION_BF16 = 2 };

/* From the names that every front end uses: "cpu", "bf16". An error lists the valid names. */
TWITE_API twite_status twite_backend_from_name(const char* name, twite_backend* backend);
TWITE_API twite_status twite_precision_from_name(const char* name, twite_precision* precision);

typedef struct twite_options twite_options;

TWITE_API twite_status twite_options_create(twite_options** options);
TWITE_API void twite_options_destroy(twite_options* options);

/* 0, the default, means one thread for each big core. */
TWITE_API twite_status twite_options_set_threads(twite_options* options, int32_t threads);
TWITE_API twite_status twite_options_set_backend(twite_options* options, twite_backend backend);
TWITE_API twite_status twite_options_set_precision(twite_options* options,
                                                   twite_precision precision);

/* When nonzero, work that the chosen backend cannot do is an error, and not moved to the CPU. */
TWITE_API twite_status twite_options_set_strict(twite_options* options, int32_t strict);

/* Which of the backend's devices to use: its name, or a part of that in any case of the letters.
 * The default is "", for the best. With `auto` it limits those that are tried. */
TWITE_API twite_status twite_options_set_device(twite_options* options, const char* name);

/* Where an accelerator's compiled code and the choices of `auto` are kept, or "" for nowhere. The
 * default is the environment's TWITE_CACHE_FOLDER, or else "twite" in the user's cache folder;
 * Android has none. The cpu backend keeps nothing. */
TWITE_API twite_status twite_options_set_cache_folder(twite_options* options, const char* path);

/* How long any one wait for an accelerator's driver may last, before the CPU takes over. The
 * default is 30 seconds. It must be more than 0, and may be infinite. */
TWITE_API twite_status twite_options_set_driver_timeout(twite_options* options, double seconds);

/* When nonzero, loading reads only the model's description, and compiling waits for the first run.
 * That opens a model which Twite cannot run, to see its signature and what it lacks. */
TWITE_API twite_status twite_options_set_lazy(twite_options* options, int32_t lazy);

/* Chooses a TFLite signature or a .pte method, each of which has its own inputs and outputs. The
 * default is "", for the file's own default. An unknown name's error lists the known ones. */
TWITE_API twite_status twite_options_set_signature(twite_options* options, const char* name);

/* Where a model's external weights are. The default is the model's own folder; a model from memory
 * or from a descriptor has none. */
TWITE_API twite_status twite_options_set_data_folder(twite_options* options, const char* path);

/* Makes random operators repeatable: the same calls in the same order give the same results.
 * Without a seed they differ from load to load. Either way they differ from call to call. */
TWITE_API twite_status twite_options_set_seed(twite_options* options, uint64_t seed);

/* Turns off one optimization, to isolate a fault. An unknown name's error lists the known ones. */
TWITE_API twite_status twite_options_disable_optimization(twite_options* options, const char* name);

/* NULL removes the token. It governs the load only. */
TWITE_API twite_status twite_options_set_cancel_token(twite_options* options,
                                                      const twite_cancel_token* token);

/* ---- Models ---------------------------------------------------------------------------------- */

typedef struct twite_model twite_model;

/* The format is recognised by content. `options` may be NULL, and is not needed after the call.
 * For Caffe2, `path` is the folder of the two nets; pairs.h has the other ways. */
TWITE_API twite_status twite_model_load(const char* path, const twite_options* options,
                                        twite_model** model);

/* Copies `data`. */
TWITE_API twite_status twite_model_load_memory(const void* data, size_t bytes,
                                               const twite_options* options, twite_model** model);

/* Does not copy: `data` must stay valid and unchanged until the model, and every model, trainer
 * and agent that is made from it, is destroyed. */
TWITE_API twite_status twite_model_load_lent_memory(const void* data, size_t bytes,
                                                    const twite_options* options,
                                                    twite_model** model);

/* Reads `length` bytes at `offset`; a `length` of -1 means up to the end. The descriptor is
 * duplicated, so the caller may close it, and its position does not move. */
TWITE_API twite_status twite_model_load_fd(int fd, int64_t offset, int64_t length,
                                           const twite_options* options, twite_model** model);

/* Cancels the model's running calls, waits for them, and frees it. Start no call after this one. */
TWITE_API void twite_model_destroy(twite_model* model);

typedef int32_t twite_value_kind;
enum {
  TWITE_VALUE_NONE = 0,
  TWITE_VALUE_BOOL = 1,
  TWITE_VALUE_INT = 2,
  TWITE_VALUE_FLOAT = 3,
  TWITE_VALUE_STRING = 4
};

/* An argument that was a constant when the model was exported. */
typedef struct twite_value {
  twite_value_kind kind;
  int64_t integer; /* For a bool too. */
  double number;
  const char* string; /* Never NULL. */
} twite_value;

/* What an input expects of raw values, such as pixels from 0 to 255: (raw - mean) / deviation. A
 * run does not apply it; an image converter does. */
typedef struct twite_normalization {
  size_t count; /* 1, or one for each channel. */
  const float* mean;
  const float* deviation;
} twite_normalization;

/* What a model takes or gives. */
typedef struct twite_spec {
  const char* name;
  twite_dtype dtype;
  int32_t has_shape; /* 0 when not even the rank is known before a run. */
  size_t rank;
  const int64_t* shape;          /* -1 for a size that may change from call to call. */
  const char* const* size_names; /* A name or a formula where `shape` has -1, and NULL elsewhere. */
  int32_t optional;              /* Nonzero for an input that may be left out. */
  const int64_t* min_sizes;      /* What each axis admits, both ends included. */
  const int64_t* max_sizes;      /* INT64_MAX where there is no limit. */
  const twite_value* fixed;      /* NULL for a tensor. With a value there is no type or shape. */
  const char* alias;             /* A second name that finds it, or "". */
  int32_t resizable; /* Nonzero for an input that may have other sizes, if the model allows them. */
  /* NULL unless it is quantized. Such an input also takes floats, which a run quantizes. */
  const twite_quantization* quantization;
  /* The rest is from the file's metadata, and otherwise "", NULL or 0. */
  const char* description;
  const twite_normalization* normalization;
  size_t label_count;
  const char* const* labels;
  /* Nonzero if each element is the index of a label, as a detector's classes are. Otherwise the
   * labels name the positions along the last axis. */
  int32_t labels_name_values;
} twite_spec;

/* One kind of operator in the file. */
typedef struct twite_operator_use {
  const char* name;
  size_t count;
  const char* unsupported; /* Why Twite cannot run it, or NULL when it can. */
} twite_operator_use;

typedef struct twite_metadata_entry {
  const char* key;
  const char* value;
} twite_metadata_entry;

/* A file that the model's file carries, such as a vocabulary. */
typedef struct twite_attached_file {
  const char* name;
  uint64_t bytes;
} twite_attached_file;

typedef struct twite_model_info {
  const char* format;         /* "caffe2", "onnx", "pt2", "pte" or "tflite" */
  const char* format_version; /* "opset 17" */
  const char* producer;       /* "pytorch 2.10", or "" */
  size_t input_count;
  const twite_spec* const* inputs; /* In the file's order, as are the outputs. */
  size_t output_count;
  const twite_spec* const* outputs;
  size_t operator_count;
  const twite_operator_use* const* operators; /* Sorted by name. */
  size_t metadata_count;
  const twite_metadata_entry* const* metadata;
  uint64_t parameter_count; /* The elements in the file's weights. */
  uint64_t parameter_bytes;
  size_t signature_count;
  const char* const* signatures; /* In the file's order. */
  const char* signature;         /* The one that was loaded, or "" if the file names none. */
  size_t attached_file_count;
  const twite_attached_file* const* attached_files;
} twite_model_info;

/* The description stays valid as long as the model. */
TWITE_API twite_status twite_model_get_info(const twite_model* model,
                                            const twite_model_info** info);

/* Copies an attached file to `data`. `bytes` must be its size. */
TWITE_API twite_status twite_model_read_attached_file(const twite_model* model, const char* name,
                                                      void* data, size_t bytes);

/* Writes the model as ONNX, with its weights under their own names. A failure or a kill leaves
 * what was at `path` before. export.h has the options. */
TWITE_API twite_status twite_model_export(const twite_model* model, const char* path);

/* The operators that Twite imports from a format, such as "onnx": sorted names, valid for ever. */
TWITE_API twite_status twite_get_supported_operators(const char* format, const char* const** names,
                                                     size_t* count);

/* ---- Reports: what runs where, and what it costs --------------------------------------------- */

/* One step of a model's plan: one or more of the file's nodes, fused. */
typedef struct twite_step {
  const char* name;    /* The file's name for the step's main node. */
  const char* op;      /* "conv" */
  const char* backend; /* "cpu" */
  const char* kernel;  /* "depthwise 3x3 avx2" */
  /* The arithmetic that the kernel really uses: "f32", "bf16", or a type such as "int8". A product
   * that widens its weights as it reads them has "f32, int4 weights" or the like. */
  const char* precision;
  const char* fallback; /* Why the backend that was asked for does not run it, or NULL. */
  const char* output;   /* "float32 [1, 56, 56, 24]", in the backend's own layout. */
  double seconds;       /* These two are 0 in a placement. */
  uint64_t multiply_adds;
} twite_step;

typedef struct twite_report_info {
  size_t step_count;
  const twite_step* const* steps;
  uint64_t weight_bytes;      /* The weights as held, after packing. */
  uint64_t arena_bytes;       /* The memory for intermediate tensors. 0 in a placement. */
  uint64_t peak_live_bytes;   /* The least that any arena could be. 0 in a placement. */
  const char* table;          /* All of this as text for a person. */
  const char* backend;        /* The accelerator's if any step runs on one, and else the CPU's. */
  const twite_device* device; /* That accelerator, or NULL. */
  const char* fallback;       /* Why an accelerator, or the CPU's precision, is unused; or NULL. */
  const char* choice;   /* What `auto` has chosen and why, or that it has not yet. Else NULL. */
  uint64_t dispatches;  /* The pieces of work that the device was given. 0 in a placement. */
  uint64_t bytes_moved; /* To the device and back. 0 in a placement. */
} twite_report_info;

typedef struct twite_report twite_report;

TWITE_API twite_status twite_report_create(twite_report** report);
TWITE_API void twite_report_destroy(twite_report* report);

/* The description stays valid until the report is filled again or destroyed. */
TWITE_API twite_status twite_report_get_info(const twite_report* report,
                                             const twite_report_info** info);

/* Fills `report` with which backend runs which step. A model that can be compiled only for given
 * inputs has no steps before its first run, and afterwards those of its latest one. */
TWITE_API twite_status twite_model_get_placement(const twite_model* model, twite_report* report);

/* Waits until `auto` has chosen, which it starts to do after the first run. Returns at once before
 * that run, and with any other backend. `token` may be NULL; it ends the wait, not the trials. */
TWITE_API twite_status twite_model_await_backend(const twite_model* model,
                                                 const twite_cancel_token* token);

/* ---- State ----------------------------------------------------------------------------------- */

/* What a model carries from one call to the next, so that the caller does not:
 * - A decoder's caches: inputs such as "past_key_values.0.key" or "past_0", each with an output
 *   such as "present.0.key" or "present_0". They start empty, and grow in place. The state also
 *   supplies a merged decoder's "use_cache_branch".
 * - The pairs that the caller declares. They start as zeros, or empty along an axis on which the
 *   model appends to them.
 * - Buffers that the model changes, and its random stream. In a call without a state, a buffer
 *   starts from the file's value.
 * Any other size that a pair leaves free starts as that of the first call's inputs along an axis of
 * the same name, or else as 1. A state serves one call at a time, and may outlive its model. */
typedef struct twite_state twite_state;

/* Output `outputs[i]` of each call becomes input `inputs[i]` of the next. With a `count` of 0 both
 * may be NULL. The first state with given pairs compiles the model for them. */
TWITE_API twite_status twite_state_create(const twite_model* model, const char* const* inputs,
                                          const char* const* outputs, size_t count,
                                          twite_state** state);
TWITE_API void twite_state_destroy(twite_state* state);

/* Goes back to the start, and keeps the memory. */
TWITE_API twite_status twite_state_reset(twite_state* state);

/* What it holds, valid as long as the state. A pair has the name of its input. */
TWITE_API twite_status twite_state_get_specs(const twite_state* state,
                                             const twite_spec* const** specs, size_t* count);

/* Sets a copy of the state's tensor in `tensors`, under the same name. */
TWITE_API twite_status twite_state_get(const twite_state* state, const char* name,
                                       twite_tensors* tensors);

/* Copies each of `tensors` to the state's tensor of that name: all of them, or none. */
TWITE_API twite_status twite_state_set(twite_state* state, const twite_tensors* tensors);

/* ---- Running --------------------------------------------------------------------------------- */

typedef struct twite_run_options twite_run_options;

TWITE_API twite_status twite_run_options_create(twite_run_options** options);
TWITE_API void twite_run_options_destroy(twite_run_options* options);

/* NULL removes the token. */
TWITE_API twite_status twite_run_options_set_cancel_token(twite_run_options* options,
                                                          const twite_cancel_token* token);

/* Each run times its steps and fills `report`, which must outlive those runs. NULL stops that. */
TWITE_API twite_status twite_run_options_set_profile(twite_run_options* options,
                                                     twite_report* report);

/* Each run reads and advances `state`, which must outlive those runs. What the state holds is then
 * neither passed nor returned. A run that fails leaves it unchanged. NULL removes it. */
TWITE_API twite_status twite_run_options_set_state(twite_run_options* options, twite_state* state);

/* Binds `inputs` by name, and leaves the results in `outputs`, in the file's order. `options` may
 * be NULL. Passing the same `outputs` again reuses its memory, so that a repeated call allocates
 * nothing. A tensor that was lent to `outputs` is written in place, and must have the result's type
 * and shape. After a failure the outputs' values are unspecified. */
TWITE_API twite_status twite_model_run(const twite_model* model, const twite_tensors* inputs,
                                       twite_tensors* outputs, const twite_run_options* options);

#ifdef __cplusplus
}
#endif

#endif /* TWITE_C_MODEL_H */
