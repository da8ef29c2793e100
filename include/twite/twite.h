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
 * - A twite_model, a twite_trainer, a twite_agent and a twite_cancel_token may be used from many
 *   threads at once. Any other handle may be read by many threads, or changed by one.
 */
#ifndef TWITE_TWITE_H
#define TWITE_TWITE_H

#define TWITE_VERSION "0.1.0"

#include "c/agent.h"
#include "c/benchmark.h"
#include "c/core.h"
#include "c/data_files.h"
#include "c/devices.h"
#include "c/diff.h"
#include "c/doctor.h"
#include "c/export.h"
#include "c/image.h"
#include "c/limits.h"
#include "c/log.h"
#include "c/model.h"
#include "c/network.h"
#include "c/pairs.h"
#include "c/quantizer.h"
#include "c/training.h"

#endif /* TWITE_TWITE_H */
