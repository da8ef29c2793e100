package dev.twite;

import static dev.twite.Failures.assertFails;
import static dev.twite.TestModels.answer;
import static dev.twite.TestModels.save;
import static dev.twite.TwiteException.Code.CANCELLED;
import static dev.twite.TwiteException.Code.INVALID_ARGUMENT;
import static dev.twite.TwiteException.Code.TIMED_OUT;
import static java.nio.file.StandardCopyOption.REPLACE_EXISTING;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.LongConsumer;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

// The limit only turns a hang into a failure.
@Timeout(value = 3, unit = TimeUnit.MINUTES, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class LifetimeTest {
  private static final Inputs BRIEF = new Inputs().put("turns", 3).put("x", new float[] {1});
  private static final Inputs ENDLESS = new Inputs().put("", BRIEF).put("turns", Long.MAX_VALUE);

  @TempDir File folder;

  @BeforeEach
  void admitEndlessLoops() {
    Twite.setLimit(Limit.LOOP_TRIPS, Long.MAX_VALUE);
  }

  @AfterEach
  void restoreTheLimit() {
    Twite.setLimit(Limit.LOOP_TRIPS, 0);
  }

  /** A run that never ends by itself. Once this is made, its thread is in native code. */
  private static final class EndlessRun {
    final Thread thread;
    private final FutureTask<String> outcome;

    EndlessRun(Model model, Inputs inputs, RunOptions options) throws InterruptedException {
      outcome =
          new FutureTask<>(
              () -> {
                try {
                  return model.run(inputs, options).toString();
                } catch (TwiteException e) {
                  return e.getCode() + (Thread.interrupted() ? ", interrupted" : "");
                }
              });
      thread = new Thread(outcome);
      thread.setDaemon(true);
      thread.start();
      while (thread.isAlive() && !isInLibrary()) {
        Thread.sleep(1);
      }
    }

    boolean isInLibrary() {
      StackTraceElement[] stack = thread.getStackTrace();
      return stack.length > 0
          && stack[0].isNativeMethod()
          && stack[0].getMethodName().equals("execute");
    }

    String end() throws Exception {
      return outcome.get();
    }
  }

  private static Handle handle(LongConsumer destroy) {
    try (Call call = Call.begin(null)) {
      return call.adopt("thing", 7, destroy);
    }
  }

  @Test
  void closeCancelsAndWaitsAndThenUseThrows() throws Exception {
    Model model = TestModels.loop().load();
    EndlessRun first = new EndlessRun(model, ENDLESS, new RunOptions());
    EndlessRun second = new EndlessRun(model, ENDLESS, new RunOptions());
    Thread.currentThread().interrupt();
    model.close();
    assertTrue(Thread.interrupted());
    assertFalse(first.isInLibrary() || second.isInLibrary());
    assertEquals("CANCELLED", first.end());
    assertEquals("CANCELLED", second.end());
    model.close();
    Exception closed = assertThrows(IllegalStateException.class, () -> model.run(BRIEF));
    assertEquals("the model is closed", closed.getMessage());
    assertThrows(IllegalStateException.class, model::getInputs);
    assertThrows(IllegalStateException.class, model::newState);
  }

  @Test
  void aStateServesOneRunWhichClosingItCancels() throws Exception {
    try (Model model = TestModels.loop().load()) {
      ModelState state = model.newState(Collections.singletonMap("x", "y"));
      Inputs endless = new Inputs().put("turns", Long.MAX_VALUE);
      EndlessRun run = new EndlessRun(model, endless, new RunOptions().state(state));
      boolean refused = false;
      while (!refused && run.thread.isAlive()) {
        try {
          state.get("x");
        } catch (TwiteException e) {
          assertEquals(INVALID_ARGUMENT, e.getCode());
          refused = true;
        }
      }
      state.close();
      // Either of the two may have found the other using it.
      assertEquals(refused ? "CANCELLED" : "INVALID_ARGUMENT", run.end());
      assertEquals(-1, model.run(BRIEF).get(0).getFloat(0));
    }
  }

  @Test
  void aTokenStopsItsOwnCallsOnly() throws Exception {
    try (Model model = TestModels.loop().load()) {
      CancellationToken token = new CancellationToken();
      CancellationToken timer = new CancellationToken().cancelAfter(Long.MAX_VALUE, TimeUnit.DAYS);
      RunOptions options = new RunOptions().cancellation(token);
      EndlessRun cancelled = new EndlessRun(model, ENDLESS, options);
      EndlessRun timed = new EndlessRun(model, ENDLESS, new RunOptions().cancellation(timer));
      token.cancel();
      assertEquals("CANCELLED", cancelled.end());
      assertTrue(timed.isInLibrary() && token.isCancelled() && !timer.isCancelled());
      timer.cancelAfter(1, TimeUnit.MILLISECONDS);
      assertEquals("TIMED_OUT", timed.end());
      assertFails(CANCELLED, () -> model.run(BRIEF, options));
      assertFails(TIMED_OUT, () -> model.run(BRIEF, options.cancellation(timer)));
      assertEquals(-1, model.run(BRIEF).get(0).getFloat(0));
    }
  }

  @Test
  void anInterruptStopsARunAndStaysSet() throws Exception {
    try (Model model = TestModels.loop().load()) {
      for (int i = 0; i < 2; i++) {
        EndlessRun run = new EndlessRun(model, ENDLESS, new RunOptions());
        run.thread.interrupt();
        assertEquals("CANCELLED, interrupted", run.end());
      }
      Thread.currentThread().interrupt();
      assertFails(CANCELLED, () -> model.run(BRIEF));
      assertFalse(model.getPlacement().toString().isEmpty());
      assertTrue(Thread.interrupted());
      assertEquals(-1, model.run(BRIEF).get(0).getFloat(0));
    }
  }

  @Test
  void closingFromWithinACallFreesOnceThatIsOver() {
    AtomicInteger freed = new AtomicInteger();
    Handle handle = handle(pointer -> freed.incrementAndGet());
    try (Call call = handle.begin(null)) {
      handle.close();
      assertFails(CANCELLED, call::poll);
      assertEquals(0, freed.get());
    }
    handle.close();
    assertEquals(1, freed.get());
  }

  @Test
  void whatIsNeverClosedIsFreedAfterCollection() throws InterruptedException {
    CountDownLatch freed = new CountDownLatch(1);
    try (Call call = handle(pointer -> freed.countDown()).begin()) {
      System.gc();
      assertFalse(freed.await(50, TimeUnit.MILLISECONDS));
      assertEquals(7, call.pointer());
    }
    do {
      System.gc();
    } while (!freed.await(50, TimeUnit.MILLISECONDS));
  }

  @Test
  void eightThreadsGiveTheSerialResults() throws Exception {
    ExecutorService pool = Executors.newFixedThreadPool(8);
    try (Model model = Model.load(TestModels.inRoot("examples/models/next_app.pt2"))) {
      List<Callable<Void>> tasks = new ArrayList<>();
      for (int steps = 1; steps <= 8; steps++) {
        long[][] ids = new long[steps][1];
        ids[0][0] = steps - 1;
        Inputs inputs = new Inputs().put("src", ids).put("context.time", ids);
        float[] serial = model.run(inputs.put("context.len", new int[] {1})).get(0).toFloatArray();
        tasks.add(
            () -> {
              for (int i = 0; i < 50; i++) {
                assertArrayEquals(serial, model.run(inputs).get(0).toFloatArray());
              }
              return null;
            });
      }
      for (Future<Void> task : pool.invokeAll(tasks)) {
        task.get();
      }
    } finally {
      pool.shutdown();
    }
  }

  @Test
  void aModelKeepsAnsweringWhenItsFileIsOverwrittenOrReplaced() throws IOException {
    int size = 128; // A few weights would be read along with the graph.
    File file = save(folder, "net.onnx", TestModels.dense(size, 1).toBytes());
    try (Model model = Model.load(file)) {
      save(folder, "net.onnx", new byte[0]);
      assertEquals(3, answer(model, Arrays.copyOf(new float[] {1, 2}, size))[0]);
      assertThrows(IOException.class, () -> model.export(new File(folder, "copy.onnx")));
      File other = save(folder, "other.onnx", TestModels.dense(size, 5).toBytes());
      if (Platform.current().isWindows()) { // Where an open file may keep its name when deleted.
        Files.move(file.toPath(), new File(folder, "old.onnx").toPath());
      }
      Files.move(other.toPath(), file.toPath(), REPLACE_EXISTING);
      assertEquals(7, answer(model, Arrays.copyOf(new float[] {3, 4}, size))[0]);
    }
  }

  /** Does the same work twice, and prints by how many kB the second time grew the process. */
  static final class Churn {
    public static void main(String[] arguments) throws IOException {
      byte[] bytes = TestModels.dense(128, 1).toBytes();
      File file = save(new File(arguments[0]), "net.onnx", bytes);
      churn(bytes, file);
      long before = residentKilobytes();
      churn(bytes, file);
      System.out.println(residentKilobytes() - before);
    }

    private static void churn(byte[] bytes, File file) throws IOException {
      for (int i = 0; i < 200; i++) {
        try (Model model = i % 2 == 0 ? Model.load(bytes) : Model.load(file)) {
          answer(model, new float[128]);
        }
      }
      try (Model model = TestModels.dense(2, 1).load()) {
        for (int i = 0; i < 100_000; i++) {
          CancellationToken token = new CancellationToken().cancelAfter(1, TimeUnit.DAYS);
          Inputs inputs = Inputs.of(Tensor.zeros(DataType.FLOAT32, 1 + i / 100 % 3, 2));
          model.run(inputs, new RunOptions().cancellation(token));
        }
      }
    }

    private static long residentKilobytes() throws IOException {
      return Files.readAllLines(Paths.get("/proc/self/status")).stream()
          .filter(line -> line.startsWith("VmRSS"))
          .mapToLong(line -> Long.parseLong(line.replaceAll("\\D", "")))
          .sum();
    }
  }

  @Test
  @Tag("process")
  @Tag("heavy")
  @EnabledOnOs(OS.LINUX)
  void nativeMemoryIsFlatOver100000RunsAnd200Reloads() throws Exception {
    ChildJvm child = new ChildJvm(folder).options("-Xms16m", "-Xmx16m", "-XX:+AlwaysPreTouch");
    long grown = Long.parseLong(child.start(Churn.class, folder.getPath()).finish());
    // The smallest block lost in each run would come to 3,200 kB, and each model to 13,000.
    assertTrue(grown < 2000, grown + " kB");
  }
}
