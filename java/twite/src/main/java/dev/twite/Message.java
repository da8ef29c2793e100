package dev.twite;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Reads a description in the order in which jni/message.h wrote it. */
final class Message {
  private final ByteBuffer bytes;
  private int position;

  Message(byte[] bytes) {
    this.bytes = ByteBuffer.wrap(bytes).order(ByteOrder.nativeOrder());
  }

  long nextLong() {
    position += Long.BYTES;
    return bytes.getLong(position - Long.BYTES);
  }

  int nextInt() {
    return Shapes.toInt(nextLong());
  }

  boolean nextBoolean() {
    return nextLong() != 0;
  }

  double nextDouble() {
    return Double.longBitsToDouble(nextLong());
  }

  String nextString() {
    return Objects.requireNonNull(nextStringOrNull());
  }

  List<String> nextStrings() {
    List<String> texts = new ArrayList<>();
    for (int count = nextInt(); count > 0; count--) {
      texts.add(nextString());
    }
    return Collections.unmodifiableList(texts);
  }

  @Nullable String nextStringOrNull() {
    int length = nextInt();
    if (length < 0) {
      return null;
    }
    position += length;
    return new String(bytes.array(), position - length, length, StandardCharsets.UTF_8);
  }
}
