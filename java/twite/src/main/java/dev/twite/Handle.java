package dev.twite;

import java.util.ArrayList;
import java.util.List;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/**
 * Owns one native object, and frees it once: on {@link #close}, or after this is collected. The
 * pointer can be had only through a {@link Call}, during which the object stays alive:
 *
 * <pre>{@code
 * try (Call call = handle.begin()) {
 *   return steps(call.pointer());
 * }
 * }</pre>
 *
 * <p>{@link Call#adopt} makes one.
 */
final class Handle {
  /** All that freeing needs. It refers to the handle only by way of a running call. */
  private static final class Resource implements Runnable {
    final long pointer;
    final LongConsumer destroy;
    final @Nullable ModelBytes bytes;
    final List<Call> running = new ArrayList<>();
    final List<Call> idle = new ArrayList<>();
    boolean closed;
    boolean freed;

    Resource(long pointer, LongConsumer destroy, @Nullable ModelBytes bytes) {
      this.pointer = pointer;
      this.destroy = destroy;
      this.bytes = bytes;
    }

    @Override
    public synchronized void run() {
      try {
        destroy.accept(pointer);
        idle.forEach(Call::destroy);
        idle.clear();
        if (bytes != null) {
          bytes.release();
        }
      } finally {
        freed = true;
        notifyAll();
      }
    }
  }

  private final String noun;
  private final Resource resource;
  private final Reaper.Entry entry;

  Handle(String noun, long pointer, LongConsumer destroy, @Nullable ModelBytes bytes) {
    this.noun = noun;
    resource = new Resource(pointer, destroy, bytes);
    entry = Reaper.watch(this, resource);
    if (bytes != null) {
      bytes.retain();
    }
  }

  /** Begins a call that is too short to be stopped. */
  Call begin() {
    Call call;
    synchronized (resource) {
      requireOpen();
      List<Call> idle = resource.idle;
      call = idle.isEmpty() ? new Call() : idle.remove(idle.size() - 1);
      resource.running.add(call);
    }
    call.start(this, resource.pointer);
    return call;
  }

  /** Begins a call that stops for the token, if any, for an interrupt, and for {@link #close}. */
  Call begin(@Nullable CancellationToken token) {
    return begin().stoppedBy(token);
  }

  /** Lets a call that began elsewhere use this object too. */
  long join(Call call) {
    synchronized (resource) {
      requireOpen();
      resource.running.add(call);
    }
    return resource.pointer;
  }

  /** Ends a call's use. With {@code keep}, its native memory serves a later call. */
  void leave(Call call, boolean keep) {
    synchronized (resource) {
      resource.running.remove(call);
      if (keep) {
        call.reset();
        resource.idle.add(call);
      }
      if (resource.closed && resource.running.isEmpty()) {
        entry.free();
      }
    }
  }

  /** The memory that the object reads its model from, if any. */
  @Nullable ModelBytes bytes() {
    return resource.bytes;
  }

  void requireOpen() {
    synchronized (resource) {
      if (resource.closed) {
        throw new IllegalStateException("the " + noun + " is closed");
      }
    }
  }

  /**
   * Cancels the running calls, the last of which frees the object. It waits for that, except in a
   * callback: those calls may be its own, or be waiting for its own.
   */
  void close() {
    boolean interrupted = false;
    synchronized (resource) {
      if (resource.closed) {
        return;
      }
      resource.closed = true;
      resource.running.forEach(Call::cancel);
      if (resource.running.isEmpty()) {
        entry.free();
      }
      while (!resource.freed && !Call.isRunningOnThisThread()) {
        try {
          resource.wait();
        } catch (InterruptedException e) {
          interrupted = true;
        }
      }
    }
    if (interrupted) {
      Thread.currentThread().interrupt();
    }
  }
}
