package dev.twite;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;

/**
 * Stops the calls that were given it, from any thread or after a time. It cannot be reset. It is
 * thread-safe, may serve many calls at once, and needs no closing.
 */
public final class CancellationToken {
  // About 73 years, so that differences of times cannot overflow.
  private static final long LONGEST_NANOSECONDS = Long.MAX_VALUE / 4;

  private final List<Call> calls = new ArrayList<>();
  private boolean cancelled;
  private boolean limited;
  private long deadline;

  /** Makes a token that is not cancelled. */
  public CancellationToken() {}

  /** From now on, calls under this token throw with {@link TwiteException.Code#CANCELLED}. */
  public void cancel() {
    synchronized (calls) {
      cancelled = true;
      calls.forEach(Call::cancel);
    }
  }

  /**
   * Once this time has passed, calls under this token throw with {@link
   * TwiteException.Code#TIMED_OUT}. It counts from now, and replaces an earlier limit.
   *
   * @return this token
   */
  public CancellationToken cancelAfter(long time, TimeUnit unit) {
    long nanoseconds = Math.max(0, Math.min(unit.toNanos(time), LONGEST_NANOSECONDS));
    synchronized (calls) {
      limited = true;
      deadline = System.nanoTime() + nanoseconds;
      for (Call call : calls) {
        call.stopAt(deadline);
      }
    }
    return this;
  }

  /** Returns whether it was cancelled, or its time has passed. */
  public boolean isCancelled() {
    synchronized (calls) {
      return cancelled || (limited && System.nanoTime() - deadline >= 0);
    }
  }

  void attach(Call call) {
    synchronized (calls) {
      calls.add(call);
      if (cancelled) {
        call.cancel();
      }
      if (limited) {
        call.stopAt(deadline);
      }
    }
  }

  void detach(Call call) {
    synchronized (calls) {
      calls.remove(call);
    }
  }
}
