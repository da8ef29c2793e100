// Tells AddressSanitizer which parts of an allocation may be touched. In other builds it is
// nothing.
#pragma once

#include <cstddef>

#if defined(__SANITIZE_ADDRESS__)
#define TWITE_ADDRESS_SANITIZER
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define TWITE_ADDRESS_SANITIZER
#endif
#endif

#ifdef TWITE_ADDRESS_SANITIZER
#include <sanitizer/asan_interface.h>
#endif

namespace twite {

#ifdef TWITE_ADDRESS_SANITIZER
inline constexpr bool kAddressSanitizer = true;
inline void poison(const void* data, size_t bytes) { __asan_poison_memory_region(data, bytes); }
inline void unpoison(const void* data, size_t bytes) { __asan_unpoison_memory_region(data, bytes); }
#else
inline constexpr bool kAddressSanitizer = false;
inline void poison(const void* /*data*/, size_t /*bytes*/) {}
inline void unpoison(const void* /*data*/, size_t /*bytes*/) {}
#endif

}  // namespace twite
