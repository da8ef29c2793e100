// Limits on what a file or a call may ask for. Part of <twite/twite.hpp>.
#ifndef TWITE_CPP_LIMITS_HPP
#define TWITE_CPP_LIMITS_HPP

#include "../c/limits.h"
#include "core.hpp"

namespace twite {
inline namespace v1 {

enum class Limit : twite_limit {
  kMemory = TWITE_LIMIT_MEMORY,
  kFileSize = TWITE_LIMIT_FILE_SIZE,
  kStructureSize = TWITE_LIMIT_STRUCTURE_SIZE,
  kNodes = TWITE_LIMIT_NODES,
  kRank = TWITE_LIMIT_RANK,
  kNesting = TWITE_LIMIT_NESTING,
  kLoopTrips = TWITE_LIMIT_LOOP_TRIPS,
};

inline Limit limit_from_name(const std::string& name) {
  twite_limit limit = TWITE_LIMIT_MEMORY;
  detail::check(twite_limit_from_name(detail::c_string(name), &limit));
  return static_cast<Limit>(limit);
}

// Over the whole process. 0 restores the default.
inline void set_limit(Limit limit, uint64_t value) {
  detail::check(twite_set_limit(static_cast<twite_limit>(limit), value));
}

inline uint64_t get_limit(Limit limit) {
  uint64_t value = 0;
  detail::check(twite_get_limit(static_cast<twite_limit>(limit), &value));
  return value;
}

}  // namespace v1
}  // namespace twite

#endif  // TWITE_CPP_LIMITS_HPP
