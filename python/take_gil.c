/* Before 3.14, Python ends a daemon thread that wants the GIL back during shutdown by unwinding its
 * stack, which aborts the process at the first C++ frame. This parks the thread instead.
 *
 * It is C because a cleanup handler there needs no C++ unwinder. The module's own is linked
 * statically, and cannot take part in an unwinding that the C library started. */

#include <Python.h>

#ifdef _WIN32

void take_gil(PyThreadState* thread) { PyEval_RestoreThread(thread); } /* Nothing is unwound. */

#else

#include <pthread.h>
#include <unistd.h>

static void park(void* unused) {
  (void)unused;
  for (;;) pause();
}

void take_gil(PyThreadState* thread) {
  pthread_cleanup_push(park, NULL);
  PyEval_RestoreThread(thread);
  pthread_cleanup_pop(0);
}

#endif
