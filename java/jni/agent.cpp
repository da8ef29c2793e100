// Agent, and its two kinds.
#include <algorithm>
#include <array>
#include <span>

#include "message.h"
#include "progress.h"
#include "settings.h"

using namespace twite::jni;

namespace {

constexpr Setter<twite_agent_options> kAgentSetters[] = {
    {"seed", calls<twite_agent_options_set_seed>},
    {"discount", calls<twite_agent_options_set_discount>},
    {"learning_rate", calls<twite_agent_options_set_learning_rate>},
    {"decay_updates", calls<twite_agent_options_set_decay_updates>},
    {"exploration_start", calls<twite_agent_options_set_exploration_start>},
    {"exploration_end", calls<twite_agent_options_set_exploration_end>},
    {"exploration_steps", calls<twite_agent_options_set_exploration_steps>},
    {"hidden", calls<twite_agent_options_set_hidden>},
    {"layer_norm", calls<twite_agent_options_set_layer_norm>},
    {"dueling", calls<twite_agent_options_set_dueling>},
    {"double_q", calls<twite_agent_options_set_double_q>},
    {"n_steps", calls<twite_agent_options_set_n_steps>},
    {"replay_capacity", calls<twite_agent_options_set_replay_capacity>},
    {"batch_size", calls<twite_agent_options_set_batch_size>},
    {"prioritized", calls<twite_agent_options_set_prioritized>},
    {"priority_exponent", calls<twite_agent_options_set_priority_exponent>},
    {"importance_exponent", calls<twite_agent_options_set_importance_exponent>},
    {"warmup_steps", calls<twite_agent_options_set_warmup_steps>},
    {"update_every", calls<twite_agent_options_set_update_every>},
    {"update_count", calls<twite_agent_options_set_update_count>},
    {"target_rate", calls<twite_agent_options_set_target_rate>},
    {"target_every", calls<twite_agent_options_set_target_every>},
    {"averaged_updates", calls<twite_agent_options_set_averaged_updates>},
    {"huber_delta", calls<twite_agent_options_set_huber_delta>},
    {"clip_norm", calls<twite_agent_options_set_clip_norm>},
    {"threads", calls<twite_agent_options_set_threads>},
};

// A copy of a Java array, which may be null. An agent's call may wait for its turn or learn, so it
// cannot hold the array itself. A short one stays on the stack.
template <class Element>
class ArrayCopy {
 public:
  template <class Array>
  ArrayCopy(JNIEnv* env, Array array, void (JNIEnv::*read)(Array, jsize, jsize, Element*)) {
    if (array == nullptr) return;
    const jsize length = env->GetArrayLength(array);
    size_ = static_cast<size_t>(length);
    if (size_ > short_.size()) long_.resize(size_);
    data_ = long_.empty() ? short_.data() : long_.data();
    (env->*read)(array, 0, length, data_);
    check_java(env);
  }
  ArrayCopy(const ArrayCopy&) = delete;
  ArrayCopy& operator=(const ArrayCopy&) = delete;

  const Element* data() const { return data_; }
  size_t size() const { return size_; }

 private:
  std::array<Element, 128> short_;
  std::vector<Element> long_;
  Element* data_ = nullptr;
  size_t size_ = 0;
};

ArrayCopy<jfloat> copy_of(JNIEnv* env, jfloatArray array) {
  return {env, array, &JNIEnv::GetFloatArrayRegion};
}

ArrayCopy<jboolean> copy_of(JNIEnv* env, jbooleanArray array) {
  return {env, array, &JNIEnv::GetBooleanArrayRegion};
}

// The fields of an Outcome.
struct JavaOutcome {
  enum : jint { kRunning = 0, kTerminated = 1 };

