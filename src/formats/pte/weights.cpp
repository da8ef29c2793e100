#include "formats/pte/weights.h"

#include <algorithm>

#include "base/text.h"
#include "formats/lowering/quantization.h"
#include "formats/lowering/words.h"

namespace twite::pte {
namespace {

using lowering::is_among;
using Role = NamedWeight::Role;

struct Layer {
  std::string_view rows;
  const char* name;
};

constexpr Layer kLayers[] = {
    {"addmm mm linear", "linear"},
    {"bmm", "matmul"},
    {"convolution", "convolution"},
    {"embedding", "embedding"},
    {"_native_batch_norm_legit _native_batch_norm_legit.no_stats "
     "_native_batch_norm_legit_no_training",
     "batch_norm"},
    {"native_group_norm", "group_norm"},
    {"native_layer_norm", "layer_norm"},
};
constexpr std::string_view kConversions =
    "_to_copy alias clone dim_order_ops._clone_dim_order dim_order_ops._to_dim_order_copy expand "
    "permute t transpose.int view";

// How a stored tensor is first used.
struct Use {
  std::string name;
  bool is_of_layer = false;
  bool is_statistic = false;
  bool is_scale_or_shift = false;
  bool quantizes = false;
};

class Uses {
 public:
  explicit Uses(const Method& method) : method_(method), uses_(method.entries.size()) {
    for (const Entry& entry : method.entries) {
      forms_.push_back(entry.is_stored ? method.owner(forms_.size()) : kNowhere);
    }
    for (const Instruction& instruction : method.instructions) visit(instruction);
  }

  const Use& operator[](Place place) const { return uses_[place]; }

 private:
  void visit(const Instruction& instruction) {
    const Kernel* kernel = method_.kernel_of(instruction);
    after_layer_ = after_layer_ || instruction.kind == Instruction::Kind::kDelegate;
    if (kernel == nullptr || kernel->kind != Kernel::Kind::kRow || instruction.inputs.empty())
      return;
    const std::string_view row = kernel->resolved.name;
    if (is_among(row, kConversions) && instruction.outputs.size() == 1) {
      forms_[instruction.outputs[0]] = forms_[method_.owner(instruction.inputs[0])];
      return;
    }
    const auto* layer =
        std::ranges::find_if(kLayers, [&](const Layer& each) { return is_among(row, each.rows); });
    const bool is_layer = layer != std::end(kLayers);
    const std::string kind(is_layer ? layer->name : row.substr(0, row.find('.')));
    std::string prefix;
    for (size_t i = 0; i < std::min(instruction.inputs.size(), kernel->parameters.size()); ++i) {
      const Place weight = forms_[method_.owner(instruction.inputs[i])];
      if (weight == kNowhere || !uses_[weight].name.empty()) continue;
      if (prefix.empty()) prefix = str(kind, counts_[kind]++, '.');
      std::string_view part = kernel->parameters[i];
      if (row == "addmm" && i == 0) part = "bias";
      if (part == "mat2" || (!is_layer && part == "other")) part = "weight";
      uses_[weight] = {str(prefix, part), is_layer, part.starts_with("running_"),
                       after_layer_ && is_among(kind, "add mul sub"),
                       kind == "quantized_decomposed"};
    }
    after_layer_ = after_layer_ || is_layer;
  }

  const Method& method_;
  std::vector<Use> uses_;
  std::vector<Place> forms_;  // By place: the stored tensor that it is a form of.
  std::unordered_map<std::string, Place> counts_;
  bool after_layer_ = false;  // Arithmetic before the first one prepares the input.
};

// The export puts the parameters first, and marks those that are not frozen. If it marks none, as
// old ones do, the operators that read a weight tell.
std::vector<Role> roles_of(const Method& method, const Uses& uses) {
  Place marked_end = 0;
  Place guessed_end = 0;
  for (Place place = 0; place < method.entries.size(); ++place) {
    if (uses[place].is_statistic || (!method.inputs.empty() && place == method.inputs[0])) break;
    if (method.entries[place].requires_grad) marked_end = place + 1;
    if (uses[place].is_of_layer) guessed_end = place + 1;
  }
  std::vector<Role> roles;
  for (const Entry& entry : method.entries) {
    const Place place = roles.size();
    const Use& use = uses[place];
    const int64_t count = element_count(entry.sizes);
    const bool is_list = count > 1 && entry.sizes.contains(count);
    const bool trains = marked_end > 0 ? place < marked_end || entry.requires_grad
                                       : place < guessed_end || use.is_of_layer ||
                                             (use.is_scale_or_shift && is_list);
    roles.push_back(use.is_statistic                              ? Role::kStatistic
                    : trains && !use.quantizes && !entry.is_state ? Role::kParameter
                                                                  : Role::kConstant);
  }
  return roles;
}

}  // namespace

void list_weights(Method& method, Description& description) {
  const Uses uses(method);
  const std::vector<Role> roles = roles_of(method, uses);
  std::unordered_map<std::string, Place> taken;
  for (Place place = 0; place < method.entries.size(); ++place) {
    Entry& entry = method.entries[place];
    if (entry.base != kNowhere || entry.last_read == 0 || entry.dtype == DType::kUnknown) continue;
    if (!entry.is_stored && !entry.is_state) continue;
    const int64_t count = element_count(entry.sizes);
    const Use& use = uses[place];
    const Role role = roles[place];
    if (entry.name.empty() && entry.is_state) entry.name = str("buffer", description.states.size());
    if (entry.name.empty() && (count > 1 || role != Role::kConstant)) {
      entry.name = use.name.empty() || use.quantizes ? str("constant", place) : use.name;
    }
    while (!entry.name.empty() && !taken.try_emplace(entry.name).second)
      entry.name += str('#', place);
    if (entry.is_stored) {
      description.parameter_count += static_cast<uint64_t>(count);
      description.parameter_bytes += byte_size(entry.dtype, count);
    } else {
      entry.constant =
          lowering::filled_constant(entry.dtype, 0, permuted(entry.sizes, entry.order));
    }
    if (!entry.constant) continue;
    if (entry.is_state) {
      description.states.push_back({OwnState::Kind::kBuffer, entry.name, entry.constant});
    }
    if (is_float(entry.dtype) && !entry.name.empty()) {
      description.weights.push_back({entry.name, entry.constant, role});
    }
  }
}

}  // namespace twite::pte
