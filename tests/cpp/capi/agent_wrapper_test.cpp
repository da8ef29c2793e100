// Agents through twite.h and twite.hpp. No internal header may be included here.

#include <gtest/gtest.h>

#include <array>
#include <stdexcept>

#include "twite/twite.hpp"

namespace {

// One step, whose reward is the action.
struct Bandit : twite::Environment {
  twite::Outcome reset(uint32_t /*seed*/) override {
    return twite::Outcome::start({1.0F}).with_legal({1, 1, 0});
  }
  twite::Outcome step(int action) override {
    if (--patience < 0) throw std::out_of_range("no more");
    return twite::Outcome::terminated(action);
  }
  int patience = 10;
};

TEST(AgentWrapper, LearnsAndLetsAnExceptionThrough) {
  twite::Agent agent = twite::Agent::tabular(1, 3);
  Bandit bandit;
  EXPECT_EQ(agent.learn(bandit, 8).size(), 8U);
  EXPECT_THROW(agent.learn(bandit, 8), std::out_of_range);
  EXPECT_EQ(agent.steps(), 10);
  EXPECT_EQ(agent.q_values({1.0F}), (std::vector<float>{0, 1, 0}));
  EXPECT_EQ(agent.act(std::array{1.0F}), 1);
  EXPECT_EQ(agent.act({1.0F}, {1, 0, 1}), 0);
  EXPECT_THROW(agent.act({1.0F}, std::vector<uint8_t>()), twite::Error);
}

TEST(AgentWrapper, RefusesAnOptionThatWouldHaveNoEffect) {
  twite::AgentOptions options;
  options.batch_size = 8;
  EXPECT_THROW(twite::Agent::tabular(1, 3, options), twite::Error);
  EXPECT_EQ(twite::Agent::dqn(1, 3, options).kind(), twite::AgentKind::kDqn);
}

TEST(AgentInC, RefusesNullsAndOutcomesThatAreNotSet) {
  const twite::Agent owner = twite::Agent::tabular(1, 2);
  twite_agent* agent = owner.handle();
  const twite::Outcome unset;
  const float seen = 0;
  int32_t action = 0;
  const auto idle = [](auto /*argument*/, twite_outcome*, void*) { return 0; };
  const auto fails = [](auto /*argument*/, twite_outcome*, void*) { return 7; };
  for (const twite_status status :
       {twite_agent_act(nullptr, &seen, 1, nullptr, 0, &action),
        twite_agent_explore(agent, nullptr, 1, nullptr, 0, &action),
        twite_agent_observe(agent, &seen, 1, 0, nullptr, nullptr),
        twite_agent_observe(agent, &seen, 1, 0, unset.handle(), nullptr),
        twite_outcome_set_opponent_next(unset.handle(), 1),
        twite_agent_get_q_values(agent, &seen, 1, nullptr, 2),
        twite_agent_learn(agent, nullptr, idle, nullptr, 1, nullptr),
        twite_agent_learn(agent, idle, idle, nullptr, 1, nullptr),
        twite_agent_learn(agent, fails, fails, nullptr, -1, nullptr)}) {
    EXPECT_EQ(status, TWITE_ERROR_INVALID_ARGUMENT);
  }
  EXPECT_EQ(twite_agent_learn(agent, fails, idle, nullptr, 1, nullptr), TWITE_ERROR_CANCELLED);
  EXPECT_EQ(owner.steps(), 0);
}

}  // namespace
