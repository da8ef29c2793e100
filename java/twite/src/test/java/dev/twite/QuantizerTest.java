package dev.twite;

import static dev.twite.Failures.assertFails;
import static dev.twite.TestModels.answer;
import static dev.twite.TestModels.row;
import static dev.twite.TwiteException.Code.CANCELLED;
import static dev.twite.TwiteException.Code.INVALID_ARGUMENT;
import static dev.twite.TwiteException.Code.NOT_FINITE;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.io.File;
import java.io.IOException;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class QuantizerTest {
  @TempDir File folder;

  private static Model halfSum() {
    return Model.load(TestModels.dense(2, 0.5f).toBytes());
  }

  @Test
  void calibrationSetsTheRangeAndOutlivesTheModel() throws IOException {
    File file = new File(folder, "q.onnx");
    Model model = halfSum();
    try (Quantizer quantizer =
        Quantizer.builder(model).ranges(RangeMethod.MINMAX).mode(QuantizerMode.STATIC).build()) {
      model.close();
      assertFails(INVALID_ARGUMENT, () -> quantizer.export(file), "calibration data");
      quantizer.calibrate(row(0, 255));
      assertFails(NOT_FINITE, () -> quantizer.calibrate(row(9999, Float.NaN)), "NaN");
      quantizer.export(file);
    }
    try (Model quantized = Model.load(file)) {
      // Inputs are now whole numbers up to 255.
      assertEquals((3 + 255) / 2f, answer(quantized, 3.3f, 1000)[0], 1e-3);
    }
  }

  @Test
  void listsItsLayers() throws IOException {
    File file = new File(folder, "q.onnx");
    try (Model model = halfSum();
        Quantizer quantizer =
            Quantizer.builder(model).mode(QuantizerMode.INT4).blockSize(16).build()) {
      Quantizer.Layer layer = quantizer.getLayers().get(0);
      assertEquals("matmul weights", layer.getOperator() + " " + layer.getMethod());
      assertEquals(4, layer.getWeightBits());
      assertEquals(4, layer.getWeightCount());
      quantizer.export(file);
    }
    try (Model quantized = Model.load(file)) {
      assertEquals(2, answer(quantized, 1, 3)[1], 1e-3);
    }
  }

  @Test
  void refusesWhatIsWrongAndCanBeStopped() {
    File file = new File(folder, "q.onnx");
    CancellationToken token = new CancellationToken();
    token.cancel();
    try (Model model = halfSum();
        Quantizer quantizer = Quantizer.builder(model).build()) {
      assertFails(INVALID_ARGUMENT, Quantizer.builder(model).blockSize(32)::build, "do nothing");
      assertFails(INVALID_ARGUMENT, Quantizer.builder(model).exclude("w")::build, "is excluded");
      assertFails(CANCELLED, () -> quantizer.export(file, token));
      assertFalse(file.exists());
      assertThrows(IOException.class, () -> quantizer.export(new File(file, "inside")));
    }
  }
}
