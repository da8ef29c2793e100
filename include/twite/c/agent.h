/* Agents that learn by Q-learning. Part of <twite/twite.h>, which has the conventions. */
#ifndef TWITE_C_AGENT_H
#define TWITE_C_AGENT_H

#include "model.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Options --------------------------------------------------------------------------------- */

/* Making an agent fails if an option is set that it has no use for. A step is one call of
 * twite_agent_observe, and an update is one change of the weights, or of a table's entry. */
typedef struct twite_agent_options twite_agent_options;

TWITE_API twite_status twite_agent_options_create(twite_agent_options** options);
TWITE_API void twite_agent_options_destroy(twite_agent_options* options);

/* For the first weights, exploration, the replay and the episodes' seeds. The default is 0. */
TWITE_API twite_status twite_agent_options_set_seed(twite_agent_options* options, uint64_t seed);

/* What a reward is worth for each step that it is further away. The default is 0.99. */
TWITE_API twite_status twite_agent_options_set_discount(twite_agent_options* options,
                                                        double discount);

/* After u updates, the rate is `rate` / (1 + u / `updates`), and at least a twentieth of `rate`.
 * With 0 `updates` it stays as it is. A table counts them for each entry. The defaults are 0.003
 * and 5000 for a DQN, which uses Adam, and 1 and 20 for a table. */
TWITE_API twite_status twite_agent_options_set_learning_rate(twite_agent_options* options,
                                                             double rate);
TWITE_API twite_status twite_agent_options_set_decay_updates(twite_agent_options* options,
                                                             int64_t updates);

/* The chance of a random action goes evenly from the start to the end over these steps, and stays
 * there. The defaults are 1 to 0.05 over 10,000 for a DQN, and 1 to 0.1 over 100,000 for a table.
 */
TWITE_API twite_status twite_agent_options_set_exploration_start(twite_agent_options* options,
                                                                 double chance);
TWITE_API twite_status twite_agent_options_set_exploration_end(twite_agent_options* options,
                                                               double chance);
TWITE_API twite_status twite_agent_options_set_exploration_steps(twite_agent_options* options,
                                                                 int64_t steps);

/* ---- Options of a DQN ------------------------------------------------------------------------ */

/* Its own network has dense layers of these sizes, by default 64 and 64, each with a layer
 * normalization and a ReLU. A dueling one, the default, ends in the state's value and each action's
 * advantage. */
TWITE_API twite_status twite_agent_options_set_hidden(twite_agent_options* options,
                                                      const int64_t* sizes, size_t count);
TWITE_API twite_status twite_agent_options_set_layer_norm(twite_agent_options* options, int32_t on);
TWITE_API twite_status twite_agent_options_set_dueling(twite_agent_options* options, int32_t on);

/* Whether the latest weights choose the action that the target network values. On by default. */
TWITE_API twite_status twite_agent_options_set_double_q(twite_agent_options* options, int32_t on);

/* A target sums the rewards of up to this many steps, by default 5. It stops early where an episode
 * ends or is abandoned, and before an action that twite_agent_explore drew at random. */
TWITE_API twite_status twite_agent_options_set_n_steps(twite_agent_options* options, int64_t steps);

/* The replay keeps this many of the latest observations, by default 100,000, and grows as it fills.
 * Each update learns from a batch of them, by default 64. */
TWITE_API twite_status twite_agent_options_set_replay_capacity(twite_agent_options* options,
                                                               int64_t observations);
TWITE_API twite_status twite_agent_options_set_batch_size(twite_agent_options* options,
                                                          int64_t size);

/* A prioritized replay draws a step in proportion to its latest error to the power of the priority
 * exponent (0.6). The importance exponent (0.5) is how much of that bias the loss takes out again.
 * By default the replay is uniform. */
TWITE_API twite_status twite_agent_options_set_prioritized(twite_agent_options* options,
                                                           int32_t on);
TWITE_API twite_status twite_agent_options_set_priority_exponent(twite_agent_options* options,
                                                                 double exponent);
TWITE_API twite_status twite_agent_options_set_importance_exponent(twite_agent_options* options,
                                                                   double exponent);

/* Once the replay has had the warm-up's steps (1,000), it makes a count of updates (1) every so
 * many steps (4). */
TWITE_API twite_status twite_agent_options_set_warmup_steps(twite_agent_options* options,
                                                            int64_t steps);
TWITE_API twite_status twite_agent_options_set_update_every(twite_agent_options* options,
                                                            int64_t steps);
TWITE_API twite_status twite_agent_options_set_update_count(twite_agent_options* options,
                                                            int64_t updates);

/* After each update the target network closes this share of its gap to the latest weights, by
 * default 0.1. Or, in the place of that, it is made a copy of them every so many steps. */
