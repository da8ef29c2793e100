// The edge of the library: arguments are checked, and no exception gets past.
#pragma once

#include <memory>
#include <string_view>

#include "base/error.h"
#include "base/function_ref.h"
#include "twite/twite.h"

namespace twite::capi {

// Runs `body`, and turns whatever it throws into a status and this thread's message.
twite_status guard(FunctionRef<void()> body) noexcept;

// Fails with kInvalidArgument for a null pointer. `name` is the parameter's in twite.h.
template <class T>
T& need(T* pointer, const char* name) {
  if (pointer == nullptr) fail(Code::kInvalidArgument, "the argument `", name, "` is NULL");
  return *pointer;
}

inline std::string_view need_text(const char* text, const char* name) { return &need(text, name); }

// The same for where a result goes, which is cleared so that it is null after a failure.
template <class T>
T& result(T* pointer, const char* name) {
  return need(pointer, name) = T{};
}

template <class Handle>
twite_status create(Handle** handle, const char* name) {
  return guard([&] {
    Handle*& created = result(handle, name);
    created = std::make_unique<Handle>().release();
  });
}

}  // namespace twite::capi
