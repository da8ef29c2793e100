package dev.twite;

import static dev.twite.Failures.assertFails;
import static dev.twite.Lessons.POINTS;
import static dev.twite.Lessons.SIDES;
import static dev.twite.Lessons.bits;
import static dev.twite.Lessons.noisyTrainer;
import static dev.twite.TwiteException.Code.INVALID_ARGUMENT;
import static dev.twite.TwiteException.Code.INVALID_CHECKPOINT;
import static dev.twite.TwiteException.Code.INVALID_INPUT;
import static dev.twite.TwiteException.Code.NOT_FINITE;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.File;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class TrainerTest {
  @TempDir File folder;

  @Test
  void aFitLearnsAndReports() {
    List<FitProgress> heard = new ArrayList<>();
    FitOptions options = new FitOptions().epochs(20).batchSize(10).validation(POINTS, SIDES);
    try (Trainer trainer = noisyTrainer()) {
      List<Epoch> history = trainer.fit(POINTS, SIDES, options.onProgress(heard::add));
      assertEquals(Arrays.asList(20L, 60L), Arrays.asList(trainer.getEpochs(), trainer.getSteps()));
      Evaluation result = trainer.evaluate(POINTS, SIDES);
      assertTrue(result.getAccuracy() > 0.9, result.toString());
      assertEquals(result.getLoss(), history.get(19).getValidation().getLoss(), 1e-6);
      assertEquals(20, history.get(19).getNumber());
      assertEquals(0.05, history.get(0).getLearningRate());
      double sum = 10 * heard.get(0).getLoss() + 10 * heard.get(1).getLoss();
      assertEquals((sum + 4 * heard.get(2).getLoss()) / 24, history.get(0).getLoss(), 1e-9);
    }
    FitProgress seventh = heard.get(6);
    long[] counts = {
      seventh.getEpoch(), seventh.getBatch(), seventh.getBatchCount(), seventh.getSteps()
    };
    assertArrayEquals(new long[] {3, 1, 3, 7}, counts);
    assertFalse(seventh.isEndOfEpoch());
    assertNull(seventh.getValidation());
    assertTrue(heard.get(8).isEndOfEpoch());
  }

  @Test
  void withoutShufflingAFitIsItsSteps() {
    try (Trainer fitted = noisyTrainer();
        Trainer stepped = noisyTrainer()) {
      fitted.fit(POINTS, SIDES, new FitOptions().epochs(2).shuffle(false));
      stepped.step(POINTS, SIDES);
      stepped.step(Collections.singletonMap("input", POINTS), Tensor.of(SIDES.toLongArray()));
      assertEquals(bits(stepped), bits(fitted));
    }
  }

  @Test
  void gradientsAreThoseOfTheFormula() {
    try (Model model = new NetworkBuilder(2).dense(1).build();
        Trainer trainer = Trainer.builder(model).loss(Loss.MSE).build()) {
      Lessons.setWeight(trainer, "dense1.weight", Tensor.of(new float[] {1, 2}, 1, 2));
      Lessons.setWeight(trainer, "dense1.bias", Tensor.of(new float[] {3}));
      Inputs inputs = Inputs.of(Tensor.of(new float[] {4, 5}, 1, 2));
      Tensor target = Tensor.of(new float[] {20});
      Gradients found = trainer.gradients(inputs, target); // The output is 17.
      assertEquals(9, found.getLoss());
      assertArrayEquals(
          new float[] {-24, -30}, found.getTensors().get("dense1.weight").toFloatArray());
      assertArrayEquals(new float[] {-6}, found.getTensors().get("dense1.bias").toFloatArray());
      assertTrue(Double.isNaN(trainer.evaluate(inputs, target).getAccuracy()));
      assertEquals(0, trainer.getSteps());
      assertFalse(trainer.profile(inputs, target).getSteps().isEmpty());
      assertEquals(1, trainer.getSteps());
    }
  }

  @Test
  void aTransformerWithADictLearnsAfterItsBytesAreClosed() throws IOException {
    byte[] file = Files.readAllBytes(TestModels.inRoot("examples/models/next_app.pt2").toPath());
    Map<String, Object> inputs = new HashMap<>();
    inputs.put("src", new int[][] {{0, 1}, {2, 3}, {4, 5}});
    inputs.put("context", new Inputs().put("len", new int[] {3, 3}).put("time", new int[3][2]));
    Tensor labels = Tensor.of(new int[] {7, 7, 6, 6, 0, 0}, 3, 2);
    Model model = Model.load(file);
    Trainer trainer = Trainer.builder(model).optimizer(Optimizer.adam(0.02)).build();
    model.close();
    assertEquals(0, trainer.evaluate(inputs, labels).getAccuracy());
    trainer.fit(inputs, labels, new FitOptions().epochs(60));
    try (Model tuned = trainer.snapshot()) {
      trainer.close();
      float[] logits = tuned.run(inputs).get("logits").toFloatArray();
      for (int i = 0; i < 6; i++) {
        assertEquals(
            labels.getLong(i), Tensor.of(Arrays.copyOfRange(logits, 8 * i, 8 * i + 8)).argMax());
      }
    }
  }

  @Test
  void aStepMakesNoGarbage() {
    Inputs inputs = Inputs.of(POINTS);
    try (Trainer trainer = noisyTrainer()) {
      Lessons.assertNoGarbage(() -> trainer.step(inputs, SIDES));
    }
  }

  @Test
  void wrongDataIsNamedAndChangesNothing() {
    float[] values = POINTS.toFloatArray();
    values[3] = Float.NaN;
    Tensor spoiled = Tensor.of(values, POINTS.getShape());
    Tensor tooHigh = Tensor.of(new int[] {0, 2});
    Tensor two = Tensor.zeros(DataType.FLOAT32, 2, 2);
    try (Trainer trainer = noisyTrainer()) {
      Map<String, String> before = bits(trainer);
      assertFails(NOT_FINITE, () -> trainer.step(spoiled, SIDES), "finite");
      assertFails(INVALID_INPUT, () -> trainer.step(two, tooHigh), "label");
      assertFails(INVALID_INPUT, () -> trainer.step(two, SIDES), "labels");
      assertFails(INVALID_INPUT, () -> trainer.step(two, null), "targets");
      assertFails(
          INVALID_INPUT, () -> trainer.step(new Inputs().put("inptu", two), SIDES), "input");
      assertFails(INVALID_INPUT, () -> Lessons.setWeight(trainer, "head.bias", two), "head.bias");
      FitOptions none = new FitOptions().batchSize(0);
      assertFails(INVALID_ARGUMENT, () -> trainer.fit(POINTS, SIDES, none), "batch");
      assertEquals(before, bits(trainer));
      FitOptions wrong = new FitOptions().validation(two, tooHigh);
      assertFails(INVALID_INPUT, () -> trainer.fit(POINTS, SIDES, wrong), "the validation data");
    }
  }

  @Test
  void resumingInMidEpochEqualsNeverHavingStopped() throws IOException {
    File file = new File(folder, "run.safetensors");
    try (Trainer straight = noisyTrainer();
        Trainer first = noisyTrainer();
        Trainer second = noisyTrainer()) {
      FitOptions options = new FitOptions().epochs(2).batchSize(8);
      straight.fit(POINTS, SIDES, options);
      assertTrue(first.fit(POINTS, SIDES, options.onProgress(FitProgress::stop)).isEmpty());
      first.save(file);
      second.restore(file);
      assertEquals(1, second.getSteps());
      assertEquals(2, second.fit(POINTS, SIDES, options.onProgress(null)).size());
      assertEquals(bits(straight), bits(second));
    }
  }

  @Test
  void anExportAnswersAsASnapshotDoes() throws IOException {
    File file = new File(folder, "tuned.onnx");
    try (Trainer trainer = noisyTrainer()) {
      trainer.step(POINTS, SIDES);
      trainer.export(file);
      try (Model snapshot = trainer.snapshot();
          Model exported = Model.load(file)) {
        trainer.step(POINTS, SIDES);
        float[] expected = snapshot.run(POINTS).get(0).toFloatArray();
        assertArrayEquals(expected, exported.run(POINTS).get(0).toFloatArray(), 1e-5f);
      }
      assertFails(INVALID_CHECKPOINT, () -> trainer.restore(file), "tuned.onnx");
      File absent = new File(folder, "absent/run");
      assertThrows(FileNotFoundException.class, () -> trainer.restore(absent));
      assertThrows(IOException.class, () -> trainer.save(absent));
      assertThrows(IOException.class, () -> trainer.export(absent));
    }
  }

  @Test
  void aCheckpointOfTheFirstFormatOpens() throws IOException {
    File file = TestModels.inRoot("tests/stored/checkpoints/1/adam.safetensors");
    Lessons.Saved saved = new Lessons.Saved(file);
    try (Model model = perceptron();
        Trainer trainer = Trainer.builder(model).accumulation(2).build()) {
      trainer.restore(file);
      assertEquals(3, trainer.getSteps());
      Map<String, Tensor> weights = trainer.getWeights();
      assertEquals(4, weights.size());
      weights.forEach((name, value) -> assertArrayEquals(saved.tensor(name), value.toFloatArray()));
    }
  }

  /** The ONNX file that the checkpoint was made with, but with weights of 0. */
  private static Model perceptron() {
    return new OnnxWriter()
        .input("x", OnnxWriter.FLOAT, "batch", 4)
        .weight("body.weight", Tensor.zeros(DataType.FLOAT32, 4, 5))
        .weight("body.bias", Tensor.zeros(DataType.FLOAT32, 5))
        .weight("head.weight", Tensor.zeros(DataType.FLOAT32, 5, 3))
        .weight("head.bias", Tensor.zeros(DataType.FLOAT32, 3))
        .node("Gemm", "x,body.weight,body.bias", "sum")
        .node("Tanh", "sum", "hidden")
        .node("Gemm", "hidden,head.weight,head.bias", "logits")
        .node("Identity", "logits", "y")
        .output("y", OnnxWriter.FLOAT, "batch", 3)
        .load();
  }
}
