/* Twite's C interface.
 *
 * Conventions
 * - Every call that can fail returns a twite_status. After a failure, twite_last_error() says what
 *   went wrong, the objects passed in are still usable, and handles and pointers that the call was
 *   to return are NULL.
 * - A NULL where an object is needed is TWITE_ERROR_INVALID_ARGUMENT. A `_destroy` accepts NULL.
 * - Text is UTF-8, paths included.
 * - The structs here are descriptions that the library owns and hands out by pointer. Later
 *   versions may add fields at their ends, so never make, copy or index one yourself.
 * - A twite_model and a twite_cancel_token may be used from many threads at once. Any other handle
 *   may be read by many threads, or changed by one.
 */
#ifndef TWITE_TWITE_H
#define TWITE_TWITE_H

#include <stddef.h>
#include <stdint.h>

#define TWITE_VERSION "0.1.0"

#if defined(TWITE_STATIC)
#define TWITE_API
#elif defined(_WIN32) && defined(TWITE_BUILDING)
#define TWITE_API __declspec(dllexport)
#elif defined(_WIN32)
#define TWITE_API __declspec(dllimport)
#else
#define TWITE_API __attribute__((visibility("default")))
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Status ---------------------------------------------------------------------------------- */

/* Enumerations travel as int32_t, so that any value can be passed, checked and refused. */
typedef int32_t twite_status;
enum {
  TWITE_OK = 0,
  TWITE_ERROR_INVALID_ARGUMENT = 1, /* The call itself is wrong: a NULL, a bad option. */
  TWITE_ERROR_FILE = 2,             /* A file is missing, unreadable, or changed while in use. */
  TWITE_ERROR_INVALID_MODEL = 3,    /* The file is damaged, or is not a model. */
  TWITE_ERROR_UNSUPPORTED = 4,      /* A sound model needs something that Twite lacks. */
  TWITE_ERROR_INVALID_INPUT = 5,    /* An input's name, type, shape or value does not fit. */
  TWITE_ERROR_OUT_OF_MEMORY = 6,
  TWITE_ERROR_LIMIT_EXCEEDED = 7, /* A limit on rank, nesting or size was passed. */
  TWITE_ERROR_CANCELLED = 8,
  TWITE_ERROR_TIMED_OUT = 9,
  TWITE_ERROR_INTERNAL = 10 /* A fault in Twite. Please report it. */
};

/* The message of this thread's latest failed call, valid until its next one. Never NULL. */
TWITE_API const char* twite_last_error(void);

/* A status as a word, such as "invalid_input". Never NULL. */
TWITE_API const char* twite_status_name(twite_status status);

/* ---- The library ----------------------------------------------------------------------------- */

/* The version of the library that is loaded, to compare with TWITE_VERSION. */
TWITE_API const char* twite_version(void);

/* The instruction set that the cpu backend uses here, such as "avx2" or "neon". The environment
 * variable TWITE_ISA caps it; a name that Twite does not know is an error. */
TWITE_API twite_status twite_get_isa(const char** name);

/* Caps the memory for weights, arenas and tensors, over the whole process. Past the cap, calls
 * fail with TWITE_ERROR_OUT_OF_MEMORY. 0 restores the default: the device's physical memory. */
TWITE_API twite_status twite_set_memory_limit(uint64_t bytes);

/* ---- Element types --------------------------------------------------------------------------- */

typedef int32_t twite_dtype;
enum {
  TWITE_DTYPE_UNKNOWN = 0, /* Not a tensor: a fixed value, or text, a map or a list. */
  TWITE_DTYPE_FLOAT32 = 1,
  TWITE_DTYPE_FLOAT16 = 2,
  TWITE_DTYPE_BFLOAT16 = 3,
  TWITE_DTYPE_FLOAT64 = 4,
  TWITE_DTYPE_INT8 = 5,
  TWITE_DTYPE_UINT8 = 6,
  TWITE_DTYPE_INT16 = 7,
  TWITE_DTYPE_UINT16 = 8,
  TWITE_DTYPE_INT32 = 9,
  TWITE_DTYPE_UINT32 = 10,
  TWITE_DTYPE_INT64 = 11,
  TWITE_DTYPE_UINT64 = 12,
  TWITE_DTYPE_BOOL = 13, /* One byte each: 0 is false. */
  TWITE_DTYPE_INT4 = 14, /* Two to a byte, the low half first. */
  TWITE_DTYPE_UINT4 = 15
};

/* NumPy's name for the type, such as "float32", or "unknown". Never NULL. */
TWITE_API const char* twite_dtype_name(twite_dtype dtype);

/* The bits in one element, or 0 for an unknown type. */
TWITE_API size_t twite_dtype_bits(twite_dtype dtype);

/* ---- Tensors --------------------------------------------------------------------------------- */

/* A dense, row-major array in the machine's byte order. */
typedef struct twite_tensor {
  const char* name;
  twite_dtype dtype;
  size_t rank;
  const int64_t* shape;
  void* data;
  size_t bytes;
} twite_tensor;

/* Named tensors in the order of their arrival: the inputs or the outputs of a call. */
typedef struct twite_tensors twite_tensors;

