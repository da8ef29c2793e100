#include "formats/folder.h"

#include <algorithm>

#include "base/error.h"
#include "base/folders.h"
#include "base/mishap.h"
#include "formats/recognize.h"

namespace twite {

ModelSources open_file_or_folder(const std::string& path, const Cancellation& cancellation) {
  const auto names = path.find('\0') == std::string::npos ? os::list_folder(path) : std::nullopt;
  if (!names) return {open_file(path)};

  std::vector<std::string> nets;
  std::string others;  // What is wrong with the first other .pb file.
  for (const std::string& name : *names) {
    if (!name.ends_with(".pb") && !name.ends_with(".PB")) continue;
    try {
      if (recognize(open_file_in(path, name), cancellation) != Format::kCaffe2) continue;
      nets.insert(std::lower_bound(nets.begin(), nets.end(), name), name);
    } catch (const Failure& failure) {
      if (is_mishap(failure) && os::may_be_file(str(path, '/', name))) throw;
      if (others.empty()) others = str("\n  ", failure.what());
    }
  }
  if (nets.size() == 2) return {open_file_in(path, nets[0]), open_file_in(path, nets[1])};
  if (nets.size() == 1 && others.empty()) return {open_file_in(path, nets[0])};
  constexpr size_t kMostListed = 8;
  std::string found;
  for (size_t i = 0; i < std::min(nets.size(), kMostListed); ++i) found += ' ' + quote(nets[i]);
  fail(Code::kFile, "cannot open ", quote(path), ": it is a folder, not a file",
       nets.empty() ? "" : str(", and its Caffe2 nets are not one pair:", found),
       nets.size() > 2 ? "; name the two files" : "", others);
}

}  // namespace twite
