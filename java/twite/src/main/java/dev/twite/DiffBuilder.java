package dev.twite;

import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * The options of a {@link Diff}, from {@link Diff#builder}. Each method returns this object, and
 * values are checked by {@link #run()}. Many threads may run it, as long as none changes it.
 */
public final class DiffBuilder {
  private final Model first;
  private final Model second;
  private final Map<String, Setting> settings = new LinkedHashMap<>();
  private Inputs inputs = new Inputs();

  DiffBuilder(Model first, Model second) {
    this.first = Objects.requireNonNull(first, "first");
    this.second = Objects.requireNonNull(second, "second");
  }

  /** Sets some or all of the first model's inputs. The others get seeded values. */
  public DiffBuilder inputs(Inputs given) {
    inputs = Objects.requireNonNull(given, "inputs");
    return this;
  }

  /** Sets the shape of an input that gets seeded values. "" stands for the first input. */
  public DiffBuilder shape(String input, int... sizes) {
    return set("shape " + input, Setting.ofSizes("shape", input, sizes));
  }

  /** Sets the seed of those values, and of random operators. The default is 0. */
  public DiffBuilder seed(long value) {
    return set("seed", Setting.of("seed", value));
  }

  /**
   * Sets the error that is allowed, as a share of a tensor's largest magnitude. By default it is
   * 1e-4, or 0.02 after 16-bit floats or a quantized activation, and at least 5 steps of a
   * quantized tensor.
   */
  public DiffBuilder tolerance(double share) {
    return set("tolerance", Setting.of("tolerance", share));
  }

  /** Sets whether to compare no intermediate tensor. */
  public DiffBuilder outputsOnly(boolean on) {
    return set("outputs only", Setting.ofFlag("outputs only", on));
  }

  /** Runs each model once, and compares them. */
  public Diff run() {
    return run(null);
  }

  /** Compares them, unless a token stops it. */
  public Diff run(@Nullable CancellationToken token) {
    Object[] chosen = Setting.flatten(settings.values());
    try (Call call = first.handle.begin(token)) {
      long other = second == first ? call.pointer() : call.hold(second.handle);
      long given = call.inputs().set(inputs, first.getInputs());
      return new Diff(new Message(compare(call.pointer(), other, given, chosen, call.token())));
    }
  }

  private DiffBuilder set(String key, Setting setting) {
    settings.put(key, setting);
    return this;
  }

  private static native byte[] compare(
      long first, long second, long inputs, Object[] settings, long token);
}
