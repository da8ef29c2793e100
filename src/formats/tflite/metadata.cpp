#include "formats/tflite/metadata.h"

#include <algorithm>
#include <cmath>

#include "base/log.h"
#include "formats/lowering/expect.h"
#include "formats/tflite/parser.h"
#include "formats/zip.h"

namespace twite::tflite {
namespace {

using lowering::expect;

// Sorted by name. Most files have no archive, and a model runs without one.
std::vector<AttachedFile> attached_files(const SourcePtr& source) {
  std::vector<AttachedFile> files;
  try {
    const Zip zip(source);
    for (const auto& [name, member] : zip.members()) {
      if (!member.stored) continue;
      const Zip::Extent extent = zip.locate(name);
      files.push_back({name, source, extent.offset, extent.size});
    }
  } catch (const Failure& failure) {
    if (failure.code() != Code::kInvalidModel) throw;
  }
  return files;
}

std::vector<std::string> lines_of(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  std::vector<std::string> lines;
  while (!text.empty()) {
    std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (line.ends_with('\r')) line.remove_suffix(1);
    lines.emplace_back(line);
  }
  return lines;
}

class MetadataReader {
 public:
  MetadataReader(const Source& source, const Cancellation& cancellation, Description& description)
      : source_(source), allowance_(source, cancellation), description_(description) {}

  void read_model(const Table& model, size_t subgraph) {
    constexpr std::pair<const char*, int> kTexts[] = {
        {"name", 0}, {"description", 1}, {"version", 2}, {"author", 4}, {"license", 5}};
    for (const auto& [key, field] : kTexts) {
      if (model.has(field)) description_.metadata.emplace_back(key, allowance_.text(model, field));
    }
    const std::vector<Table> subgraphs = allowance_.tables(model, 3);
    if (subgraph >= subgraphs.size()) return;
    read_tensors(subgraphs[subgraph], 2, description_.inputs);
    read_tensors(subgraphs[subgraph], 3, description_.outputs);
  }

 private:
  void read_tensors(const Table& subgraph, int field, std::vector<Spec>& specs) {
    const std::vector<Table> tensors = allowance_.tables(subgraph, field);
    if (tensors.empty()) return;
    if (tensors.size() != specs.size()) {
      return warn(str("describes ", tensors.size(), " tensors where the model has ", specs.size()));
    }
    for (size_t i = 0; i < specs.size(); ++i) {
      Spec& spec = specs[i];
      in_context([&] { return str("tensor ", quote(spec.name)); },
                 [&] {
                   spec.description = allowance_.text(tensors[i], tensors[i].has(1) ? 1 : 0);
                   if (&specs == &description_.inputs) read_content(tensors[i].table(3));
                   for (const Table& unit : allowance_.tables(tensors[i], 4)) read_unit(unit, spec);
                   for (const Table& file : allowance_.tables(tensors[i], 6)) read_file(file, spec);
                 });
    }
  }

  void read_content(const Table& content) {
    constexpr uint8_t kAudioProperties = 4;
    if (content.scalar<uint8_t>(0) != kAudioProperties) return;
    description_.metadata.emplace_back("sample_rate", str(content.table(1).scalar<uint32_t>(0)));
  }

  // Other units, such as tokenizers, are the app's work.
  void read_unit(const Table& unit, Spec& spec) {
    constexpr uint8_t kNormalizationOptions = 1;
    if (unit.scalar<uint8_t>(0) != kNormalizationOptions) return;
    Normalization given{allowance_.floats(unit.table(1), 0), allowance_.floats(unit.table(1), 1)};
    const size_t count = std::max(given.mean.size(), given.std.size());
    if (count == 0) return;
    for (std::vector<float>* numbers : {&given.mean, &given.std}) {
      if (numbers->size() == 1) numbers->assign(count, float{numbers->front()});
      expect(numbers->size() == count, "its means and deviations differ in number");
    }
    for (size_t i = 0; i < count; ++i) {
      expect(std::isfinite(given.mean[i]) && std::isnormal(given.std[i]), "its mean is ",
             given.mean[i], " and its deviation ", given.std[i]);
    }
    spec.normalization = std::move(given);
  }

  // The first list of labels is the default one. Later ones are translations.
  void read_file(const Table& file, Spec& spec) {
    constexpr int kAxisLabels = 2;
    constexpr int kValueLabels = 3;
    constexpr uint64_t kLineBytes = 32;  // What even an empty one takes in memory.
    const int type = file.scalar<uint8_t>(2);
    if ((type != kAxisLabels && type != kValueLabels) || !spec.labels.empty()) return;
    const std::string name = allowance_.text(file, 0);
    const auto found = std::ranges::lower_bound(description_.files, name, {}, &AttachedFile::name);
    if (found == description_.files.end() || found->name != name) {
      return warn(str("has labels in ", quote(name), ", which is missing or compressed"));
    }
    allowance_.spend(found->size);
    const std::string text = read_bytes(source_, {found->offset, found->size});
    allowance_.spend(static_cast<uint64_t>(std::ranges::count(text, '\n')) * kLineBytes);
    spec.labels = lines_of(text);
    spec.labels_name_values = type == kValueLabels;
  }

  void warn(const std::string& what) const {
    log_line(Severity::kWarning,
             [&] { return str("the metadata of ", source_.description(), ' ', what); });
  }

  const Source& source_;
  Allowance allowance_;
  Description& description_;
};

}  // namespace

void add_metadata(const ModelInfo& model, size_t subgraph, const Cancellation& cancellation,
                  Description& description) {
  description.files = attached_files(model.source);
  const auto extent_of = [&](std::string_view name) {
    for (const auto& [key, extent] : model.metadata) {
      if (key == name) return extent;
    }
    return Extent();
  };
  if (const Extent extent = extent_of("TFLITE_METADATA"); extent.size > 0) {
    in_context([] { return "its metadata"; },
               [&] {
                 MetadataReader(*model.source, cancellation, description)
                     .read_model(Table::root(model.source, extent), subgraph);
               });
  }
  constexpr const char* kVersion = "min_runtime_version";
  const std::string version = read_bytes(*model.source, extent_of(kVersion));
  if (!version.empty()) {
    description.metadata.emplace_back(kVersion, version.substr(0, version.find('\0')));
  }
}

}  // namespace twite::tflite
