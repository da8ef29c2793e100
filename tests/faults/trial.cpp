#include "faults/trial.h"

#include <dirent.h>

#include <stdexcept>

#include "base/hash.h"
#include "base/text.h"
#include "support/folder.h"

namespace twite::test {
namespace {

// Without a thread the library computes alone, and it repeats what a signal has cut short.
twite_status status_for(Fault fault) {
  if (fault == Fault::kThread || fault == Fault::kInterruption) return TWITE_OK;
  return fault == Fault::kMemory ? TWITE_ERROR_OUT_OF_MEMORY : TWITE_ERROR_FILE;
}

}  // namespace

void Trial::require(bool holds, std::string_view otherwise) {
  if (!holds) throw std::runtime_error(std::string(otherwise));
}

bool Trial::attempt(FunctionRef<twite_status()> body) {
  const twite_status status = [&] {
    const Exposure exposure;
    return body();
  }();
  if (status == TWITE_OK) return true;
  const std::string error = str(twite_status_name(status), ": ", twite_last_error());
  require(faults_struck() > 0 && !failed_, "with no fault in force, a call gave " + error);
  require(status == status_for(fault_) && *twite_last_error() != '\0', "the call gave " + error);
  failed_ = true;
  if (way_.gives_up) throw GaveUp{};
  end_fault();
  return false;
}

void Trial::save_by(const std::string& folder, FunctionRef<twite_status()> body) {
  const auto before = files_in(folder);
  while (!attempt(body)) {
    const auto after = files_in(folder);
    for (const auto& [name, bytes] : after) {
      require(before.contains(name), "a failed call left " + name);
      require(before.at(name) == bytes, "a failed call changed " + name);
    }
    require(after.size() == before.size(), "a failed call removed a file");
  }
  for (const auto& [name, bytes] : files_in(folder)) {
    note(name);
    note(bytes);
  }
}

void Trial::expect_refusal(twite_status status, FunctionRef<twite_status()> body) {
  call([&] {
    const twite_status given = body();
    if (given == TWITE_OK) note("it was not refused");
    return given == status ? TWITE_OK : given;
  });
}

void Trial::note(std::string_view bytes) {
  notes_ = hash_bytes(notes_, bytes.data(), bytes.size());
}

void Trial::note(double number) { notes_ = hash_bytes(notes_, &number, sizeof(number)); }

void Trial::note(const Tensors& tensors) {
  for (const auto tensor : tensors) {
    note(tensor.name());
    for (const int64_t size : tensor.shape()) note(static_cast<double>(size));
    note({static_cast<const char*>(tensor.data()), tensor.bytes()});
  }
}

void Trial::note(const twite_model* model) {
  const twite_model_info* info = nullptr;
  call(twite_model_get_info, model, &info);
  for (const auto& specs :
       {Span(info->inputs, info->input_count), Span(info->outputs, info->output_count)}) {
    for (const twite_spec* spec : specs) {
      note(spec->name);
      for (const int64_t size : Span(spec->shape, spec->rank)) note(static_cast<double>(size));
    }
  }
}

std::map<std::string, std::string> files_in(const std::string& folder) {
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(folder.c_str()), closedir);
  Trial::require(listing != nullptr, "cannot list " + folder);
  std::map<std::string, std::string> files;
  while (const dirent* entry = readdir(listing.get())) {
    const std::string name = entry->d_name;
    if (name != "." && name != "..") files[name] = file_text(folder + '/' + name);
  }
  return files;
}

}  // namespace twite::test
