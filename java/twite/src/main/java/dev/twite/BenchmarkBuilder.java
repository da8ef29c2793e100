package dev.twite;

import java.io.IOException;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * The options of a {@link Benchmark}, from {@link Benchmark#builder}. By default it warms up for a
 * quarter of a second, and then runs for at least a second, until it is stable or 10 seconds have
 * passed.
 *
 * <p>Each method returns this object, and values are checked by {@link #run()}. Many threads may
 * run it, as long as none changes it, but they then slow each other.
 */
public final class BenchmarkBuilder {
  final Benchmark.Loader loader;
  final boolean loads; // Or else the loader only hands over the caller's model.
  final Map<String, Setting> settings = new LinkedHashMap<>();
  Inputs inputs = new Inputs();
  @Nullable Tensor targets;
  Benchmark.@Nullable TrainerFactory trainers;
  Benchmark.@Nullable Callback callback;

  BenchmarkBuilder(Benchmark.Loader loader, boolean loads) {
    this.loader = Objects.requireNonNull(loader, "loader");
    this.loads = loads;
  }

  /** Sets some or all of the inputs. The others get seeded values. */
  public BenchmarkBuilder inputs(Inputs given) {
    inputs = Objects.requireNonNull(given, "inputs");
    return this;
  }

  /**
   * Sets the shape of an input that gets seeded values. "" stands for the model's first input. The
   * free sizes of the others follow it.
   */
  public BenchmarkBuilder shape(String input, int... sizes) {
    settings.put("shape " + input, Setting.ofSizes("shape", input, sizes));
    return this;
  }

  /** Sets the seed of those values. The default is 0. */
  public BenchmarkBuilder seed(long value) {
    return set(Setting.of("seed", value));
  }

  /** Sets the untimed runs after the first. */
  public BenchmarkBuilder warmup(int runs) {
    return set(Setting.of("warmup", runs));
  }

  /** Sets the most to wait for a stable figure, warm-up included. One run is timed in any case. */
  public BenchmarkBuilder maxTime(long time, TimeUnit unit) {
    return set(Setting.of("max time", unit.toNanos(time) / 1e9));
  }

  /** Times just so many runs, stable or not. With a duration too, whichever ends first. */
  public BenchmarkBuilder runs(int count) {
    return set(Setting.of("runs", count));
  }

  /** Times for just so long. Over some minutes, {@link Benchmark#getWindows} shows throttling. */
  public BenchmarkBuilder duration(long time, TimeUnit unit) {
    return set(Setting.of("duration", unit.toNanos(time) / 1e9));
  }

  /** Sets whether some more runs time each step, for {@link Benchmark#getProfile}. */
  public BenchmarkBuilder profile(boolean on) {
    return set(Setting.ofFlag("profile", on));
  }

  /**
   * Times training steps on one batch, with seeded targets: {@code training(model ->
   * Trainer.builder(model).build())}. The trainer is closed afterwards.
   */
  public BenchmarkBuilder training(Benchmark.TrainerFactory factory) {
    return training(factory, null);
  }

  /** Times training steps towards these targets, or seeded ones for null. */
  public BenchmarkBuilder training(Benchmark.TrainerFactory factory, @Nullable Tensor wanted) {
    trainers = Objects.requireNonNull(factory, "factory");
    targets = wanted;
    return this;
  }

  /** Sets what hears of each window as it ends, or nothing. */
  public BenchmarkBuilder callback(Benchmark.@Nullable Callback listener) {
    callback = listener;
    return this;
  }

  /**
   * Loads the model, measures it and closes it. That takes seconds, so keep it off the main thread.
   *
   * @throws IOException from the loader
   * @throws TwiteException if an option is wrong, or the model does not load or run
   */
  public Benchmark run() throws IOException {
    return run(null);
  }

  /** Measures, unless a token stops it. The load has the token of its own options. */
  public Benchmark run(@Nullable CancellationToken token) throws IOException {
    return Benchmark.take(this, token);
  }

  private BenchmarkBuilder set(Setting setting) {
    settings.put(setting.name, setting);
    return this;
  }
}
