package dev.twite;

import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/**
 * One call into the library, on one thread. It keeps the objects that it uses alive, brings every
 * reason to stop to one native token, and lends native lists for tensors. A handle reuses its
 * calls, so a repeated one allocates nothing.
 *
 * <pre>{@code
 * try (Call call = handle.begin(token)) {
 *   long in = call.inputs().set(inputs, specs);
 *   execute(call.pointer(), in, call.outputs().pointer(), call.runOptions(null, false));
 *   return call.outputs().read(new Outputs());
 * }
 * }</pre>
 *
 * <p>This object's lock guards its token, and no other lock is taken under it.
 */
final class Call implements AutoCloseable {
  // Null between calls, so that it keeps no class loader alive.
  private static final ThreadLocal<@Nullable Call> INNERMOST = new ThreadLocal<>();

  private final List<Handle> joined = new ArrayList<>();
  private final TensorList inputs = new TensorList();
  private final TensorList targets = new TensorList();
  private final TensorList outputs = new TensorList();
  private @Nullable Handle handle;
  private long pointer;
  private @Nullable Call outer;
  private @Nullable CancellationToken callerToken;
  private @Nullable ModelBytes bytes;
  private boolean armed;
  private long options;
  private long report;
  private boolean optionsArePlain; // They hold the present token, and nothing else.

  private volatile @Nullable InterruptHook hook;
  private volatile long token;
  private volatile boolean cancelled;
  private volatile boolean limited;
  private long deadline;

  /** Begins a call that belongs to no handle, such as a load. It loads the library if need be. */
  static Call begin(@Nullable CancellationToken token) {
    NativeLibrary.load();
    Call call = new Call();
    call.start(null, 0);
    return call.stoppedBy(token);
  }

  static boolean isRunningOnThisThread() {
    return INNERMOST.get() != null;
  }

  void start(@Nullable Handle owner, long object) {
    handle = owner;
    pointer = object;
    bytes = owner == null ? null : owner.bytes();
    outer = INNERMOST.get();
    INNERMOST.set(this);
  }

  /** Fails, and ends the call, if there is a reason to stop already. */
  Call stoppedBy(@Nullable CancellationToken caller) {
    try {
      if (caller != null) {
        callerToken = caller;
        caller.attach(this);
      }
      armed = true;
      resume();
      poll();
      return this;
    } catch (RuntimeException | Error e) {
      close();
      throw e;
    }
  }

  /**
   * Listens for interrupts again. Call it when a callback returns, since any channel or selector
   * that the callback used has taken the thread's hook.
   */
  void resume() {
    if (armed) {
      InterruptHook present = hook;
      if (present == null) {
        present = new InterruptHook(this);
        hook = present;
      }
      present.arm();
    }
  }

  /** For loops in Java: fails if there is a reason to stop. */
  void poll() {
    if (cancelled) {
      String why =
          Thread.currentThread().isInterrupted()
              ? ", and its thread is interrupted; calls fail until Thread.interrupted() clears that"
              : "";
      throw new TwiteException(TwiteException.Code.CANCELLED, "the call was cancelled" + why);
    }
    if (limited && isPastDeadline()) {
      throw new TwiteException(TwiteException.Code.TIMED_OUT, "the call timed out");
    }
  }

  /** The object of the handle that began this call. */
  long pointer() {
    return pointer;
  }

  /** Another handle's object. Closing that one cancels this call too. */
  long hold(Handle other) {
    long object = other.join(this);
    joined.add(other);
    if (bytes == null) {
      bytes = other.bytes();
    }
    return object;
  }

  /** Says that what this call makes reads from these bytes. */
  void readsFrom(ModelBytes source) {
    bytes = source;
  }

  /**
   * Takes over an object that this call made. It keeps the bytes of the model that it came from.
   *
   * @param noun for "the model is closed"
   * @param destroy a static method
   */
  Handle adopt(String noun, long object, LongConsumer destroy) {
    try {
      return new Handle(noun, object, destroy, bytes);
    } catch (RuntimeException | Error e) {
      destroy.accept(object);
      throw e;
    }
  }

  TensorList inputs() {
    return inputs;
  }

  TensorList targets() {
    return targets;
  }

  TensorList outputs() {
    return outputs;
  }

  /** The twite_cancel_token, valid during this call. */
  long token() {
    return token != 0 ? token : makeToken();
  }

  /** The twite_run_options, with the token. With {@code profile}, they fill {@link #report}. */
  long runOptions(@Nullable ModelState state, boolean profile) {
    boolean plain = state == null && !profile;
    if (!plain || !optionsArePlain) {
      if (options == 0) {
        options = newOptions();
      }
      optionsArePlain = false;
      setOptions(options, token(), state == null ? 0 : hold(state.handle), profile ? report() : 0);
      optionsArePlain = plain;
    }
    return options;
  }

  /** The twite_report, for {@link Report#read}. */
  long report() {
    if (report == 0) {
      report = Report.create();
    }
    return report;
  }

  /** From any thread. */
  synchronized void cancel() {
    cancelled = true;
    if (token != 0) {
      cancelToken(token);
    }
  }

  /** From any thread. The time is that of {@link System#nanoTime}. */
  synchronized void stopAt(long time) {
    deadline = time;
    limited = true;
    if (token != 0) {
      limitToken(token, Math.max(0, time - System.nanoTime()) / 1e9);
    }
  }

  /** From any thread. A hook may fire after its call is over, and then is not this call's. */
  synchronized void interrupt(InterruptHook fired) {
    if (hook == fired) {
      cancel();
    }
  }

  @Override
  public void close() {
    if (armed && !Objects.requireNonNull(hook).disarm()) {
      dropHook();
    }
    armed = false;
    if (callerToken != null) {
      callerToken.detach(this);
      callerToken = null;
    }
    while (!joined.isEmpty()) {
      joined.remove(joined.size() - 1).leave(this, false);
    }
    inputs.finish();
    targets.finish();
    outputs.finish();

    Call enclosing = outer;
    Handle owner = handle;
    INNERMOST.set(enclosing);
    outer = null;
    handle = null;
    bytes = null;
    if (owner == null) {
      destroy();
    } else {
      owner.leave(this, true); // From here on, another thread may have this object.
    }
    if (enclosing != null) {
      enclosing.resume();
    }
  }

  /** Readies it for the next call, once nothing can cancel it. A native token is used up. */
  void reset() {
    if (cancelled || limited) {
      dropToken();
    }
  }

  void destroy() {
    dropToken();
    destroyOptions(options);
    Report.destroy(report);
    options = 0;
    report = 0;
    inputs.destroy();
    targets.destroy();
    outputs.destroy();
  }

  private synchronized boolean isPastDeadline() {
    return System.nanoTime() - deadline >= 0;
  }

  private synchronized long makeToken() {
    token = newToken();
    if (cancelled) {
      cancel();
    }
    if (limited) {
      stopAt(deadline);
    }
    return token;
  }

  private synchronized void dropToken() {
    destroyToken(token);
    token = 0;
    cancelled = false;
    limited = false;
    optionsArePlain = false;
  }

  private synchronized void dropHook() {
    hook = null;
  }

  private static native long newToken();

  private static native void destroyToken(long token);

  private static native void cancelToken(long token);

  private static native void limitToken(long token, double seconds);

  private static native long newOptions();

  private static native void destroyOptions(long options);

  private static native void setOptions(long options, long token, long state, long report);
}
