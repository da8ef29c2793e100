// NumPy's .npz: a zip archive of .npy files. Their names say which array is for what.

#include <algorithm>
#include <set>

#include "data/compressed.h"
#include "data/readers.h"
#include "failure.h"
#include "npy.h"
#include "text.h"

namespace twite::cli {
namespace {

using Names = std::vector<std::string>;

class Archive {
 public:
  Archive(const std::string& path, std::string_view bytes)
      : path_(path), bytes_(bytes), members_(about_file(path, [&] { return list_zip(bytes); })) {
    const auto has = [&](std::string_view name) {
      return std::ranges::find(members_, name, &ZipMember::name) != members_.end();
    };
    const bool spreadsheet = has("xl/workbook.xml") || has("content.xml");
    std::erase_if(members_, [](const ZipMember& each) { return !each.name.ends_with(".npy"); });
    if (members_.empty()) {
      throw Failure(quote(path) + (spreadsheet ? ": it is a spreadsheet: save it as CSV"
                                               : ": this zip archive has no arrays: unpack it"));
    }
    for (ZipMember& member : members_) member.name.resize(member.name.size() - 4);
  }

  // The first of `names` that is there for `part`: x_test or test_x, and x itself for "train".
  const ZipMember* find(const Names& names, const std::string& part) const {
    for (const std::string& name : names) {
      Names forms = {name + '_' + part, part + '_' + name};
      if (part == "train") forms.insert(forms.begin(), name);
      for (const std::string& form : forms) {
        if (const ZipMember* member = find_unused(form)) return member;
      }
    }
    return nullptr;
  }

  Array take(const ZipMember& member) {
    used_.insert(member.name);
    try {
      return parse_npy(unzip(bytes_, member));
    } catch (const Failure& failure) {
      throw Failure(quote(path_) + ", array " + quote(member.name) + ": " + failure.what());
    }
  }

  Names list(bool only_unused) const {
    Names names;
    for (const ZipMember& member : members_) {
      if (!only_unused || !used_.contains(member.name)) names.push_back(quote(member.name));
    }
    return names;
  }

 private:
  // Letter case counts only where it tells two arrays apart.
  const ZipMember* find_unused(const std::string& name) const {
    const ZipMember* found = nullptr;
    for (const ZipMember& member : members_) {
      if (used_.contains(member.name)) continue;
      if (member.name == name) return &member;
      if (!found && lower_case(member.name) == lower_case(name)) found = &member;
    }
    return found;
  }

  std::string path_;
  std::string_view bytes_;
  std::vector<ZipMember> members_;
  std::set<std::string> used_;
};

Names names_for_input(const Spec& input, bool only_input) {
  if (!only_input) return {input.name};
  return {input.name, "x", "images", "inputs", "features", "data", "arr_0"};
}

Names names_for_targets(const std::string& output, const DataOptions& options) {
  if (options.targets.empty())
    return {"y", "labels", "label", "targets", "target", output, "arr_1"};
  std::string name = options.targets[0];
  if (name.ends_with("_train")) name.resize(name.size() - 6);
  if (name.starts_with("train_")) name.erase(0, 6);
  return {name};
}

}  // namespace

Datasets read_npz(const std::string& path, std::string_view bytes, const std::vector<Spec>& inputs,
                  const std::string& output, const DataOptions& options) {
  Archive archive(path, bytes);
  const auto read_part = [&](const std::string& part) {
    Dataset data{.kind = DataKind::kArchive, .path = path};
    Names taken;
    const auto take = [&](const Names& names, const std::string& what, const char* way_out) {
      const ZipMember* member = archive.find(names, part);
      if (!member) {
        const std::string name = part == "train" ? names[0] : names[0] + '_' + part;
        throw Failure(quote(path) + " has no array for " + what + ": save one as " + quote(name) +
                      way_out + "\n  it holds " + join(archive.list(false), ", "));
      }
      taken.push_back(quote(member->name) + " as " + what);
      return archive.take(*member);
    };
    for (const Spec& input : inputs) {
      data.inputs.push_back(
          take(names_for_input(input, inputs.size() == 1), "input " + quote(input.name), ""));
    }
    if (options.has_targets) {
      data.targets =
          take(names_for_targets(output, options), "the targets", ", or name one with --target");
    }
    data.notes.push_back(join(taken, ", "));
    return data;
  };

  Datasets data{read_part("train")};
  for (const char* part : {"val", "valid", "validation", "test"}) {
    if (!archive.find(names_for_input(inputs[0], inputs.size() == 1), part)) continue;
    data.validation = read_part(part);
    break;
  }
  if (const Names unused = archive.list(true); !unused.empty()) {
    data.training.notes.push_back("not used: " + join(unused, ", "));
  }
  return data;
}

}  // namespace twite::cli
