// twite doctor: the report on this machine, or why a file will not load on its target.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "doctor/target.h"

namespace twite::cli {

// docs/cli.md explains the fields.
struct DoctorArguments {
  std::optional<std::string> file;
  std::vector<Target> targets;
  std::optional<int> api;
  std::vector<std::string> symbols;  // Each is PATH or TARGET=PATH.
  std::vector<std::string> exports;
  std::optional<uint64_t> page_size;
  std::optional<std::string> glibc;
  std::optional<double> driver_timeout;
  bool strict = false;
  bool json = false;
};

void doctor_command(const DoctorArguments& arguments);

}  // namespace twite::cli
