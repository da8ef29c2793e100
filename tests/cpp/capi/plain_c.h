/* Between plain_c.c and the test that drives it. */
#pragma once

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Fails the running test unless `holds`. */
void plain_c_check(int holds, const char* condition, int line);

/* `file` is the model y = a - b, and `unsupported` has an operator named Unheard. */
void plain_c_load_errors(const char* file, size_t bytes, const char* unsupported,
                         size_t unsupported_bytes);
void plain_c_run_errors(const char* file, size_t bytes);
void plain_c_tensor_errors(void);
void plain_c_option_errors(void);

#ifdef __cplusplus
}
#endif
