#include <exception>

#include "capi/guard.h"
#include "capi/handles.h"

struct twite_data_file {
  twite::SourcePtr source;
  std::exception_ptr failure;  // Why the resolver's latest answer was refused.
};

using namespace twite;
using namespace twite::capi;

namespace {

twite_status answer_with(twite_data_file* file, FunctionRef<SourcePtr()> open) {
  return guard([&] {
    need(file, "file").source = nullptr;
    try {
      file->source = open();
    } catch (...) {
      file->failure = std::current_exception();
      throw;
    }
  });
}

}  // namespace

twite_status twite_options_set_name(twite_options* options, const char* name) {
  return guard([&] { need(options, "options").name = need_text(name, "name"); });
}

twite_status twite_options_set_data_resolver(twite_options* options, twite_data_resolver resolver,
                                             void* user_data) {
  return guard([&] {
    need(options, "options").resolver = nullptr;
    if (resolver == nullptr) return;
    options->resolver = [resolver, user_data](const std::string& name) {
      twite_data_file file;
      const bool stopped = resolver(name.c_str(), &file, user_data) != 0;
      if (!file.source && file.failure) std::rethrow_exception(file.failure);
      if (stopped) fail(Code::kCancelled, "the resolver ended the load");
      return file.source;
    };
  });
}

twite_status twite_data_file_set_fd(twite_data_file* file, int fd, int64_t offset, int64_t length) {
  return answer_with(file, [&] { return open_descriptor(fd, offset, length); });
}

twite_status twite_data_file_set_memory(twite_data_file* file, const void* data, size_t bytes) {
  return answer_with(file, [&] {
    if (bytes != 0) need(static_cast<const char*>(data), "data");
    return copy_memory(data, bytes);
  });
}