TWITE_API twite_status twite_agent_options_set_target_rate(twite_agent_options* options,
                                                           double share);
TWITE_API twite_status twite_agent_options_set_target_every(twite_agent_options* options,
                                                            int64_t steps);

/* All but twite_agent_explore answers with a running mean of the weights, over about this many
 * updates. The default is 500, and 0 means the latest weights. */
TWITE_API twite_status twite_agent_options_set_averaged_updates(twite_agent_options* options,
                                                                int64_t updates);

/* The loss is half the squared error. With a delta above 0 it is Huber's. */
TWITE_API twite_status twite_agent_options_set_huber_delta(twite_agent_options* options,
                                                           double delta);
/* The gradient is scaled down to this norm. The default is 10, and 0 means no limit. */
TWITE_API twite_status twite_agent_options_set_clip_norm(twite_agent_options* options, double norm);

/* The default is 1, which suits small networks. 0 means one for each big core. */
TWITE_API twite_status twite_agent_options_set_threads(twite_agent_options* options,
                                                       int64_t threads);

/* ---- Outcomes -------------------------------------------------------------------------------- */

/* What came of an action. It holds copies, and may be set again and again without allocating. */
typedef struct twite_outcome twite_outcome;

TWITE_API twite_status twite_outcome_create(twite_outcome** outcome);
TWITE_API void twite_outcome_destroy(twite_outcome* outcome);

/* Each of these starts afresh. The reward belongs to whoever made the move. An episode terminates
 * when nothing can follow. It is truncated when it is cut short, as by a time limit, and then the
 * agent still counts on what would have followed `next`. */
TWITE_API twite_status twite_outcome_set_running(twite_outcome* outcome, double reward,
                                                 const float* next, size_t size);
TWITE_API twite_status twite_outcome_set_truncated(twite_outcome* outcome, double reward,
                                                   const float* next, size_t size);
TWITE_API twite_status twite_outcome_set_terminated(twite_outcome* outcome, double reward);
TWITE_API twite_status twite_outcome_set_copy(twite_outcome* outcome, const twite_outcome* other);

/* These two add to it. A mask holds 1 for each legal action and 0 for each other; NULL means that
 * all are legal. If the opponent moves next, then `next` and the mask are as the opponent sees
 * them, and one side's gain is the other's loss. */
TWITE_API twite_status twite_outcome_set_legal(twite_outcome* outcome, const uint8_t* legal,
                                               size_t actions);
TWITE_API twite_status twite_outcome_set_opponent_next(twite_outcome* outcome, int32_t opponent);

/* ---- Agents ---------------------------------------------------------------------------------- */

/* Calls from several threads take turns. A number that is not finite is TWITE_ERROR_NOT_FINITE. A
 * wrong size, an empty legal set, and an action that is illegal or out of range are
 * TWITE_ERROR_INVALID_INPUT. None of those changes the agent. */
typedef struct twite_agent twite_agent;

/* In all three, `options` may be NULL. A table has a row for each different observation. */
TWITE_API twite_status twite_agent_create_tabular(int64_t observation_size, int64_t actions,
                                                  const twite_agent_options* options,
                                                  twite_agent** agent);
TWITE_API twite_status twite_agent_create_dqn(int64_t observation_size, int64_t actions,
                                              const twite_agent_options* options,
                                              twite_agent** agent);
/* It trains a copy of a model that takes [batch, ...] and gives [batch, actions] as its first
 * float output. The batch may be fixed, at 1 for instance. The model may be destroyed first. */
TWITE_API twite_status twite_agent_create_dqn_from_model(const twite_model* model,
                                                         const twite_agent_options* options,
                                                         twite_agent** agent);

/* Cancels its running calls, waits for them, and frees it. Not from one of its own callbacks. */
TWITE_API void twite_agent_destroy(twite_agent* agent);

typedef int32_t twite_agent_kind;
enum { TWITE_AGENT_KIND_DQN = 0, TWITE_AGENT_KIND_TABULAR = 1 };

typedef struct twite_agent_info {
  twite_agent_kind kind;
  int64_t actions;
  int64_t observation_size;
  size_t observation_rank; /* A model's input, without the batch, or else [observation_size]. */
  const int64_t* observation_shape;
} twite_agent_info;

/* Valid as long as the agent. */
TWITE_API twite_status twite_agent_get_info(const twite_agent* agent,
                                            const twite_agent_info** info);

