package dev.twite;

import java.util.Locale;
import org.jspecify.annotations.Nullable;

/** One finished pass through the examples, in the history that a fit returns. Immutable. */
public final class Epoch {
  private final FitProgress end;

  Epoch(FitProgress end) {
    this.end = end;
  }

  /** Returns its number, which counts from 1 over the trainer's life. */
  public long getNumber() {
    return end.getEpoch();
  }

  /** Returns the mean loss over its batches. */
  public double getLoss() {
    return end.getMeanLoss();
  }

  /** Returns the learning rate at its end. */
  public double getLearningRate() {
    return end.getLearningRate();
  }

  /** Returns the result on the examples of {@link FitOptions#validation}, if there are any. */
  public @Nullable Evaluation getValidation() {
    return end.getValidation();
  }

  @Override
  public String toString() {
    String text = String.format(Locale.ROOT, "epoch %d: loss %.4g", getNumber(), getLoss());
    return getValidation() == null ? text : text + "; validation " + getValidation();
  }
}