  void copy_to(JNIEnv* env, twite_outcome* outcome) const {
    if (ending == kTerminated) return check(twite_outcome_set_terminated(outcome, reward));
    const auto seen = copy_of(env, next);
    const auto mask = copy_of(env, legal);
    const auto set = ending == kRunning ? twite_outcome_set_running : twite_outcome_set_truncated;
    check(set(outcome, reward, seen.data(), seen.size()));
    check(twite_outcome_set_legal(outcome, mask.data(), mask.size()));
    check(twite_outcome_set_opponent_next(outcome, opponent_next));
  }

  jint ending;
  jdouble reward;
  jfloatArray next;
  jbooleanArray legal;
  jboolean opponent_next;
};

// Two LongBinaryOperators, which take the seed or the action and the twite_outcome to set. What
// they throw stays pending, and ends the learning.
struct JavaEnvironment {
  int32_t call(jobject function, jlong argument, twite_outcome* outcome) const noexcept {
    env->CallLongMethod(function, apply, argument, to_java(outcome));
    return env->ExceptionCheck() != JNI_FALSE ? 1 : 0;
  }

  JNIEnv* env;
  jobject reset;
  jobject step;
  jmethodID apply;
};

int32_t reset_in_java(uint32_t seed, twite_outcome* outcome, void* environment) {
  const auto& java = *static_cast<const JavaEnvironment*>(environment);
  return java.call(java.reset, seed, outcome);
}

int32_t step_in_java(int32_t action, twite_outcome* outcome, void* environment) {
  const auto& java = *static_cast<const JavaEnvironment*>(environment);
  return java.call(java.step, action, outcome);
}

// In the order of LearnProgress.
int32_t report_learning(const twite_learn_progress* now, void* listener) {
  return static_cast<const ProgressListener*>(listener)->report(
      {static_cast<double>(now->steps), static_cast<double>(now->episodes),
       static_cast<double>(now->episode_steps), now->episode_return,
       static_cast<double>(now->ends_episode), now->exploration, now->loss});
}

}  // namespace

// With a model, the sizes are not used.
TWITE_JNI(jlong, Agent, create)
(JNIEnv* env, jclass, jboolean tabular, jint observation_size, jint actions, jlong model,
 jobjectArray settings) {
  return guard(env, [&] {
    const auto options = own(twite_agent_options_create, twite_agent_options_destroy);
    apply_settings(env, settings, kAgentSetters, options.get());
    const auto create = tabular != JNI_FALSE ? twite_agent_create_tabular : twite_agent_create_dqn;
    twite_agent* agent = nullptr;
    check(model != 0 ? twite_agent_create_dqn_from_model(from(model), options.get(), &agent)
                     : create(observation_size, actions, options.get(), &agent));
    return to_java(agent);
  });
}

TWITE_JNI(jlong, Agent, read)(JNIEnv* env, jclass, jstring path) {
  return guard(env, [&] {
    twite_agent* agent = nullptr;
    check(twite_agent_load(utf8(env, path).c_str(), &agent));
    return to_java(agent);
  });
}

TWITE_JNI(void, Agent, destroy)(JNIEnv*, jclass, jlong agent) { twite_agent_destroy(from(agent)); }

TWITE_JNI(jbyteArray, Agent, describe)(JNIEnv* env, jclass, jlong agent) {
  return guard(env, [&] {
    const twite_agent_info* info = nullptr;
    check(twite_agent_get_info(from(agent), &info));
    Message message;
    message.add(info->kind == TWITE_AGENT_KIND_TABULAR).add(info->actions);
    message.add(info->observation_size).add(info->observation_rank);
    for (const int64_t size : std::span(info->observation_shape, info->observation_rank)) {
      message.add(size);
    }
    return message.finish(env);
  });
}

TWITE_JNI(jlong, Agent, steps)(JNIEnv* env, jclass, jlong agent) {
  return ask(env, twite_agent_get_steps, agent);
}

TWITE_JNI(jlong, Agent, episodes)(JNIEnv* env, jclass, jlong agent) {
  return ask(env, twite_agent_get_episodes, agent);
}

