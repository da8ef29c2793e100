/* Statuses, element types, tensors and cancelling. Part of <twite/twite.h>, which has the
 * conventions. */
#ifndef TWITE_C_CORE_H
#define TWITE_C_CORE_H

#include <stddef.h>
#include <stdint.h>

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
  TWITE_ERROR_LIMIT_EXCEEDED = 7, /* A limit was passed: see twite_limit. */
  TWITE_ERROR_CANCELLED = 8,
  TWITE_ERROR_TIMED_OUT = 9,
  TWITE_ERROR_INTERNAL = 10,   /* A fault in Twite. Please report it. */
  TWITE_ERROR_NOT_FINITE = 11, /* A loss, gradient, reward or observation is infinite or NaN. */
  TWITE_ERROR_INVALID_CHECKPOINT = 12 /* Saved training is damaged, or is another model's. */
};

/* The message of this thread's latest failed call, valid until its next one. Never NULL. */
TWITE_API const char* twite_last_error(void);

/* A status as a word, such as "invalid_input". Never NULL. */
TWITE_API const char* twite_status_name(twite_status status);

/* ---- The library ----------------------------------------------------------------------------- */

/* The version of the library that is loaded, to compare with TWITE_VERSION. */
TWITE_API const char* twite_version(void);

/* The instruction set that the cpu backend uses here: "sse2", "avx2", "avxvnni", "avx512" or
 * "avx512vnni" on x86-64, "neon", "dotprod" or "i8mm" on Arm, and otherwise "scalar". The
 * environment variable TWITE_ISA caps it; a name that Twite does not know is an error. */
TWITE_API twite_status twite_get_isa(const char** name);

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

/* How integers stand for real numbers: real = (integer - zero point) * scale. */
typedef struct twite_quantization {
  size_t count; /* 1, or the size of `axis` if each index along that has its own. */
  const float* scales;
  const int32_t* zero_points;
  size_t axis;
} twite_quantization;

/* A dense, row-major array in the machine's byte order. */
typedef struct twite_tensor {
  const char* name;
  twite_dtype dtype;
  size_t rank;
  const int64_t* shape;
  void* data;
  size_t bytes;
  const twite_quantization* quantization; /* NULL unless it is a model's quantized output. */
} twite_tensor;

/* Writes the elements of a tensor of any type as `count` floats, which must be as many. Those of a
 * quantized output become the real numbers that they stand for. */
TWITE_API twite_status twite_tensor_to_floats(const twite_tensor* tensor, float* values,
                                              size_t count);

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

/* The description stays valid until the list is next changed, by a run too. An output's alias finds
 * it too. */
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

#ifdef __cplusplus
}
#endif

#endif /* TWITE_C_CORE_H */
