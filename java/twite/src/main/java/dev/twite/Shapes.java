package dev.twite;

import java.util.Arrays;
import java.util.Objects;

/** Checks on the shapes that callers give. */
final class Shapes {
  private Shapes() {}

  static int toInt(long size) {
    if (size != (int) size) {
      throw new TwiteException(
          TwiteException.Code.LIMIT_EXCEEDED, "a size of " + size + " is too large for Java");
    }
    return (int) size;
  }

  /** The number of elements. */
  static int count(int[] shape) {
    long count = 1;
    for (int size : shape) {
      if (size < 0) {
        throw TwiteException.invalidArgument(
            "the shape "
                + Arrays.toString(shape)
                + " has a negative size"
                + (size == -1 ? "; give each size, also where a model's shape has -1" : ""));
      }
      count = Math.min(count * size, 1L << 31);
    }
    if (count > Integer.MAX_VALUE) {
      throw new TwiteException(
          TwiteException.Code.LIMIT_EXCEEDED,
          "the shape " + Arrays.toString(shape) + " has more elements than a Java array can hold");
    }
    return (int) count;
  }

  /** A copy of the shape, which must have this many elements. No sizes mean one axis. */
  static int[] of(int elements, int[] shape) {
    int[] sizes = Objects.requireNonNull(shape, "shape").clone();
    if (sizes.length == 0) {
      return new int[] {elements};
    }
    if (count(sizes) != elements) {
      throw TwiteException.invalidArgument(
          "the shape "
              + Arrays.toString(sizes)
              + " has "
              + count(sizes)
              + " elements, but got "
              + elements
              + (elements == 0 ? "; flip or rewind a buffer after filling it" : ""));
    }
    return sizes;
  }
}
