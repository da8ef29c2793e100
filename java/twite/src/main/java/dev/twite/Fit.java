package dev.twite;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Java's part in one fit, which native code calls after each batch to ask whether to stop. */
final class Fit implements BooleanSupplier {
  final double[] numbers = new double[FitProgress.NUMBERS];
  final List<Epoch> history = new ArrayList<>();

  private final AtomicBoolean stopped = new AtomicBoolean();
  private final Call call;
  private final @Nullable Supplier<Evaluation> validation;
  private final @Nullable Consumer<? super FitProgress> callback;

  Fit(
      Call call,
      @Nullable Supplier<Evaluation> validation,
      @Nullable Consumer<? super FitProgress> callback) {
    this.call = call;
    this.validation = validation;
    this.callback = callback;
  }

  @Override
  public boolean getAsBoolean() {
    boolean endsEpoch = FitProgress.endsEpoch(numbers);
    if (!endsEpoch && callback == null) {
      return false;
    }
    FitProgress now = new FitProgress(numbers, endsEpoch ? validate() : null, stopped);
    if (endsEpoch) {
      history.add(new Epoch(now));
    }
    if (callback != null) {
      callback.accept(now);
      call.resume();
    }
    return stopped.get();
  }

  private @Nullable Evaluation validate() {
    try {
      return validation == null ? null : validation.get();
    } catch (TwiteException e) {
      TwiteException.Code code = e.getCode();
      if (code == TwiteException.Code.INVALID_INPUT || code == TwiteException.Code.NOT_FINITE) {
        throw new TwiteException(code, "the validation data: " + e.getMessage());
      }
      throw e;
    }
  }
}
