// One pass through a scenario, in which a fault may strike.
//
// A scenario makes its calls of the C interface through a Trial, and notes what they give. A call
// that fails must have the fault's status, and is then made again with the fault over. So in the
// end the notes must be those of a pass with no fault. What breaks a rule throws runtime_error.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "base/function_ref.h"
#include "faults/injection.h"
#include "twite/twite.hpp"

namespace twite::test {

template <class Handle>
struct ExposedDestroy {
  void (*destroy)(Handle*);

  void operator()(Handle* handle) const {
    const Exposure exposure;
    destroy(handle);
  }
};

template <class Handle>
using Held = std::unique_ptr<Handle, ExposedDestroy<Handle>>;

struct Way {
  const char* name;
  bool onward;
  bool gives_up;
};

class Trial {
 public:
  // Thrown after the first failure by a trial that gives up, with the fault still in force.
  struct GaveUp {};

  Trial(Fault fault, const Way& way) : fault_(fault), way_(way) {}

  // Makes a call once, and gives whether it succeeded.
  bool attempt(FunctionRef<twite_status()> body);

  template <class Function, class... Arguments>
  void call(Function function, Arguments... arguments) {
    while (!attempt([&] { return function(arguments...); })) {
    }
  }

  // For a function whose last parameter receives a new handle.
  template <class Handle, class Function, class... Arguments>
  Held<Handle> make(void (*destroy)(Handle*), Function function, Arguments... arguments) {
    Handle* handle = nullptr;
    while (!attempt([&] { return function(arguments..., &handle); })) {
      require(handle == nullptr, "a failed call gave a handle");
    }
    return {handle, {destroy}};
  }

  // For a call that writes into `folder`. A failure must leave the folder as it was, to the byte.
  template <class Function, class... Arguments>
  void save(const std::string& folder, Function function, Arguments... arguments) {
    save_by(folder, [&] { return function(arguments...); });
  }

  // For a call that must be refused with `status`, or else fail by the fault.
  void expect_refusal(twite_status status, FunctionRef<twite_status()> body);

  void note(std::string_view bytes);
  void note(double number);
  void note(const Tensors& tensors);
  void note(const twite_model* model);  // Its signature.

  // After a failure that by contract changes what follows, the notes are not compared.
  void diverge() { diverged_ = true; }

  static void require(bool holds, std::string_view otherwise);

  bool lasts(Fault fault) const { return fault == fault_ && way_.onward; }
  uint64_t notes() const { return notes_; }
  bool failed() const { return failed_; }
  bool diverged() const { return diverged_; }

 private:
  void save_by(const std::string& folder, FunctionRef<twite_status()> body);

  Fault fault_;
  Way way_;
  bool failed_ = false;
  bool diverged_ = false;
  uint64_t notes_ = 0;  // A hash.
};

// Each file's bytes, by its name.
std::map<std::string, std::string> files_in(const std::string& folder);

}  // namespace twite::test
