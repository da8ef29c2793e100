package dev.twite;

/** How a {@link Quantizer} takes the range of an activation from the calibration data. */
public enum RangeMethod {
  /** The least squared error, which may clip rare extremes. The default. */
  MSE(0),
  /** All that was seen. */
  MINMAX(1);

  /** The twite_range_method. */
  final int code;

  RangeMethod(int code) {
    this.code = code;
  }
}
