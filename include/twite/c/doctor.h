/* What Twite finds on this device, for a bug report. Part of <twite/twite.h>, which has the
 * conventions. */
#ifndef TWITE_C_DOCTOR_H
#define TWITE_C_DOCTOR_H

#include "core.h"
#include "devices.h"
#include "model.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef int32_t twite_backend_health;
enum {
  TWITE_HEALTH_WORKS = 0,  /* It ran a small graph, and gave the known values. */
  TWITE_HEALTH_ABSENT = 1, /* The build or the device lacks it. */
  TWITE_HEALTH_FAILS = 2   /* It is there, but stopped with an error or gave other values. */
};

/* "works", "absent", "fails" or "unknown". Never NULL. */
TWITE_API const char* twite_backend_health_name(twite_backend_health health);

typedef struct twite_backend_check {
  const char* name; /* "cpu" */
  twite_backend_health health;
  const char* reason; /* These two are NULL if it works. */
  const char* cure;
  const twite_device* device; /* NULL in the check of a backend as a whole. */
} twite_backend_check;

/* A part that was asked for, but whose needs the build could not find. */
typedef struct twite_left_out_part {
  const char* name; /* "the shell tool" */
  const char* reason;
} twite_left_out_part;

/* None of this holds the environment, a user's name or a path. */
typedef struct twite_diagnosis_info {
  int32_t ok; /* Whether no backend fails. One that is absent does not count. */
  const char* version;
  const char* platform; /* What the library was built for: "android-arm64-v8a", "linux-x86_64". */
  const char* system;   /* What it runs on: "Linux 6.1.0, glibc 2.36". */
  uint64_t page_bytes;
  size_t cpu_feature_count;
  const char* const* cpu_features; /* Of those that matter to kernels, in Linux's spelling. */
  const char* isa;                 /* As twite_get_isa gives it, or NULL if that fails. */
  const char* isa_cap;             /* The tier that TWITE_ISA names, or NULL. */
  int32_t big_cores;               /* The default number of threads. */
  int32_t little_cores;            /* The slower ones, which are left idle. */
  size_t left_out_count;
  const twite_left_out_part* const* left_out;
  size_t backend_count;
  const twite_backend_check* const* backends;
  const char* text; /* All of this for a person. */
  /* One for each device. An accelerator's backend fails if any of its devices does. A device that
   * takes none of the doctor's graphs counts as absent. */
  size_t device_count;
  const twite_backend_check* const* devices;
} twite_diagnosis_info;

typedef struct twite_diagnosis twite_diagnosis;

/* Looks at the device and runs each backend and accelerator. What is wrong goes into the diagnosis:
 * the call itself fails only when there is no memory for that. */
TWITE_API twite_status twite_doctor(twite_diagnosis** diagnosis);

/* The same, with the driver timeout of `options`, which may be NULL. It uses no other option. */
TWITE_API twite_status twite_doctor_with_options(const twite_options* options,
                                                 twite_diagnosis** diagnosis);
TWITE_API void twite_diagnosis_destroy(twite_diagnosis* diagnosis);

/* The description stays valid until the diagnosis is destroyed. */
TWITE_API twite_status twite_diagnosis_get_info(const twite_diagnosis* diagnosis,
                                                const twite_diagnosis_info** info);

#ifdef __cplusplus
}
#endif

#endif /* TWITE_C_DOCTOR_H */
