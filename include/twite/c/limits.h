/* Limits on what a file or a call may ask for. Part of <twite/twite.h>, which has the conventions.
 * docs/limits.md has the defaults, and says what each limit counts. */
#ifndef TWITE_C_LIMITS_H
#define TWITE_C_LIMITS_H

#include "core.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Past the first, a call fails with TWITE_ERROR_OUT_OF_MEMORY, and past any other with
 * TWITE_ERROR_LIMIT_EXCEEDED. */
typedef int32_t twite_limit;
enum {
  TWITE_LIMIT_MEMORY = 0,         /* The bytes of all weights, arenas and tensors together. */
  TWITE_LIMIT_FILE_SIZE = 1,      /* The bytes of one model, data file or checkpoint. */
  TWITE_LIMIT_STRUCTURE_SIZE = 2, /* The bytes that a file takes once read, without its weights. */
  TWITE_LIMIT_NODES = 3,          /* Of one model, with its functions and subgraphs expanded. */
  TWITE_LIMIT_RANK = 4,           /* The axes of a tensor in the graph. It can only be lowered. */
  TWITE_LIMIT_NESTING = 5,        /* Of subgraphs and functions. It can only be lowered. */
  TWITE_LIMIT_LOOP_TRIPS = 6      /* Of all the loops of one call together. */
};

/* From the names that every front end uses: "memory", "loop_trips". An error lists the valid
 * names. */
TWITE_API twite_status twite_limit_from_name(const char* name, twite_limit* limit);

/* Sets a limit over the whole process, for the work that begins from now on. 0 restores the
 * default. Any thread may call it. */
TWITE_API twite_status twite_set_limit(twite_limit limit, uint64_t value);

/* The value that is in force, which is never 0. */
TWITE_API twite_status twite_get_limit(twite_limit limit, uint64_t* value);

#ifdef __cplusplus
}
#endif

#endif /* TWITE_C_LIMITS_H */
