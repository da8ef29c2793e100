package dev.twite;

import static java.util.stream.Collectors.joining;

import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.net.URL;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BiFunction;
import org.jspecify.annotations.Nullable;

/**
 * Loads the native library, once, and checks its version. Nothing is downloaded. It is not loaded
 * by a static initializer, since a class whose initializer failed gives no reason a second time.
 */
final class NativeLibrary {
  static final String VERSION = "0.1.0";

  private static final String PATH_PROPERTY = "twite.library.path";

  // Native code makes its exceptions with this, and holds it only weakly.
  private static final BiFunction<Integer, String, Throwable> EXCEPTIONS =
      (status, message) -> new TwiteException(TwiteException.Code.of(status), message);

  private static volatile boolean loaded;

  // Set once a library is in the process. No other can take its place, even if it is the wrong one.
  private static @Nullable String source;

  private final Platform platform = Platform.current();
  private final List<String> attempts = new ArrayList<>();
  private @Nullable Throwable cause;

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
    if (source == null) {
      source = new NativeLibrary().find();
    }
    String version;
    try {
      version = version();
    } catch (UnsatisfiedLinkError e) {
      throw notLoaded(
          source + " has no Java interface; use a Twite library built with -DTWITE_JNI=ON", e);
    }
    if (!version.equals(VERSION)) {
      throw notLoaded(
          "Twite's Java classes are version "
              + VERSION
              + ", but "
              + source
              + " is version "
              + version
              + "; use one version of all dev.twite artifacts, and of any library of your own",
          null);
    }
    start(EXCEPTIONS);
    loaded = true;
  }

  /** Loads a library, and says which. */
  private String find() {
    String path = System.getProperty(PATH_PROPERTY, "");
    if (!path.isEmpty()) {
      File file = new File(path).getAbsoluteFile();
      String name = file + " (from " + PATH_PROPERTY + ")";
      if (loadNamed(name, file)) {
        return name;
      }
      throw failure("set " + PATH_PROPERTY + " to the library's file, or unset it");
    }

    String resource = "dev/twite/natives/" + platform + "/" + System.mapLibraryName("twite");
    URL packed = platform.isAndroid() ? null : findResource(resource);
    if (packed != null) {
      if (loadCopy(resource, packed::openStream)) {
        return packed.toString();
      }
      throw failure("run `twite doctor FILE` on the JAR, or set " + Unpacker.FOLDER_PROPERTY);
    }

    if (!platform.isAndroid()) {
      attempts.add(resource + ": it is not on the class path");
    }
    String name = platform.isAndroid() ? "the app's library" : "the library on java.library.path";
    try {
      System.loadLibrary("twite");
      return name;
    } catch (UnsatisfiedLinkError | SecurityException e) {
      note(name, e);
      throw failure(platform.cureForAbsence());
    }
  }

  private static @Nullable URL findResource(String name) {
    ClassLoader loader = NativeLibrary.class.getClassLoader();
    return loader == null ? ClassLoader.getSystemResource(name) : loader.getResource(name);
  }

  private boolean loadNamed(String name, File file) {
    if (!file.isFile()) {
      attempts.add(name + (file.exists() ? ": it is a folder" : ": there is no such file"));
      return false;
    }
    if (!platform.canLoadFrom(file)) {
      attempts.add(name + ": " + Platform.FOREIGN_LETTERS);
      return loadCopy(file.getName(), () -> new FileInputStream(file));
    }
    try {
      System.load(file.getPath());
      return true;
    } catch (UnsatisfiedLinkError | SecurityException e) {
      note(name, e);
      // A file can be in one class loader only, but a copy of it is another library.
      return String.valueOf(e.getMessage()).contains("another classloader")
          && loadCopy(file.getName(), () -> new FileInputStream(file));
    }
  }

  private boolean loadCopy(String name, Unpacker.Source bytes) {
    for (File folder : Unpacker.folders()) {
      try {
        Unpacker.load(bytes, folder);
        return true;
      } catch (IOException | UnsatisfiedLinkError | SecurityException e) {
        note(name + ", unpacked in " + folder, e);
      }
    }
    return false;
  }

  private void note(String what, Throwable problem) {
    attempts.add(what + ": " + (problem instanceof IOException ? problem : problem.getMessage()));
    cause = problem;
  }

  private TwiteException failure(String usualCure) {
    String tried = attempts.stream().map(line -> "\n  tried " + line).collect(joining());
    String cure = platform.cureFor(tried);
    return notLoaded(
        "Twite's native library could not be loaded on "
            + platform
            + tried
            + "\n  what to do: "
            + (cure != null ? cure : usualCure),
        cause);
  }

  private static TwiteException notLoaded(String message, @Nullable Throwable cause) {
    return new TwiteException(TwiteException.Code.LIBRARY_NOT_LOADED, message, cause);
  }

  private static native String version();

  private static native void start(BiFunction<Integer, String, Throwable> exceptions);
}
