package dev.twite;

import java.nio.channels.AsynchronousCloseException;
import java.nio.channels.spi.AbstractInterruptibleChannel;

/**
 * Cancels a call when its thread is interrupted. Closing an interruptible channel is the only way
 * in which the platform tells of an interrupt, and it needs no thread that polls.
 */
final class InterruptHook extends AbstractInterruptibleChannel {
  private final Call call;

  InterruptHook(Call call) {
    this.call = call;
  }

  /** Fires at once if the thread is interrupted already. A thread has one hook at a time. */
  void arm() {
    begin();
  }

  /** Returns whether the hook can be used again, which it cannot once it has fired. */
  boolean disarm() {
    try {
      end(true);
      return isOpen();
    } catch (AsynchronousCloseException fired) {
      return false;
    }
  }

  @Override
  protected void implCloseChannel() {
    call.interrupt(this);
  }
}
