/* libc++ links its demangler, over 100 KB, only to spell the type of an uncaught exception nicely.
 * This takes its place, so that the type is printed as it is. */

#include <stddef.h>

char* __cxa_demangle(const char* name, char* buffer, size_t* length, int* status) {
  (void)name;
  (void)buffer;
  (void)length;
  if (status != NULL) *status = -2; /* Not a mangled name. */
  return NULL;
}
