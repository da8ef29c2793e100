// The part of write_file that each system does in its own way.
//
// The temporary is ".NAME.N.tmp" beside the file, for the first N that is free. Its writer holds a
// lock on it until it is renamed. One that nobody holds was left by a killed process, and the next
// writer removes it. So there are never more of them than there once were writers at a time.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "base/function_ref.h"

namespace twite {

class Replacement {
 public:
  // Makes the temporary for `path`. Destroying the result before commit() removes it again.
  static std::unique_ptr<Replacement> begin(const std::string& path);

  explicit Replacement(std::string path);  // Fails for a path that no system would take.
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;
  virtual ~Replacement() = default;

  // Gives the number of bytes that it wrote, which is at least 1.
  virtual size_t write_some(const char* data, size_t bytes) = 0;

  // Syncs the temporary, and checks all that can be checked before it is renamed.
  virtual void finish() = 0;

  // Renames it. A failure leaves the old file.
  virtual void commit() = 0;

  // After commit(), and as far as the system allows: makes the new name outlast a loss of power;
  // removes the new file.
  virtual void sync_name() noexcept {}
  virtual void revoke() noexcept = 0;

 protected:
  const std::string& path() const { return path_; }  // As the caller knows it.

  // Offers the names for a temporary of the file `name` in turn, until `take` gives true.
  void choose_temporary(std::string_view name, FunctionRef<bool(const std::string&)> take) const;

  [[noreturn]] void refuse(std::string_view why) const;
  [[noreturn]] void refuse_folder() const { refuse("it is a folder; add the name of a file"); }
  [[noreturn]] void refuse_device() const {
    refuse("it is a pipe or a device, not a regular file");
  }
  [[noreturn]] void refuse_absent_folder() const { refuse("its folder does not exist"); }

 private:
  std::string path_;
};

}  // namespace twite
