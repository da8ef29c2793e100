package dev.twite;

import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/**
 * A model's files in memory outside the Java heap. The model reads from it, and so does all that is
 * made from the model, so each of their handles holds a count. Its maker holds the first.
 */
final class ModelBytes {
  private static final int CHUNK_BYTES = 64 << 10;

  private final AtomicInteger holders = new AtomicInteger(1);
  private @Nullable ByteBuffer lent;
  private long address;
  private long size;
  private long capacity;

  long address() {
    return address;
  }

  long size() {
    return size;
  }

  /** Uses a direct buffer in place. */
  void borrow(ByteBuffer buffer) {
    ByteBuffer remaining = buffer.slice();
    Elements.requireMemory(remaining);
    lent = remaining;
    size = remaining.remaining();
    address = size == 0 ? 0 : addressOf(remaining, 0);
  }

  void copy(ByteBuffer buffer, Call call) {
    ByteBuffer remaining = buffer.slice();
    reserve(size + remaining.remaining());
    byte[] chunk = new byte[CHUNK_BYTES];
    while (remaining.hasRemaining()) {
      int length = Math.min(chunk.length, remaining.remaining());
      remaining.get(chunk, 0, length);
      append(chunk, length, call);
    }
  }

  void copy(InputStream stream, Call call) throws IOException {
    byte[] chunk = new byte[CHUNK_BYTES];
    for (int length = stream.read(chunk); length >= 0; length = stream.read(chunk)) {
      if (length > chunk.length) {
        throw new IOException("the stream claims to have read more bytes than were asked for");
      }
      call.resume();
      append(chunk, length, call);
    }
    call.resume();
    if (size != 0) {
      address = resize(address, size);
      capacity = size;
    }
  }

  void retain() {
    holders.incrementAndGet();
  }

  void release() {
    if (holders.decrementAndGet() == 0) {
      if (lent == null) {
        free(address);
      }
      lent = null;
    }
  }

  private void append(byte[] chunk, int length, Call call) {
    call.poll();
    if (size + length > capacity) {
      requireRoom(size + length);
      address = resize(address, size + size / 4 + length);
      capacity = size + size / 4 + length;
    }
    if (length > 0) {
      write(address, size, chunk, length);
      size += length;
    }
  }

  private void reserve(long bytes) {
    if (bytes != 0) {
      requireRoom(bytes);
      address = resize(address, bytes);
      capacity = bytes;
    }
  }

  private static void requireRoom(long bytes) {
    long limit = Twite.getLimit(Limit.MEMORY);
    if (bytes > limit) {
      throw new TwiteException(
          TwiteException.Code.OUT_OF_MEMORY,
          "the model is larger than the memory limit of "
              + limit
              + " bytes; raise Limit.MEMORY with Twite.setLimit");
    }
  }

  private static native long resize(long address, long bytes);

  private static native void free(long address);

  private static native void write(long address, long offset, byte[] bytes, int length);

  private static native long addressOf(ByteBuffer buffer, int offset);
}
