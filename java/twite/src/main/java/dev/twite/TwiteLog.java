package dev.twite;

import java.util.Objects;
import java.util.concurrent.Executor;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.function.ObjIntConsumer;
import org.jspecify.annotations.Nullable;

/**
 * The native library's log: a few lines for each load, and none for an ordinary run. It goes to
 * logcat with the tag {@code Twite} on Android, and to the standard error elsewhere. It is
 * thread-safe.
 */
public final class TwiteLog {
  /** How much a message matters. */
  public enum Level {
    // In the order of twite_log_level.
    /** A model is compiled again, for the sizes of a call's inputs. */
    DEBUG,
    /** A load, with its time, backend, instruction set and threads. The default on Android. */
    INFO,
    /** Something does not run as it was asked to. */
    WARNING,
    /** A load fails. Its caller gets the same message. */
    ERROR,
    /** Above every message. The default on the desktop. */
    OFF
  }

  /** Takes the messages, to pass them to a logging library. */
  public interface Listener {
    /** Gets each message, in order and a moment later, on a background thread. */
    void onMessage(Level level, String message);
  }

  private static final int MOST_WAITING = 1000;

  private TwiteLog() {}

  /** Keeps the messages of this level and above. */
  public static void setLevel(Level level) {
    Objects.requireNonNull(level, "level");
    NativeLibrary.load();
    keep(level.ordinal());
  }

  /** Sends later messages to the listener instead, or with null to the system's log again. */
  public static synchronized void setListener(@Nullable Listener listener) {
    NativeLibrary.load();
    if (listener == null) {
      sendTo(null);
      return;
    }
    // Native code logs with locks held, so the listener, which may do anything, runs elsewhere.
    Executor background =
        new ThreadPoolExecutor(
            0,
            1,
            1,
            TimeUnit.SECONDS,
            new LinkedBlockingQueue<>(MOST_WAITING),
            work -> {
              Thread thread = new Thread(work, "twite-log");
              thread.setDaemon(true);
              return thread;
            },
            new ThreadPoolExecutor.DiscardPolicy());
    sendTo(
        (message, level) ->
            background.execute(() -> listener.onMessage(Level.values()[level], message)));
  }

  private static native void keep(int level);

  private static native void sendTo(@Nullable ObjIntConsumer<String> receiver);
}
