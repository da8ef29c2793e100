// Stopping long work in good order.
#pragma once

#include "twite/twite.hpp"

namespace twite::cli {

const CancelToken& interrupt_token();

// From now on Ctrl-C, SIGTERM and a hang-up cancel that token, which it gives, and a closed pipe
// ends nothing.
const CancelToken& catch_interrupts();

}  // namespace twite::cli