TWITE_JNI(jlong, Agent, updates)(JNIEnv* env, jclass, jlong agent) {
  return ask(env, twite_agent_get_updates, agent);
}

TWITE_JNI(jdouble, Agent, exploration)(JNIEnv* env, jclass, jlong agent) {
  return ask(env, twite_agent_get_exploration, agent);
}

TWITE_JNI(jint, Agent, choose)
(JNIEnv* env, jclass, jlong agent, jboolean explores, jfloatArray observation,
 jbooleanArray legal) {
  return guard(env, [&] {
    const auto seen = copy_of(env, observation);
    const auto mask = copy_of(env, legal);
    int32_t action = 0;
    check(explores != JNI_FALSE ? twite_agent_explore(from(agent), seen.data(), seen.size(),
                                                      mask.data(), mask.size(), &action)
                                : twite_agent_act(from(agent), seen.data(), seen.size(),
                                                  mask.data(), mask.size(), &action));
    return action;
  });
}

TWITE_JNI(void, Agent, estimate)
(JNIEnv* env, jclass, jlong agent, jfloatArray observation, jfloatArray values) {
  guard(env, [&] {
    const auto seen = copy_of(env, observation);
    const jsize count = env->GetArrayLength(values);
    std::vector<jfloat> found(static_cast<size_t>(count));
    check(twite_agent_get_q_values(from(agent), seen.data(), seen.size(), found.data(),
                                   found.size()));
    env->SetFloatArrayRegion(values, 0, count, found.data());
  });
}

TWITE_JNI(void, Agent, takeIn)
(JNIEnv* env, jclass, jlong agent, jfloatArray observation, jint action, jint ending,
 jdouble reward, jfloatArray next, jbooleanArray legal, jboolean opponent_next, jlong token) {
  guard(env, [&] {
    const auto outcome = own(twite_outcome_create, twite_outcome_destroy);
    JavaOutcome{ending, reward, next, legal, opponent_next}.copy_to(env, outcome.get());
    const auto seen = copy_of(env, observation);
    check(twite_agent_observe(from(agent), seen.data(), seen.size(), action, outcome.get(),
                              from(token)));
  });
}

TWITE_JNI(void, Agent, setOutcome)
(JNIEnv* env, jclass, jlong outcome, jint ending, jdouble reward, jfloatArray next,
 jbooleanArray legal, jboolean opponent_next) {
  guard(env, [&] {
    JavaOutcome{ending, reward, next, legal, opponent_next}.copy_to(env, from(outcome));
  });
}

TWITE_JNI(void, Agent, runSteps)
(JNIEnv* env, jclass, jlong agent, jobject reset, jobject step, jlong steps, jlong token,
 jdoubleArray numbers, jobject stops) {
  guard(env, [&] {
    JavaEnvironment environment{
        env, reset, step,
        platform_method(env, "java/util/function/LongBinaryOperator", "applyAsLong", "(JJ)J")};
    ProgressListener listener(env, numbers, stops);
    const auto options = own(twite_learn_options_create, twite_learn_options_destroy);
    check(twite_learn_options_set_callback(options.get(), report_learning, &listener));
    check(twite_learn_options_set_cancel_token(options.get(), from(token)));
    check(twite_agent_learn(from(agent), reset_in_java, step_in_java, &environment, steps,
                            options.get()));
  });
}

TWITE_JNI(jlong, Agent, newModel)(JNIEnv* env, jclass, jlong agent) {
  return to_java(ask(env, twite_agent_snapshot, agent));
}

TWITE_JNI(void, Agent, writeModel)(JNIEnv* env, jclass, jlong agent, jstring path) {
  guard(env, [&] { check(twite_agent_export(from(agent), utf8(env, path).c_str())); });
}

TWITE_JNI(void, Agent, write)(JNIEnv* env, jclass, jlong agent, jstring path, jboolean replay) {
  guard(env, [&] { check(twite_agent_save(from(agent), utf8(env, path).c_str(), replay)); });
}
