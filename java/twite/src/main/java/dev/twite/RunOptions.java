package dev.twite;

import org.jspecify.annotations.Nullable;

/**
 * What a run takes besides its inputs: {@code new RunOptions().state(state)}. Each method returns
 * this object. Many threads may run with it, as long as none changes it.
 */
public final class RunOptions {
  static final RunOptions DEFAULT = new RunOptions();

  @Nullable ModelState state;
  @Nullable CancellationToken token;

  /** Makes options with no state and no token. */
  public RunOptions() {}

  /**
   * Sets the state that each run reads and advances, or none. What it holds is then neither passed
   * nor returned. A run that fails leaves it unchanged.
   */
  public RunOptions state(@Nullable ModelState carried) {
    state = carried;
    return this;
  }

  /** Sets the token that stops a run, or none. */
  public RunOptions cancellation(@Nullable CancellationToken stop) {
    token = stop;
    return this;
  }
}
