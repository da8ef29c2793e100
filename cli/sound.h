// Makes a WAV file into the waveform that a model's input asks for.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "array.h"

namespace twite::cli {

bool is_wav(std::string_view bytes);

// The samples in a second that the model's metadata asks for.
std::optional<double> find_sample_rate(const ModelInfo& model);

struct PreparedSound {
  Array array;        // Floats from -1 to 1.
  std::string steps;  // What was done, for a person.
};

// One channel, at `rate` if there is one, and cut or padded with silence to the input's length.
PreparedSound prepare_sound(std::string_view wav, const Spec& input, std::optional<double> rate);

}  // namespace twite::cli
