package dev.twite;

import java.util.Arrays;

/**
 * What an input expects of raw values, such as pixels from 0 to 255: {@code (raw - mean) /
 * deviation}. A run does not apply it; an {@link ImageConverter} does. It is immutable.
 */
public final class Normalization {
  private final double[] means;
  private final double[] deviations;

  Normalization(Message message) {
    means = new double[message.nextInt()];
    deviations = new double[means.length];
    for (int i = 0; i < means.length; i++) {
      means[i] = message.nextDouble();
      deviations[i] = message.nextDouble();
    }
  }

  /** Returns a copy of the one mean, or of those of the channels. */
  public double[] getMeans() {
    return means.clone();
  }

  /** Returns a copy of the one deviation, or of those of the channels. */
  public double[] getDeviations() {
    return deviations.clone();
  }

  /** Returns a line such as "mean [127.5], deviation [127.5]". */
  @Override
  public String toString() {
    return "mean " + Arrays.toString(means) + ", deviation " + Arrays.toString(deviations);
  }
}
