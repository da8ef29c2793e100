package dev.twite;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Objects;

/**
 * Makes a model in code, layer by layer.
 *
 * <pre>{@code
 * Model model = new NetworkBuilder(1, 28, 28)
 *     .convolution(16, 3).samePadding().activation(Activation.RELU).maxPool(2)
 *     .flatten().dense(10).name("head")
 *     .build();
 * }</pre>
 *
 * <p>Each layer works out its input's size from the one before. Layouts, defaults and first weights
 * are PyTorch's. {@link #name}, {@link #bias}, {@link #stride}, {@link #padding}, {@link
 * #samePadding} and {@link #groups} change the latest layer. Each method returns this object, and
 * {@link #build} checks it all.
 *
 * <p>It needs no closing. Many threads may build from it, as long as none changes it.
 */
public final class NetworkBuilder {
  private final int[] shape;
  private final List<Setting> settings = new ArrayList<>();

  /**
   * Begins a network that takes float32 examples.
   *
   * @param shape that of one example, without the batch: [features], [channels, length] or
   *     [channels, height, width]. Before an {@link #embedding} it is [length], or [] for a single
   *     id, in int64. A length, height or width of -1 may change from call to call.
   */
  public NetworkBuilder(int... shape) {
    this.shape = Objects.requireNonNull(shape, "shape").clone();
  }

  /** Sets the seed, by default 0. With the same layers it gives the same weights everywhere. */
  public NetworkBuilder seed(long value) {
    return add(Setting.of("seed", value));
  }

  /** Adds a dense layer. It takes [features], or an embedding's [length, features]. */
  public NetworkBuilder dense(int outputs) {
    return add(Setting.of("dense", outputs));
  }

  /**
   * Adds a convolution over the length, or over the height and the width. It moves by 1.
   *
   * @param kernel one size for all axes, or one for each
   */
  public NetworkBuilder convolution(int channels, int... kernel) {
    return add(Setting.of("convolution", channels, 1), Setting.ofSizes("kernel", kernel));
  }

  /** Adds a pooling that keeps the largest value in each window. It moves by its kernel. */
  public NetworkBuilder maxPool(int... kernel) {
    return add(Setting.of("max_pool", 1), Setting.ofSizes("kernel", kernel));
  }

  /** Adds a pooling that takes the mean, with any padding as zeros. It moves by its kernel. */
  public NetworkBuilder meanPool(int... kernel) {
    return add(Setting.of("mean_pool", 1), Setting.ofSizes("kernel", kernel));
  }

  /** Adds the maximum over all positions, which leaves [channels]. */
  public NetworkBuilder globalMaxPool() {
    return add(Setting.of("global_max_pool"));
  }

  /** Adds the mean over all positions, which leaves [channels]. */
  public NetworkBuilder globalMeanPool() {
    return add(Setting.of("global_mean_pool"));
  }

  /** Adds a batch normalization, which treats each feature or channel by itself. */
  public NetworkBuilder batchNorm() {
    return add(Setting.of("batch_norm"));
  }

  /** Adds a layer normalization over the features, or over the channels at each position. */
  public NetworkBuilder layerNorm() {
    return add(Setting.of("layer_norm"));
  }

  /**
   * Adds a table that turns ids below {@code count} into [length, features]. It must come first.
   * The layers that follow take the features for their channels, and leave them last.
   */
  public NetworkBuilder embedding(int count, int features) {
    return add(Setting.of("embedding", count, features));
  }

  /** Adds a layer that, in training, zeroes each element with the probability {@code share}. */
  public NetworkBuilder dropout(double share) {
    return add(Setting.of("dropout", share));
  }

  /** Adds a layer that leaves [features]. */
  public NetworkBuilder flatten() {
    return add(Setting.of("flatten"));
  }

  /** Adds an activation. */
  public NetworkBuilder activation(Activation function) {
    String name = Objects.requireNonNull(function, "activation").libraryName;
    return add(Setting.ofText("activation", name));
  }

  /**
   * Begins a block: what goes into the layers up to {@link #endResidual} is added to what comes
   * out. Where they change its shape, it first passes a dense layer or a strided 1x1 convolution.
   * Blocks may be nested.
   */
  public NetworkBuilder beginResidual() {
    return add(Setting.of("begin_residual"));
  }

  /** Ends the latest block that is open. */
  public NetworkBuilder endResidual() {
    return add(Setting.of("end_residual"));
  }

  /** Names the latest layer, in the place of "dense1" in "dense1.weight". */
  public NetworkBuilder name(String name) {
    return add(Setting.ofText("name", name));
  }

  /** Sets whether the latest dense layer or convolution has a bias, as it does by default. */
  public NetworkBuilder bias(boolean on) {
    return add(Setting.ofFlag("bias", on));
  }

  /** Sets how far the latest convolution or pooling moves: one size, or one for each axis. */
  public NetworkBuilder stride(int... sizes) {
    return add(Setting.ofSizes("stride", sizes));
  }

  /** Pads the latest convolution or pooling on both sides: one size, or one for each axis. */
  public NetworkBuilder padding(int... sizes) {
    return add(Setting.ofSizes("padding", sizes));
  }

  /** Pads the latest convolution or pooling so that only its stride shrinks the result. */
  public NetworkBuilder samePadding() {
    return add(Setting.of("same_padding"));
  }

  /** Splits the latest convolution's channels into groups that do not mix. */
  public NetworkBuilder groups(int count) {
    return add(Setting.of("groups", count));
  }

  /** Makes a model with the default options, as {@link #build(ModelOptions)} does. */
  public Model build() {
    return build(new ModelOptions());
  }

  /**
   * Makes a model from "input" to "output", whose first axis is "batch". Its weights are named
   * after their layers: "dense1.weight", "conv2.bias", "norm1.running_mean".
   *
   * @throws TwiteException if the layers do not fit together, or one has no such setting
   */
  public Model build(ModelOptions options) {
    Object[] layers = Setting.flatten(settings);
    try (Call call = options.begin()) {
      return options.load(call, chosen -> create(shape, layers, chosen));
    }
  }

  private NetworkBuilder add(Setting... added) {
    Collections.addAll(settings, added);
    return this;
  }

  private static native long create(int[] shape, Object[] layers, long options);
}
