// How a model is trained. c/training.h explains the fields.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace twite::train {

// The values are those of twite_loss and twite_layer_mode.
enum class LossKind : uint8_t { kCrossEntropy, kBinaryCrossEntropy, kMse, kHuber, kOutput };
enum class LayerMode : uint8_t { kAuto, kTrain, kFrozen };
inline constexpr std::array kLossNames = {"cross_entropy", "binary_cross_entropy", "mse", "huber",
                                          "output"};
inline constexpr std::array kLayerModeNames = {"auto", "train", "frozen"};

struct LossOptions {
  LossKind kind = LossKind::kCrossEntropy;
  double huber_delta = 1;
  std::optional<int> class_axis;
  std::optional<int64_t> ignored_label;
  double label_smoothing = 0;
};

struct Schedule {
  enum class Kind : uint8_t { kConstant, kCosine, kLinear, kStep };
  Kind kind = Kind::kConstant;
  int64_t warmup = 0;
  int64_t updates = 1;  // The length of the fall, or of each step.
  double factor = 1;    // The final one, or that of each step.

  // For the update that follows `done` others.
  double at(int64_t done) const;
};

struct OptimizerOptions {
  enum class Kind : uint8_t { kSgd, kAdam, kAdamW };
  Kind kind = Kind::kAdam;
  double learning_rate = 1e-3;
  double momentum = 0.9;  // Adam's beta1.
  bool nesterov = false;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double weight_decay = 0;
  Schedule schedule;
  double clip_norm = 0;
  double clip_value = 0;
  int64_t accumulation = 1;
};

struct LearnerOptions {
  OptimizerOptions optimizer;
  std::optional<std::string> output;  // What the objective is given. By default the first.
  std::optional<int> batch_axis;
  std::vector<std::string> trainable;
  LayerMode dropout = LayerMode::kAuto;
  LayerMode batch_norm = LayerMode::kAuto;
  std::optional<uint64_t> seed;
  int threads = 0;
};

// Each fails with kInvalidArgument, naming a value that is out of its range.
void check(const LossOptions& options);
void check(const OptimizerOptions& options);

}  // namespace twite::train
