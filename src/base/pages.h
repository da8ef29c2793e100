// What a PageStock needs from the operating system.
#pragma once

#include <cstddef>

namespace twite::os {

inline constexpr size_t kHugePage = size_t{2} << 20;
inline constexpr size_t kLeastPiece = size_t{32} << 10;

size_t page_bytes();

// Addresses for a whole number of huge pages, which take no memory until they are touched. Null
// where they cannot be given back in parts. release() takes a piece of kLeastPiece bytes or more
// that starts on a page, and release_pages() any whole pages.
std::byte* reserve_pages(size_t bytes);
void release_pages(std::byte* first, size_t bytes);

// Makes memory that starts on a page resident in one call, where the system can.
void populate(std::byte* first, size_t bytes);

// Says which pages are to serve the next faults in a part of a reservation.
void prefer_huge_pages(std::byte* first, size_t bytes, bool huge);

// A pointer that each thread has for itself, at first null. It stays null where the system has no
// room for it, or no reservations.
void* thread_stock();
void set_thread_stock(void* stock);

}  // namespace twite::os
