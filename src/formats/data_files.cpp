#include "formats/data_files.h"

#include "base/error.h"
#include "base/limits.h"
#include "base/source_names.h"

namespace twite {

SourcePtr DataFiles::open(const std::string& name) const {
  const auto describe = [&] { return str("the external data file ", quote(name)); };
  const auto limited = [&](SourcePtr file) {
    in_context(describe, [&] { require_within(LimitKind::kFileSize, file->size()); });
    return file;
  };
  if (resolver) {
    require_stays_inside(name);
    const SourcePtr file = in_context(describe, [&] { return resolver(name); });
    if (!file) fail(Code::kFile, describe(), " is missing; it belongs beside the model");
    return limited(named(file, quote(name)));
  }
  if (folder.empty()) {
    fail(Code::kFile, "it is in ", describe(),
         "; open the model by its path, or say which folder holds that file");
  }
  return limited(in_context([&] { return describe() + " must be in the model's folder"; },
                            [&] { return open_file_in(folder, name); }));
}

}  // namespace twite
