package dev.twite;

import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * What came of an action. The reward belongs to whoever made the move.
 *
 * <pre>{@code
 * Outcome.running(0, board.observation()).legal(board.freeCells()).opponentNext(true)
 * }</pre>
 *
 * <p>It holds copies of the arrays that it is given, so the caller may go on changing those. A loop
 * that must make no garbage keeps one outcome, and calls {@link #setRunning}, {@link
 * #setTerminated} or {@link #setTruncated} at each step. The agent checks sizes and numbers.
 *
 * <p>An outcome is for one thread at a time.
 */
public final class Outcome {
  // The numbers that java/jni/agent.cpp knows the endings by.
  private static final int RUNNING = 0;
  private static final int TERMINATED = 1;
  private static final int TRUNCATED = 2;

  private static final float[] NO_OBSERVATION = {};
  private static final boolean[] NO_MASK = {};

  int ending;
  double reward;
  float[] next = NO_OBSERVATION;
  boolean opponentNext;
  private boolean[] mask = NO_MASK;
  private boolean hasMask;

  private Outcome() {}

  /**
   * The beginning of an episode, for {@link RlEnvironment#reset}.
   *
   * @param observation the first one
   * @return a new outcome that is running, with no reward
   */
  public static Outcome start(float[] observation) {
    return running(0, observation);
  }

  /**
   * The episode goes on.
   *
   * @param reward for the action
   * @param next the observation after it
   * @return a new outcome
   */
  public static Outcome running(double reward, float[] next) {
    return new Outcome().setRunning(reward, next);
  }

  /**
   * The episode is over, and nothing can follow: the game has ended, or the pole has fallen.
   *
   * @param reward for the action
   * @return a new outcome
   */
  public static Outcome terminated(double reward) {
    return new Outcome().setTerminated(reward);
  }

  /**
   * The episode is cut short, as by a time limit. What would have followed still counts.
   *
   * @param reward for the action
   * @param next the observation after it
   * @return a new outcome
   */
  public static Outcome truncated(double reward, float[] next) {
    return new Outcome().setTruncated(reward, next);
  }

  /**
   * Starts afresh as {@link #running}, with all actions legal and no change of sides.
   *
   * @param reward for the action
   * @param next the observation after it
   * @return this
   */
  public Outcome setRunning(double reward, float[] next) {
    keep(next);
    return begin(RUNNING, reward);
  }

  /**
   * Starts afresh as {@link #terminated}.
   *
   * @param reward for the action
   * @return this
   */
  public Outcome setTerminated(double reward) {
    return begin(TERMINATED, reward);
  }

  /**
   * Starts afresh as {@link #truncated}, with all actions legal and no change of sides.
   *
   * @param reward for the action
   * @param next the observation after it
   * @return this
   */
  public Outcome setTruncated(double reward, float[] next) {
    keep(next);
    return begin(TRUNCATED, reward);
  }

  /**
   * Says which actions may follow. Without it, the agent counts on actions that it cannot take.
   *
   * @param legal an entry for each action, or null if all are legal
   * @return this
   */
  public Outcome legal(boolean @Nullable [] legal) {
    if (legal != null) {
      if (mask.length != legal.length) {
        mask = new boolean[legal.length];
      }
      System.arraycopy(legal, 0, mask, 0, legal.length);
    }
    hasMask = legal != null;
    return this;
  }

  /**
   * Says who moves next in a game for two, in which one side's gain is the other's loss.
   *
   * @param opponent whether the turn passes; the next observation and the legal actions are then as
   *     the opponent sees them
   * @return this
   */
  public Outcome opponentNext(boolean opponent) {
    opponentNext = opponent;
    return this;
  }

  /** Returns the reward, for whoever made the move. */
  public double getReward() {
    return reward;
  }

  /** Returns whether the episode goes on. */
  public boolean isRunning() {
    return ending == RUNNING;
  }

  /** Returns whether the episode is over, and nothing can follow. */
  public boolean isTerminated() {
    return ending == TERMINATED;
  }

  /** Returns whether the episode was cut short. */
  public boolean isTruncated() {
    return ending == TRUNCATED;
  }

  /**
   * Gives the next observation.
   *
   * @return a copy of it
   * @throws IllegalStateException if the episode has terminated
   */
  public float[] getNextObservation() {
    if (isTerminated()) {
      throw new IllegalStateException("the episode has terminated, so no observation follows");
    }
    return next.clone();
  }

  /** Returns a copy of the mask of the actions that may follow, or null if all may. */
  public boolean @Nullable [] getLegal() {
    return hasMask ? mask.clone() : null;
  }

  /** Returns whether the turn passes to the opponent. */
  public boolean isOpponentNext() {
    return opponentNext;
  }

  @Override
  public String toString() {
    String how = isRunning() ? "running" : isTerminated() ? "terminated" : "truncated";
    return how + ", reward " + reward + (opponentNext ? ", opponent next" : "");
  }

  boolean @Nullable [] mask() {
    return hasMask ? mask : null;
  }

  private void keep(float[] observation) {
    if (Objects.requireNonNull(observation, "the observation").length != next.length) {
      next = new float[observation.length];
    }
    System.arraycopy(observation, 0, next, 0, observation.length);
  }

  private Outcome begin(int how, double gained) {
    ending = how;
    reward = gained;
    hasMask = false;
    opponentNext = false;
    return this;
  }
}
