#pragma once

namespace twite::cli {

// Parses the command line, and runs the command that it names.
void dispatch(int argc, char** argv);

}  // namespace twite::cli
