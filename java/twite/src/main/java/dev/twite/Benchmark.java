package dev.twite;

import java.io.File;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.OptionalDouble;
import java.util.OptionalLong;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/**
 * How fast a model is on this device: the measurement of {@code twite bench}. The runs are timed in
 * native code, so they leave out the copying of Java's tensors.
 *
 * <pre>{@code
 * Benchmark result = Benchmark.builder(() -> Assets.load(context, "net.onnx")).run();
 * double seconds = result.getMedianSeconds();
 * }</pre>
 *
 * <p>It is immutable, and {@link #toString} gives a summary.
 */
public final class Benchmark {
  /** Loads a model, in any way and with any options. */
  public interface Loader {
    /** Returns a new model, which the benchmark closes. */
    Model load() throws IOException;
  }

  /** Makes the trainer whose steps are timed. */
  public interface TrainerFactory {
    /** Returns a new trainer of this model, which the benchmark closes. */
    Trainer create(Model model);
  }

  /**
   * A stretch of the runs: half a second, or a thirtieth of a longer duration. Its numbers never
   * change, so a callback may hand it to another thread.
   */
  public static final class Window {
    /** The numbers that java/jni/benchmark.cpp reports, in the order of the getters below. */
    static final int NUMBERS = 5;

    private final double[] numbers;
    private final AtomicBoolean stopped;

    Window(double[] numbers, AtomicBoolean stopped) {
      this.numbers = numbers.clone();
      this.stopped = stopped;
    }

    /** Returns when it began, from the first timed run. */
    public double getStartSeconds() {
      return numbers[0];
    }

    /** Returns how many runs it has. */
    public long getRuns() {
      return (long) numbers[1];
    }

    /** Returns their median. */
    public double getMedianSeconds() {
      return numbers[2];
    }

    /** Returns the clock of the core that was fastest at its end, if the system tells. */
    public OptionalDouble getClockMhz() {
      return ifKnown(numbers[3]);
    }

    /** Returns the degrees Celsius of the processor's hottest sensor, if the system tells. */
    public OptionalDouble getTemperature() {
      return ifKnown(numbers[4]);
    }

    /**
     * Makes the benchmark return what it has, once the callback has returned. From another thread,
     * it ends after the window that is running.
     */
    public void stop() {
      stopped.set(true);
    }
  }

  /** A sensor's readings, before the timed runs and after each window. It is immutable. */
  public static final class Readings {
    private final double first;
    private final double last;
    private final double min;
    private final double max;

    Readings(Message message) {
      first = message.nextDouble();
      last = message.nextDouble();
      min = message.nextDouble();
      max = message.nextDouble();
    }

    /** Returns the first reading. */
    public double getFirst() {
      return first;
    }

    /** Returns the last reading. */
    public double getLast() {
      return last;
    }

    /** Returns the lowest reading. */
    public double getMin() {
      return min;
    }

    /** Returns the highest reading. */
    public double getMax() {
      return max;
    }
  }

  private final double load;
  private final double firstRun;
  private final double min;
  private final double median;
  private final double mean;
  private final double p90;
  private final double p99;
  private final double max;
  private final double uncertainty;
  private final double slowdown;
  private final double clockLimit;
  private final boolean stable;
  private final long runs;
  private final long warmupRuns;
  private final long peakMemory;
  private final int threads;
  private final double[] samples;
  private final List<Window> windows;
  private final @Nullable Readings clock;
  private final @Nullable Readings temperature;
  private final List<String> inputs;
  private final Report placement;
  private final @Nullable Report profile;

  Benchmark(Message message, List<Window> windows) {
    this.windows = windows;
    load = message.nextDouble();
    firstRun = message.nextDouble();
    min = message.nextDouble();
    median = message.nextDouble();
    mean = message.nextDouble();
    p90 = message.nextDouble();
    p99 = message.nextDouble();
    max = message.nextDouble();
    uncertainty = message.nextDouble();
    slowdown = message.nextDouble();
    clockLimit = message.nextDouble();
    stable = message.nextBoolean();
    runs = message.nextLong();
    warmupRuns = message.nextLong();
    peakMemory = message.nextLong();
    threads = message.nextInt();
    samples = new double[message.nextInt()];
    Arrays.setAll(samples, i -> message.nextDouble());
    clock = message.nextBoolean() ? new Readings(message) : null;
    temperature = message.nextBoolean() ? new Readings(message) : null;
    inputs = readInputs(message);
    placement = Report.read(message.nextLong());
    long profiled = message.nextLong();
    profile = profiled == 0 ? null : Report.read(profiled);
  }

