package dev.twite;

/** A function for {@link NetworkBuilder#activation}. Each is PyTorch's, with its defaults. */
public enum Activation {
  /** max(x, 0). */
  RELU("relu"),
  /** The same, but at most 6. */
  RELU6("relu6"),
  /** x, or 0.01 x below 0. */
  LEAKY_RELU("leaky_relu"),
  /** x, or exp(x) - 1 below 0. */
  ELU("elu"),
  /** x times the normal distribution's share below x. */
  GELU("gelu"),
  /** x sigmoid(x). */
  SILU("silu"),
  /** x relu6(x + 3) / 6. */
  HARD_SWISH("hard_swish"),
  /** 1 / (1 + exp(-x)). */
  SIGMOID("sigmoid"),
  /** The hyperbolic tangent. */
  TANH("tanh"),
  /** log(1 + exp(x)). */
  SOFTPLUS("softplus"),
  /** Probabilities, over the features or channels. */
  SOFTMAX("softmax"),
  /** The logarithms of those. */
  LOG_SOFTMAX("log_softmax");

  final String libraryName;

  Activation(String libraryName) {
    this.libraryName = libraryName;
  }
}
