package dev.twite;

import static dev.twite.Failures.assertSays;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.File;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Properties;
import java.util.function.Supplier;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class DiagnosisTest {
  private final Properties properties = (Properties) System.getProperties().clone();

  /** The report of a copy of Twite whose library cannot load. */
  public static final class Probe implements Supplier<String> {
    public Probe() {}

    @Override
    public String get() {
      Diagnosis diagnosis = Twite.doctor();
      boolean admits =
          !diagnosis.isOk()
              && diagnosis.getLoadFailure() != null
              && diagnosis.getBackends().isEmpty();
      return admits ? diagnosis.toString() : "it passes";
    }
  }

  @AfterEach
  void restoreProperties() {
    System.setProperties(properties);
  }

  private static List<Diagnosis.Health> healths(Diagnosis diagnosis) {
    List<Diagnosis.Health> healths = new ArrayList<>();
    for (Diagnosis.BackendCheck check : diagnosis.getBackends()) {
      healths.add(check.getHealth());
      assertEquals(check.getHealth() == Diagnosis.Health.WORKS, check.getReason() == null);
      assertEquals(check.getReason() == null, check.getCure() == null);
    }
    return healths;
  }

  @Test
  void eachBackendIsRunOrHasItsReason() {
    Diagnosis diagnosis = Twite.doctor();
    assertTrue(diagnosis.isOk(), diagnosis.toString());
    assertNull(diagnosis.getLoadFailure());
    assertSays(diagnosis.getBackends().toString(), "[cpu: works, reference: works, vulkan: ");
    assertEquals(Diagnosis.Health.ABSENT, healths(diagnosis).get(3));
    assertEquals(Platform.current().toString(), diagnosis.getPlatform());
    assertEquals(Twite.getInstructionSet(), diagnosis.getInstructionSet());
    assertNotNull(diagnosis.getSystem());
    assertTrue(diagnosis.getPageBytes() >= 4096 && diagnosis.getBigCores() >= 1);
    assertSays(
        diagnosis.toString(),
        Twite.getVersion(),
        String.join(" ", diagnosis.getCpuFeatures()),
        diagnosis.getBigCores() + " big, " + diagnosis.getLittleCores() + " little",
        System.getProperty("java.vm.name"));
    assertFalse(diagnosis.toString().matches("(?s).*[/\\\\].*"), "it holds a path");
  }

  @Test
  void aBackendThatCannotRunDoesNotPass() {
    Twite.setLimit(Limit.MEMORY, 1);
    try {
      Diagnosis diagnosis = Twite.doctor();
      assertFalse(diagnosis.isOk());
      assertEquals(Diagnosis.Health.FAILS, healths(diagnosis).get(0));
    } finally {
      Twite.setLimit(Limit.MEMORY, 0);
    }
  }

  /** Asks a new copy of Twite, whose packed library is {@code packed}, if that is not null. */
  private static String report(File packed) throws Exception {
    URL resource = packed == null ? null : packed.toURI().toURL();
    URL[] classes = {
      ChildJvm.sourceOf(Twite.class).toURI().toURL(), ChildJvm.sourceOf(Probe.class).toURI().toURL()
    };
    try (URLClassLoader loader =
        new URLClassLoader(classes, ClassLoader.getSystemClassLoader().getParent()) {
          @Override
          public URL getResource(String name) {
            return resource;
          }
        }) {
      Object probe = loader.loadClass(Probe.class.getName()).getConstructor().newInstance();
      return (String) ((Supplier<?>) probe).get();
    }
  }

  private static void assertAnonymous(String report, File folder, String... words) {
    assertSays(report, words);
    assertFalse(report.toLowerCase(Locale.ROOT).matches("(?s).*(jane|roe\\b).*"), report);
    assertFalse(report.contains(folder.getName()), report);
  }

  @Test
  void withoutItsLibraryItSaysWhatWasTriedAndNamesNobody(@TempDir File folder) throws Exception {
    File home = new File(folder, "Jane Roe");
    assertTrue(home.mkdir());
    File file = TestModels.save(home, "jane's file", new byte[0]);
    System.setProperty("user.name", "jane");
    System.setProperty("user.home", home.getPath());
    System.clearProperty("twite.library.path");
    System.clearProperty("twite.tmpdir");
    assertAnonymous(report(null), folder, "did not load", "java.library.path", "what to do");

    // The library vanishes, so that both folders are tried, and no JVM warns of a damaged one.
    File absent = new File(home, "absent.so");
    for (File temporary : Arrays.asList(new File(folder, "tmpJANEroe"), new File(file, "t mp"))) {
      System.setProperty("java.io.tmpdir", temporary.getPath());
      assertAnonymous(report(absent), folder, "in <java.io.tmpdir>: ", "in <user.home>");
    }
    System.setProperty("twite.tmpdir", new File(file, "Roe").getPath());
    assertAnonymous(report(absent), folder, "in <twite.tmpdir>: ", "cannot be created");
    System.setProperty("twite.library.path", absent.getPath());
    assertAnonymous(report(null), folder, "<twite.library.path>", "there is no such file");
  }

  @Test
  void pathsThatNoPropertyNamesLoseTheirFolders() {
    System.setProperty("user.name", "jane");
    System.setProperty("twite.tmpdir", "janestuff");
    String[][] cases = {
      {"/mnt/J?ne Roe/x/libtwite.so: invalid ELF header", "/.../libtwite.so: invalid ELF header"},
      {"D:\\Users\\JANERO~1\\twite.dll: Can't find it", "/.../twite.dll: Can't find it"},
      {"jar:file:/mnt/Jane%20Roe/a.jar!/dev/libtwite.so is", "jar:file:/.../libtwite.so is"},
      {"library \"/mnt/roe\" not found", "library \"/.../\" not found"},
      {"no twite in java.library.path: /a:roe\n  next", "no twite in java.library.path\n  next"},
      {"in twite-Jane-1, or in janestuff", "in twite-<user>-1, or in <twite.tmpdir>"},
      {"tried dev/twite/natives/libtwite.so", "tried dev/twite/natives/libtwite.so"},
    };
    for (String[] each : cases) {
      assertEquals(each[1], Anonymous.text(each[0]));
    }
  }
}
