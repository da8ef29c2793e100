package dev.twite;

/**
 * How a {@link Trainer} changes the weights. Each kind computes what PyTorch's of the same name
 * does, and has its defaults.
 *
 * <pre>{@code
 * Optimizer.adam(1e-3)
 * Optimizer.sgd(0.1).withMomentum(0.9).withWeightDecay(1e-4)
 * }</pre>
 *
 * <p>An optimizer is immutable, and any threads and trainers may share it: moments and counts are
 * the trainer's. Its numbers are checked when the trainer is built.
 */
public abstract class Optimizer {
  Optimizer() {}

  /**
   * Stochastic gradient descent.
   *
   * @param learningRate the rate before any schedule
   * @return one with no momentum and no weight decay
   */
  public static Sgd sgd(double learningRate) {
    return new Sgd(learningRate, 0, false, 0);
  }

  /**
   * Adam, which adds any weight decay to the gradient.
   *
   * @param learningRate the rate before any schedule
   * @return one with no weight decay
   */
  public static Adam adam(double learningRate) {
    return new Adam("adam", learningRate, 0.9, 0.999, 1e-8, 0);
  }

  /**
   * AdamW, which shrinks the weights apart from the gradient.
   *
   * @param learningRate the rate before any schedule
   * @return one with a weight decay of 0.01
   */
  public static Adam adamW(double learningRate) {
    return new Adam("adamw", learningRate, 0.9, 0.999, 1e-8, 0.01);
  }

  abstract Setting toSetting();

  /** Stochastic gradient descent. Immutable. */
  public static final class Sgd extends Optimizer {
    private final double rate;
    private final double momentum;
    private final boolean nesterov;
    private final double weightDecay;

    private Sgd(double rate, double momentum, boolean nesterov, double weightDecay) {
      this.rate = rate;
      this.momentum = momentum;
      this.nesterov = nesterov;
      this.weightDecay = weightDecay;
    }

    /**
     * Adds momentum.
     *
     * @param momentum the share of each update that the next one keeps
     * @return a changed copy
     */
    public Sgd withMomentum(double momentum) {
      return new Sgd(rate, momentum, nesterov, weightDecay);
    }

    /**
     * Chooses the kind of momentum.
     *
     * @param nesterov whether it is Nesterov's, which needs a momentum above 0
     * @return a changed copy
     */
    public Sgd withNesterov(boolean nesterov) {
      return new Sgd(rate, momentum, nesterov, weightDecay);
    }

    /**
     * Pulls the weights towards 0.
     *
     * @param weightDecay this much of each weight is added to its gradient
     * @return a changed copy
     */
    public Sgd withWeightDecay(double weightDecay) {
      return new Sgd(rate, momentum, nesterov, weightDecay);
    }

    @Override
    Setting toSetting() {
      return Setting.of("sgd", rate, momentum, nesterov ? 1 : 0, weightDecay);
    }
  }

  /** Adam or AdamW. Immutable. */
  public static final class Adam extends Optimizer {
    private final String kind;
    private final double rate;
    private final double beta1;
    private final double beta2;
    private final double epsilon;
    private final double weightDecay;

    private Adam(
        String kind, double rate, double beta1, double beta2, double epsilon, double weightDecay) {
      this.kind = kind;
      this.rate = rate;
      this.beta1 = beta1;
      this.beta2 = beta2;
      this.epsilon = epsilon;
      this.weightDecay = weightDecay;
    }

    /**
     * Sets how slowly the two running means change.
     *
     * @param beta1 for the gradient's, by default 0.9
     * @param beta2 for that of its square, by default 0.999
     * @return a changed copy
     */
    public Adam withBetas(double beta1, double beta2) {
      return new Adam(kind, rate, beta1, beta2, epsilon, weightDecay);
    }

    /**
     * Sets what keeps the divisor above 0.
     *
     * @param epsilon by default 1e-8
     * @return a changed copy
     */
    public Adam withEpsilon(double epsilon) {
      return new Adam(kind, rate, beta1, beta2, epsilon, weightDecay);
    }

    /**
     * Pulls the weights towards 0.
     *
     * @param weightDecay times the learning rate, it may not exceed 1
     * @return a changed copy
     */
    public Adam withWeightDecay(double weightDecay) {
      return new Adam(kind, rate, beta1, beta2, epsilon, weightDecay);
    }

    @Override
    Setting toSetting() {
      return Setting.of(kind, rate, beta1, beta2, epsilon, weightDecay);
    }
  }
}
