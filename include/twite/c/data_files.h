/* Models that are not in a folder, such as an app's assets. Part of <twite/twite.h>, which has the
 * conventions. */
#ifndef TWITE_C_DATA_FILES_H
#define TWITE_C_DATA_FILES_H

#include "model.h"

#ifdef __cplusplus
extern "C" {
#endif

/* What messages and the log call the model, in place of its path or its descriptor's number. */
TWITE_API twite_status twite_options_set_name(twite_options* options, const char* name);

/* A file of external weights that a model asks for. It is valid until the resolver returns. */
typedef struct twite_data_file twite_data_file;

/* Finds the file that the model calls `name`, and answers with one of the two calls below. Without
 * an answer the load fails with TWITE_ERROR_FILE, and names the file. If the answer was refused, it
 * fails with that error. Otherwise anything but 0 ends it with TWITE_ERROR_CANCELLED.
 *
 * It runs during the load only, on that thread, and may be asked twice for one file. `name` is
 * relative, and has no ".." in it. */
typedef int32_t (*twite_data_resolver)(const char* name, twite_data_file* file, void* user_data);

/* It takes the place of the model's own folder, but not of one that
 * twite_options_set_data_folder names. NULL removes it. */
TWITE_API twite_status twite_options_set_data_resolver(twite_options* options,
                                                       twite_data_resolver resolver,
                                                       void* user_data);

/* As twite_model_load_fd: the caller may close the descriptor afterwards. */
TWITE_API twite_status twite_data_file_set_fd(twite_data_file* file, int fd, int64_t offset,
                                              int64_t length);

/* Copies `data`. */
TWITE_API twite_status twite_data_file_set_memory(twite_data_file* file, const void* data,
                                                  size_t bytes);

#ifdef __cplusplus
}
#endif

#endif /* TWITE_C_DATA_FILES_H */
