// The shell tool's readers: of arrays, sounds, EXIF blocks, tables, libraries and their packages.

#include <functional>

#include "bundle.h"
#include "data/compressed.h"
#include "data/readers.h"
#include "doctor/examination.h"
#include "failure.h"
#include "harness.h"
#include "npy.h"
#include "sound.h"
#include "targets.h"

namespace twite::fuzz {
namespace {

// Any exception but these would reach the user with a message that says nothing.
void attempt(const std::function<void()>& read) {
  try {
    read();
  } catch (const cli::Failure&) {
    return;
  } catch (const cli::UsageError&) {
    return;
  }
}

void check_array(const cli::Array& array) {
  const size_t count = cli::element_count(array.shape);
  if (count * bits_of(array.dtype) != array.bytes.size() * 8) {
    report_fault("an array's bytes are not as many as its shape says");
  }
  if (count > 0) cli::element_at(array, count - 1);
}

void check_data(const cli::Dataset& data) {
  for (const cli::Array& input : data.inputs) check_array(input);
  if (data.targets) check_array(*data.targets);
}

void read_array(const std::string& bytes) {
  const Spec input{.name = "x", .dtype = DType::kFloat32, .has_shape = true, .shape = {1, 16}};
  if (cli::is_npy(bytes)) {
    check_array(cli::parse_npy(bytes));
  } else if (cli::is_zip(bytes)) {
    check_data(cli::read_npz("data.npz", bytes, {input}, "y", {}).training);
  } else if (cli::is_wav(bytes)) {
    check_array(cli::prepare_sound(bytes, input, 16000).array);
  } else if (cli::is_idx(bytes)) {
    check_array(cli::parse_idx(bytes));
  } else if (const int turn = cli::exif_orientation(bytes); turn < 1 || turn > 8) {
    report_fault("an orientation is not one of EXIF's");
  }
}

}  // namespace

void read_arrays(std::string_view input) {
  attempt([&] { read_array(cli::is_gzip(input) ? cli::gunzip(input) : as_file(input)); });
}

void read_csv(std::string_view input) {
  const uint64_t hash = std::hash<std::string_view>()(input);
  cli::DataOptions options{.has_targets = hash % 8 != 0, .named_classes = hash % 8 == 1};
  if (hash / 8 % 8 == 0) options.header_row = hash / 64 % 3;
  if (hash / 8 % 8 == 1) options.decimal_mark = ',';
  if (hash / 8 % 8 == 2 && options.has_targets) options.targets = {"1", "2"};
  attempt([&] {
    if (cli::is_table(input)) check_data(cli::read_table("data.csv", std::string(input), options));
  });
}

void examine_library(std::string_view input) {
  const cli::DoctorArguments arguments{.file = write_lone_file("liba.so", as_file(input)),
                                       .exports = {"twite_*"}};
  attempt([&] { cli::examine(arguments); });
}

}  // namespace twite::fuzz