/* Over its life: the steps, the episodes that ended, and the updates. */
TWITE_API twite_status twite_agent_get_steps(const twite_agent* agent, int64_t* steps);
TWITE_API twite_status twite_agent_get_episodes(const twite_agent* agent, int64_t* episodes);
TWITE_API twite_status twite_agent_get_updates(const twite_agent* agent, int64_t* updates);
/* The chance that the next exploring action is a random one. */
TWITE_API twite_status twite_agent_get_exploration(const twite_agent* agent, double* chance);

/* An action to learn from, which is sometimes random; and the best one, which changes nothing in
 * the agent. `legal` is a mask of `actions` entries, or NULL. */
TWITE_API twite_status twite_agent_explore(twite_agent* agent, const float* observation,
                                           size_t size, const uint8_t* legal, size_t actions,
                                           int32_t* action);
TWITE_API twite_status twite_agent_act(const twite_agent* agent, const float* observation,
                                       size_t size, const uint8_t* legal, size_t actions,
                                       int32_t* action);

/* Writes the return that it expects from each action, for whoever is to move. */
TWITE_API twite_status twite_agent_get_q_values(const twite_agent* agent, const float* observation,
                                                size_t size, float* values, size_t actions);

/* Takes in one step, and makes the updates that are due. An observation that is not the last
 * outcome's starts a new episode, so one may be abandoned at any time. The action is checked
 * against the mask that last came with this observation, in an outcome or to twite_agent_explore.
 * If an update fails or `token` stops it, the step stays stored and the weights stay as they were.
 * `token` may be NULL. Only the first update, and the growth of a replay or a table, allocate. */
TWITE_API twite_status twite_agent_observe(twite_agent* agent, const float* observation,
                                           size_t size, int32_t action,
                                           const twite_outcome* outcome,
                                           const twite_cancel_token* token);

/* A new model from a batch of observations to their Q-values as they are now; and that as ONNX. */
TWITE_API twite_status twite_agent_snapshot(const twite_agent* agent, twite_model** model);
TWITE_API twite_status twite_agent_export(const twite_agent* agent, const char* path);

/* One safetensors file holds all of it, with its options and its model. If that includes the
 * replay, the loaded agent goes on as this one would, bit for bit. If not, it warms up again. A
 * failure or a kill leaves what was at `path` before. */
TWITE_API twite_status twite_agent_save(const twite_agent* agent, const char* path,
                                        int32_t with_replay);
/* A file that is damaged, or is not an agent's, is TWITE_ERROR_INVALID_CHECKPOINT. */
TWITE_API twite_status twite_agent_load(const char* path, twite_agent** agent);

/* ---- Learning in an environment -------------------------------------------------------------- */

/* An environment is two callbacks, each of which sets `outcome`. A reset begins an episode, and
 * sets it to running with the first observation; the reward is not used. An environment that takes
 * all its chance from `seed`, which is below 2^31, makes learning repeatable. Anything but 0 ends
 * the learning, with TWITE_ERROR_CANCELLED. */
typedef int32_t (*twite_environment_reset)(uint32_t seed, twite_outcome* outcome,
                                           void* environment);
typedef int32_t (*twite_environment_step)(int32_t action, twite_outcome* outcome,
                                          void* environment);

typedef struct twite_learn_progress {
  int64_t steps;         /* How many of this call's are done. */
  int64_t episodes;      /* That have ended, over the agent's life. */
  int64_t episode_steps; /* These two are of the latest episode, so far. */
  double episode_return; /* The sum of its rewards, for whoever moved first. */
  int32_t ends_episode;
  double exploration;
  double loss; /* The latest update's. NaN before the first since the agent was made or loaded. */
} twite_learn_progress;

/* Called after each episode, after each 1,000 steps of one, and after the last step. Anything but 0
 * ends the learning, with TWITE_OK. */
typedef int32_t (*twite_learn_callback)(const twite_learn_progress* progress, void* user_data);

typedef struct twite_learn_options twite_learn_options;

TWITE_API twite_status twite_learn_options_create(twite_learn_options** options);
TWITE_API void twite_learn_options_destroy(twite_learn_options* options);
/* NULL removes either. */
TWITE_API twite_status twite_learn_options_set_callback(twite_learn_options* options,
                                                        twite_learn_callback callback,
                                                        void* user_data);
TWITE_API twite_status twite_learn_options_set_cancel_token(twite_learn_options* options,
                                                            const twite_cancel_token* token);

/* Begins an episode, and explores and observes for this many steps. What was learned stays, however
 * it ends. All callbacks come on the calling thread. They, and other threads, may use the agent
 * meanwhile. `options` may be NULL. */
TWITE_API twite_status twite_agent_learn(twite_agent* agent, twite_environment_reset reset,
                                         twite_environment_step step, void* environment,
                                         int64_t steps, const twite_learn_options* options);

#ifdef __cplusplus
}
#endif

#endif /* TWITE_C_AGENT_H */
