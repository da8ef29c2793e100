/* The processors that the vulkan and nnapi backends run on. Part of <twite/twite.h>, which has the
 * conventions. */
#ifndef TWITE_C_DEVICES_H
#define TWITE_C_DEVICES_H

#include "core.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef int32_t twite_device_kind;
enum {
  TWITE_DEVICE_GPU = 0,
  TWITE_DEVICE_DSP = 1,
  TWITE_DEVICE_NPU = 2,
  TWITE_DEVICE_SOFTWARE = 3, /* A driver that computes on the CPU. `auto` never picks one. */
  TWITE_DEVICE_OTHER = 4
};

/* "gpu", "dsp", "npu", "software", "other" or "unknown". Never NULL. */
TWITE_API const char* twite_device_kind_name(twite_device_kind kind);

typedef struct twite_device {
  const char* backend; /* "vulkan" */
  const char* name;    /* What twite_options_set_device takes. */
  twite_device_kind kind;
  const char* driver; /* Its name and version, for a person. */
} twite_device;

typedef struct twite_device_list twite_device_list;

/* Asks each backend's driver. One that is absent, or does not answer in the default driver timeout,
 * adds nothing; twite_doctor says why. */
TWITE_API twite_status twite_device_list_create(twite_device_list** list);
TWITE_API void twite_device_list_destroy(twite_device_list* list);

/* Each backend's best comes first. They stay valid until the list is destroyed. */
TWITE_API twite_status twite_device_list_get(const twite_device_list* list,
                                             const twite_device* const** devices, size_t* count);

#ifdef __cplusplus
}
#endif

#endif /* TWITE_C_DEVICES_H */
