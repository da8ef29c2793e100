// Saving, loading and exporting an agent. docs/q-learning.md describes the file.
#include <algorithm>
#include <array>
#include <string_view>

#include "backends/reference/reference.h"
#include "base/error.h"
#include "formats/onnx_writer/onnx_writer.h"
#include "rl/agent.h"
#include "rl/dqn.h"
#include "rl/table.h"
#include "train/checkpoint.h"

namespace twite::rl {
namespace {

constexpr train::CheckpointKind kAgentFile{"agent", 1};
constexpr std::array<std::string_view, 3> kKindNames = {"tabular", "dqn_on_model", "dqn"};

std::unique_ptr<Estimator> saved_estimator(const safetensors::File& file) {
  const std::string& name = train::saved_text(file, "agent.kind");
  const auto* const found = std::find(kKindNames.begin(), kKindNames.end(), name);
  if (found == kKindNames.end()) {
    fail(Code::kInvalidCheckpoint, "it holds an unknown kind of agent, ", quote(name));
  }
  const auto kind = static_cast<Kind>(found - kKindNames.begin());
  const Options options = saved_options(file, kind);
  if (kind == Kind::kDqnOnModel) return saved_dqn_on_model(file, options);
  const Spaces spaces({train::saved_integer(file, "agent.observation_size")},
                      train::saved_integer(file, "agent.actions"));
  return kind == Kind::kDqn ? saved_dqn(file, spaces, options) : saved_table(file, spaces, options);
}

}  // namespace

void Agent::save(const std::string& path, bool with_replay) const {
  const train::Turns::Turn turn(turns_);
  safetensors::Contents contents;
  contents.metadata["agent.kind"] = kKindNames[static_cast<size_t>(kind())];
  train::put_integer(contents, "agent.observation_size", spaces().observation_size);
  train::put_integer(contents, "agent.actions", spaces().actions);
  train::put_integer(contents, "agent.steps", steps_);
  train::put_integer(contents, "agent.episodes", episodes_);
  train::put_integer(contents, "agent.drawn_action", drawn_);
  const uint64_t draws = draws_.state();
  contents.tensors = {
      {"twite.agent.draws", DType::kU64, {}, &draws},
      {"twite.agent.observation", DType::kF32, {spaces().observation_size}, faced_.data()},
      {"twite.agent.legal", DType::kU8, {spaces().actions}, faced_legal_.data()}};
  save_options(estimator_->options(), kind(), contents);
  std::vector<Tensor> copies;
  estimator_->save(contents, copies, with_replay);
  train::write_checkpoint(path, kAgentFile, std::move(contents));
}

void Agent::restore(const safetensors::File& file) {
  const auto read = [&](const char* name, DType dtype, const Dims& shape, void* target) {
    train::saved_tensor(file, name, dtype, shape).read(0, element_count(shape), target);
  };
  steps_ = train::saved_integer(file, "agent.steps");
  episodes_ = train::saved_integer(file, "agent.episodes");
  drawn_ = train::saved_integer(file, "agent.drawn_action", kNoAction, spaces().actions - 1);
  uint64_t draws = 0;
  read("twite.agent.draws", DType::kU64, {}, &draws);
  draws_ = Draws(draws);
  read("twite.agent.observation", DType::kF32, {spaces().observation_size}, faced_.data());
  read("twite.agent.legal", DType::kU8, {spaces().actions}, faced_legal_.data());
}

std::unique_ptr<Agent> Agent::load(const std::string& path) {
  std::unique_ptr<Agent> agent;
  train::read_checkpoint(path, kAgentFile, [&](const safetensors::File& file) {
    try {
      agent = std::make_unique<Agent>(saved_estimator(file));
      agent->restore(file);
    } catch (const Failure& failure) {
      // Whatever the checks on a caller's arguments refuse here is the file's fault.
      const Code code = failure.code();
      if (code != Code::kInvalidArgument && code != Code::kInvalidInput) throw;
      fail(Code::kInvalidCheckpoint, failure.what());
    }
  });
  return agent;
}

void Agent::export_to(const std::string& path) const {
  const train::Turns::Visit visit(turns_);
  const ModelSource model = snapshot();
  const ImportOptions options{{}, evaluate_node, turns_.cancellation(nullptr)};
  onnx_writer::save(onnx_writer::import_for_writing(*model.file, options),
                    model.file->description(), {.cancellation = options.cancellation}, path);
}

}  // namespace twite::rl
