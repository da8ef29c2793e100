// Noticing a file that was left open.
#pragma once

#include <cstdint>

namespace twite::test {

// A number that each file which stays open raises.
intptr_t open_files_mark();

}  // namespace twite::test
