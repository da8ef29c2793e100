package dev.twite;

import java.io.File;
import java.io.IOException;
import java.util.Arrays;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.LongBinaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * Learns by Q-learning which action to take, from rewards alone. It is a {@link DqnAgent} or a
 * {@link TabularAgent}. Either give it an environment to {@link #learn} in, or drive the loop:
 *
 * <pre>{@code
 * try (DqnAgent agent = DqnAgent.builder(4, 2).build()) {
 *   int action = agent.explore(observation);
 *   agent.observe(observation, action, Outcome.running(reward, next));
 * }
 * }</pre>
 *
 * <p>An observation has {@link #getObservationSize} numbers, best near a scale of 1. Actions count
 * from 0. A mask of legal actions has an entry for each. A call that refuses a size, a number or an
 * action changes nothing. {@code explore}, {@code act} and {@code observe} make no garbage.
 *
 * <p>It is thread-safe: calls take turns, so a game may act while another thread learns.
 */
public abstract class Agent implements AutoCloseable {
  private final Handle handle;
  private final int actions;
  private final int observationSize;
  private final int[] observationShape;

  /** The description is past the agent's kind. */
  Agent(Handle handle, Message description) {
    this.handle = handle;
    actions = description.nextInt();
    observationSize = description.nextInt();
    observationShape = new int[description.nextInt()];
    Arrays.setAll(observationShape, axis -> description.nextInt());
  }

  /** Takes over a twite_agent that the call made. */
  static Agent adopt(Call call, long agent) {
    Handle handle = call.adopt("agent", agent, Agent::destroy);
    Message description = new Message(describe(call.hold(handle)));
    boolean tabular = description.nextBoolean();
    return tabular ? new TabularAgent(handle, description) : new DqnAgent(handle, description);
  }

  /**
   * Opens what {@link #save} wrote, of either kind. It needs nothing but that file.
   *
   * @throws TwiteException with {@link TwiteException.Code#INVALID_CHECKPOINT} if the file is
   *     damaged, or is not an agent's
   */
  public static Agent load(File file) throws IOException {
    String path = Objects.requireNonNull(file, "file").getPath();
    try (Call call = Call.begin(null)) {
      return adopt(call, read(path));
    } catch (TwiteException e) {
      throw e.orIo(file);
    }
  }

  /** Closes what was loaded from a file, and gives the error for its being of the wrong kind. */
  TwiteException refuseAs(String wanted, File file) {
    close();
    return new TwiteException(
        TwiteException.Code.INVALID_CHECKPOINT,
        file + " holds a " + kind() + ", not a " + wanted + "; Agent.load opens either");
  }

  /** The class's name, which a shrinker does not change. */
  abstract String kind();

  /** Returns how many actions there are. */
  public final int getActionCount() {
    handle.requireOpen();
    return actions;
  }

  /** Returns how many numbers an observation has. */
  public final int getObservationSize() {
    handle.requireOpen();
    return observationSize;
  }

  /** Returns a given model's input without the batch, or else just the observation's size. */
  public final int[] getObservationShape() {
    handle.requireOpen();
    return observationShape.clone();
  }

  /** Returns how many steps it has observed. */
  public final long getSteps() {
    try (Call call = handle.begin()) {
      return steps(call.pointer());
    }
  }

  /** Returns how many of those ended an episode. */
  public final long getEpisodes() {
    try (Call call = handle.begin()) {
      return episodes(call.pointer());
    }
  }

  /** Returns how often it has changed its weights, or an entry of its table. */
  public final long getUpdates() {
    try (Call call = handle.begin()) {
      return updates(call.pointer());
    }
  }

  /** Returns the chance that the next exploring action is a random one. */
  public final double getExploration() {
    try (Call call = handle.begin()) {
      return exploration(call.pointer());
    }
  }

  /** Returns an action to learn from, which is sometimes random. */
  public final int explore(float[] observation) {
    return choose(true, observation, null);
  }

  /** Returns a legal action to learn from. A null mask means that all are legal. */
  public final int explore(float[] observation, boolean @Nullable [] legal) {
    return choose(true, observation, legal);
  }

  /** Returns the best action. It changes nothing in the agent. */
  public final int act(float[] observation) {
    return choose(false, observation, null);
  }

  /** Returns the best legal action. A null mask means that all are legal. */
  public final int act(float[] observation, boolean @Nullable [] legal) {
    return choose(false, observation, legal);
  }

  /** Returns the return that it expects from each action, for whoever is to move. */
  public final float[] qValues(float[] observation) {
    return qValues(observation, new float[actions]);
  }

  /** Writes those to {@code values}, which has a place for each action, and returns that. */
  public final float[] qValues(float[] observation, float[] values) {
    Objects.requireNonNull(observation, "observation");
    Objects.requireNonNull(values, "values");
    try (Call call = handle.begin()) {
      estimate(call.pointer(), observation, values);
    }
    return values;
  }

  /**
   * Takes in one step, and makes the updates that are due. An observation that is not the last
   * outcome's starts a new episode, so one may be abandoned at any time. The action is checked
   * against the mask that last came with this observation. An interrupt or {@link #close} stops the
   * updates.
   */
  public final void observe(float[] observation, int action, Outcome outcome) {
    Objects.requireNonNull(observation, "observation");
    Objects.requireNonNull(outcome, "outcome");
    try (Call call = handle.begin(null)) {
      takeIn(
          call.pointer(),
          observation,
          action,
          outcome.ending,
          outcome.reward,
          outcome.next,
          outcome.mask(),
          outcome.opponentNext,
          call.token());
    }
  }

  /** Learns with no callback and no token. */
  public final void learn(RlEnvironment environment, long steps) {
    learn(environment, steps, new LearnOptions());
  }

  /**
   * Begins an episode, and explores and observes for this many steps. What was learned stays,
   * however it ends. The environment, the callback and other threads may use the agent meanwhile.
   */
  public final void learn(RlEnvironment environment, long steps, LearnOptions options) {
    Objects.requireNonNull(environment, "environment");
    Consumer<? super LearnProgress> callback = Objects.requireNonNull(options, "options").callback;
    double[] numbers = new double[LearnProgress.NUMBERS];
    AtomicBoolean stopped = new AtomicBoolean();
    try (Call call = handle.begin(options.token)) {
      runSteps(
          call.pointer(),
          (seed, outcome) -> answer(call, environment.reset((int) seed), outcome),
          (action, outcome) -> answer(call, environment.step((int) action), outcome),
          steps,
          call.token(),
          numbers,
          () -> {
            if (callback != null) {
              callback.accept(new LearnProgress(numbers, stopped));
              call.resume();
            }
            return stopped.get();
          });
    }
  }

  /**
   * Returns a new model from a batch of observations to their Q-values as they are now. It is the
   * caller's to close.
   */
  public final Model snapshot() {
    try (Call call = handle.begin()) {
      return Model.adopt(call, newModel(call.pointer()));
    }
  }

  /** Writes a snapshot as ONNX. A failure or a kill leaves what was there before. */
  public final void export(File file) throws IOException {
    try (Call call = handle.begin()) {
      writeModel(call.pointer(), file.getPath());
    } catch (TwiteException e) {
      throw e.orIo();
    }
  }

  /**
   * Writes the agent, with its options and its model, to one safetensors file. Once loaded it acts
   * the same, and a DQN warms up again. A failure or a kill leaves what was there before.
   */
  public final void save(File file) throws IOException {
    save(file, false);
  }

  /** Saves its replay too, so that the loaded agent goes on as this one would, bit for bit. */
  public final void saveWithReplay(File file) throws IOException {
    save(file, true);
  }

  /**
   * Cancels the running calls, waits for them, and frees the memory. From a callback or the
   * environment it returns at once, and the learning is cancelled before its next step.
   */
  @Override
  public final void close() {
    handle.close();
  }

  /** Returns its kind and sizes. */
  @Override
  public final String toString() {
    return kind() + " " + Arrays.toString(observationShape) + " -> " + actions + " actions";
  }

  private void save(File file, boolean withReplay) throws IOException {
    try (Call call = handle.begin()) {
      write(call.pointer(), file.getPath(), withReplay);
    } catch (TwiteException e) {
      throw e.orIo();
    }
  }

  private int choose(boolean explores, float[] observation, boolean @Nullable [] legal) {
    Objects.requireNonNull(observation, "observation");
    try (Call call = handle.begin()) {
      return choose(call.pointer(), explores, observation, legal);
    }
  }

  /** Copies what the environment returned to the twite_outcome of its native callback. */
  private static long answer(Call call, Outcome given, long outcome) {
    call.resume();
    Objects.requireNonNull(given, "the environment returned null, and not an Outcome");
    setOutcome(outcome, given.ending, given.reward, given.next, given.mask(), given.opponentNext);
    return 0;
  }

  static native long create(
      boolean tabular, int observationSize, int actions, long model, Object[] settings);

  private static native long read(String path);

  private static native void destroy(long agent);

  private static native byte[] describe(long agent);

  private static native long steps(long agent);

  private static native long episodes(long agent);

  private static native long updates(long agent);

  private static native double exploration(long agent);

  private static native int choose(
      long agent, boolean explores, float[] observation, boolean @Nullable [] legal);

  private static native void estimate(long agent, float[] observation, float[] values);

  private static native void takeIn(
      long agent,
      float[] observation,
      int action,
      int ending,
      double reward,
      float[] next,
      boolean @Nullable [] legal,
      boolean opponentNext,
      long token);

  private static native void setOutcome(
      long outcome,
      int ending,
      double reward,
      float[] next,
      boolean @Nullable [] legal,
      boolean opponentNext);

  private static native void runSteps(
      long agent,
      LongBinaryOperator reset,
      LongBinaryOperator step,
      long steps,
      long token,
      double[] numbers,
      BooleanSupplier stops);

  private static native long newModel(long agent);

  private static native void writeModel(long agent, String path);

  private static native void write(long agent, String path, boolean withReplay);
}