  static List<String> readInputs(Message message) {
    List<String> lines = new ArrayList<>();
    for (int left = message.nextInt(); left > 0; left--) {
      String start = message.nextString() + ": " + message.nextString();
      long[] shape = new long[message.nextInt()];
      Arrays.setAll(shape, i -> message.nextLong());
      lines.add(start + " " + Arrays.toString(shape) + ", " + message.nextString());
    }
    return Collections.unmodifiableList(lines);
  }

  /** Begins the options for a file, which is loaded with the default options. */
  public static BenchmarkBuilder builder(File file) {
    return builder(file, new ModelOptions());
  }

  /** Begins the options for a file. */
  public static BenchmarkBuilder builder(File file, ModelOptions options) {
    Objects.requireNonNull(file, "file");
    Objects.requireNonNull(options, "options");
    return builder(() -> Model.load(file, options));
  }

  /** Begins the options for a model from anywhere, such as an asset. */
  public static BenchmarkBuilder builder(Loader loader) {
    return new BenchmarkBuilder(loader, true);
  }

  /** Begins the options for an open model, which stays open. There is no load time or memory. */
  public static BenchmarkBuilder builder(Model model) {
    Objects.requireNonNull(model, "model");
    return new BenchmarkBuilder(() -> model, false);
  }

  /** Returns the time to load the model and make any trainer, unless it was loaded already. */
  public OptionalDouble getLoadSeconds() {
    return ifKnown(load);
  }

  /** Returns the time of the first run, which is not among the timed ones. */
  public double getFirstRunSeconds() {
    return firstRun;
  }

  /** Returns the time of the quickest run. */
  public double getMinSeconds() {
    return min;
  }

  /** Returns the median time of a run. */
  public double getMedianSeconds() {
    return median;
  }

  /** Returns the mean time of a run. */
  public double getMeanSeconds() {
    return mean;
  }

  /** Returns the time that nine runs in ten stay under. */
  public double getP90Seconds() {
    return p90;
  }

  /** Returns the time that 99 runs in 100 stay under. */
  public double getP99Seconds() {
    return p99;
  }

  /** Returns the time of the slowest run. */
  public double getMaxSeconds() {
    return max;
  }

  /** Returns the throughput, which is 1 over the mean. */
  public double getRunsPerSecond() {
    return 1 / mean;
  }

  /** Returns half of the median's 95% interval, as a share of it. It needs 8 runs. */
  public OptionalDouble getUncertainty() {
    return ifKnown(uncertainty);
  }

  /** Returns whether that is at most 1%, and the two halves of the runs agree within 2%. */
  public boolean isStable() {
    return stable;
  }

  /** Returns how many runs were timed. */
  public long getRuns() {
    return runs;
  }

  /** Returns how many came between the first and those. */
  public long getWarmupRuns() {
    return warmupRuns;
  }

  /** Returns each timed run's seconds, in order. Past 131,072 they are thinned evenly. */
  public double[] getSamples() {
    return samples.clone();
  }

  /** Returns the most that was resident in the process, above what was before loading. */
  public OptionalLong getPeakMemoryBytes() {
    return peakMemory < 0 ? OptionalLong.empty() : OptionalLong.of(peakMemory);
  }

  /** Returns the timed runs, stretch by stretch. */
  public List<Window> getWindows() {
    return Collections.unmodifiableList(windows);
  }

  /** Returns the last window's median over the first's, if there are two. */
  public OptionalDouble getSlowdown() {
    return ifKnown(slowdown);
  }

  /** Returns the fastest core's clock, or null if the system does not tell. */
  public @Nullable Readings getClockMhz() {
    return clock;
  }

  /** Returns the most that any core is made for, if the system tells. */
  public OptionalDouble getClockLimitMhz() {
    return ifKnown(clockLimit);
  }

  /** Returns the processor's degrees Celsius, or null. Android keeps them from most apps. */
  public @Nullable Readings getTemperature() {
    return temperature;
  }

  /** Returns a line for each input, such as "x: float32 [1, 3], from 0 to 1". */
  public List<String> getInputs() {
    return inputs;
  }

  /** Returns the threads in one run. */
  public int getThreads() {
    return threads;
  }

  /** Returns what ran where, and why any step fell back. */
  public Report getPlacement() {
    return placement;
  }

  /** Returns each step's median time, or null unless {@link BenchmarkBuilder#profile} was on. */
  public @Nullable Report getProfile() {
    return profile;
  }

  /** Returns the main figures in a line. */
  @Override
  public String toString() {
    return String.format(
        Locale.ROOT,
        "median %.3f ms, minimum %.3f, p90 %.3f, p99 %.3f, of %d runs on %s%s",
        median * 1e3,
        min * 1e3,
        p90 * 1e3,
        p99 * 1e3,
        runs,
        placement.getBackend(),
        stable ? "" : ", not stable");
  }

  private static OptionalDouble ifKnown(double figure) {
    return Double.isNaN(figure) ? OptionalDouble.empty() : OptionalDouble.of(figure);
  }
}
