package dev.twite;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.io.File;
import java.nio.file.Files;
import java.util.Collections;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** TWITE_FUZZ_SEED and TWITE_FUZZ_CALLS pick another run, or a longer one. */
@Tag("process")
@Tag("reflection")
@Tag("heavy")
class FuzzTest {
  @TempDir File folder;

  /** Writes each fault to a file, since the library's log may have the standard streams. */
  static final class Fuzz {
    public static void main(String[] arguments) throws Exception {
      long seed = Long.parseLong(System.getenv().getOrDefault("TWITE_FUZZ_SEED", "1"));
      int calls = Integer.parseInt(System.getenv().getOrDefault("TWITE_FUZZ_CALLS", "20000"));
      Twite.setLimit(Limit.MEMORY, 64 << 20);
      ApiFuzzer fuzzer = new ApiFuzzer(new File(arguments[0]));
      fuzzer.run(calls, seed);
      fuzzer.run(calls / 8, LongStream.range(1, 9).map(thread -> 1000 * seed + thread).toArray());
      // Calls that all fail at their first check would show little.
      if (fuzzer.succeeded.size() < 0.8 * fuzzer.members.stream().distinct().count()) {
        fuzzer.members.removeAll(fuzzer.succeeded);
        fuzzer.members.forEach(member -> fuzzer.faults.add("never succeeded: " + member));
      }
      Files.write(new File(arguments[0], "faults").toPath(), fuzzer.faults);
    }
  }

  @Test
  void noCallInAnyOrderFromAnyThreadWithAnyNullCrashesTheJvm() throws Exception {
    ChildJvm child = new ChildJvm(folder).options("-Xcheck:jni", "-Xmx128m");
    child.start(Fuzz.class, folder.getPath()).finish();
    assertEquals(Collections.emptyList(), Files.readAllLines(new File(folder, "faults").toPath()));
  }
}
