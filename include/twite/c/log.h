/* The library's log. Part of <twite/twite.h>, which has the conventions. */
#ifndef TWITE_C_LOG_H
#define TWITE_C_LOG_H

#include "core.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef int32_t twite_log_level;
enum {
  TWITE_LOG_DEBUG = 0,   /* A model is compiled again, for the sizes of a call's inputs. */
  TWITE_LOG_INFO = 1,    /* A load, with its time, backend, instruction set and threads. */
  TWITE_LOG_WARNING = 2, /* Something does not run as it was asked to. */
  TWITE_LOG_ERROR = 3,   /* A load fails. Its caller gets the same message. */
  TWITE_LOG_OFF = 4
};

/* Keeps the messages of this level and above, over the whole process. The default is
 * TWITE_LOG_INFO on Android, and TWITE_LOG_OFF elsewhere. */
TWITE_API twite_status twite_set_log_level(twite_log_level level);

/* Gets one message at a time, on the thread whose call it concerns. It must not call Twite. */
typedef void (*twite_log_callback)(twite_log_level level, const char* message, void* user_data);

/* NULL restores the default: logcat with the tag "Twite" on Android, and the standard error
 * elsewhere. Once this returns, the callback that it replaced is no longer in use. */
TWITE_API twite_status twite_set_log_callback(twite_log_callback callback, void* user_data);

#ifdef __cplusplus
}
#endif

#endif /* TWITE_C_LOG_H */
