/* Caffe2 models, which are two files. Part of <twite/twite.h>, which has the conventions. */
#ifndef TWITE_C_PAIRS_H
#define TWITE_C_PAIRS_H

#include "model.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Each takes the init net and the predict net, in either order, and is otherwise like the function
 * without "pair" in its name. twite_model_load also takes the folder that holds the two. */
TWITE_API twite_status twite_model_load_pair(const char* first_path, const char* second_path,
                                             const twite_options* options, twite_model** model);

TWITE_API twite_status twite_model_load_pair_memory(const void* first, size_t first_bytes,
                                                    const void* second, size_t second_bytes,
                                                    const twite_options* options,
                                                    twite_model** model);

TWITE_API twite_status twite_model_load_pair_lent_memory(const void* first, size_t first_bytes,
                                                         const void* second, size_t second_bytes,
                                                         const twite_options* options,
                                                         twite_model** model);

TWITE_API twite_status twite_model_load_pair_fd(int first_fd, int64_t first_offset,
                                                int64_t first_length, int second_fd,
                                                int64_t second_offset, int64_t second_length,
                                                const twite_options* options, twite_model** model);

#ifdef __cplusplus
}
#endif

#endif /* TWITE_C_PAIRS_H */
