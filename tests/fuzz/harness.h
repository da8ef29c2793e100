// What the targets share: the rule for a failed call, small limits, files, and inputs for a model.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "twite/twite.h"

namespace twite::fuzz {

[[noreturn]] void report_fault(std::string_view what);

// Whether the call succeeded. Any error will do, but an internal one or one with no message.
bool succeeded(twite_status status);

// So that a model which is merely large costs little time.
void set_small_limits();

template <class Handle>
using Owner = std::unique_ptr<Handle, void (*)(Handle*)>;

// Holds null if `make`, which gets the arguments and then the handle's place, fails.
template <class Handle, class Make, class... Arguments>
Owner<Handle> own(void (*destroy)(Handle*), const Make& make, Arguments... arguments) {
  Handle* handle = nullptr;
  succeeded(make(arguments..., &handle));
  return {handle, destroy};
}

// Work under it must end soon after its deadline, or libFuzzer reports a hang.
Owner<twite_cancel_token> short_deadline();

// A folder of this process's own, in which each call leaves nothing.
const std::string& empty_folder();
std::string write_lone_file(const std::string& name, std::string_view content);

// Sets small inputs that fit the model's signature. False if they would be large.
bool set_inputs(const twite_model* model, uint64_t choice, twite_tensors* inputs);

// Checks that all the memory which a description points to is there.
void touch(const void* data, size_t bytes);
void touch(const twite_tensors* tensors);
void touch(const twite_model* model);

}  // namespace twite::fuzz
