package dev.twite;

import java.io.File;
import java.io.IOException;

/**
 * An agent that keeps a row of Q-values for each different observation. It suits small, discrete
 * worlds. It is thread-safe, as {@link Agent} describes.
 */
public final class TabularAgent extends Agent {
  TabularAgent(Handle handle, Message description) {
    super(handle, description);
  }

  /** Begins the options of a table. For numbered states, an observation is that one number. */
  public static Builder builder(int observationSize, int actions) {
    return new Builder(observationSize, actions);
  }

  /** Opens a saved table, as {@link Agent#load} does, and refuses a DQN. */
  public static TabularAgent load(File file) throws IOException {
    Agent agent = Agent.load(file);
    if (agent instanceof TabularAgent) {
      return (TabularAgent) agent;
    }
    throw agent.refuseAs("TabularAgent", file);
  }

  @Override
  String kind() {
    return "TabularAgent";
  }

  /** The options of a table. Many threads may build from it, as long as none changes it. */
  public static final class Builder extends AgentBuilder<Builder> {
    private final int observationSize;
    private final int actions;

    private Builder(int observationSize, int actions) {
      this.observationSize = observationSize;
      this.actions = actions;
    }

    @Override
    public TabularAgent build() {
      try (Call call = Call.begin(null)) {
        return (TabularAgent) create(call, true, observationSize, actions);
      }
    }

    @Override
    Builder self() {
      return this;
    }
  }
}
