package dev.twite;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.File;
import java.io.IOException;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

class TwiteLogTest {
  private final BlockingQueue<String> lines = new LinkedBlockingQueue<>();

  private String next() throws InterruptedException {
    return String.valueOf(lines.poll(2, TimeUnit.MINUTES));
  }

  @AfterEach
  void restore() {
    TwiteLog.setLevel(TwiteLog.Level.OFF);
    TwiteLog.setListener(null);
  }

  @Test
  void aListenerHearsOfALoadItsFallbackAndAFailure() throws IOException, InterruptedException {
    TwiteLog.setListener((level, message) -> lines.add(level.ordinal() + message));
    TwiteLog.setLevel(TwiteLog.Level.INFO);
    File digits = new File(System.getProperty("twite.root"), "examples/digits/digits.onnx");
    Model.load(digits, new ModelOptions().backend(Backend.NNAPI)).close();
    String load = next();
    assertTrue(load.startsWith("1loaded ") && load.contains(Twite.getInstructionSet()), load);
    assertTrue(next().matches("2.* runs on cpu, because .*"));

    TwiteLog.setLevel(TwiteLog.Level.ERROR);
    Model.load(digits).close();
    IOException thrown = assertThrows(IOException.class, () -> Model.load(new File("模型.onnx")));
    assertEquals("3" + thrown.getMessage(), next());
  }

  @Test
  void aListenerMayCallTheLibrary() throws InterruptedException {
    TwiteLog.setLevel(TwiteLog.Level.ERROR);
    TwiteLog.setListener(
        (level, message) -> {
          TwiteLog.setListener((laterLevel, later) -> lines.add(later));
          assertThrows(IOException.class, () -> Model.load(new File("second")));
        });
    assertThrows(IOException.class, () -> Model.load(new File("first")));
    assertTrue(next().contains("second"));
  }
}
