// Which code runs each step of a program, and what a run of it cost.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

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
    double seconds = 0;
    uint64_t multiply_adds = 0;
  };
  std::vector<Row> steps;
  std::string backend;
  std::string fallback;  // Why that is not the one that was asked for. Empty if it is.
  uint64_t weight_bytes = 0;
  uint64_t arena_bytes = 0;
  uint64_t peak_live_bytes = 0;
  bool compiled = false;
  bool profiled = false;
};

// One row for each instruction and each control node, in order.
std::vector<Report::Row> list_steps(const Program& program);

std::string to_table(const Report& report);

}  // namespace twite
