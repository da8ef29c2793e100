// The system's libraries that may be absent, and so are opened at run time.
#pragma once

namespace twite::os {

// A fully static program cannot: it has no loader, and a second C library would crash it.
bool can_open_libraries();

// It stays open until the process ends, since a driver may have threads of its own.
class Library {
 public:
  // By its file's name, from where the system keeps its libraries.
  explicit Library(const char* name);

  bool is_open() const { return handle_ != nullptr; }

  // Null if it lacks the function.
  template <class Function>
  Function find(const char* name) const {
    return reinterpret_cast<Function>(address_of(name));
  }

 private:
  using Address = void (*)();
  Address address_of(const char* name) const;

  void* handle_;
};

}  // namespace twite::os
