package dev.twite;

import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * What {@link Agent#learn} takes besides the environment. Each method returns this object. Many
 * threads may learn with it, as long as none changes it.
 */
public final class LearnOptions {
  @Nullable Consumer<? super LearnProgress> callback;
  @Nullable CancellationToken token;

  /** Makes options with no callback and no token. */
  public LearnOptions() {}

  /**
   * Sets what is called after each episode, after each 1,000 steps of one, and after the last step;
   * or nothing. It is called on the learning thread. It may use and close the agent, and {@link
   * LearnProgress#stop} the learning. What it throws comes out of that unchanged.
   */
  public LearnOptions onProgress(@Nullable Consumer<? super LearnProgress> listener) {
    callback = listener;
    return this;
  }

  /** Sets the token that stops the learning, or none. */
  public LearnOptions cancellation(@Nullable CancellationToken stop) {
    token = stop;
    return this;
  }
}
