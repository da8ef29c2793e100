package dev.twite;

import static dev.twite.Failures.assertFails;
import static dev.twite.Failures.assertSays;
import static dev.twite.OnnxWriter.FLOAT;
import static dev.twite.OnnxWriter.INT64;
import static dev.twite.TestModels.row;
import static dev.twite.TwiteException.Code.INVALID_ARGUMENT;
import static dev.twite.TwiteException.Code.INVALID_INPUT;
import static dev.twite.TwiteException.Code.UNSUPPORTED;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertNotSame;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.sun.management.ThreadMXBean;
import java.lang.management.ManagementFactory;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class CallingTest {
  private static Inputs pair(Object pixels, Object mask) {
    return new Inputs().put("pixels", pixels).put("mask", mask);
  }

  @Test
  void inputsAreBoundByNameAndAMisspeltOneGetsASuggestion() {
    try (Model model = TestModels.difference().load()) {
      Inputs inOrder = pair(row(5, 7, 9), row(1, 2, 3));
      Inputs swapped = new Inputs().put("mask", row(1, 2, 3)).put("pixels", row(5, 7, 9));
      Inputs misspelt = new Inputs().put("mask", row(1, 2, 3)).put("pixles", row(5, 7, 9));
      for (Inputs inputs : Arrays.asList(inOrder, swapped, inOrder, swapped)) {
        assertArrayEquals(new float[] {4, 5, 6}, model.run(inputs).get("y").toFloatArray());
      }
      assertFails(INVALID_INPUT, () -> model.run(misspelt), "did you mean \"pixels\"?");
      model.run(inOrder);
      Inputs lacking = new Inputs().put("pixels", row(5, 7, 9));
      assertFails(INVALID_INPUT, () -> model.run(lacking), "missing input \"mask\"");
      assertFails(INVALID_INPUT, () -> model.run(row(1, 2, 3)), "2 inputs");
    }
  }

  @Test
  void theRuntimeSizesTheOutputsAndReusesThoseThatFit() {
    try (Model model = TestModels.dense(2, 1).load()) {
      Outputs outputs = new Outputs();
      Tensor first = model.run(row(1, 2), outputs).get(0);
      Tensor apart = model.run(row(0, 1)).get(0);
      assertSame(first, model.run(row(3, 4), outputs).get(0));
      assertArrayEquals(new float[] {7, 7}, first.toFloatArray());
      assertArrayEquals(new float[] {1, 1}, apart.toFloatArray());
      assertArrayEquals(new float[] {14, 14}, model.run(first, outputs).get(0).toFloatArray());

      Tensor larger = model.run(Tensor.of(new float[] {1, 2, 3, 4}, 2, 2), outputs).get(0);
      assertNotSame(first, larger);
      assertArrayEquals(new float[] {3, 3, 7, 7}, larger.toFloatArray());
      assertEquals("{y float32 [0, 2]}", model.run(Tensor.of(new float[0], 0, 2)).toString());
      assertFails(INVALID_ARGUMENT, () -> outputs.get("z"), "\"z\"", "y float32 [2, 2]");
      assertThrows(IndexOutOfBoundsException.class, () -> outputs.get(1));
    }
  }

  @Test
  void anOutputCanGoIntoTheCallersBuffer() {
    try (Model model = TestModels.dense(2, 1).load()) {
      for (ByteOrder order : Arrays.asList(ByteOrder.BIG_ENDIAN, ByteOrder.LITTLE_ENDIAN)) {
        ByteBuffer buffer = ByteBuffer.allocateDirect(8).order(order);
        Outputs outputs = new Outputs().writeInto("y", Tensor.wrap(buffer, DataType.FLOAT32, 1, 2));
        model.run(row(1, 2), outputs);
        assertEquals(3, buffer.getFloat(4));
        Tensor two = Tensor.of(new float[4], 2, 2);
        assertFails(INVALID_ARGUMENT, () -> model.run(two, outputs), "[2, 2]", "[1, 2]");
      }
      Outputs misnamed = new Outputs().writeInto("z", row(0, 0));
      assertFails(INVALID_ARGUMENT, () -> model.run(row(1, 2), misnamed), "[z]", "[y]");
    }
  }

  @Test
  void aSizeThatWasFixedAtExportIsExplained() {
    OnnxWriter file =
        new OnnxWriter()
            .input("x", FLOAT, "batch", 2, 3)
            .weight("shape", Tensor.of(new long[] {1, 6}))
            .node("Reshape", "x,shape", "flat")
            .output("flat", FLOAT, 1, 6);
    try (Model model = file.load()) {
      Tensor two = Tensor.zeros(DataType.FLOAT32, 2, 2, 3);
      assertFails(INVALID_INPUT, () -> model.run(two), "\"flat_node\"", "fixed at export");
      assertEquals(6, model.run(Tensor.zeros(DataType.FLOAT32, 1, 2, 3)).get(0).getElementCount());
    }
  }

  // The larger size is read in place where it can be.
  @ParameterizedTest
  @ValueSource(ints = {3, 5000})
  void everyKindOfBufferGivesTheSameAnswer(int size) {
    float[] values = new float[size];
    List<Tensor> tensors = new ArrayList<>();
    List<FloatBuffer> views = new ArrayList<>();
    for (int kind = 0; kind < 8; kind++) {
      int length = 4 * size + 8;
      ByteBuffer bytes = kind < 4 ? ByteBuffer.allocate(length) : ByteBuffer.allocateDirect(length);
      bytes.order(kind % 2 == 0 ? ByteOrder.BIG_ENDIAN : ByteOrder.LITTLE_ENDIAN);
      int start = kind % 4 < 2 ? 8 : 3;
      ((Buffer) bytes).limit(start + 4 * size).position(start);
      views.add(bytes.asFloatBuffer());
      tensors.add(Tensor.wrap(bytes, DataType.FLOAT32));
      tensors.add(Tensor.wrap(bytes.asReadOnlyBuffer().order(bytes.order()), DataType.FLOAT32));
      tensors.add(Tensor.wrap(bytes.asFloatBuffer()));
    }
    views.add(FloatBuffer.wrap(new float[size + 2], 2, size).slice());
    tensors.add(Tensor.wrap(views.get(8)));

    try (Model model = TestModels.identity(FLOAT).load()) {
      for (int turn = 0; turn < 2 * tensors.size(); turn++) {
        for (int i = 0; i < size; i++) {
          values[i] = turn + i / 8f;
        }
        views.forEach(view -> view.duplicate().put(values));
        assertArrayEquals(values, model.run(tensors.get(turn / 2)).get(0).toFloatArray());
      }
    }
  }

  @ParameterizedTest
  @CsvSource({
    "FLOAT32,1",
    "UINT8,2",
    "INT8,3",
    "UINT16,4",
    "INT16,5",
    "INT32,6",
    "INT64,7",
    "BOOL,9",
    "FLOAT16,10",
    "FLOAT64,11",
    "UINT32,12",
    "UINT64,13",
    "BFLOAT16,16",
    "UINT4,21",
    "INT4,22"
  })
  void everyTypeGoesThereAndBack(DataType type, int onnxType) {
    Tensor given = Tensor.zeros(type, 3);
    if (type.toString().contains("float")) {
      given.copyFrom(new float[] {1, 0, 1});
    } else {
      given.copyFrom(new int[] {1, 0, 1});
    }
    try (Model model = TestModels.identity(onnxType).load()) {
      assertEquals(type, model.getInputs().get(0).getDataType());
      Tensor result = model.run(given).get(0);
      assertEquals(type, result.getDataType());
      assertArrayEquals(new double[] {1, 0, 1}, result.toDoubleArray());
    }
  }

  @Test
  void intsWidenButNothingElseIsCast() {
    try (Model model = TestModels.identity(INT64).load()) {
      int[] ints = {-1, Integer.MAX_VALUE};
      long[] longs = {-1, Integer.MAX_VALUE};
      assertArrayEquals(longs, model.run(Tensor.of(ints)).get(0).toLongArray());
      assertArrayEquals(longs, model.run(Collections.singletonMap("x", ints)).get(0).toLongArray());
      assertFails(INVALID_INPUT, () -> model.run(Tensor.of(new float[2])), "int64", "float32 [2]");
    }
  }

  @Test
  void aNumberServesForATensorWithNoAxes() {
    try (Model model = TestModels.loop().load()) {
      Inputs inputs = new Inputs().put("x", new float[] {2});
      assertEquals(-2, model.run(inputs.put("turns", 3)).get(0).getFloat(0));
      assertEquals(2, model.run(inputs.put("turns", 4L)).get(0).getFloat(0));
      assertFails(INVALID_INPUT, () -> model.run(inputs.put("turns", 2.5)), "\"turns\"", "2.5");
    }
  }

  @Test
  void namesKeepEveryCharacter() {
    String name = "größe 模型 \uD83D\uDC26";
    OnnxWriter file =
        new OnnxWriter().input(name, FLOAT, 1).node("Neg", name, "é").output("é", FLOAT, 1);
    try (Model model = file.load()) {
      float[] one = {1};
      assertEquals(name, model.getInputs().get(0).getName());
      assertEquals(-1, model.run(new Inputs().put(name, one)).get("é").getFloat(0));
      assertFails(INVALID_INPUT, () -> model.run(new Inputs().put("x", one)), name);
      assertFails(INVALID_ARGUMENT, () -> model.run(new Inputs().put(name + "\0", one)), "NUL");
      assertFails(INVALID_ARGUMENT, () -> model.run(new Inputs().put("\uD83D", one)), "surrogate");
    }
  }

  @Test
  void theDefaultIsFloat32() {
    try (Model model = TestModels.dense(2, 1).load()) {
      // Past the range of float16, and too fine for it or for bfloat16.
      assertEquals(100_001, TestModels.answer(model, 100_000, 1)[0]);
      assertEquals("f32", model.getPlacement().getSteps().get(0).getPrecision());
    }
  }

  @Test
  void withNoAcceleratorItRunsOnTheCpuAndSaysWhy() {
    byte[] file = TestModels.dense(2, 1).toBytes();
    ModelOptions options = new ModelOptions().backend(Backend.NNAPI);
    try (Model model = Model.load(file, options)) {
      assertEquals(3, TestModels.answer(model, 1, 2)[0]);
      Report.Step step = model.getPlacement().getSteps().get(0);
      assertEquals("cpu", step.getBackend());
      assertNotNull(step.getFallbackReason());
    }
    assertFails(UNSUPPORTED, () -> Model.load(file, options.strict(true)), "nnapi");
  }

  @Test
  void aProfileCountsTheWork() {
    try (Model model = TestModels.dense(8, 1).load()) {
      Report report = model.profile(Inputs.of(Tensor.zeros(DataType.FLOAT32, 3, 8)));
      Report.Step step = report.getSteps().get(0);
      assertEquals("y_node", step.getName());
      assertEquals("matmul", step.getOperator());
      assertEquals("float32 [3, 8]", step.getOutput());
      assertEquals(3 * 8 * 8, step.getMultiplyAdds());
      assertTrue(report.getWeightBytes() >= 8 * 8 * 4);
      assertSays(report.toString(), "y_node", step.getKernel());
      assertEquals(0, model.getPlacement().getSteps().get(0).getMultiplyAdds());
    }
  }

  @Test
  void aFrameLoopMakesNoGarbage() {
    ThreadMXBean threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
    try (Model model = TestModels.accumulator().load();
        Model ids = TestModels.identity(INT64).load();
        ModelState state = model.newState(Collections.singletonMap("sum", "next"))) {
      float[] frame = {1, 2};
      float[] result = new float[2];
      Tensor bigEndian = Tensor.wrap(ByteBuffer.allocate(8), DataType.FLOAT32);
      Tensor ints = Tensor.of(new int[3]);
      Inputs inputs = new Inputs().put("x", bigEndian);
      Outputs outputs = new Outputs();
      Outputs longs = new Outputs();
      RunOptions options = new RunOptions().state(state).cancellation(new CancellationToken());
      long least = Long.MAX_VALUE;
      for (int round = 0; round < 3; round++) {
        long before = threads.getCurrentThreadAllocatedBytes();
        for (int i = 0; i < 200; i++) {
          bigEndian.copyFrom(frame);
          model.run(inputs, outputs, options).get("y").copyTo(result);
          ids.run(ints, longs);
        }
        least = Math.min(least, threads.getCurrentThreadAllocatedBytes() - before);
      }
      assertEquals(0, least);
      assertArrayEquals(new float[] {-600, -1200}, result);
    }
  }
}
