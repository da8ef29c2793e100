package dev.twite;

import java.util.List;
import java.util.Objects;
import java.util.concurrent.TimeUnit;

/** The library as a whole. All methods are thread-safe. */
public final class Twite {
  private Twite() {}

  /**
   * Loads the native library now. There is no need to: whatever needs it loads it.
   *
   * @throws TwiteException with what was tried and why it failed
   */
  public static void loadLibrary() {
    NativeLibrary.load();
  }

  /** Returns the version, such as "0.1.0". It needs no native library. */
  public static String getVersion() {
    return NativeLibrary.VERSION;
  }

  /**
   * Looks at this device, and runs a small graph on each backend and accelerator. What is wrong is
   * in the result and is not thrown, even if the native library cannot load.
   */
  public static Diagnosis doctor() {
    return Diagnosis.make(Double.NaN);
  }

  /** Does {@link #doctor()}, and waits no longer for a driver than the timeout at a time. */
  public static Diagnosis doctor(long driverTimeout, TimeUnit unit) {
    return Diagnosis.make(unit.toNanos(driverTimeout) / 1e9);
  }

  /**
   * Returns each backend's accelerators, the best first. This asks their drivers, so it belongs off
   * the main thread. {@link #doctor()} says why a backend has none.
   */
  public static List<Device> getDevices() {
    return Device.findAll();
  }

  /**
   * Returns the instruction set that the CPU backend uses here: "neon", "dotprod" or "i8mm" on Arm,
   * and "sse2", "avx2", "avxvnni", "avx512" or "avx512vnni" on x86-64.
   */
  public static String getInstructionSet() {
    NativeLibrary.load();
    return isa();
  }

  /**
   * Sets a limit over the whole process, for the work that begins from now on.
   *
   * @param value 0 restores the default
   */
  public static void setLimit(Limit limit, long value) {
    if (value < 0) {
      throw TwiteException.invalidArgument("a limit cannot be negative: " + value);
    }
    NativeLibrary.load();
    writeLimit(Objects.requireNonNull(limit, "limit").code, value);
  }

  /** Returns the value of a limit that is in force. */
  public static long getLimit(Limit limit) {
    NativeLibrary.load();
    return readLimit(Objects.requireNonNull(limit, "limit").code);
  }

  /** Returns the sorted names of the operators that Twite imports from a format, such as "onnx". */
  public static List<String> getSupportedOperators(String format) {
    NativeLibrary.load();
    return new Message(operators(Objects.requireNonNull(format, "format"))).nextStrings();
  }

  private static native String isa();

  private static native void writeLimit(int limit, long value);

  private static native long readLimit(int limit);

  private static native byte[] operators(String format);
}
