package dev.twite;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** An accelerator, from {@link Twite#getDevices}. It is immutable. */
public final class Device {
  /** What computes. */
  public enum Kind {
    /** A graphics processor. */
    GPU,
    /** A signal processor. */
    DSP,
    /** A processor for neural networks. */
    NPU,
    /** A driver that computes on the CPU. {@link Backend#AUTO} never picks one. */
    SOFTWARE,
    /** One whose driver does not say. */
    OTHER
  }

  // By twite_device_kind.
  private static final Kind[] KINDS = {Kind.GPU, Kind.DSP, Kind.NPU, Kind.SOFTWARE, Kind.OTHER};

  private final Backend backend;
  private final String name;
  private final Kind kind;
  private final String driver;

  private Device(Message message) {
    backend = Backend.withCode(message.nextInt());
    name = message.nextString();
    kind = KINDS[message.nextInt()];
    driver = message.nextString();
  }

  static @Nullable Device readOrNull(Message message) {
    return message.nextBoolean() ? new Device(message) : null;
  }

  static List<Device> findAll() {
    NativeLibrary.load();
    Message message = new Message(describeAll());
    List<Device> devices = new ArrayList<>();
    for (Device next = readOrNull(message); next != null; next = readOrNull(message)) {
      devices.add(next);
    }
    return Collections.unmodifiableList(devices);
  }

  /** Returns the backend that runs on it. */
  public Backend getBackend() {
    return backend;
  }

  /** Returns the name, which {@link ModelOptions#device} takes. */
  public String getName() {
    return name;
  }

  /** Returns what computes. */
  public Kind getKind() {
    return kind;
  }

  /** Returns the driver's name and version, for a person. */
  public String getDriver() {
    return driver;
  }

  /** Returns whether the other has the same backend and name. */
  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof Device
        && backend == ((Device) other).backend
        && name.equals(((Device) other).name);
  }

  /** Returns a hash of the backend and the name. */
  @Override
  public int hashCode() {
    return Objects.hash(backend, name);
  }

  /** Returns the name and the kind. */
  @Override
  public String toString() {
    return name + " (" + kind.name().toLowerCase(Locale.ROOT) + ")";
  }

  private static native byte[] describeAll();
}
