// Faults in training, and in saving and restoring it.

#include <gtest/gtest.h>

#include <array>

#include "faults/steps.h"
#include "faults/sweep.h"
#include "support/folder.h"

namespace twite::test {
namespace {

class FaultsInTraining : public testing::Test {
 protected:
  static Tensors labels_for(int64_t rows) {
    std::vector<int32_t> labels(static_cast<size_t>(rows));
    for (size_t i = 0; i < labels.size(); ++i) labels[i] = static_cast<int32_t>(i % 2);
    Tensors targets;
    targets.set("labels", labels, {rows});
    return targets;
  }

  static Model one_layer() { return Network({4}).dense(2).build({.threads = 1, .lazy = true}); }

  static void step_in(Trial& trial, twite_trainer* trainer, int64_t rows,
                      const twite_run_options* options = nullptr) {
    double loss = 0;
    trial.call(twite_trainer_step, trainer, rows_of(rows).handle(), labels_for(rows).handle(),
               options, &loss);
    trial.note(loss);
  }

  static void note_weights(Trial& trial, const twite_trainer* trainer) {
    const Tensors weights;
    trial.call(twite_trainer_get_weights, trainer, weights.handle());
    trial.note(weights);
  }

  TemporaryFolder folder_;
  std::string path_ = folder_.path() + "/saved";
};

// It has running statistics and a random stream, which a failed step must not advance.
TEST_F(FaultsInTraining, Steps) {
  sweep({Fault::kMemory}, [](Trial& trial) {
    const std::array<int64_t, 1> shape{4};
    const auto network = trial.make(twite_network_destroy, twite_network_create, shape.data(), 1);
    trial.call(twite_network_add_batch_norm, network.get());
    trial.call(twite_network_add_dropout, network.get(), 0.25);
    trial.call(twite_network_add_dense, network.get(), 2);
    const auto model = trial.make(twite_model_destroy, twite_network_build, network.get(),
                                  detail::make_options(Options{.threads = 1, .lazy = true}).get());
    const auto trainer =
        trial.make(twite_trainer_destroy, twite_trainer_create, model.get(), nullptr);
    step_in(trial, trainer.get(), 2);
    const auto report = trial.make(twite_report_destroy, twite_report_create);
    const RunOptions profiled;
    trial.call(twite_run_options_set_profile, profiled.handle(), report.get());
    step_in(trial, trainer.get(), 5, profiled.handle());
    note_weights(trial, trainer.get());
  });
}

// A fit that is made again goes on where it stopped. The last batch has another size.
TEST_F(FaultsInTraining, AFitFromAFileAndItsEvaluation) {
  sweep({Fault::kMemory, Fault::kRead}, [](Trial& trial) {
    const Model model = Model::load(model_path("wide.onnx"), {.threads = 1, .lazy = true});
    const auto trainer =
        trial.make(twite_trainer_destroy, twite_trainer_create, model.handle(), nullptr);
    const Tensors inputs = rows_of(5);
    const Tensors labels = labels_for(5);
    const auto options = detail::make_options(FitOptions{.batch_size = 2});
    double loss = 0;
    trial.call(twite_trainer_fit, trainer.get(), inputs.handle(), labels.handle(), options.get(),
               &loss);
    trial.note(loss);
    trial.call(twite_trainer_evaluate, trainer.get(), inputs.handle(), labels.handle(), nullptr,
               &loss, nullptr);
    trial.note(loss);
  });
}

TEST_F(FaultsInTraining, SavingAndRestoring) {
  const std::string other_path = folder_.path() + "/other";
  sweep(kWritingFaults, [&](Trial& trial) {
    Trainer trainer(one_layer());
    const auto save_calmly = [&](const std::string& path) {
      trainer.save(path);
      return file_text(path);
    };
    const std::string first = save_calmly(other_path);
    folder_.write("saved", first);
    trainer.step(rows_of(2), labels_for(2));
    trial.save(folder_.path(), twite_trainer_save, trainer.handle(), path_.c_str());

    const std::string second = file_text(path_);
    while (!trial.attempt(
        [&] { return twite_trainer_restore(trainer.handle(), other_path.c_str()); })) {
      Trial::require(save_calmly(path_) == second, "a failed restore changed the trainer");
    }
    Trial::require(save_calmly(path_) == first, "the restored trainer is another");
  });
}

// The file is synced before it gets its name, and the folder after that.
TEST_F(FaultsInTraining, NoSaveCountsOnThePowerStayingOn) {
  const Trainer trainer(one_layer());
  EXPECT_EQ(disk_calls_of([&] { trainer.save(path_); }), "wsrs");
  EXPECT_EQ(disk_calls_of([&] { trainer.export_to(path_ + ".onnx"); }), "wsrs");
  EXPECT_EQ(disk_calls_of([&] { Agent::tabular(2, 2).save(path_); }), "wsrs");
}

TEST_F(FaultsInTraining, ANewHeadItsGradientsAndItsWeights) {
  sweep({Fault::kMemory}, [](Trial& trial) {
    const auto model =
        trial.make(twite_model_destroy, twite_model_with_head, one_layer().handle(), 3, nullptr);
    const auto trainer =
        trial.make(twite_trainer_destroy, twite_trainer_create, model.get(), nullptr);
    const Tensors gradients;
    trial.call(twite_trainer_gradients, trainer.get(), rows_of(2).handle(), labels_for(2).handle(),
               nullptr, gradients.handle(), nullptr);
    trial.note(gradients);
    trial.call(twite_trainer_set_weights, trainer.get(), gradients.handle());
    note_weights(trial, trainer.get());
  });
}

TEST_F(FaultsInTraining, SnapshotAndExport) {
  sweep(kWritingFaults, [&](Trial& trial) {
    folder_.write("saved", file_text(model_path("cache.onnx")));
    const Trainer trainer(one_layer());
    const auto snapshot = trial.make(twite_model_destroy, twite_trainer_snapshot, trainer.handle());
    run_in(trial, snapshot.get(), rows_of(2));
    trial.save(folder_.path(), twite_trainer_export, trainer.handle(), path_.c_str());
  });
}

class FaultsInAgent : public testing::TestWithParam<AgentKind> {
 protected:
  static Held<twite_agent> make_in(Trial& trial) {
    if (GetParam() == AgentKind::kTabular) {
      return trial.make(twite_agent_destroy, twite_agent_create_tabular, 2, 2, nullptr);
    }
    const AgentOptions options{.hidden = std::vector<int64_t>(),
                               .dueling = false,
                               .n_steps = 1,
                               .batch_size = 2,
                               .prioritized = true,
                               .warmup_steps = 1,
                               .update_every = 1};
    return trial.make(twite_agent_destroy, twite_agent_create_dqn, 2, 2,
                      detail::make_options(options).get());
  }

