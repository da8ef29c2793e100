package dev.twite;

import java.io.File;
import java.nio.charset.Charset;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/** The system and processor that the JVM is built for, and what goes wrong on each. */
final class Platform {
  static final String FOREIGN_LETTERS =
      "a JVM loads no library from a path with letters that Windows' code page lacks";

  private final String system;
  private final String processor;

  /** From the system properties os.name, os.arch and java.vm.name. */
  Platform(String osName, String arch, String vmName) {
    String os = osName.toLowerCase(Locale.ROOT).replace(" ", "");
    if (vmName.equals("Dalvik")) { // Android's later runtime has kept the name.
      system = "android";
    } else {
      system = os.startsWith("windows") ? "windows" : os.startsWith("mac") ? "macos" : os;
    }
    processor = arch.equals("amd64") ? "x86_64" : arch.equals("aarch64") ? "arm64" : arch;
  }

  static Platform current() {
    return new Platform(
        System.getProperty("os.name", ""),
        System.getProperty("os.arch", ""),
        System.getProperty("java.vm.name", ""));
  }

  boolean isAndroid() {
    return system.equals("android");
  }

  boolean isWindows() {
    return system.equals("windows");
  }

  /** False where System.load would fail with "Can't find dependent libraries" (JDK-8195129). */
  boolean canLoadFrom(File path) {
    String codePage = System.getProperty("sun.jnu.encoding", "UTF-8");
    return !isWindows()
        || !Charset.isSupported(codePage)
        || Charset.forName(codePage).newEncoder().canEncode(path.getAbsolutePath());
  }

  /** What to do when there is no library to load. */
  String cureForAbsence() {
    if (isAndroid()) {
      return "depend on dev.twite:twite-android, and not on dev.twite:twite; have abiFilters"
          + " admit arm64-v8a, armeabi-v7a or x86_64; `twite doctor FILE` checks an APK";
    }
    if (toString().matches("linux-(x86_64|arm64)|windows-x86_64")) {
      return "depend on dev.twite:twite, or for an Android app's unit tests add"
          + " dev.twite:twite-natives; a repackaged JAR must keep dev/twite/natives/";
    }
    return "Twite's JAR is for 64-bit JVMs on Linux (x86-64, arm64) and Windows (x86-64);"
        + " elsewhere, build the library with -DTWITE_JNI=ON, and set twite.library.path to"
        + " its file";
  }

  /** What to do about the system's own words for a failure, if they are known. */
  @Nullable String cureFor(String failure) {
    if (isAndroid()) {
      return failure.matches("(?s).*lib(c|m|dl|pthread|stdc\\+\\+)\\.so\\.\\d.*")
          ? "the app holds a library for desktop Linux; use only dev.twite:twite-android"
          : null;
    }
    if (failure.contains("GLIBC_") || failure.contains("ld-linux")) {
      return "this system's C library is too old, or is not glibc; use a newer system, or build"
          + " the library here with -DTWITE_JNI=ON, and set twite.library.path to its file";
    }
    if (failure.contains("failed to map segment") || failure.contains("IOException")) {
      return "set the system property "
          + Unpacker.FOLDER_PROPERTY
          + " to a folder that can be written to, and "
          + (isWindows() ? "whose path is ASCII" : "that is not mounted noexec");
    }
    return null;
  }

  /** Returns the name of its folder in the JAR, such as "linux-x86_64". */
  @Override
  public String toString() {
    return system + "-" + processor;
  }
}
