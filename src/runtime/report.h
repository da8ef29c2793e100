// Which code runs each step of a program, and what a run of it cost.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "backends/accelerator.h"

namespace twite {

struct Program;

// twite.h explains the fields.
struct Report {
  struct Row {
    std::string name;
    std::string op;
    std::string kernel;
    std::string precision;
    std::string output;
    const char* backend = "";
    std::string fallback;
    double seconds = 0;
    uint64_t multiply_adds = 0;
  };

  // For all steps, because the backend that was asked for runs none.
  void set_fallback(const std::string& reason);
  size_t count_on(std::string_view backend_name) const;

  std::vector<Row> steps;
  std::string backend;  // The accelerator, unless it has left all to the CPU.
  std::optional<DeviceInfo> device;
  std::string fallback;  // Why that is not the backend that was asked for. Empty if it is.
  std::string choice;    // What `auto` is waiting for, or what it has chosen and why.
  Traffic traffic;
  uint64_t weight_bytes = 0;
  uint64_t arena_bytes = 0;
  uint64_t peak_live_bytes = 0;
  bool compiled = false;
  bool profiled = false;
};

// One row for each instruction and each control node, in order. A part has one for each
// of its members instead.
std::vector<Report::Row> list_steps(const Program& program);

std::string to_table(const Report& report);

}  // namespace twite
