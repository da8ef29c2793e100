package dev.twite;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What runs where, from {@link Model#getPlacement}, and also what it cost, from {@link
 * Model#profile(Inputs)}. It is immutable, and {@link #toString} gives a table.
 */
public final class Report {
  /** One step of a plan: one or more of the file's nodes, fused. It is immutable. */
  public static final class Step {
    private final String name;
    private final String operator;
    private final String backend;
    private final String kernel;
    private final String precision;
    private final @Nullable String fallback;
    private final String output;
    private final double seconds;
    private final long multiplyAdds;

    Step(Message message) {
      name = message.nextString();
      operator = message.nextString();
      backend = message.nextString();
      kernel = message.nextString();
      precision = message.nextString();
      fallback = message.nextStringOrNull();
      output = message.nextString();
      seconds = message.nextDouble();
      multiplyAdds = message.nextLong();
    }

    /** Returns the file's name for the step's main node. */
    public String getName() {
      return name;
    }

    /** Returns the operator, such as "conv". */
    public String getOperator() {
      return operator;
    }

    /** Returns the backend that runs it, such as "cpu". */
    public String getBackend() {
      return backend;
    }

    /** Returns the kernel, such as "depthwise 3x3 avx2". */
    public String getKernel() {
      return kernel;
    }

    /** Returns the arithmetic used: "f32", or an element type such as "int64". */
    public String getPrecision() {
      return precision;
    }

    /** Returns why the backend that was asked for does not run it, or null if it does. */
    public @Nullable String getFallbackReason() {
      return fallback;
    }

    /** Returns the result's type and shape, in the backend's own layout. */
    public String getOutput() {
      return output;
    }

    /** Returns the time that it took, or 0 in a placement. */
    public double getSeconds() {
      return seconds;
    }

    /** Returns the multiplications and additions that it did, or 0 in a placement. */
    public long getMultiplyAdds() {
      return multiplyAdds;
    }

    /** Returns the name, the backend and the kernel. */
    @Override
    public String toString() {
      return name + ": " + backend + " " + kernel;
    }
  }

  private final long weightBytes;
  private final long arenaBytes;
  private final long peakLiveBytes;
  private final String table;
  private final String backend;
  private final @Nullable Device device;
  private final @Nullable String fallback;
  private final @Nullable String choice;
  private final long dispatches;
  private final long bytesMoved;
  private final List<Step> steps = new ArrayList<>();

  private Report(Message message) {
    weightBytes = message.nextLong();
    arenaBytes = message.nextLong();
    peakLiveBytes = message.nextLong();
    table = message.nextString();
    backend = message.nextString();
    device = Device.readOrNull(message);
    fallback = message.nextStringOrNull();
    choice = message.nextStringOrNull();
    dispatches = message.nextLong();
    bytesMoved = message.nextLong();
    for (int count = message.nextInt(); count > 0; count--) {
      steps.add(new Step(message));
    }
  }

  /** What the call's native report was filled with. */
  static Report read(Call call) {
    return read(call.report());
  }

  static Report read(long report) {
    return new Report(new Message(describe(report)));
  }

  /** Returns the steps, in the order in which they run. */
  public List<Step> getSteps() {
    return Collections.unmodifiableList(steps);
  }

  /** Returns the accelerator's backend if any step runs on one, such as "vulkan", or the CPU's. */
  public String getBackend() {
    return backend;
  }

  /** Returns that accelerator, or null. */
  public @Nullable Device getDevice() {
    return device;
  }

  /** Returns why no step runs on an accelerator that was asked for, or null. */
  public @Nullable String getFallbackReason() {
    return fallback;
  }

  /** Returns what {@link Backend#AUTO} has chosen and why, or that it has not yet. Else null. */
  public @Nullable String getChoice() {
    return choice;
  }

  /** Returns the pieces of work that the device was given, or 0 in a placement. */
  public long getDispatches() {
    return dispatches;
  }

  /** Returns the bytes that went to the device and back, or 0 in a placement. */
  public long getBytesMoved() {
    return bytesMoved;
  }

  /** Returns the size of the weights as they are held, after packing. */
  public long getWeightBytes() {
    return weightBytes;
  }

  /** Returns the memory for intermediate tensors, or 0 in a placement. */
  public long getArenaBytes() {
    return arenaBytes;
  }

  /** Returns the least that any arena could be, or 0 in a placement. */
  public long getPeakLiveBytes() {
    return peakLiveBytes;
  }

  /** Returns all of this as a table. */
  @Override
  public String toString() {
    return table;
  }

  static native long create();

  static native void destroy(long report);

  private static native byte[] describe(long report);
}
