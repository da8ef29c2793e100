#include "train/models.h"

#include "text.h"

namespace twite::cli {

Model build_dense_network(const TrainArguments& arguments, const std::vector<int64_t>& shape,
                          size_t outputs) {
  std::vector<int64_t> example(shape.begin() + (shape.empty() ? 0 : 1), shape.end());
  if (example.empty() || example.size() > 3)
    example = {static_cast<int64_t>(element_count(example))};
  Network network(example, arguments.seed());
  if (example.size() > 1) network.flatten();
  for (const int64_t width : *arguments.hidden) network.dense(width).activation("relu");
  return network.dense(static_cast<int64_t>(outputs)).build(arguments.options);
}

Scales standardize_course(Loss loss, Course& course) {
  Feeds& feeds = *course.training.feeds;
  Scales scales;
  if (!feeds.inputs[0].scale) scales.inputs = standardize(feeds.inputs[0], course.training.chosen);
  if (loss == Loss::kMse || loss == Loss::kHuber) {
    scales.targets = standardize(*feeds.targets, course.training.chosen);
    print_line("  the loss is that of standardized targets; the model gives them as they are");
  }
  for (Feeds* each : {&feeds, course.validation ? course.validation->feeds.get() : &feeds}) {
    if (scales.inputs) each->inputs[0].scale = scales.inputs;
    if (scales.targets) each->targets->scale = scales.targets;
  }
  return scales;
}

Trainer fold_scales(const Model& network, const Trainer& trainer, const Scales& scales) {
  const auto& [inputs, targets] = scales;
  const Tensors weights = trainer.weights();
  // A layer's weight is [outputs, inputs].
  const auto layer = [&](size_t number, const char* part) {
    return weights["dense" + std::to_string(number) + part].values<float>();
  };
  if (inputs) {
    const Span<float> weight = layer(1, ".weight");
    const Span<float> bias = layer(1, ".bias");
    const size_t width = weight.size() / bias.size();
    for (size_t row = 0; row < bias.size(); ++row) {
      double shift = bias[row];
      for (size_t i = 0; i < width; ++i) {
        float& each = weight[row * width + i];
        each = static_cast<float>(each / inputs->deviation[i]);
        shift -= each * inputs->mean[i];
      }
      bias[row] = static_cast<float>(shift);
    }
  }
  if (targets) {
    const Span<float> weight = layer(weights.size() / 2, ".weight");
    const Span<float> bias = layer(weights.size() / 2, ".bias");
    const size_t width = weight.size() / bias.size();
    for (size_t row = 0; row < bias.size(); ++row) {
      for (float& each : Span(&weight[row * width], width)) {
        each = static_cast<float>(each * targets->deviation[row]);
      }
      bias[row] = static_cast<float>(bias[row] * targets->deviation[row] + targets->mean[row]);
    }
  }
  Trainer folded(network, {.loss = Loss::kMse});
  folded.set_weights(weights);
  return folded;
}

// The head takes the first of the names head, head2 and so on that the model does not use, so it
// has the last of them that is there. A name that is not there is refused before anything is
// compiled.
Trainer train_only_head(const Model& model, TrainerOptions options) {
  constexpr int kMostHeads = 9;
  for (int number = kMostHeads;; --number) {
    const std::string name = number > 1 ? "head" + std::to_string(number) : "head";
    options.trainable = {name + ".weight", name + ".bias"};
    try {
      return Trainer(model, options);
    } catch (const Error& error) {
      if (number == 1 || error.code() != Status::kInvalidArgument) throw;
    }
  }
}

}  // namespace twite::cli
