package dev.twite;

/** The least precision that the caller accepts. {@link Model#getPlacement} tells what was used. */
public enum Precision {
  /** 32-bit floats. The default. */
  F32(0),
  /** IEEE 754 half precision. */
  F16(1),
  /** The range of a float, with 8 bits of precision. */
  BF16(2);

  /** The twite_precision. */
  final int code;

  Precision(int code) {
    this.code = code;
  }
}
