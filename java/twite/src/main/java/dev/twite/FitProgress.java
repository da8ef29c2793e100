package dev.twite;

import java.util.Locale;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/**
 * How far a fit has come, after one of its batches. Its numbers never change, so a callback may
 * hand it to another thread, such as that of the user interface.
 */
public final class FitProgress {
  /** The numbers that java/jni/trainer.cpp reports, in the order of the fields below. */
  static final int NUMBERS = 7;

  private final long epoch;
  private final long batch;
  private final long batches;
  private final long steps;
  private final double loss;
  private final double meanLoss;
  private final double learningRate;
  private final @Nullable Evaluation validation;
  private final AtomicBoolean stopped;

  FitProgress(double[] numbers, @Nullable Evaluation validation, AtomicBoolean stopped) {
    epoch = (long) numbers[0];
    batch = (long) numbers[1];
    batches = (long) numbers[2];
    steps = (long) numbers[3];
    loss = numbers[4];
    meanLoss = numbers[5];
    learningRate = numbers[6];
    this.validation = validation;
    this.stopped = stopped;
  }

  static boolean endsEpoch(double[] numbers) {
    return numbers[1] == numbers[2];
  }

  /** Returns the epoch, which counts from 1 over the trainer's life. */
  public long getEpoch() {
    return epoch;
  }

  /** Returns how many of this epoch's batches are done. */
  public long getBatch() {
    return batch;
  }

  /** Returns how many batches this epoch has. */
  public long getBatchCount() {
    return batches;
  }

  /** Returns whether this was the epoch's last batch. */
  public boolean isEndOfEpoch() {
    return batch == batches;
  }

  /** Returns the steps over the trainer's life. */
  public long getSteps() {
    return steps;
  }

  /** Returns the latest batch's loss. */
  public double getLoss() {
    return loss;
  }

  /** Returns the mean loss over this epoch so far. */
  public double getMeanLoss() {
    return meanLoss;
  }

  /** Returns the rate of the next update. */
  public double getLearningRate() {
    return learningRate;
  }

  /** Returns at the end of an epoch, the result on any {@link FitOptions#validation} examples. */
  public @Nullable Evaluation getValidation() {
    return validation;
  }

  /**
   * Makes the fit return normally, once the callback has returned. From another thread, it ends
   * after the batch that is running. The next fit goes on from there.
   */
  public void stop() {
    stopped.set(true);
  }

  @Override
  public String toString() {
    String text =
        String.format(
            Locale.ROOT, "epoch %d, batch %d of %d: loss %.4g", epoch, batch, batches, meanLoss);
    return validation == null ? text : text + "; validation " + validation;
  }
}
