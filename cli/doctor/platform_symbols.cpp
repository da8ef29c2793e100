#include "doctor/platform_symbols.h"

#include <algorithm>
#include <filesystem>

#include "doctor/binary.h"
#include "doctor/names.h"
#include "files.h"
#include "system.h"

namespace twite::cli {
namespace {

bool is_stub_or_text(std::string_view start) {
  return is_binary(start) || start.find('\0') == std::string_view::npos;
}

SymbolList stub_symbols(const std::string& name, std::string_view bytes) {
  const Binary stub = read_binary(bytes);
  return {stub.built_for.processor,
          {stub.soname.empty() ? name : stub.soname},
          {stub.exports.begin(), stub.exports.end()}};
}

// One name on each line. A `#` starts a comment.
SymbolList listed_symbols(std::string text) {
  SymbolList list{.libraries = {"libc.so", "libm.so", "libdl.so"}};
  if (!is_stub_or_text(text)) throw Failure("it is neither UTF-8 text nor a stub library");
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  std::ranges::replace(text, '\r', '\n');
  for (const std::string& line : split(text, '\n')) {
    const std::string name = clean_name(line.substr(0, line.find('#')));
    const bool is_name = std::ranges::all_of(name, [](char c) {
      return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
             c == '_' || c == '$' || c == '.';
    });
    if (!is_name) throw Failure(quote(shorten(name)) + " is no symbol: put one name on each line");
    if (!name.empty()) list.symbols.insert(name);
  }
  if (list.symbols.empty()) throw Failure("it lists no symbols");
  return list;
}

void add_folder_of_stubs(const std::string& folder, PlatformSymbols& lists) {
  const size_t before = lists.size();
  std::error_code error;
  for (std::filesystem::directory_iterator entry(to_path(folder), error), end;
       !error && entry != end; entry.increment(error)) {
    const std::string path = entry->path().string();
    if (!path.ends_with(".so")) continue;
    const std::string bytes = read_privately(path, is_binary);
    if (!is_binary(bytes)) continue;  // The NDK's libc++.so is a linker script.
    const std::string name = file_name(path);
    lists.push_back(about_file(name, [&] { return stub_symbols(name, bytes); }));
  }
  if (lists.size() == before) {
    throw Failure(
        "the folder given to --symbols has no stub libraries: name one such as the NDK's "
        "sysroot/usr/lib/aarch64-linux-android/24");
  }
}

}  // namespace

PlatformSymbols read_platform_symbols(const std::vector<std::string>& sources) {
  PlatformSymbols lists;
  for (std::string path : sources) {
    std::optional<Processor> processor;
    const size_t equals = path.find('=');
    if (equals < path.find_first_of("/\\.")) {
      const Target target = parse_target(path.substr(0, equals));
      if (target.system != System::kAndroid) throw UsageError("--symbols is only for Android");
      processor = target.processor;
      path.erase(0, equals + 1);
    }
    if (std::error_code error; std::filesystem::is_directory(to_path(path), error)) {
      add_folder_of_stubs(path, lists);
      continue;
    }
    const std::string bytes = read_privately(path, is_stub_or_text);
    const std::string name = file_name(path);
    lists.push_back(about_file(name, [&] {
      return is_binary(bytes) ? stub_symbols(name, bytes) : listed_symbols(bytes);
    }));
    if (!lists.back().processor) lists.back().processor = processor;
  }
  return lists;
}

std::string read_privately(const std::string& path, bool (*is_wanted)(std::string_view start)) {
  try {
    return read_file(path, is_wanted);
  } catch (const Failure& failure) {
    const std::string message = failure.what();
    const std::string name = file_name(path.substr(0, path.find_last_not_of("/\\") + 1));
    std::error_code error;
    // A folder's own name may be the user's.
    if (std::filesystem::is_directory(to_path(path), error)) {
      throw Failure("name a file, and not a folder");
    }
    throw Failure("cannot read " + quote(name) + message.substr(message.rfind(": ")));
  }
}

}  // namespace twite::cli
