package dev.twite;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.File;
import java.io.IOException;
import java.net.URISyntaxException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.TimeUnit;

/** Runs a class's main method in another JVM like this one. Tag such a test "process". */
final class ChildJvm {
  private final List<String> options = new ArrayList<>();
  private final ProcessBuilder builder = new ProcessBuilder().redirectErrorStream(true);
  private final File log;
  private String classPath = sourceOf(Model.class) + File.pathSeparator + sourceOf(ChildJvm.class);
  private Process process;

  ChildJvm(File folder) throws IOException {
    // Not in the test's folder, which must be deletable at once: Wine lets go of it a little later.
    log = File.createTempFile("child", ".log");
    log.deleteOnExit();
    options("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC");
    options("-XX:ErrorFile=" + new File(folder, "crash-%p.log"));
    options("--enable-native-access=ALL-UNNAMED");
    for (String name : Arrays.asList("twite.root", "twite.library.path", "twite.tmpdir")) {
      options("-D" + name + "=" + System.getProperty(name, ""));
    }
  }

  /** The folder or JAR that a class came from. */
  static File sourceOf(Class<?> type) {
    try {
      return new File(type.getProtectionDomain().getCodeSource().getLocation().toURI());
    } catch (URISyntaxException e) {
      throw new AssertionError(e);
    }
  }

  ChildJvm options(String... more) {
    options.addAll(Arrays.asList(more));
    return this;
  }

  ChildJvm alsoOnClassPath(File entry) {
    classPath += File.pathSeparator + entry;
    return this;
  }

  ChildJvm environment(String name, String value) {
    builder.environment().put(name, value);
    return this;
  }

  ChildJvm start(Class<?> main, String... arguments) throws IOException {
    List<String> command = new ArrayList<>();
    command.add(new File(System.getProperty("java.home"), "bin/java").getPath());
    command.addAll(options);
    command.addAll(Arrays.asList("-cp", classPath, main.getName()));
    command.addAll(Arrays.asList(arguments));
    process = builder.command(command).redirectOutput(log).start();
    return this;
  }

  /** Waits for it to end well, and returns what it printed. */
  String finish() throws IOException, InterruptedException {
    boolean ended = process.waitFor(10, TimeUnit.MINUTES);
    process.destroyForcibly();
    String output = new String(Files.readAllBytes(log.toPath()), StandardCharsets.UTF_8);
    assertTrue(ended, "it hangs, after printing: " + output);
    assertEquals(0, process.exitValue(), output);
    assertFalse(output.matches("(?s).*(WARNING in native|WARNING: JNI|other JNI).*"), output);
    return output.trim();
  }
}
