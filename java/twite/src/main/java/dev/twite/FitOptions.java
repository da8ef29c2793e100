package dev.twite;

import java.util.Objects;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * How a {@link Trainer} goes through the examples: {@code new FitOptions().epochs(10)}. Each method
 * returns this object, and values are checked by the fit. Many threads may fit with it, as long as
 * none changes it.
 */
public final class FitOptions {
  static final int DEFAULT_BATCH_SIZE = 32;

  int epochs = 1;
  int batchSize = DEFAULT_BATCH_SIZE;
  boolean shuffle = true;
  @Nullable Inputs validationInputs;
  @Nullable Tensor validationTargets;
  @Nullable Consumer<? super FitProgress> callback;
  @Nullable CancellationToken token;

  /** Makes options for one epoch, shuffled, in batches of 32. */
  public FitOptions() {}

  /** Sets how often it goes through the examples. */
  public FitOptions epochs(int count) {
    epochs = count;
    return this;
  }

  /** Sets the examples in a step. An epoch's last batch may be smaller. */
  public FitOptions batchSize(int size) {
    batchSize = size;
    return this;
  }

  /** Sets whether each epoch has a new order. */
  public FitOptions shuffle(boolean on) {
    shuffle = on;
    return this;
  }

  /** Sets examples to evaluate after each epoch, for a model that has one input. */
  public FitOptions validation(Tensor input, @Nullable Tensor targets) {
    return validation(Inputs.of(input), targets);
  }

  /** Sets examples to evaluate after each epoch. They are read when a fit begins. */
  public FitOptions validation(Inputs inputs, @Nullable Tensor targets) {
    validationInputs = Objects.requireNonNull(inputs, "inputs");
    validationTargets = targets;
    return this;
  }

  /**
   * Sets what is called after each batch, on the thread of the fit, or nothing. It may evaluate,
   * take a snapshot, save, set the learning rate, {@link FitProgress#stop} the fit, and close the
   * trainer. What it throws comes out of the fit unchanged.
   */
  public FitOptions onProgress(@Nullable Consumer<? super FitProgress> listener) {
    callback = listener;
    return this;
  }

  /** Sets the token that stops a fit, or none. */
  public FitOptions cancellation(@Nullable CancellationToken stop) {
    token = stop;
    return this;
  }
}
