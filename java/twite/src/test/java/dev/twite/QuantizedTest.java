package dev.twite;

import static dev.twite.Failures.assertFails;
import static dev.twite.TestModels.published;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.twite.TwiteException.Code;
import java.io.File;
import java.io.IOException;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.util.Arrays;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Quantized tensors, and what TFLite files say about themselves. */
class QuantizedTest {
  private static final int UINT8 = 2;
  private static final int INT8 = 3;
  private static final String MOBILENET = "models/tflite/mobilenet_v1_0.25_128_uint8.tflite";

  /** From int8 with a scale of 0.5 to uint8, whose columns have scales of 0.25 and 2. */
  private static Model requantizer() {
    return new OnnxWriter()
        .input("x", INT8, 2, 2)
        .weight("half", Tensor.scalar(0.5f))
        .weight("scales", Tensor.of(new float[] {0.25f, 2}))
        .node("DequantizeLinear", "x,half", "real")
        .node("QuantizeLinear", "real,scales", "y")
        .output("y", UINT8, 2, 2)
        .load();
  }

  /** A BMP file of 24 bits, whose rows go from the bottom up. */
  private static Pixels photo(String name) throws IOException {
    ByteBuffer file = ByteBuffer.wrap(Files.readAllBytes(published("photos/" + name).toPath()));
    file.order(ByteOrder.LITTLE_ENDIAN);
    int width = file.getInt(18);
    int height = file.getInt(22);
    ((Buffer) file).position(file.getInt(10));
    return new Pixels()
        .setPacked(file, Pixels.Format.BGR, width, height, (3 * width + 3) / 4 * 4)
        .setRotation(180)
        .setMirrored(true);
  }

  @Test
  void floatsGoInAndRealNumbersComeOut() {
    try (Model model = requantizer();
        Model plain = TestModels.identity(UINT8).load()) {
      assertEquals(0.5f, model.getInputs().get(0).getQuantization().getScale());
      Outputs outputs = model.run(Tensor.of(new float[] {1.25f, 4, 5, 6}, 2, 2));
      Tensor y = outputs.get(0);
      assertEquals(DataType.UINT8, y.getDataType());
      assertArrayEquals(new int[] {4, 2, 20, 3}, y.toIntArray());
      assertArrayEquals(new float[] {1, 4, 5, 6}, y.toFloatArray());
      assertArrayEquals(new double[] {1, 4, 5, 6}, y.toDoubleArray());
      assertEquals(3, y.argMax());
      assertArrayEquals(new float[] {0.25f, 2}, y.getQuantization().getScales());
      assertFails(Code.INVALID_ARGUMENT, () -> y.getQuantization().getScale(), "getScales()");
      assertFails(Code.INVALID_INPUT, () -> model.run(y), "unsigned bytes", "subtract 128");
      assertNull(plain.run(Tensor.ofUint8(new byte[4]), outputs).get(0).getQuantization());
    }
  }

  @Test
  void aSignatureHasItsOwnInputsAndTheirAliases() throws IOException {
    File file = published("models/tflite/mp_two_signatures_toy.tflite");
    try (Model model = Model.load(file, new ModelOptions().signature("model_two"))) {
      assertEquals(Arrays.asList("model_one", "model_two"), model.getInfo().getSignatures());
      assertEquals("model_two", model.getInfo().getSignature());
      Inputs inputs = new Inputs();
      for (TensorSpec spec : model.getInputs()) {
        inputs.put(spec.getAlias(), Tensor.zeros(DataType.FLOAT32, spec.getShape()));
      }
      TensorSpec last = model.getOutputs().get(2);
      Tensor mine = Tensor.zeros(DataType.FLOAT32, last.getShape());
      Outputs outputs = model.run(inputs, new Outputs().writeInto(last.getAlias(), mine));
      assertSame(mine, outputs.get(last.getName()));
      assertSame(mine, outputs.get(last.getAlias()));
    }
    ModelOptions unknown = new ModelOptions().signature("three");
    assertFails(Code.INVALID_ARGUMENT, () -> Model.load(file, unknown), "three", "model_two");
  }

  @Test
  void theMetadataIsEnoughToNameAPhoto() throws IOException {
    for (String path : Arrays.asList(MOBILENET, "models/tflite/mobilenet_v1_0.25_224_f32.tflite")) {
      try (Model model = Model.load(published(path));
          ImageConverter converter = ImageConverter.builder(model.getInputs().get(0)).build()) {
        Tensor scores = model.run(converter.convert(photo("bird.bmp"))).get(0);
        String label = model.getOutputs().get(0).getLabels().get(scores.argMax());
        assertTrue(label.startsWith("chickadee"), label);
        assertEquals(0.65, scores.getFloat(scores.argMax()), 0.3); // LiteRT gives 0.39 and 0.9.
        String name = model.getInfo().getAttachedFiles().keySet().iterator().next();
        assertTrue(
            new String(model.readAttachedFile(name), StandardCharsets.UTF_8).contains(label));
        assertFails(Code.INVALID_ARGUMENT, () -> model.readAttachedFile("other"), name);
      }
    }
  }

  @Test
  void aNormalizationOfTheCallersReplacesTheFiles() throws IOException {
    Pixels white = new Pixels().setArgb(new int[] {0xFFFFFF}, 1, 1);
    try (Model model = Model.load(published(MOBILENET))) {
      TensorSpec input = model.getInputs().get(0);
      assertEquals(127.5, input.getNormalization().getMeans()[0]);
      try (ImageConverter own = ImageConverter.builder(input).normalize(0.75, 1).build()) {
        assertEquals(128 + 32, own.convert(white).getLong(0));
      }
    }
  }

  @Test
  @Tag("heavy")
  void aFloatHeadTrainsOnIntegerKernels() throws IOException {
    Tensor labels = Tensor.of(new int[] {0, 1});
    try (Model base = Model.load(published(MOBILENET));
        Model model = base.withHead(2);
        ImageConverter converter = ImageConverter.builder(model.getInputs().get(0)).build();
        Trainer trainer = Trainer.builder(model).build()) {
      Tensor pets = converter.convert(photo("cat_train_0.bmp"), converter.newBatch(2), 0);
      converter.convert(photo("dog_train_0.bmp"), pets, 1);
      trainer.fit(pets, labels, new FitOptions().epochs(10));
      Report plan = trainer.profile(new Inputs().put("input", pets), labels);
      assertEquals(
          27,
          plan.getSteps().stream()
              .filter(step -> step.getOperator().equals("conv"))
              .filter(step -> step.getPrecision().matches("u?int8"))
              .count());
      converter.convert(photo("cat_test_0.bmp"), pets, 0);
      converter.convert(photo("dog_test_0.bmp"), pets, 1);
      assertEquals(1, trainer.evaluate(pets, labels).getAccuracy());
      assertFails(Code.UNSUPPORTED, () -> Trainer.builder(base).build(), "quantized", "new head");
    }
  }
}
