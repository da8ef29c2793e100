package dev.twite;

/** What a {@link Quantizer} turns into integers. */
public enum QuantizerMode {
  /** 8-bit weights. Each product rounds its input to 8 bits in the run. The default. */
  DYNAMIC(0),
  /** 8-bit weights, and 8-bit activations whose ranges come from calibration. */
  STATIC(1),
  /** Only the weights: those of matmuls and vocabularies in 4 bits, and the rest in 8. */
  INT4(2),
  /** Only the weights, all in 8 bits. */
  INT8_WEIGHTS(3);

  /** The twite_quantizer_mode. */
  final int code;

  QuantizerMode(int code) {
    this.code = code;
  }
}
