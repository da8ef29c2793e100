package dev.twite;

import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * What {@link Twite#doctor} found on this device. It is immutable. {@link #toString} gives all of
 * it as text for a bug report, with no environment, user name or home path.
 *
 * <p>If the native library did not load, {@link #getLoadFailure} says why, and what only that
 * library can tell is null, empty or 0.
 */
public final class Diagnosis {
  /** How a backend did. */
  public enum Health {
    /** It ran a small graph, and gave the known values. */
    WORKS,
    /** The build or the device lacks it. */
    ABSENT,
    /** It is there, but stopped with an error or gave other values. */
    FAILS
  }

  /** The result for one backend, or for one of its devices. It is immutable. */
  public static final class BackendCheck {
    // By twite_backend_health.
    private static final Health[] HEALTHS = {Health.WORKS, Health.ABSENT, Health.FAILS};

    private final String name;
    private final Health health;
    private final @Nullable String reason;
    private final @Nullable String cure;
    private final @Nullable Device device;

    BackendCheck(Message message) {
      name = message.nextString();
      health = HEALTHS[message.nextInt()];
      reason = message.nextStringOrNull();
      cure = message.nextStringOrNull();
      device = Device.readOrNull(message);
    }

    /** Returns the backend's name, such as "cpu". */
    public String getName() {
      return name;
    }

    /** Returns how it did. */
    public Health getHealth() {
      return health;
    }

    /** Returns why it is absent or fails, or null if it works. */
    public @Nullable String getReason() {
      return reason;
    }

    /** Returns what to do about that, or null if it works. */
    public @Nullable String getCure() {
      return cure;
    }

    /** Returns the device, or null in the check of a backend as a whole. */
    public @Nullable Device getDevice() {
      return device;
    }

    /** Returns the name, and "works" or the reason. */
    @Override
    public String toString() {
      return name
          + (device == null ? "" : " on " + device)
          + ": "
          + (reason == null ? "works" : reason);
    }
  }

  private final boolean ok;
  private final String text;
  private final @Nullable String loadFailure;
  private final @Nullable String platform;
  private final @Nullable String system;
  private final int pageBytes;
  private final @Nullable String instructionSet;
  private final @Nullable String instructionSetCap;
  private final int bigCores;
  private final int littleCores;
  private final List<String> cpuFeatures = new ArrayList<>();
  private final Map<String, String> leftOut = new LinkedHashMap<>();
  private final List<BackendCheck> backends = new ArrayList<>();
  private final List<BackendCheck> devices = new ArrayList<>();

  private Diagnosis(Message message) {
    loadFailure = null;
    ok = message.nextBoolean();
    text = message.nextString() + "\n" + describeJava();
    platform = message.nextString();
    system = message.nextString();
    pageBytes = message.nextInt();
    instructionSet = message.nextStringOrNull();
    instructionSetCap = message.nextStringOrNull();
    bigCores = message.nextInt();
    littleCores = message.nextInt();
    for (int count = message.nextInt(); count > 0; count--) {
      cpuFeatures.add(message.nextString());
    }
    for (int count = message.nextInt(); count > 0; count--) {
      leftOut.put(message.nextString(), message.nextString());
    }
    for (int count = message.nextInt(); count > 0; count--) {
      backends.add(new BackendCheck(message));
    }
    for (int count = message.nextInt(); count > 0; count--) {
      devices.add(new BackendCheck(message));
    }
  }

  private Diagnosis(String loadFailure) {
    this.loadFailure = loadFailure;
    ok = false;
    text =
        ("Twite         " + Twite.getVersion() + "\n")
            + describeJava()
            + "\nno backend was tried, because the native library did not load\n"
            + ("  " + loadFailure.replace("\n", "\n  ") + "\n")
            + "cure: `twite doctor FILE` says why a .so, .dll, .jar, .aar or .apk will not load\n";
    platform = null;
    system = null;
    pageBytes = 0;
    instructionSet = null;
    instructionSetCap = null;
    bigCores = 0;
    littleCores = 0;
  }

  /** NaN stands for the default timeout. */
  static Diagnosis make(double driverSeconds) {
    try {
      NativeLibrary.load();
    } catch (TwiteException | SecurityException e) {
      return new Diagnosis(Anonymous.text(String.valueOf(e.getMessage())));
    }
    return new Diagnosis(new Message(describe(driverSeconds)));
  }

  /** Leaves out os.version and java.vm.version, whose ends may name whoever built them. */
  private static String describeJava() {
    return ("Java          " + Anonymous.property("java.vm.name"))
        + (" " + Anonymous.property("java.specification.version"))
        + (", on " + Anonymous.property("os.name") + " " + Anonymous.property("os.arch") + "\n");
  }

  /** Returns whether the library loaded and no backend fails. One that is absent does not count. */
  public boolean isOk() {
    return ok;
  }

  /** Returns what was tried and why it failed, or null if the native library loaded. */
  public @Nullable String getLoadFailure() {
    return loadFailure;
  }

  /** Returns what the library was built for, such as "android-arm64-v8a" or "linux-x86_64". */
  public @Nullable String getPlatform() {
    return platform;
  }

  /** Returns what it runs on, such as "Linux 6.1.0, glibc 2.36". */
  public @Nullable String getSystem() {
    return system;
  }

  /** Returns the size of a page of memory. */
  public int getPageBytes() {
    return pageBytes;
  }

  /** Returns the processor's features that matter to kernels, as Linux spells them. */
  public List<String> getCpuFeatures() {
    return Collections.unmodifiableList(cpuFeatures);
  }

  /** Returns the tier of kernels in use, such as "neon", or null if there is none. */
  public @Nullable String getInstructionSet() {
    return instructionSet;
  }

  /** Returns the tier that the environment variable TWITE_ISA names, or null. */
  public @Nullable String getInstructionSetCap() {
    return instructionSetCap;
  }

  /** Returns the number of big cores, which is the default number of threads. */
  public int getBigCores() {
    return bigCores;
  }

  /** Returns the number of slower cores, which are left idle. */
  public int getLittleCores() {
    return littleCores;
  }

  /** Returns each part that the build had to leave out, with the reason. */
  public Map<String, String> getLeftOut() {
    return Collections.unmodifiableMap(leftOut);
  }

  /** Returns the result for each backend. */
  public List<BackendCheck> getBackends() {
    return Collections.unmodifiableList(backends);
  }

  /** Returns the result for each accelerator. A backend fails if any of its devices does. */
  public List<BackendCheck> getDevices() {
    return Collections.unmodifiableList(devices);
  }

  /** Returns all of this as text. */
  @Override
  public String toString() {
    return text;
  }

  private static native byte[] describe(double driverSeconds);
}
