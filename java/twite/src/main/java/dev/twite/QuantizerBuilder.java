package dev.twite;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * The options of a {@link Quantizer}, from {@link Quantizer#builder}.
 *
 * <p>Each method returns this object, and values are checked by {@link #build()}, which refuses one
 * that the mode has no use for. Many threads may build from it, as long as none changes it.
 */
public final class QuantizerBuilder {
  private final Model model;
  private final Map<String, Setting> settings = new LinkedHashMap<>();
  private final List<Setting> excluded = new ArrayList<>();

  QuantizerBuilder(Model model) {
    this.model = Objects.requireNonNull(model, "model");
    mode(QuantizerMode.DYNAMIC); // So it comes first, and the others are checked against it.
  }

  /** Sets the mode. */
  public QuantizerBuilder mode(QuantizerMode mode) {
    return put(Setting.of("mode", Objects.requireNonNull(mode, "mode").code));
  }

  /**
   * Sets how many weights share a scale, in the two modes of weights alone. It is 16, 32, 64, 128
   * or 256; by default 32 for 4 bits, and 128 for 8.
   */
  public QuantizerBuilder blockSize(int size) {
    return put(Setting.of("block size", size));
  }

  /** Sets how ranges are chosen, for {@link QuantizerMode#STATIC}. */
  public QuantizerBuilder ranges(RangeMethod method) {
    return put(Setting.of("ranges", Objects.requireNonNull(method, "method").code));
  }

  /**
   * Sets whether the weights of integer products use only 7 bits. That is for runtimes whose sums
   * saturate on x86 processors without VNNI, as ONNX Runtime's do. Twite's never do.
   */
  public QuantizerBuilder reduceRange(boolean on) {
    return put(Setting.ofFlag("reduced range", on));
  }

  /**
   * Leaves in float the nodes whose names, or whose weights' names, match one of these or of the
   * earlier patterns. {@code *} stands for any text, and {@code ?} for one character.
   */
  public QuantizerBuilder exclude(String... patterns) {
    for (String pattern : patterns) {
      excluded.add(Setting.ofText("exclude", pattern));
    }
    return this;
  }

  /**
   * Makes a quantizer. The model must be open now, and may be closed afterwards.
   *
   * @throws TwiteException if an option is wrong or a pattern matches nothing, or if the model is
   *     quantized already or has nothing to quantize
   */
  public Quantizer build() {
    return build(null);
  }

  /** Makes a quantizer, unless a token stops it. */
  public Quantizer build(@Nullable CancellationToken token) {
    List<Setting> all = new ArrayList<>(settings.values());
    all.addAll(excluded);
    return new Quantizer(model, Setting.flatten(all), token);
  }

  private QuantizerBuilder put(Setting setting) {
    settings.put(setting.name, setting);
    return this;
  }
}
