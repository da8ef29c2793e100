package dev.twite;

import java.util.Locale;

/** How a model does on a set of examples. Immutable. */
public final class Evaluation {
  private final double loss;
  private final double accuracy;

  Evaluation(double loss, double accuracy) {
    this.loss = loss;
    this.accuracy = accuracy;
  }

  /** Returns the mean loss. */
  public double getLoss() {
    return loss;
  }

  /** Returns the share of right answers, or NaN unless the loss is a cross-entropy. */
  public double getAccuracy() {
    return accuracy;
  }

  @Override
  public String toString() {
    String text = String.format(Locale.ROOT, "loss %.4g", loss);
    return Double.isNaN(accuracy)
        ? text
        : String.format(Locale.ROOT, "%s, accuracy %.1f%%", text, 100 * accuracy);
  }
}
