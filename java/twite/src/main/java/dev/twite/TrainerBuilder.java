package dev.twite;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/**
 * The options of a {@link Trainer}, from {@link Trainer#builder}. The defaults are cross-entropy on
 * the first float output, and Adam at a constant rate of 0.001 on all of the model's parameters.
 *
 * <p>Each method returns this object, and values are checked by {@link #build}. Many threads may
 * build from it, as long as none changes it.
 */
public final class TrainerBuilder {
  private final Model model;
  private final Map<String, Setting> settings = new LinkedHashMap<>();
  private List<Setting> trainable = new ArrayList<>();

  TrainerBuilder(Model model) {
    this.model = Objects.requireNonNull(model, "model");
  }

  /** Sets the loss. */
  public TrainerBuilder loss(Loss loss) {
    return set(Setting.of("loss", Objects.requireNonNull(loss, "loss").code));
  }

  /** Sets the output that the loss is computed from. */
  public TrainerBuilder output(String name) {
    return set(Setting.ofText("output", name));
  }

  /** Sets where {@link Loss#HUBER} turns from a square into a line. The default is 1. */
  public TrainerBuilder huberDelta(double delta) {
    return set(Setting.of("huber_delta", delta));
  }

  /**
   * Sets the axis of the classes, for {@link Loss#CROSS_ENTROPY}. A negative one counts from the
   * end. The default is the last, or 1 where only that fits the labels or the output is an image.
   */
  public TrainerBuilder classAxis(int axis) {
    return set(Setting.of("class_axis", axis));
  }

  /** Sets a label, such as padding's, whose positions take no part in the cross-entropy. */
  public TrainerBuilder ignoredLabel(long label) {
    return set(Setting.of("ignored_label", label));
  }

  /** Sets the share of each target that the cross-entropy spreads over all classes. */
  public TrainerBuilder labelSmoothing(double share) {
    return set(Setting.of("label_smoothing", share));
  }

  /**
   * Sets the axis of the first input along which the examples lie. Those of the other inputs and of
   * the targets follow from it. The default is one named "batch"; or else 1 for a model that is
   * seen to take sequences first; or else 0.
   */
  public TrainerBuilder batchAxis(int axis) {
    return set(Setting.of("batch_axis", axis));
  }

  /** Sets the optimizer. */
  public TrainerBuilder optimizer(Optimizer optimizer) {
    settings.put("optimizer", Objects.requireNonNull(optimizer, "optimizer").toSetting());
    return this;
  }

  /** Sets over how many updates the learning rate first rises evenly. */
  public TrainerBuilder warmup(long updates) {
    return set(Setting.of("warmup", updates));
  }

  /** Sets how the learning rate falls after the warm-up. */
  public TrainerBuilder schedule(Schedule schedule) {
    settings.put("schedule", Objects.requireNonNull(schedule, "schedule").setting);
    return this;
  }

  /** Scales the gradient down to this norm, taken over all weights. 0 means no limit. */
  public TrainerBuilder clipNorm(double norm) {
    return set(Setting.of("clip_norm", norm));
  }

  /** Then clamps each of its elements to this value. 0 means no limit. */
  public TrainerBuilder clipValue(double value) {
    return set(Setting.of("clip_value", value));
  }

  /** Updates the weights once in this many steps, by the mean of their gradients. */
  public TrainerBuilder accumulation(int steps) {
    return set(Setting.of("accumulation", steps));
  }

  /**
   * Trains only the parameters that match a pattern, such as "head.*". {@code *} stands for any
   * text and {@code ?} for any character. A pattern that starts with {@code !} takes its matches
   * out again, from all parameters if it comes first. A whole name also picks a weight that is no
   * parameter. The patterns replace those of an earlier call.
   */
  public TrainerBuilder trainable(String... patterns) {
    List<Setting> chosen = new ArrayList<>();
    for (String pattern : Objects.requireNonNull(patterns, "patterns")) {
      chosen.add(Setting.ofText("trainable", pattern));
    }
    if (chosen.isEmpty()) {
      throw TwiteException.invalidArgument(
          "trainable has no pattern: leave it out to train all parameters");
    }
    trainable = chosen;
    return this;
  }

  /** Sets what dropout does during a step. */
  public TrainerBuilder dropout(LayerMode mode) {
    return set(Setting.of("dropout", Objects.requireNonNull(mode, "mode").code));
  }

  /** Sets what batch normalization does during a step. */
  public TrainerBuilder batchNorm(LayerMode mode) {
    return set(Setting.of("batch_norm", Objects.requireNonNull(mode, "mode").code));
  }

  /** Sets the seed for dropout and shuffling. The default is the model's, or else 0. */
  public TrainerBuilder seed(long value) {
    return set(Setting.of("seed", value));
  }

  /** Sets the threads in a step. The default, 0, means as many as the model has. */
  public TrainerBuilder threads(int count) {
    return set(Setting.of("threads", count));
  }

  /**
   * Makes a trainer. The model must be open now, and may be closed afterwards.
   *
   * @throws TwiteException if an option is wrong or a pattern matches nothing; or if operators keep
   *     a gradient from a trainable weight, in which case it lists them all
   */
  public Trainer build() {
    List<Setting> all = new ArrayList<>(settings.values());
    all.addAll(trainable);
    return new Trainer(model, Setting.flatten(all));
  }

  private TrainerBuilder set(Setting setting) {
    settings.put(setting.name, setting);
    return this;
  }
}
