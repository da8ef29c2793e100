// Inlining that holds at any optimization level: a call in a kernel would spill its registers.
#pragma once

#define TWITE_INLINE [[gnu::always_inline]] inline
#define TWITE_INLINE_LAMBDA __attribute__((always_inline))