  static std::array<float, 2> seen_at(int64_t step) { return {static_cast<float>(step) / 8, 1}; }

  static int64_t steps_of(const twite_agent* agent) {
    int64_t steps = 0;
    detail::check(twite_agent_get_steps(agent, &steps));
    return steps;
  }

  // Gives whether an update was left out, in which case the step is stored all the same.
  static bool play_in(Trial& trial, twite_agent* agent, int64_t until) {
    for (int64_t step = steps_of(agent); step < until; step = steps_of(agent)) {
      const auto seen = seen_at(step);
      int32_t action = 0;
      trial.call(twite_agent_explore, agent, seen.data(), 2, nullptr, 0, &action);
      const Outcome outcome = Outcome::running(action, seen_at(step + 1));
      while (!trial.attempt([&] {
        return twite_agent_observe(agent, seen.data(), 2, action, outcome.handle(), nullptr);
      })) {
        if (steps_of(agent) != step) return true;
      }
    }
    return false;
  }

  std::string saved(const twite_agent* agent) const {
    detail::check(twite_agent_save(agent, path_.c_str(), 1));
    return file_text(path_);
  }

  TemporaryFolder folder_;
  std::string path_ = folder_.path() + "/agent";
};

INSTANTIATE_TEST_SUITE_P(, FaultsInAgent, testing::Values(AgentKind::kTabular, AgentKind::kDqn),
                         [](const auto& run) {
                           return run.param == AgentKind::kDqn ? "Dqn" : "Table";
                         });

TEST_P(FaultsInAgent, Learning) {
  const int64_t steps = GetParam() == AgentKind::kDqn ? 4 : 80;
  sweep({Fault::kMemory}, [&](Trial& trial) {
    const auto agent = make_in(trial);
    if (play_in(trial, agent.get(), steps)) {
      // It must go on as a new agent does that is loaded from its file.
      trial.diverge();
      saved(agent.get());
      const Agent twin = Agent::load(path_);
      play_in(trial, agent.get(), steps + 1);
      play_in(trial, twin.handle(), steps + 1);
      Trial::require(saved(agent.get()) == saved(twin.handle()), "the agent is damaged");
    }
    std::array<float, 2> values{};
    trial.call(twite_agent_get_q_values, agent.get(), seen_at(1).data(), 2, values.data(), 2);
    for (const float value : values) trial.note(value);
  });
}

TEST_P(FaultsInAgent, SavingLoadingAndExporting) {
  const std::string model = folder_.path() + "/model";
  sweep(kWritingFaults, [&](Trial& trial) {
    folder_.write("agent", "the old agent");
    folder_.write("model", file_text(model_path("cache.onnx")));
    const auto agent = make_in(trial);
    const Outcome outcome = Outcome::running(1, seen_at(1));
    trial.call(twite_agent_observe, agent.get(), seen_at(0).data(), 2, 1, outcome.handle(),
               nullptr);
    trial.save(folder_.path(), twite_agent_save, agent.get(), path_.c_str(), 1);
    const auto loaded = trial.make(twite_agent_destroy, twite_agent_load, path_.c_str());
    trial.save(folder_.path(), twite_agent_save, loaded.get(), path_.c_str(), 1);
    trial.save(folder_.path(), twite_agent_export, loaded.get(), model.c_str());
  });
}

}  // namespace
}  // namespace twite::test
