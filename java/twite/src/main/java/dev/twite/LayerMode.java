package dev.twite;

/**
 * What dropout, or batch normalization, does during a step of training. Evaluation, snapshots and
 * exports always have both frozen.
 */
public enum LayerMode {
  /** As the model was exported. For a model from a {@link NetworkBuilder} it is {@link #TRAIN}. */
  AUTO(0),
  /**
   * Dropout draws. Batch normalization uses the batch's statistics and updates its running ones,
   * unless its scale and bias are frozen.
   */
  TRAIN(1),
  /** As in inference. The scale and bias of a batch normalization may still train. */
  FROZEN(2);

  final int code;

  LayerMode(int code) {
    this.code = code;
  }
}
