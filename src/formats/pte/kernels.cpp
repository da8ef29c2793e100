#include "formats/pte/kernels.h"

#include <algorithm>

#include "formats/aten/arithmetic.h"
#include "formats/aten/parameters.h"
#include "formats/lowering/words.h"
#include "formats/xnnpack/xnnpack.h"

namespace twite::pte {
namespace {

using Pair = std::pair<std::string_view, const char*>;

// Those whose plain form is not found by dropping "out" from the overload's name.
constexpr Pair kPlainForms[] = {
    {"any.all_out", "any"},
    {"all.all_out", "all"},
    {"arange.start_out", "arange.start_step"},
    {"div.out_mode", "div.Tensor_mode"},
    {"empty.out", "empty.memory_format"},
    {"executorch_prim.et_view.default", "view"},
    {"max.dim_max", "max.dim"},
    {"max.out", "max.other"},
    {"max.unary_out", "max"},
    {"mean.dtype_out", "mean"},
    {"mean.out", "mean.dim"},
    {"min.dim_min", "min.dim"},
    {"min.out", "min.other"},
    {"min.unary_out", "min"},
    {"prod.int_out", "prod.dim_int"},
    {"sort.values_stable", "sort.stable"},
    {"std.out", "std.dim"},
    {"sum.IntList_out", "sum.dim_IntList"},
    {"var.out", "var.dim"},
};

constexpr std::pair<std::string_view, Kernel::Kind> kIntrinsics[] = {
    {"aten::sym_size.int", Kernel::Kind::kAxisSize},
    {"aten::sym_numel", Kernel::Kind::kElementCount},
    {"aten::_local_scalar_dense", Kernel::Kind::kItem},
    {"executorch_prim::et_copy_index.tensor", Kernel::Kind::kStack},
};

// `stem` is "add", or with another namespace than ATen's, "quantized_decomposed.add".
aten::Resolved find_plain_form(const std::string& stem, std::string_view overload) {
  for (const auto& [variant, plain] : kPlainForms) {
    if (variant == str(stem, '.', overload)) return aten::find_operator(plain);
  }
  if (overload.ends_with("_out")) overload.remove_suffix(4);
  if (overload == "out" || overload == "values" || overload == "grad_input") overload = {};
  if (overload == "Tensor" && stem.starts_with("quantized_decomposed.")) overload = "tensor";
  if (!overload.empty()) return aten::find_operator(str(stem, '.', overload));
  const aten::Resolved resolved = aten::find_operator(stem);
  return resolved.row != nullptr ? resolved : aten::find_operator(stem + ".Tensor");
}

void find_formula(std::string_view function, Kernel& kernel) {
  for (const char* module : {"_operator.", "torch.", "math.", "builtins."}) {
    if (aten::is_arithmetic(str(module, function))) kernel.formula = str(module, function);
  }
  if (!kernel.formula.empty()) kernel.kind = Kernel::Kind::kArithmetic;
  using lowering::is_among;
  if (is_among(function, "eq ne lt le gt ge sym_not")) kernel.result = DType::kBool;
  if (is_among(function, "ceil floor round trunc sym_int")) kernel.result = DType::kI64;
  if (is_among(function, "truediv sym_float")) kernel.result = DType::kF64;
}

}  // namespace

Kernel find_kernel(const std::string& name, const std::string& overload) {
  Kernel kernel{.name = str(name, overload.empty() ? "" : ".", overload)};
  for (const auto& [known, kind] : kIntrinsics) {
    if (kernel.name == known) kernel.kind = kind;
  }
  const size_t sign = name.find("::");
  if (kernel.kind != Kernel::Kind::kMissing || sign == std::string::npos) return kernel;
  const std::string space = name.substr(0, sign);
  const std::string function = name.substr(sign + 2);
  if (space == "executorch_prim") find_formula(function, kernel);

  kernel.resolved =
      find_plain_form(space == "aten" ? function : str(space, '.', function), overload);
  if (kernel.resolved.row == nullptr) return kernel;
  kernel.kind = Kernel::Kind::kRow;
  for (const aten::Parameter& parameter : aten::parameters_of(*kernel.resolved.row)) {
    // The tensor that it writes to stands for the element type, the layout and the device.
    if (parameter.name == "layout" && !kernel.parameters.empty()) kernel.parameters.pop_back();
    if (parameter.name != "layout" && parameter.name != "device" &&
        parameter.name != "pin_memory") {
      kernel.parameters.push_back(parameter.name);
    }
  }
  return kernel;
}

const std::vector<std::string>& operator_names() {
  static const auto* const kNames = [] {
    std::vector<std::string> names = aten::operator_names();
    for (std::string& name : xnnpack::operator_names()) {
      names.insert(std::ranges::lower_bound(names, name), std::move(name));
    }
    return new std::vector(std::move(names));
  }();
  return *kNames;
}

}  // namespace twite::pte
