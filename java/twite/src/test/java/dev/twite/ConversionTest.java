package dev.twite;

import static dev.twite.Failures.assertFails;
import static dev.twite.TestModels.answer;
import static dev.twite.TestModels.row;
import static dev.twite.TwiteException.Code.CANCELLED;
import static dev.twite.TwiteException.Code.INVALID_ARGUMENT;
import static dev.twite.TwiteException.Code.INVALID_INPUT;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.File;
import java.io.IOException;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ConversionTest {
  @TempDir File folder;

  private static Model dense(int size, float weight) {
    return Model.load(TestModels.dense(size, weight).toBytes());
  }

  @Test
  void exportsWithItsChoices() throws IOException {
    File file = new File(folder, "out.onnx");
    CancellationToken token = new CancellationToken();
    token.cancel();
    try (Model model = dense(32, 0.5f)) {
      assertFails(CANCELLED, () -> model.export(file, new ExportOptions(), token));
      assertFails(INVALID_INPUT, () -> model.export(file, new ExportOptions().shape("", 7)), "[7]");
      assertFalse(file.exists());
      model.export(file, new ExportOptions().shape("", 1, 32).externalData(true));
      assertEquals(32 * 32 * 4, new File(folder, "out.onnx.data").length());
      float[] values = new float[32];
      values[3] = 6;
      try (Model written = Model.load(file)) {
        assertEquals(3, answer(written, values)[0]);
      }
      Inputs constants = new Inputs().put(model.getInputs().get(0).getName(), row(values));
      model.export(file, new ExportOptions().constants(constants));
      try (Model written = Model.load(file)) {
        assertArrayEquals(answer(model, values), written.run(new Inputs()).get(0).toFloatArray());
      }
    }
  }

  @Test
  void measuresWhereTwoModelsPart() {
    try (Model half = dense(2, 0.5f);
        Model whole = dense(2, 1)) {
      Inputs inputs = new Inputs().put(half.getInputs().get(0).getName(), row(1, 3));
      Diff diff = Diff.builder(half, whole).inputs(inputs).run();
      DiffTensor parting = diff.getFirstDifference().get();
      assertTrue(parting.isOutput());
      assertEquals("float32 [1, 2]", parting.getSecondType());
      assertEquals(2, parting.getMaxError());
      assertEquals(4, parting.getSecondValue());
      assertEquals(2, parting.getDifferingCount());
      assertTrue(diff.getInputs().get(0).endsWith("given"));
      assertEquals("cpu", diff.getSecondBackend());
      assertFalse(Diff.builder(half, whole).tolerance(1).run().getFirstDifference().isPresent());
      assertTrue(Diff.builder(half, half).seed(3).run().getTensors().get(0).agrees());
      assertFails(INVALID_ARGUMENT, Diff.builder(half, whole).tolerance(-1)::run, "tolerance");
    }
  }
}
