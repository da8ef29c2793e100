package dev.twite;

import java.util.LinkedHashMap;
import java.util.Map;

/**
 * Where {@link Model#withHead(int, HeadOptions)} puts the new layer. Each method returns this
 * object. Many threads may use it, as long as none changes it.
 */
public final class HeadOptions {
  private final Map<String, Setting> settings = new LinkedHashMap<>();

  /** Makes options that replace the last layer before the first output. */
  public HeadOptions() {}

  /** Sets the output that gets the head. */
  public HeadOptions output(String name) {
    return set(Setting.ofText("output", name));
  }

  /**
   * Sets whether to replace nothing: the output is taken for features, and a dense layer goes on
   * top. [batch, positions, features] and [batch, channels, height, width] are first averaged over
   * their positions, without those that an input named "attention_mask" marks as padding.
   */
  public HeadOptions onTop(boolean on) {
    return set(Setting.ofFlag("on_top", on));
  }

  /** Sets the seed of the head's first weights, which are close to 0. The default is 0. */
  public HeadOptions seed(long value) {
    return set(Setting.of("seed", value));
  }

  Model addTo(Model model, int classes) {
    Object[] chosen = Setting.flatten(settings.values());
    try (Call call = model.handle.begin()) {
      return Model.adopt(call, attach(call.pointer(), classes, chosen));
    }
  }

  private HeadOptions set(Setting setting) {
    settings.put(setting.name, setting);
    return this;
  }

  private static native long attach(long model, int classes, Object[] settings);
}