TWITE_API twite_status twite_tensors_create(twite_tensors** tensors);
TWITE_API void twite_tensors_destroy(twite_tensors* tensors);
TWITE_API twite_status twite_tensors_clear(twite_tensors* tensors);

/* Adds a copy of `data` under `name`, or replaces the tensor of that name. `bytes` must be what the
 * type and shape need. A nested input has a dotted name, such as "context.time". The name "" stands
 * for the input of a model that has only one. */
TWITE_API twite_status twite_tensors_set(twite_tensors* tensors, const char* name,
                                         twite_dtype dtype, const int64_t* shape, size_t rank,
                                         const void* data, size_t bytes);

/* The same without the copy. `data` must be aligned for its element type, and stay valid until the
 * tensor is replaced or the list is cleared or destroyed. A run never writes to an input. */
TWITE_API twite_status twite_tensors_lend(twite_tensors* tensors, const char* name,
                                          twite_dtype dtype, const int64_t* shape, size_t rank,
                                          void* data, size_t bytes);

/* Plain values, for inputs that were fixed at export: see twite_spec. Such an input may be left
 * out, and passing it checks that it is unchanged. In the list, a value has TWITE_DTYPE_UNKNOWN and
 * no data. None for an input that is not fixed leaves it out. */
TWITE_API twite_status twite_tensors_set_none(twite_tensors* tensors, const char* name);
TWITE_API twite_status twite_tensors_set_bool(twite_tensors* tensors, const char* name,
                                              int32_t value);
TWITE_API twite_status twite_tensors_set_int(twite_tensors* tensors, const char* name,
                                             int64_t value);
TWITE_API twite_status twite_tensors_set_float(twite_tensors* tensors, const char* name,
                                               double value);
TWITE_API twite_status twite_tensors_set_string(twite_tensors* tensors, const char* name,
                                                const char* value);

TWITE_API twite_status twite_tensors_count(const twite_tensors* tensors, size_t* count);

/* The description stays valid until the list is next changed, by a run too. */
TWITE_API twite_status twite_tensors_at(const twite_tensors* tensors, size_t index,
                                        const twite_tensor** tensor);
TWITE_API twite_status twite_tensors_find(const twite_tensors* tensors, const char* name,
                                          const twite_tensor** tensor);

/* ---- Cancelling ------------------------------------------------------------------------------ */

/* Stops the loads and runs that were given it. Options keep their token alive. */
typedef struct twite_cancel_token twite_cancel_token;

TWITE_API twite_status twite_cancel_token_create(twite_cancel_token** token);
TWITE_API void twite_cancel_token_destroy(twite_cancel_token* token);

/* From now on, work under this token ends with TWITE_ERROR_CANCELLED. Safe in a signal handler. */
TWITE_API twite_status twite_cancel_token_cancel(twite_cancel_token* token);

/* Once `seconds` have passed from now, work under this token ends with TWITE_ERROR_TIMED_OUT. */
TWITE_API twite_status twite_cancel_token_set_timeout(twite_cancel_token* token, double seconds);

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

/* When nonzero, loading reads only the model's description, and compiling waits for the first run.
 * That opens a model which Twite cannot run, to see its signature and what it lacks. */
TWITE_API twite_status twite_options_set_lazy(twite_options* options, int32_t lazy);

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

/* The format is recognised by content. `options` may be NULL, and is not needed after the call. */
TWITE_API twite_status twite_model_load(const char* path, const twite_options* options,
                                        twite_model** model);

/* Copies `data`. */
TWITE_API twite_status twite_model_load_memory(const void* data, size_t bytes,
                                               const twite_options* options, twite_model** model);

/* Does not copy: `data` must stay valid and unchanged until the model is destroyed. */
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

typedef struct twite_model_info {
  const char* format;         /* "onnx" */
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
} twite_model_info;

/* The description stays valid as long as the model. */
TWITE_API twite_status twite_model_get_info(const twite_model* model,
                                            const twite_model_info** info);

/* The operators that Twite imports from a format, such as "onnx": sorted names, valid for ever. */
TWITE_API twite_status twite_get_supported_operators(const char* format, const char* const** names,
                                                     size_t* count);

/* ---- Reports: what runs where, and what it costs --------------------------------------------- */

/* One step of a model's plan: one or more of the file's nodes, fused. */
typedef struct twite_step {
  const char* name;      /* The file's name for the step's main node. */
  const char* op;        /* "conv" */
  const char* backend;   /* "cpu" */
  const char* kernel;    /* "depthwise 3x3 avx2" */
  const char* precision; /* The arithmetic used: "f32", or an element type such as "int64". */
  const char* fallback;  /* Why the backend that was asked for does not run it, or NULL. */
  const char* output;    /* "float32 [1, 56, 56, 24]", in the backend's own layout. */
  double seconds;        /* These two are 0 in a placement. */
  uint64_t multiply_adds;
} twite_step;

typedef struct twite_report_info {
  size_t step_count;
  const twite_step* const* steps;
  uint64_t weight_bytes;    /* The weights as held, after packing. */
  uint64_t arena_bytes;     /* The memory for intermediate tensors. 0 in a placement. */
  uint64_t peak_live_bytes; /* The least that any arena could be. 0 in a placement. */
  const char* table;        /* All of this as text for a person. */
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

#endif /* TWITE_TWITE_H */
