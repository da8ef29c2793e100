package dev.twite;

import java.io.File;
import java.util.function.BiFunction;

/** Loads the native library, once. */
final class NativeLibrary {
  static final String VERSION = "0.1.0";

  // Native code makes its exceptions with this, and holds it only weakly.
  private static final BiFunction<Integer, String, Throwable> EXCEPTIONS =
      (status, message) -> new TwiteException(TwiteException.Code.of(status), message);

  private static volatile boolean loaded;

  private NativeLibrary() {}

  /** Comes before the first native method. {@link Call#begin} calls it. */
  static void load() {
    if (!loaded) {
      loadOnce();
    }
  }

  private static synchronized void loadOnce() {
    if (loaded) {
      return;
    }
    String path = System.getProperty("twite.library.path");
    try {
      if (path != null) {
        System.load(new File(path).getAbsolutePath());
      } else {
        System.loadLibrary("twite");
      }
    } catch (UnsatisfiedLinkError e) {
      throw new TwiteException(TwiteException.Code.LIBRARY_NOT_LOADED, e.toString(), e);
    }
    if (!version().equals(VERSION)) {
      throw new TwiteException(TwiteException.Code.LIBRARY_NOT_LOADED, "version " + version());
    }
    start(EXCEPTIONS);
    loaded = true;
  }

  private static native String version();

  private static native void start(BiFunction<Integer, String, Throwable> exceptions);
}
