package dev.twite;

import java.io.File;
import java.io.IOException;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * An agent that learns Q-values with a network: its own, or a copy of a model. It is thread-safe,
 * as {@link Agent} describes.
 */
public final class DqnAgent extends Agent {
  DqnAgent(Handle handle, Message description) {
    super(handle, description);
  }

  /** Begins the options of an agent with a network of its own. */
  public static Builder builder(int observationSize, int actions) {
    return new Builder(observationSize, actions, null);
  }

  /**
   * Begins the options of an agent that trains a copy of a model.
   *
   * @param model takes [batch, ...], and gives [batch, actions] as its first float output. The
   *     batch may be fixed. It may be closed once the agent is built.
   */
  public static Builder builder(Model model) {
    return new Builder(0, 0, Objects.requireNonNull(model, "model"));
  }

  /** Opens a saved DQN, as {@link Agent#load} does, and refuses a table. */
  public static DqnAgent load(File file) throws IOException {
    Agent agent = Agent.load(file);
    if (agent instanceof DqnAgent) {
      return (DqnAgent) agent;
    }
    throw agent.refuseAs("DqnAgent", file);
  }

  @Override
  String kind() {
    return "DqnAgent";
  }

  /** The options of a DQN. Many threads may build from it, as long as none changes it. */
  public static final class Builder extends AgentBuilder<Builder> {
    private final int observationSize;
    private final int actions;
    private final @Nullable Model model;

    private Builder(int observationSize, int actions, @Nullable Model model) {
      this.observationSize = observationSize;
      this.actions = actions;
      this.model = model;
    }

    /** Sets the dense layers of its own network, each with a ReLU. The default is 64 and 64. */
    public Builder hidden(int... sizes) {
      return set(Setting.ofSizes("hidden", sizes));
    }

    /** Sets whether each of those is normalized, as by default. */
    public Builder layerNorm(boolean on) {
      return set(Setting.ofFlag("layer_norm", on));
    }

    /** Sets whether its own network ends in a value and advantages, as by default. */
    public Builder dueling(boolean on) {
      return set(Setting.ofFlag("dueling", on));
    }

    /** Sets whether the latest weights choose the action that the target values, as by default. */
    public Builder doubleQ(boolean on) {
      return set(Setting.ofFlag("double_q", on));
    }

    /**
     * Sets the most rewards that a target sums, by default 5. Set 1 if the app observes poor moves
     * of its own, which did not come from {@link Agent#explore(float[])}.
     */
    public Builder nSteps(int steps) {
      return set(Setting.of("n_steps", steps));
    }

    /** Sets how many observations the replay keeps, by default 100,000. It grows as it fills. */
    public Builder replayCapacity(long observations) {
      return set(Setting.of("replay_capacity", observations));
    }

    /** Sets how many steps an update learns from. The default is 64. */
    public Builder batchSize(int size) {
      return set(Setting.of("batch_size", size));
    }

    /** Sets whether steps with larger errors are drawn more often. By default they are not. */
    public Builder prioritized(boolean on) {
      return set(Setting.ofFlag("prioritized", on));
    }

    /** Sets the power of a step's error that it is then drawn by. The default is 0.6. */
    public Builder priorityExponent(double exponent) {
      return set(Setting.of("priority_exponent", exponent));
    }

    /** Sets how much of that bias the loss takes out again. The default is 0.5. */
    public Builder importanceExponent(double exponent) {
      return set(Setting.of("importance_exponent", exponent));
    }

    /** Sets how many steps the replay gets before the first update. The default is 1,000. */
    public Builder warmupSteps(long steps) {
      return set(Setting.of("warmup_steps", steps));
    }

    /** Sets the steps from one round of updates to the next. The default is 4. */
    public Builder updateEvery(int steps) {
      return set(Setting.of("update_every", steps));
    }

    /** Sets the updates in a round. The default is 1. */
    public Builder updateCount(int updates) {
      return set(Setting.of("update_count", updates));
    }

    /** Sets the share of its gap that the target network closes in an update: 0.1 by default. */
    public Builder targetRate(double share) {
      return set(Setting.of("target_rate", share));
    }

    /** In the place of that, makes the target a copy of the weights every so many steps. */
    public Builder targetEvery(long steps) {
      return set(Setting.of("target_every", steps));
    }

    /**
     * Sets over about how many updates the weights are averaged, for all but exploring. The default
     * is 500, and 0 means the latest weights.
     */
    public Builder averagedUpdates(long updates) {
      return set(Setting.of("averaged_updates", updates));
    }

    /** With a delta above 0 the loss is Huber's, and not half the squared error. */
    public Builder huberDelta(double delta) {
      return set(Setting.of("huber_delta", delta));
    }

    /** Sets the gradient's largest norm. The default is 10, and 0 means no limit. */
    public Builder clipNorm(double norm) {
      return set(Setting.of("clip_norm", norm));
    }

    /** Sets the threads. The default, 1, suits small networks; 0 means one for each big core. */
    public Builder threads(int count) {
      return set(Setting.of("threads", count));
    }

    @Override
    public DqnAgent build() {
      try (Call call = model == null ? Call.begin(null) : model.handle.begin()) {
        return (DqnAgent) create(call, false, observationSize, actions);
      }
    }

    @Override
    Builder self() {
      return this;
    }
  }
}
