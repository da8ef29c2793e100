package dev.twite;

import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;

/**
 * Loads a library by way of a file of its own, whose name is random and is created atomically. So
 * processes and class loaders share nothing, need no lock, and never meet a half-written file.
 */
final class Unpacker {
  static final String FOLDER_PROPERTY = "twite.tmpdir";

  private static final String PREFIX = "twite-unpacked-";
  // Younger files may be those of a process that is about to load them.
  private static final long STALE_MILLISECONDS = TimeUnit.HOURS.toMillis(1);

  interface Source {
    InputStream open() throws IOException;
  }

  private Unpacker() {}

  /**
   * The folders to try. The later ones serve where the temporary one forbids execution, or on
   * Windows, where the user's name has letters that the JVM cannot load a library from.
   */
  static List<File> folders() {
    List<File> folders = new ArrayList<>();
    String chosen = System.getProperty(FOLDER_PROPERTY, "");
    folders.add(new File(chosen.isEmpty() ? System.getProperty("java.io.tmpdir", "") : chosen));
    File home = new File(System.getProperty("user.home", ""));
    if (chosen.isEmpty() && home.isDirectory()) {
      folders.add(new File(home, ".cache"));
    }
    // Every user may add a file there, which other users can then only read.
    String programData = System.getenv("ProgramData");
    if (chosen.isEmpty() && programData != null && Platform.current().isWindows()) {
      folders.add(new File(programData));
    }
    return folders;
  }

  static void load(Source source, File folder) throws IOException {
    if (!Platform.current().canLoadFrom(folder)) {
      throw new IOException(Platform.FOREIGN_LETTERS);
    }
    if (!folder.mkdirs() && !folder.isDirectory()) {
      throw new IOException("the folder cannot be created");
    }
    String name = System.mapLibraryName("twite");
    String suffix = name.substring(name.lastIndexOf('.'));
    removeStale(folder, suffix);
    File file = createFile(folder, suffix);
    try {
      // Whatever the umask, only the owner may write.
      file.setWritable(false, false);
      file.setWritable(true, true);
      try (InputStream from = source.open();
          OutputStream to = new FileOutputStream(file)) {
        byte[] chunk = new byte[64 << 10];
        for (int length = from.read(chunk); length >= 0; length = from.read(chunk)) {
          to.write(chunk, 0, length);
        }
      }
      System.load(file.getAbsolutePath());
    } finally {
      file.delete();
    }
  }

  // Not createTempFile, whose SecureRandom first lists the network adapters on Windows. A name need
  // not be secret, since only a file that did not exist is taken.
  private static File createFile(File folder, String suffix) throws IOException {
    File file;
    do {
      file = new File(folder, PREFIX + (ThreadLocalRandom.current().nextLong() >>> 1) + suffix);
    } while (!file.createNewFile());
    return file;
  }

  /** Windows cannot delete a library while it is loaded, so a later process does. */
  private static void removeStale(File folder, String suffix) {
    File[] files = folder.listFiles((in, name) -> name.matches(PREFIX + "\\d+\\" + suffix));
    for (File file : files == null ? new File[0] : files) {
      if (System.currentTimeMillis() - file.lastModified() > STALE_MILLISECONDS) {
        file.delete();
      }
    }
  }
}
