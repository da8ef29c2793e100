package dev.twite;

/**
 * A tensor that both models of a {@link Diff} compute. A quantized one counts as the real numbers
 * that it stands for. Immutable.
 */
public final class DiffTensor {
  private final String name;
  private final String secondName;
  private final String op;
  private final String firstType;
  private final String secondType;
  private final String worstIndex;
  private final boolean output;
  private final boolean agrees;
  private final boolean comparable;
  private final boolean transposed;
  private final double maxError;
  private final double rmsError;
  private final double allowedError;
  private final double magnitude;
  private final double step;
  private final double firstValue;
  private final double secondValue;
  private final long elementCount;
  private final long differingCount;

  DiffTensor(Message message) {
    name = message.nextString();
    secondName = message.nextString();
    op = message.nextString();
    firstType = message.nextString();
    secondType = message.nextString();
    worstIndex = message.nextString();
    output = message.nextBoolean();
    agrees = message.nextBoolean();
    comparable = message.nextBoolean();
    transposed = message.nextBoolean();
    maxError = message.nextDouble();
    rmsError = message.nextDouble();
    allowedError = message.nextDouble();
    magnitude = message.nextDouble();
    step = message.nextDouble();
    firstValue = message.nextDouble();
    secondValue = message.nextDouble();
    elementCount = message.nextLong();
    differingCount = message.nextLong();
  }

  /** Returns its name in the first model. */
  public String getName() {
    return name;
  }

  /** Returns its name in the second, which is another only for an output. */
  public String getSecondName() {
    return secondName;
  }

  /** Returns the first file's operator that computes it, or "". */
  public String getOperator() {
    return op;
  }

  /** Returns its type in the first model, such as "float32 [1, 10]". */
  public String getFirstType() {
    return firstType;
  }

  /** Returns its type in the second. */
  public String getSecondType() {
    return secondType;
  }

  /** Returns where the largest error is, in the first: "[0, 3]". */
  public String getWorstIndex() {
    return worstIndex;
  }

  /** Returns whether it is an output. */
  public boolean isOutput() {
    return output;
  }

  /** Returns whether no element is further apart than is allowed. */
  public boolean agrees() {
    return agrees;
  }

  /** Returns whether the shapes go together. If not, all figures are 0. */
  public boolean isComparable() {
    return comparable;
  }

  /** Returns whether one has its channels first, and the other last. */
  public boolean isTransposed() {
    return transposed;
  }

  /** Returns the largest error, which is infinite where just one has a NaN. */
  public double getMaxError() {
    return maxError;
  }

  /** Returns the root of the mean squared error. */
  public double getRmsError() {
    return rmsError;
  }

  /** Returns the error that the tolerance allows. */
  public double getAllowedError() {
    return allowedError;
  }

  /** Returns the largest finite magnitude in the first model's tensor. */
  public double getMagnitude() {
    return magnitude;
  }

  /** Returns the scale of a quantized tensor, and otherwise 0. */
  public double getStep() {
    return step;
  }

  /** Returns the first model's element at the worst index. */
  public double getFirstValue() {
    return firstValue;
  }

  /** Returns the second model's element there. */
  public double getSecondValue() {
    return secondValue;
  }

  /** Returns the number of its elements. */
  public long getElementCount() {
    return elementCount;
  }

  /** Returns how many of them are further apart than is allowed. */
  public long getDifferingCount() {
    return differingCount;
  }

  @Override
  public String toString() {
    String apart = comparable ? "off by " + maxError + " of " + magnitude : "against " + secondType;
    return name + ": " + firstType + ", " + apart;
  }
}
