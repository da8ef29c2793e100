package dev.twite;

import java.util.Collections;
import java.util.Map;

/** What {@link Trainer#gradients} found for one batch. Many threads may read it. */
public final class Gradients {
  private final double loss;
  private final Map<String, Tensor> tensors;

  Gradients(double loss, Map<String, Tensor> tensors) {
    this.loss = loss;
    this.tensors = Collections.unmodifiableMap(tensors);
  }

  /** Returns the batch's loss. */
  public double getLoss() {
    return loss;
  }

  /** Returns each trainable weight's gradient, by its name and in its shape in the file. */
  public Map<String, Tensor> getTensors() {
    return tensors;
  }

  @Override
  public String toString() {
    return "loss " + loss + ", gradients " + tensors;
  }
}
