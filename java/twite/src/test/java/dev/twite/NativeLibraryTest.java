package dev.twite;

import static dev.twite.Failures.assertSays;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.lang.ref.WeakReference;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.List;
import java.util.Properties;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.condition.DisabledOnOs;
import org.junit.jupiter.api.condition.EnabledIfSystemProperty;
import org.junit.jupiter.api.condition.OS;

/** Each class loader here has its own copy of Twite, which has not loaded its library yet. */
class NativeLibraryTest {
  private static final String NAME = System.mapLibraryName("twite");
  private static final String RESOURCE = "dev/twite/natives/" + Platform.current() + "/" + NAME;
  private static final String WORKS = "3.0 INVALID_INPUT";

  private final Properties properties = (Properties) System.getProperties().clone();
  private File folder; // No @TempDir, which fails on Windows for holding a loaded library.
  private File library;
  private File unpacked;

  /** A success and a failure of the library, or else why it did not load. */
  public static final class Probe implements Supplier<String> {
    public Probe() {}

    public static void main(String[] arguments) {
      System.out.println(new Probe().get() + " " + Twite.getInstructionSet());
    }

    @Override
    public String get() {
      try (Model model = TestModels.dense(2, 1).load()) {
        float sum = TestModels.answer(model, 1, 2)[0];
        try {
          return model.run(new Inputs()).toString();
        } catch (TwiteException e) {
          return sum + " " + e.getCode();
        }
      } catch (TwiteException e) {
        return e.getCode() + ": " + e.getMessage();
      }
    }
  }

  @BeforeEach
  void copyTheLibraryAsAJarHasIt() throws IOException {
    Twite.loadLibrary();
    folder = Files.createTempDirectory("twite-test").toFile();
    library = new File(folder, RESOURCE);
    Files.createDirectories(library.getParentFile().toPath());
    String path = System.getProperty("twite.library.path");
    try (InputStream in =
        path != null
            ? Files.newInputStream(new File(path).toPath())
            : Model.class.getResourceAsStream("/" + RESOURCE)) {
      Files.copy(in, library.toPath());
    }
    unpacked = new File(folder, "größe dir");
    System.setProperty("twite.tmpdir", unpacked.getPath());
    System.clearProperty("twite.library.path");
  }

  @AfterEach
  void restoreProperties() {
    System.setProperties(properties);
    delete(folder);
  }

  private static void delete(File file) {
    for (File part : file.isDirectory() ? file.listFiles() : new File[0]) {
      delete(part);
    }
    file.delete();
  }

  /** With {@code packed}, the class loader has {@link #library} as its resource. */
  private Supplier<?> probe(boolean packed) throws Exception {
    URL resource = packed ? library.toURI().toURL() : null;
    URL[] classes = {
      ChildJvm.sourceOf(Model.class).toURI().toURL(), ChildJvm.sourceOf(Probe.class).toURI().toURL()
    };
    ClassLoader loader =
        new URLClassLoader(classes, ClassLoader.getSystemClassLoader().getParent()) {
          @Override
          public URL getResource(String name) {
            return name.equals(RESOURCE) ? resource : null;
          }
        };
    return (Supplier<?>) loader.loadClass(Probe.class.getName()).getConstructor().newInstance();
  }

  private void assertRefused(Supplier<?> probe, String... words) {
    String message = (String) probe.get();
    assertSays(message, words);
    assertTrue(message.startsWith("LIBRARY_NOT_LOADED: "), message);
  }

  private void patchLibrary(String from, String to) throws IOException {
    String bytes = new String(Files.readAllBytes(library.toPath()), ISO_8859_1);
    assertTrue(bytes.contains(from));
    Files.write(library.toPath(), bytes.replace(from, to).getBytes(ISO_8859_1));
  }

  @Test
  void twoClassLoadersWorkFromTheJarOrFromOneFile() throws Exception {
    Supplier<?> first = probe(true);
    assertEquals(WORKS, first.get());
    assertEquals(WORKS, probe(true).get());
    System.setProperty("twite.library.path", library.getPath());
    Supplier<?> named = probe(false);
    assertEquals(WORKS, named.get());
    assertEquals(WORKS, probe(false).get());
    assertEquals(WORKS, named.get());
    assertEquals(WORKS, first.get());
  }

