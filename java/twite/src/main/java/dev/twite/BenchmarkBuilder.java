package dev.twite;

import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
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
  private final Benchmark.Loader loader;
  private final boolean loads; // Or else the loader only hands over the caller's model.
  private final Map<String, Setting> settings = new LinkedHashMap<>();
  private Inputs inputs = new Inputs();
  private @Nullable Tensor targets;
  private Benchmark.@Nullable TrainerFactory trainers;
  private @Nullable Consumer<? super Benchmark.Window> callback;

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

  /**
   * Sets what hears of each window as it ends, on the thread that runs, or nothing. It may {@link
   * Benchmark.Window#stop} the runs. What it throws comes out of the benchmark unchanged.
   */
  public BenchmarkBuilder onProgress(@Nullable Consumer<? super Benchmark.Window> listener) {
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
    Model model = null;
    Trainer trainer = null;
    long benchmark = 0;
    try (Call call = Call.begin(token)) {
      benchmark = create(Setting.flatten(settings.values()), call.token());
      model = Objects.requireNonNull(loader.load(), "the loader's model");
      if (trainers != null) {
        trainer = Objects.requireNonNull(trainers.create(model), "the factory's trainer");
      }
      if (loads) {
        endLoad(benchmark);
      }
      call.resume();
      return timeRuns(call, benchmark, model, trainer);
    } finally {
      if (benchmark != 0) {
        destroy(benchmark);
      }
      if (trainer != null) {
        trainer.close();
      }
      if (model != null && loads) {
        model.close();
      }
    }
  }

  private Benchmark timeRuns(Call call, long benchmark, Model model, @Nullable Trainer trainer) {
    Consumer<? super Benchmark.Window> listener = callback;
    List<Benchmark.Window> windows = new ArrayList<>();
    double[] numbers = new double[Benchmark.Window.NUMBERS];
    AtomicBoolean stopped = new AtomicBoolean();
    BooleanSupplier stops =
        () -> {
          Benchmark.Window window = new Benchmark.Window(numbers, stopped);
          windows.add(window);
          if (listener != null) {
            listener.accept(window);
            call.resume();
          }
          return stopped.get();
        };
    byte[] result =
        measure(
            benchmark,
            call.hold(model.handle),
            trainer == null ? 0 : call.hold(trainer.handle),
            call.inputs().set(inputs, model.getInputs()),
            targets == null ? 0 : call.targets().set(targets, Collections.emptyList()),
            numbers,
            stops);
    return new Benchmark(new Message(result), windows);
  }

  private BenchmarkBuilder set(Setting setting) {
    settings.put(setting.name, setting);
    return this;
  }

  private static native long create(Object[] settings, long token);

  private static native void destroy(long benchmark);

  private static native void endLoad(long benchmark);

  private static native byte[] measure(
      long benchmark,
      long model,
      long trainer,
      long inputs,
      long targets,
      double[] numbers,
      BooleanSupplier stops);
}
