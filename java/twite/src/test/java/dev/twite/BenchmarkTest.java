package dev.twite;

import static dev.twite.Failures.assertFails;
import static dev.twite.TestModels.answer;
import static dev.twite.TestModels.row;
import static dev.twite.TwiteException.Code.CANCELLED;
import static dev.twite.TwiteException.Code.INVALID_ARGUMENT;
import static dev.twite.TwiteException.Code.INVALID_INPUT;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.File;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.Consumer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class BenchmarkTest {
  @TempDir File folder;

  private static Model halfSum() {
    return Model.load(TestModels.dense(2, 0.5f).toBytes());
  }

  private static BenchmarkBuilder longRun(Consumer<Benchmark.Window> callback) {
    return Benchmark.builder(BenchmarkTest::halfSum).duration(15, SECONDS).onProgress(callback);
  }

  @Test
  void theFiguresAreThoseOfTheSamples() throws IOException {
    File file = TestModels.save(folder, "net.onnx", TestModels.difference().toBytes());
    Benchmark result =
        Benchmark.builder(file, new ModelOptions().threads(3))
            .inputs(new Inputs().put("pixels", Tensor.of(new float[6], 2, 3)))
            .warmup(2)
            .runs(11)
            .profile(true)
            .run();
    double[] samples = result.getSamples();
    Arrays.sort(samples);
    assertEquals(samples[0], result.getMinSeconds());
    assertEquals(samples[5], result.getMedianSeconds());
    assertEquals(samples[9], result.getP90Seconds(), 1e-12);
    assertEquals(0.1 * samples[9] + 0.9 * samples[10], result.getP99Seconds(), 1e-12);
    assertEquals(samples[10], result.getMaxSeconds());
    assertEquals(Arrays.stream(samples).sum() / 11, result.getMeanSeconds(), 1e-12);
    assertEquals(
        "11 2 3", result.getRuns() + " " + result.getWarmupRuns() + " " + result.getThreads());
    assertEquals(11, result.getWindows().stream().mapToLong(Benchmark.Window::getRuns).sum());
    assertEquals(
        Arrays.asList("pixels: float32 [2, 3], given", "mask: float32 [2, 3], all 1"),
        result.getInputs());
    assertTrue(result.getLoadSeconds().isPresent() && result.getPeakMemoryBytes().isPresent());
    assertEquals("cpu", result.getPlacement().getBackend());
    assertEquals(1, result.getProfile().getSteps().size());
  }

  @Test
  void closesWhatItLoadedAndNothingElse() throws IOException {
    Model loaded = halfSum();
    Benchmark.builder(() -> loaded).warmup(0).runs(1).run();
    assertThrows(IllegalStateException.class, loaded::getInputs);
    try (Model model = halfSum()) {
      Benchmark result = Benchmark.builder(model).warmup(0).runs(1).run();
      assertFalse(result.getLoadSeconds().isPresent() || result.getPeakMemoryBytes().isPresent());
      assertNull(result.getProfile());
      assertEquals(2, answer(model, 1, 3)[0]);
    }
  }

  @Test
  void timesTrainingSteps() throws IOException {
    BenchmarkBuilder builder = Benchmark.builder(BenchmarkTest::halfSum).warmup(0).runs(2);
    builder.shape("x", 5, 2).training(model -> Trainer.builder(model).build());
    assertEquals("(targets): int64 [5], integers below 2", builder.run().getInputs().get(1));
    builder.shape("x", 1, 2).training(m -> Trainer.builder(m).loss(Loss.MSE).build(), row(1, 2));
    assertEquals("(targets): float32 [1, 2], given", builder.run().getInputs().get(1));
  }

  @Test
  void aCallbackATokenOrAnInterruptEndsIt() throws IOException {
    List<Benchmark.Window> heard = new ArrayList<>();
    Consumer<Benchmark.Window> hear = heard::add;
    assertEquals(heard, longRun(hear.andThen(Benchmark.Window::stop)).run().getWindows());
    assertEquals(1, heard.size());

    RuntimeException thrown = new RuntimeException();
    BenchmarkBuilder throwing =
        longRun(
            window -> {
              throw thrown;
            });
    assertSame(thrown, assertThrows(RuntimeException.class, throwing::run));

    CancellationToken token = new CancellationToken();
    assertFails(CANCELLED, () -> longRun(window -> token.cancel()).run(token));
    assertFails(CANCELLED, longRun(window -> Thread.currentThread().interrupt())::run);
    assertTrue(Thread.interrupted());
  }

  @Test
  void refusesWhatIsWrong() {
    assertThrows(IOException.class, Benchmark.builder(new File(folder, "absent"))::run);
    assertFails(INVALID_ARGUMENT, longRun(null).runs(0)::run, "runs must be 1 or more");
    assertFails(INVALID_ARGUMENT, longRun(null).maxTime(1, SECONDS)::run, "cannot go with");
    assertFails(INVALID_INPUT, longRun(null).shape("z", 1)::run, "\"z\"");
  }
}
