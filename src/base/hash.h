// Hashing for tables and fingerprints. It does not resist an adversary.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace twite {

inline uint64_t hash_combine(uint64_t seed, uint64_t value) {
  uint64_t x = (seed ^ (seed >> 29)) * 0x9E3779B97F4A7C15 + value + 1;
  x = (x ^ (x >> 32)) * 0xD6E8FEB86659FD93;
  x = (x ^ (x >> 32)) * 0xD6E8FEB86659FD93;
  return x ^ (x >> 32);
}

inline uint64_t hash_bytes(uint64_t seed, const void* data, size_t bytes) {
  const auto* next = static_cast<const unsigned char*>(data);
  uint64_t hash = hash_combine(seed, bytes);
  for (; bytes >= 8; bytes -= 8, next += 8) {
    uint64_t word = 0;
    std::memcpy(&word, next, 8);
    hash = hash_combine(hash, word);
  }
  for (; bytes > 0; --bytes) hash = hash_combine(hash, *next++);
  return hash;
}

}  // namespace twite
