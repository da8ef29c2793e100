// Mutations that know a format's syntax, so that most of their results get past its reader and on
// to what lies behind it. Now and then each leaves the bytes to libFuzzer instead.
#pragma once

#include <cstdint>
#include <random>
#include <string>

namespace twite::fuzz {

class Chance {
 public:
  explicit Chance(unsigned seed) : engine_(seed) {}

  unsigned below(size_t end) { return static_cast<unsigned>(engine_() % end); }
  template <class List>
  auto& among(List& list) {
    return list[below(std::size(list))];
  }

  // Small, or next to `old`, or at the edge of a type.
  int64_t integer(int64_t old);
  float real();

 private:
  std::mt19937 engine_;
};

using Mutator = void (*)(std::string& input, Chance& chance);

void mutate_bytes(std::string& input, Chance& chance);
void mutate_words(std::string& input, Chance& chance);  // Aligned numbers, in place.
void mutate_protobuf(std::string& input, Chance& chance);
void mutate_json(std::string& input, Chance& chance);
void mutate_safetensors(std::string& input, Chance& chance);

// One member of a bundle, or else the whole input.
void mutate_member(std::string& input, Mutator mutate, Chance& chance);

}  // namespace twite::fuzz
