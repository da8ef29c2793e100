#include "backends/cpu/scalar_fallback.h"

#include "backends/reference/reference.h"
#include "graph/quantized.h"

namespace twite::cpu {
namespace {

class TunedOrScalar final : public Kernel {
 public:
  TunedOrScalar(KernelPtr tuned, KernelPtr scalar, std::function<bool(const BindContext&)> unsuited)
      : tuned_(std::move(tuned)), scalar_(std::move(scalar)), unsuited_(std::move(unsuited)) {}

  std::string name() const override { return tuned_->name(); }
  std::unique_ptr<Step> bind(const BindContext& context) const override {
    return (unsuited_(context) ? scalar_ : tuned_)->bind(context);
  }

 private:
  KernelPtr tuned_;
  KernelPtr scalar_;
  std::function<bool(const BindContext&)> unsuited_;
};

const Window* window_of_product(const Op& op) {
  if (const auto* conv = std::get_if<op::Conv>(&op)) return &conv->window;
  if (const auto* back = std::get_if<op::ConvTranspose>(&op)) return &back->window;
  const auto* gradient = std::get_if<op::ConvWeightGradient>(&op);
  return gradient != nullptr ? &gradient->window : nullptr;
}

}  // namespace

bool outgrows_tables(const Graph& graph, const Node& node) {
  constexpr int64_t kMostEntries = int64_t{1} << 20;
  if (const auto* quantized = node.as<op::Quantized>()) {
    return outgrows_tables(graph, {float_op(*quantized), node.inputs});
  }
  const Window* window = window_of_product(node.op);
  if (window != nullptr && element_count(window->kernel) > kMostEntries) return true;
  if (epilogue_of(node.op) == nullptr) return false;
  const ConstantPtr& weights = graph[node.inputs[1]].constant;
  if (!weights || weights->count() != 0) return false;
  Dims sizes = weights->shape();
  for (int64_t& size : sizes) size = std::max<int64_t>(size, 1);
  return element_count(sizes) > kMostEntries;
}

KernelPtr or_scalar(KernelPtr tuned, const Request& request,
                    std::function<bool(const BindContext&)> unsuited) {
  return std::make_unique<TunedOrScalar>(
      std::move(tuned), reference_backend().compile(request.graph, request.node, request.context),
      std::move(unsuited));
}

}  // namespace twite::cpu
