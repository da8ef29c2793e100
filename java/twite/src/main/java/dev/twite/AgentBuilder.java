package dev.twite;

import java.util.LinkedHashMap;
import java.util.Map;

/**
 * The options that both kinds of {@link Agent} have. A step is one observed action, and an update
 * is one change of the weights, or of a table's entry.
 *
 * <p>Each method returns this object, and values are checked by {@link #build}. Many threads may
 * build from it, as long as none changes it.
 *
 * @param <B> the builder's own class
 */
public abstract class AgentBuilder<B extends AgentBuilder<B>> {
  private final Map<String, Setting> settings = new LinkedHashMap<>();

  AgentBuilder() {}

  /** Sets the seed of the first weights, exploration, the replay and the episodes: 0 by default. */
  public final B seed(long value) {
    return set(Setting.of("seed", value));
  }

  /** Sets what a reward is worth for each step that it is further away. The default is 0.99. */
  public final B discount(double factor) {
    return set(Setting.of("discount", factor));
  }

  /** Sets the first update's rate. The default is 0.003 for a DQN's Adam, and 1 for a table. */
  public final B learningRate(double rate) {
    return set(Setting.of("learning_rate", rate));
  }

  /**
   * After this many updates the rate is half, after twice as many a third, and so on down to a
   * twentieth; 0 keeps it as it is. The default is 5,000 for a DQN, and 20 for each entry of a
   * table.
   */
  public final B decayUpdates(long updates) {
    return set(Setting.of("decay_updates", updates));
  }

  /** Sets the chance of a random action at first. The default is 1. */
  public final B explorationStart(double chance) {
    return set(Setting.of("exploration_start", chance));
  }

  /** Sets that chance in the end. The default is 0.05 for a DQN, and 0.1 for a table. */
  public final B explorationEnd(double chance) {
    return set(Setting.of("exploration_end", chance));
  }

  /** Sets over how many steps it changes: by default 10,000 for a DQN, and 100,000 for a table. */
  public final B explorationSteps(long steps) {
    return set(Setting.of("exploration_steps", steps));
  }

  /**
   * Makes an agent.
   *
   * @throws TwiteException if an option is out of range, or is one that the agent has no use for
   */
  public abstract Agent build();

  abstract B self();

  final B set(Setting setting) {
    settings.put(setting.name, setting);
    return self();
  }

  /** The call's own object, if it has one, is the model to train. */
  final Agent create(Call call, boolean tabular, int observationSize, int actions) {
    Object[] chosen = Setting.flatten(settings.values());
    long agent = Agent.create(tabular, observationSize, actions, call.pointer(), chosen);
    return Agent.adopt(call, agent);
  }
}
