package dev.twite;

/**
 * What a {@link Trainer} makes small. Each is a mean over the batch. The two cross-entropies take
 * logits; where the model ends in a softmax or a sigmoid, they take what goes into it.
 */
public enum Loss {
  /** For one class among several. Targets are integer labels, or a probability for each class. */
  CROSS_ENTROPY(0),
  /** For answers of yes or no. Targets are from 0 to 1, in the output's shape. */
  BINARY_CROSS_ENTROPY(1),
  /** The squared error. Targets have the output's shape. */
  MSE(2),
  /** The squared error for small errors, and a line for large ones. */
  HUBER(3),
  /** The mean of an output of the model, by default the one named "loss". There are no targets. */
  OUTPUT(4);

  final int code;

  Loss(int code) {
    this.code = code;
  }
}
