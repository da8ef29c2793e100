package dev.twite;

import java.lang.ref.PhantomReference;
import java.lang.ref.ReferenceQueue;
import java.util.HashSet;
import java.util.Set;

/**
 * Frees native memory after its owner is collected, as a Cleaner would; Android has one only from
 * API 33. Its thread ends when there is nothing to watch, so that a class loader can be unloaded.
 */
final class Reaper {
  private static final long IDLE_MILLISECONDS = 5000;
  private static final ReferenceQueue<Object> COLLECTED = new ReferenceQueue<>();
  private static final Set<Entry> WATCHED = new HashSet<>();
  private static boolean running;

  private Reaper() {}

  /** One owner's clean-up. */
  static final class Entry extends PhantomReference<Object> {
    private final Runnable action;

    private Entry(Object owner, Runnable action) {
      super(owner, COLLECTED);
      this.action = action;
    }

    /** Runs the action now, unless it has run. */
    void free() {
      synchronized (WATCHED) {
        if (!WATCHED.remove(this)) {
          return;
        }
      }
      clear();
      action.run();
    }
  }

  /** The action must not refer to the owner. */
  static Entry watch(Object owner, Runnable action) {
    Entry entry = new Entry(owner, action);
    synchronized (WATCHED) {
      if (!running) {
        Thread thread = new Thread(Reaper::reap, "twite-reaper");
        thread.setDaemon(true);
        thread.setContextClassLoader(null);
        thread.start();
        running = true;
      }
      WATCHED.add(entry);
    }
    return entry;
  }

  /** How many owners have not been freed. */
  static int count() {
    synchronized (WATCHED) {
      return WATCHED.size();
    }
  }

  private static void reap() {
    while (true) {
      Entry entry = null;
      try {
        entry = (Entry) COLLECTED.remove(IDLE_MILLISECONDS);
      } catch (InterruptedException ignored) {
        // Containers interrupt stray threads, but only an empty list may end this one.
      }
      if (entry != null) {
        entry.free();
        continue;
      }
      synchronized (WATCHED) {
        if (WATCHED.isEmpty()) {
          running = false;
          return;
        }
      }
    }
  }
}
