package dev.twite;

import java.util.Locale;
import org.jspecify.annotations.Nullable;

/** The type of a tensor's elements. */
public enum DataType {
  /** A {@code float}. */
  FLOAT32(1, 32),
  /** IEEE 754 half precision. */
  FLOAT16(2, 16),
  /** The upper half of a {@code float}. */
  BFLOAT16(3, 16),
  /** A {@code double}. */
  FLOAT64(4, 64),
  /** A {@code byte}. */
  INT8(5, 8),
  /** A byte from 0 to 255. */
  UINT8(6, 8),
  /** A {@code short}. */
  INT16(7, 16),
  /** 16 bits without a sign. */
  UINT16(8, 16),
  /** An {@code int}. */
  INT32(9, 32),
  /** 32 bits without a sign. */
  UINT32(10, 32),
  /** A {@code long}. */
  INT64(11, 64),
  /** 64 bits without a sign. */
  UINT64(12, 64),
  /** One byte, where 0 is false. */
  BOOL(13, 8),
  /** From -8 to 7, two to a byte, the low half first. */
  INT4(14, 4),
  /** From 0 to 15, two to a byte, the low half first. */
  UINT4(15, 4);

  /** The twite_dtype. */
  final int code;

  private final int bits;

  DataType(int code, int bits) {
    this.code = code;
    this.bits = bits;
  }

  /** The type for a twite_dtype, or null for "unknown". */
  static @Nullable DataType of(int code) {
    for (DataType type : values()) {
      if (type.code == code) {
        return type;
      }
    }
    return null;
  }

  /** Returns the number of bits in one element. */
  public int getBits() {
    return bits;
  }

  boolean isFloat() {
    return this == FLOAT32 || this == FLOAT16 || this == BFLOAT16 || this == FLOAT64;
  }

  boolean isSigned() {
    return this == INT4 || this == INT8 || this == INT16 || this == INT32 || this == INT64;
  }

  long bytesFor(long elements) {
    return (elements * bits + 7) / 8;
  }

  /** Returns the name that NumPy and Twite's messages use, such as "float32". */
  @Override
  public String toString() {
    return name().toLowerCase(Locale.ROOT);
  }
}
