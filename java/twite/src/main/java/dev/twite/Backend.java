package dev.twite;

/** What runs a model. {@link Model#getPlacement} tells what was used, and why. */
public enum Backend {
  /** Tuned kernels for this processor. The default. */
  CPU(0),
  /** Plain scalar code: slow, and the oracle for the others. */
  REFERENCE(1),
  /** The GPU. Where it is absent, the CPU takes over. */
  VULKAN(2),
  /** Android's accelerators. Where they are absent, the CPU takes over. */
  NNAPI(3),
  /** The CPU at first, and later an accelerator that agrees with it and is faster. */
  AUTO(4);

  /** The twite_backend. */
  final int code;

  Backend(int code) {
    this.code = code;
  }

  static Backend withCode(int code) {
    for (Backend each : values()) {
      if (each.code == code) {
        return each;
      }
    }
    throw new AssertionError(code);
  }
}
