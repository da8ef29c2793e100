// Where a file's bytes go.
#pragma once

#include <cstddef>
#include <string>

#include "base/function_ref.h"

namespace twite {

// Takes the next bytes. Fails with kFile, naming the path and the cause.
using Sink = FunctionRef<void(const void* data, size_t bytes)>;

// Writes what `fill` gives under a temporary name, syncs it, and renames it to `path`. So whether
// `fill` fails, the disk is full or the process is killed, `path` holds the old file or the new.
void write_file(const std::string& path, FunctionRef<void(Sink)> fill);

// The same for a file and a second one that is a part of it. Both are whole before either is
// renamed. If the second rename fails, the old part is written back; if that fails too, the old
// file has no part rather than a wrong one. Only a kill between the renames leaves two that do not
// match.
void write_pair(const std::string& path, FunctionRef<void(Sink)> fill, const std::string& part_path,
                FunctionRef<void(Sink)> fill_part);

}  // namespace twite
