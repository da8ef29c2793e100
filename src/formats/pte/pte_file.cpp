#include "formats/pte/pte_file.h"

#include <algorithm>

#include "base/error.h"
#include "formats/pte/free_axes.h"
#include "formats/pte/links.h"
#include "formats/pte/walk.h"
#include "formats/tensor_names.h"

namespace twite::pte {
namespace {

class PteFile final : public ModelFile {
 public:
  // Without an index it is "forward", or else the first method.
  PteFile(Storage storage, std::optional<size_t> index, const Cancellation& cancellation)
      : storage_(std::move(storage)) {
    const std::vector<Table> methods = storage_.methods();
    if (methods.empty()) fail(Code::kInvalidModel, "it has no methods");
    Allowance allowance(cancellation, LimitKind::kStructureSize);
    std::vector<std::string> names;
    std::vector<std::pair<std::string, std::string>> constants;
    for (const Table& table : methods) {
      const std::string& name = names.emplace_back(name_of(table));
      allowance.spend(name.size() + 256);
      if (!index && name == "forward") index = names.size() - 1;
      if (!is_constant(table)) continue;
      if (auto text = constant_text(read_method(table, storage_, allowance))) {
        constants.emplace_back(name, std::move(*text));
      }
    }
    const size_t chosen = index.value_or(0);
    in_context([&] { return str("method ", quote(names[chosen])); },
               [&] {
                 method_ = read_method(methods[chosen], storage_, allowance);
                 link(method_, allowance);
                 survey_ = survey(method_);
               });
    survey_.description.signatures = std::move(names);
    survey_.description.metadata = std::move(constants);
    if (survey_.refusal.empty() && method_.missing_weights.empty()) {
      settle_axes(method_, survey_, cancellation);
    }
  }

  const Description& description() const override { return survey_.description; }

  std::unique_ptr<ModelFile> with_signature(size_t index) const override {
    if (index >= description().signatures.size()) return nullptr;
    return std::make_unique<PteFile>(storage_, index, Cancellation());
  }

  Graph import(const ImportOptions& options) const override {
    if (!method_.missing_weights.empty()) fail(Code::kFile, method_.missing_weights);
    if (!survey_.refusal.empty()) fail(Code::kUnsupported, survey_.refusal);
    Builder builder(options.evaluator);
    lower_method(method_, survey_, options, builder);
    Graph graph = builder.finish();
    name_results_after_nodes(graph);
    return graph;
  }

 private:
  Storage storage_;
  Method method_;
  Survey survey_;
};

}  // namespace

std::unique_ptr<ModelFile> open(const SourcePtr& source, const DataFiles& data_files,
                                const Cancellation& cancellation) {
  return std::make_unique<PteFile>(Storage(source, data_files), std::nullopt, cancellation);
}

}  // namespace twite::pte
