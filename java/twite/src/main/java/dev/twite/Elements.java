package dev.twite;

import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.DoubleBuffer;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.nio.LongBuffer;
import java.nio.ShortBuffer;

/**
 * Single elements of every type. A tensor keeps them in a buffer of words of their width, where a
 * word is a byte for the 4-bit types. No position moves, so threads may read at once.
 */
final class Elements {
  private Elements() {}

  static int wordBytes(DataType type) {
    return Math.max(1, type.getBits() / 8);
  }

  static Buffer allocate(DataType type, int count) {
    switch (type.getBits()) {
      case 64:
        return type.isFloat() ? DoubleBuffer.allocate(count) : LongBuffer.allocate(count);
      case 32:
        return type.isFloat() ? FloatBuffer.allocate(count) : IntBuffer.allocate(count);
      case 16:
        return ShortBuffer.allocate(count);
      default:
        return ByteBuffer.allocate((int) type.bytesFor(count));
    }
  }

  static Buffer view(DataType type, ByteBuffer bytes) {
    switch (type.getBits()) {
      case 64:
        return type.isFloat() ? bytes.asDoubleBuffer() : bytes.asLongBuffer();
      case 32:
        return type.isFloat() ? bytes.asFloatBuffer() : bytes.asIntBuffer();
      case 16:
        return bytes.asShortBuffer();
      default:
        return bytes;
    }
  }

  /**
   * Throws if a direct buffer's memory is gone, as with that of a closed camera image or arena. JNI
   * would still give its address, and only a read from Java is checked.
   */
  static void requireMemory(Buffer words) {
    if (words.isDirect() && words.limit() > 0) {
      word(words, 0);
    }
  }

  /** A word's bits, with the sign extended. */
  static long word(Buffer words, int index) {
    if (words instanceof FloatBuffer) {
      return Float.floatToRawIntBits(((FloatBuffer) words).get(index));
    } else if (words instanceof IntBuffer) {
      return ((IntBuffer) words).get(index);
    } else if (words instanceof LongBuffer) {
      return ((LongBuffer) words).get(index);
    } else if (words instanceof ByteBuffer) {
      return ((ByteBuffer) words).get(index);
    } else if (words instanceof ShortBuffer) {
      return ((ShortBuffer) words).get(index);
    }
    return Double.doubleToRawLongBits(((DoubleBuffer) words).get(index));
  }

  static void setWord(Buffer words, int index, long bits) {
    if (words instanceof FloatBuffer) {
      ((FloatBuffer) words).put(index, Float.intBitsToFloat((int) bits));
    } else if (words instanceof IntBuffer) {
      ((IntBuffer) words).put(index, (int) bits);
    } else if (words instanceof LongBuffer) {
      ((LongBuffer) words).put(index, bits);
    } else if (words instanceof ByteBuffer) {
      ((ByteBuffer) words).put(index, (byte) bits);
    } else if (words instanceof ShortBuffer) {
      ((ShortBuffer) words).put(index, (short) bits);
    } else {
      ((DoubleBuffer) words).put(index, Double.longBitsToDouble(bits));
    }
  }

  /** An element of a type that is no float. A uint64 past 2^63 comes out negative. */
  static long integer(DataType type, Buffer words, int index) {
    int unused = 64 - type.getBits();
    long bits = unused == 60 ? word(words, index / 2) >> (index % 2 * 4) : word(words, index);
    if (type == DataType.BOOL) {
      return bits == 0 ? 0 : 1;
    }
    return type.isSigned() ? bits << unused >> unused : bits << unused >>> unused;
  }

  static boolean holds(DataType type, long value) {
    int unused = type == DataType.BOOL ? 63 : 64 - type.getBits();
    return type.isSigned()
        ? value << unused >> unused == value
        : value >= 0 && value << unused >>> unused == value;
  }

  static void setInteger(DataType type, Buffer words, int index, long value) {
    if (type.getBits() == 4) {
      int shift = index % 2 * 4;
      setWord(words, index / 2, word(words, index / 2) & (0xF0 >> shift) | (value & 15) << shift);
    } else {
      setWord(words, index, value);
    }
  }

  /** An element of any type. */
  static double number(DataType type, Buffer words, int index) {
    switch (type) {
      case FLOAT32:
        return ((FloatBuffer) words).get(index);
      case FLOAT64:
        return ((DoubleBuffer) words).get(index);
      case BFLOAT16:
        return widen(word(words, index), 7);
      case FLOAT16:
        return widen(word(words, index), 10);
      default:
        long value = integer(type, words, index);
        return type == DataType.UINT64 && value < 0 ? (value >>> 1 | value & 1) * 2.0 : value;
    }
  }

  /** For a float type. It rounds to the nearest, and ties to even. */
  static void setNumber(DataType type, Buffer words, int index, double value) {
    if (type == DataType.FLOAT32) {
      ((FloatBuffer) words).put(index, (float) value);
    } else if (type == DataType.FLOAT64) {
      ((DoubleBuffer) words).put(index, value);
    } else {
      setWord(words, index, narrow(value, type == DataType.FLOAT16 ? 10 : 7));
    }
  }

  // These two are for a 16-bit float with this many bits of fraction.

  private static double widen(long bits, int fractionBits) {
    int top = 0x7FFF >> fractionBits;
    int exponent = (int) (bits & 0x7FFF) >> fractionBits;
    int fraction = (int) bits & ((1 << fractionBits) - 1);
    double size;
    if (exponent == top) {
      size = fraction == 0 ? Double.POSITIVE_INFINITY : Double.NaN;
    } else {
      double whole = exponent == 0 ? fraction : fraction + (1 << fractionBits);
      size = Math.scalb(whole, Math.max(exponent, 1) - top / 2 - fractionBits);
    }
    return (bits & 0x8000) == 0 ? size : -size;
  }

  private static long narrow(double value, int fractionBits) {
    int top = 0x7FFF >> fractionBits;
    long infinity = (long) top << fractionBits;
    if (Double.isNaN(value)) {
      return infinity | 1L << (fractionBits - 1);
    }
    long sign = Double.doubleToRawLongBits(value) < 0 ? 0x8000 : 0;
    int exponent = Math.max(Math.getExponent(value) + top / 2, 1);
    if (exponent >= top) {
      return sign | infinity;
    }
    // The leading 1, and a carry out of the fraction, each add one to the exponent.
    long whole = (long) Math.rint(Math.scalb(Math.abs(value), top / 2 + fractionBits - exponent));
    return sign | (((long) (exponent - 1) << fractionBits) + whole);
  }
}
