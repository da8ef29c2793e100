// The fuzz targets. Each takes any bytes, and returns unless it has found a fault.
#pragma once

#include <string>
#include <string_view>

namespace twite::fuzz {

void read_protobuf(std::string_view input);
void read_flatbuffer(std::string_view input);
void read_json(std::string_view input);
void read_zip(std::string_view input);

// Loads a model of any format and uses it. A bundle is an archive, or else a pair of nets.
void use_model(std::string_view input);
void use_pair(std::string_view input);
// A bundle of a model, and the file that it gets for any external weights.
void use_model_with_data(std::string_view input);

void use_checkpoint(std::string_view input);
// A checkpoint fits only the model that it was made for, so that target supplies some of its own.
std::string example_checkpoint(unsigned choice);

void read_arrays(std::string_view input);
void read_csv(std::string_view input);
void examine_library(std::string_view input);

void make_calls(std::string_view input);

}  // namespace twite::fuzz
