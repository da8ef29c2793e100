package dev.twite;

import java.util.Arrays;

/**
 * How integers stand for real numbers: {@code real = (integer - zeroPoint) * scale}. It is
 * immutable.
 */
public final class Quantization {
  private final int axis;
  private final float[] scales;
  private final int[] zeroPoints;

  Quantization(Message message) {
    axis = message.nextInt();
    scales = new float[message.nextInt()];
    zeroPoints = new int[scales.length];
    for (int i = 0; i < scales.length; i++) {
      scales[i] = (float) message.nextDouble();
      zeroPoints[i] = (int) message.nextLong();
    }
  }

  /** Returns whether each index along an axis has a scale and a zero point of its own. */
  public boolean isPerAxis() {
    return scales.length > 1;
  }

  /** Returns that axis. */
  public int getAxis() {
    return axis;
  }

  /** Returns the scale, unless it is {@link #isPerAxis per axis}. */
  public float getScale() {
    return scales[only()];
  }

  /** Returns the zero point, unless it is {@link #isPerAxis per axis}. */
  public int getZeroPoint() {
    return zeroPoints[only()];
  }

  /** Returns a copy of the one scale, or of those along the axis. */
  public float[] getScales() {
    return scales.clone();
  }

  /** Returns a copy of the one zero point, or of those along the axis. */
  public int[] getZeroPoints() {
    return zeroPoints.clone();
  }

  /** Returns a line such as "scale 0.5, zero point 128". */
  @Override
  public String toString() {
    return isPerAxis()
        ? "scales "
            + Arrays.toString(scales)
            + ", zero points "
            + Arrays.toString(zeroPoints)
            + " along axis "
            + axis
        : "scale " + scales[0] + ", zero point " + zeroPoints[0];
  }

  /** What the element at a row-major index of that shape stands for. */
  float real(double integer, int index, int[] shape) {
    int entry = 0;
    if (isPerAxis()) {
      entry = index;
      for (int inner = axis + 1; inner < shape.length; inner++) {
        entry /= shape[inner];
      }
      entry %= scales.length;
    }
    return (float) (integer - zeroPoints[entry]) * scales[entry];
  }

  private int only() {
    if (isPerAxis()) {
      throw TwiteException.invalidArgument(
          "each index along axis " + axis + " has its own; use getScales() and getZeroPoints()");
    }
    return 0;
  }
}
