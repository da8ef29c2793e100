#include "call_arguments.h"

#include <cmath>

namespace twite::fuzz {

World::~World() {
  for (const auto& [type, handles] : handles_) {
    for (void* handle : handles) ways()[type].destroy(handle);
  }
}

std::map<std::type_index, World::Ways>& World::ways() {
  static std::map<std::type_index, Ways> ways;
  return ways;
}

int64_t World::integer() {
  static constexpr int64_t kEdges[] = {-1,        -2,        90,        255,       1 << 16,
                                       INT32_MAX, 1 << 30,   INT32_MIN, 1LL << 31, 1LL << 32,
                                       1LL << 62, INT64_MAX, INT64_MIN};
  const unsigned choice = below(64);
  if (choice < std::size(kEdges)) return choice == 0 ? 1 : kEdges[choice];
  return choice < 20 ? -1 : choice < 32 ? choice - 16 : choice % 4;
}

double World::real() {
  static constexpr double kReals[] = {0.5, 1,    0,     0.01,   0.9,      2,         255,
                                      -1,  1e30, 1e300, 1e-300, INFINITY, -INFINITY, NAN};
  return kReals[below(std::size(kReals))];
}

// Paths are relative, and so stay in the folder that the calls are made in.
const char* World::text() {
  static constexpr const char* kTexts[] = {"",        "x",          "y",      "a",
                                           "b",       "trips",      "input",  "output",
                                           "w0",      "model.onnx", "saved",  "no/where",
                                           ".",       "*",          "!w*",    "relu",
                                           "softmax", "cpu",        "mse",    "dense1.weight",
                                           "x.0",     "onnx",       "f16",    "simplify",
                                           "%s%n",    "\xFF\xFE",   "static", nullptr};
  return kTexts[below(std::size(kTexts))];
}

}  // namespace twite::fuzz
