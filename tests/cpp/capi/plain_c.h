/* Between the tests in C and plain_c_test.cpp, which drives them. */
#pragma once

#include <stddef.h>
#include <string.h>

#include "twite/twite.h"

#ifdef __cplusplus
extern "C" {
#else
#define CHECK(condition) plain_c_check((condition), #condition, __FILE__, __LINE__)
#define OK(call) CHECK((call) == TWITE_OK)
#define FAILS(call, status, words) \
  CHECK((call) == TWITE_ERROR_##status && strstr(twite_last_error(), (words)) != NULL)
#endif

/* Fails the running test unless `holds`. */
void plain_c_check(int holds, const char* condition, const char* file, int line);

/* `file` is the model y = a - b, and `unsupported` has an operator named Unheard. */
void plain_c_load_errors(const char* file, size_t bytes, const char* unsupported,
                         size_t unsupported_bytes);
void plain_c_run_errors(const char* file, size_t bytes);
void plain_c_tensor_errors(void);
void plain_c_option_errors(void);

void plain_c_training(void);
void plain_c_trainer_errors(void);
void plain_c_trainer_option_errors(void);

#ifdef __cplusplus
}
#endif