  @Test
  @Tag("heavy")
  @Timeout(value = 5, unit = TimeUnit.MINUTES)
  void aClassLoaderCanBeUnloadedAndItsFileLoadedAgain() throws Exception {
    System.setProperty("twite.library.path", library.getPath());
    Supplier<?> probe = probe(false);
    assertEquals(WORKS, probe.get());
    WeakReference<ClassLoader> loader = new WeakReference<>(probe.getClass().getClassLoader());
    probe = null;
    while (loader.get() != null) {
      Thread.sleep(1000);
      System.gc();
    }
    Thread.sleep(200); // For the JVM to let go of the library.
    assertEquals(WORKS, probe(false).get());
  }

  @Test
  void aLibraryOfAnotherVersionIsRefusedEachTime() throws Exception {
    String other = Twite.getVersion().replaceAll("\\d", "9");
    patchLibrary(Twite.getVersion() + "\0", other + "\0");
    Supplier<?> probe = probe(true);
    for (int i = 0; i < 2; i++) {
      assertRefused(probe, "are version " + Twite.getVersion(), "is version " + other);
    }
  }

  @Test
  void aLibraryWithoutTheJavaInterfaceIsRefused() throws Exception {
    patchLibrary("NativeLibrary_version", "NativeLibrary_versioo");
    assertRefused(probe(true), "TWITE_JNI=ON");
  }

  @Test
  void aFailureSaysWhatWasTriedAndCanBeCured() throws Exception {
    assertRefused(probe(false), RESOURCE, "java.library.path", "what to do");

    Supplier<?> probe = probe(true);
    System.setProperty("twite.library.path", new File(folder, "absent").getPath());
    assertRefused(probe, "absent (from twite.library.path): there is no such file");
    System.clearProperty("twite.library.path");
    System.setProperty("twite.tmpdir", library.getPath());
    assertRefused(probe, "unpacked in " + library, "set the system property twite.tmpdir");

    System.clearProperty("twite.tmpdir");
    System.setProperty("java.io.tmpdir", library.getPath());
    System.setProperty("user.home", folder.getPath());
    assertEquals(WORKS, probe.get());
    assertTrue(new File(folder, ".cache").isDirectory());
  }

  @Test
  @DisabledOnOs(OS.WINDOWS)
  void unpackingLeavesNothingAndRemovesOnlyItsOwnOldFiles() throws Exception {
    String suffix = NAME.substring(NAME.lastIndexOf('.'));
    assertTrue(unpacked.mkdir());
    File stale = TestModels.save(unpacked, "twite-unpacked-1" + suffix, new byte[0]);
    File young = TestModels.save(unpacked, "twite-unpacked-2" + suffix, new byte[0]);
    File foreign = TestModels.save(unpacked, "twite-unpacked-mine" + suffix, new byte[0]);
    assertTrue(stale.setLastModified(1000) && foreign.setLastModified(1000));
    assertEquals(WORKS, probe(true).get());
    assertTrue(young.delete() && foreign.delete());
    assertArrayEquals(new String[0], unpacked.list());
  }

  @Test
  @Tag("process")
  void severalProcessesStartAtOnce() throws Exception {
    System.setProperty("twite.tmpdir", new File(folder, "shared").getPath());
    List<ChildJvm> children = new ArrayList<>();
    for (int i = 0; i < 4; i++) {
      children.add(new ChildJvm(folder).alsoOnClassPath(folder).start(Probe.class));
    }
    for (ChildJvm child : children) {
      assertEquals(WORKS + " " + Twite.getInstructionSet(), child.finish());
    }
  }

  @Test
  @Tag("process")
  @EnabledIfSystemProperty(named = "os.arch", matches = "amd64|x86_64")
  void itRunsWithoutTheWideInstructions() throws Exception {
    System.setProperty("twite.library.path", library.getPath());
    ChildJvm child = new ChildJvm(folder).environment("TWITE_ISA", "sse2");
    assertEquals(WORKS + " sse2", child.start(Probe.class).finish());
  }

  @Test
  void platformsAreNamedAndTheirUsualFailuresExplained() {
    Platform linux = new Platform("Linux", "aarch64", "OpenJDK 64-Bit Server VM");
    Platform android = new Platform("Linux", "aarch64", "Dalvik");
    assertEquals("linux-arm64", linux.toString());
    assertEquals("windows-x86_64", new Platform("Windows Server 2022", "amd64", "").toString());
    assertFalse(linux.isAndroid());
    assertSays(new Platform("Mac OS X", "aarch64", "").cureForAbsence(), "build the library");
    assertSays(android.cureForAbsence(), "twite-android");
    assertSays(android.cureFor("dlopen failed: library \"libdl.so.2\" not found"), "desktop");
    assertSays(linux.cureFor("failed to map segment from shared object"), "noexec");
    assertSays(linux.cureFor("version `GLIBC_2.35' not found"), "too old");
  }
}
