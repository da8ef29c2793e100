package dev.twite;

import java.io.File;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.function.LongUnaryOperator;
import java.util.function.ObjLongConsumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * How to load a model: {@code new ModelOptions().threads(1)}. Each method returns this object, and
 * values are checked by the load. Many threads may load with it, as long as none changes it.
 */
public final class ModelOptions {
  private int threads;
  private Backend backend = Backend.CPU;
  private Precision precision = Precision.F32;
  private String device = "";
  private @Nullable String cacheFolder; // Null for the default, and empty for none.
  private double driverSeconds = Double.NaN; // For the default.
  private boolean strict;
  private boolean lazy;
  private String signature = "";
  private @Nullable String dataFolder;
  private @Nullable DataResolver dataResolver;
  private boolean seeded;
  private long seed;
  private final List<String> disabled = new ArrayList<>();
  private @Nullable CancellationToken token;

  /** Makes the default options. */
  public ModelOptions() {}

  /** Sets the threads in one call. The default, 0, means one for each big core. */
  public ModelOptions threads(int count) {
    threads = count;
    return this;
  }

  /** Sets the backend. The default is the CPU. */
  public ModelOptions backend(Backend choice) {
    backend = Objects.requireNonNull(choice, "backend");
    return this;
  }

  /** Chooses one of {@link Twite#getDevices} by its name, or a part of that. "" is the best. */
  public ModelOptions device(String name) {
    device = Objects.requireNonNull(name, "name");
    return this;
  }

  /**
   * Sets where an accelerator's compiled code and the choices of {@link Backend#AUTO} are kept, or
   * null for nowhere. The default is the environment's TWITE_CACHE_FOLDER, or else "twite" in the
   * user's cache folder. Android has none, but a load from assets uses the app's code cache.
   */
  public ModelOptions cacheFolder(@Nullable File folder) {
    cacheFolder = folder == null ? "" : folder.getPath();
    return this;
  }

  /** Sets how long one wait for a driver may last, before the CPU takes over. It is 30 seconds. */
  public ModelOptions driverTimeout(long timeout, TimeUnit unit) {
    driverSeconds = unit.toNanos(timeout) / 1e9;
    return this;
  }

  /** Sets the least precision to accept. The default is float32. */
  public ModelOptions precision(Precision least) {
    precision = Objects.requireNonNull(least, "precision");
    return this;
  }

  /** Makes work that the chosen backend cannot do an error, and not move to the CPU. */
  public ModelOptions strict(boolean on) {
    strict = on;
    return this;
  }

  /**
   * Reads only the model's description, and compiles at the first run. That opens a model which
   * Twite cannot run, to see what it takes and what Twite lacks.
   */
  public ModelOptions lazy(boolean on) {
    lazy = on;
    return this;
  }

  /**
   * Chooses among a file's signatures or methods, each of which has its own inputs and outputs. An
   * unknown name's error lists them all.
   */
  public ModelOptions signature(String name) {
    signature = Objects.requireNonNull(name, "name");
    return this;
  }

  /** Sets where external weights are. The default is the folder of the model's file, if any. */
  public ModelOptions dataFolder(File folder) {
    dataFolder = folder.getPath();
    return this;
  }

  /** Sets what finds external weights, or nothing. A {@link #dataFolder} goes before it. */
  public ModelOptions dataResolver(@Nullable DataResolver resolver) {
    dataResolver = resolver;
    return this;
  }

  /** Makes random operators repeatable: the same calls in the same order give the same results. */
  public ModelOptions seed(long value) {
    seeded = true;
    seed = value;
    return this;
  }

  /** Turns off one optimization, to isolate a fault. An unknown name's error lists them all. */
  public ModelOptions disableOptimization(String name) {
    disabled.add(Objects.requireNonNull(name, "name"));
    return this;
  }

  /** Sets the token that stops the load, or none. It does not govern the model's runs. */
  public ModelOptions cancellation(@Nullable CancellationToken stop) {
    token = stop;
    return this;
  }

  /** Begins a call that makes a model. */
  Call begin() {
    return Call.begin(token);
  }

  /** {@code make} gets the twite_options, which it may add to, and gives the twite_model. */
  Model load(Call call, LongUnaryOperator make) {
    return load(call, make, null, null);
  }

  /**
   * {@code beside} finds external weights, and {@code caches} gives the folder that holds Twite's
   * cache, each unless these options say otherwise.
   */
  Model load(
      Call call,
      LongUnaryOperator make,
      @Nullable ObjLongConsumer<String> beside,
      @Nullable Supplier<File> caches) {
    DataResolver own = dataResolver;
    ObjLongConsumer<String> resolver = own == null ? beside : DataFiles.fromStreams(own, call);
    String[] names = disabled.toArray(new String[0]);
    long options =
        create(
            threads,
            backend.code,
            precision.code,
            strict,
            lazy,
            dataFolder,
            signature,
            seeded,
            seed,
            names,
            call.token());
    try {
      String cache = cacheFolder;
      if (cache == null && caches != null && backend != Backend.CPU) {
        cache = new File(caches.get(), "twite").getPath();
      }
      steer(options, device, cache, driverSeconds);
      return Model.adopt(
          call,
          resolver == null
              ? make.applyAsLong(options)
              : DataFiles.loadWith(options, resolver, make));
    } finally {
      destroy(options);
    }
  }

  private static native long create(
      int threads,
      int backend,
      int precision,
      boolean strict,
      boolean lazy,
      @Nullable String dataFolder,
      String signature,
      boolean seeded,
      long seed,
      String[] disabled,
      long token);

  private static native void steer(
      long options, String device, @Nullable String cacheFolder, double driverSeconds);

  private static native void destroy(long options);
}
