package dev.twite;

import static dev.twite.Failures.assertFails;
import static dev.twite.Failures.assertSays;
import static dev.twite.OnnxWriter.FLOAT;
import static dev.twite.TestModels.answer;
import static dev.twite.TestModels.save;
import static dev.twite.TwiteException.Code.CANCELLED;
import static dev.twite.TwiteException.Code.INVALID_ARGUMENT;
import static dev.twite.TwiteException.Code.INVALID_MODEL;
import static dev.twite.TwiteException.Code.OUT_OF_MEMORY;
import static dev.twite.TwiteException.Code.UNSUPPORTED;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.params.provider.Arguments.arguments;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.FileInputStream;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.InputStream;
import java.io.RandomAccessFile;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Collections;
import java.util.stream.Stream;
import java.util.zip.ZipEntry;
import java.util.zip.ZipInputStream;
import java.util.zip.ZipOutputStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

class LoadingTest {
  @TempDir File folder;

  private static byte[] zip(byte[] content, String... names) throws IOException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (ZipOutputStream zip = new ZipOutputStream(bytes)) {
      for (String name : names) {
        zip.putNextEntry(new ZipEntry(name));
        zip.write(content);
      }
    }
    return bytes.toByteArray();
  }

  private static byte[] bytes(String text) {
    return text.getBytes(ISO_8859_1);
  }

  /** An endless stream of zeros, which calls {@code each} before every read. */
  private static InputStream endless(Runnable each) {
    return new InputStream() {
      @Override
      public int read() {
        return 0;
      }

      @Override
      public int read(byte[] into, int offset, int length) {
        each.run();
        return length;
      }
    };
  }

  @Test
  void everySourceLoadsDeflatedAndAtOddOffsetsToo() throws IOException {
    byte[] file = TestModels.dense(200, 2).toBytes();
    float[] ones = new float[200];
    Arrays.fill(ones, 1);
    ByteBuffer direct = ByteBuffer.allocateDirect(file.length + 5);
    ((Buffer) direct).position(3);
    ((Buffer) direct.put(file)).flip().position(3);
    ZipInputStream deflated = new ZipInputStream(new ByteArrayInputStream(zip(file, "net")));
    deflated.getNextEntry();
    // Lazy, so that the weights are read only after the caller's copy has been wiped.
    ModelOptions lazy = new ModelOptions().lazy(true);
    Model[] models = {
      Model.load(save(folder, "net.bin", file)),
      Model.load(file, lazy),
      Model.load(direct.asReadOnlyBuffer()),
      Model.wrap(direct, lazy),
      Model.load(deflated, lazy)
    };
    Arrays.fill(file, (byte) 0);
    assertEquals(3, direct.position());
    for (Model model : models) {
      assertEquals(400, answer(model, ones)[199]);
      model.close();
    }
    assertFails(INVALID_ARGUMENT, () -> Model.wrap(ByteBuffer.wrap(file), lazy), "direct");
  }

  @Test
  void aModelIsExportedToAndLoadedFromAnyPath() throws IOException {
    File file = new File(folder, "größe 模型 \uD83D\uDC26.onnx");
    try (Model model = TestModels.dense(2, 3).load()) {
      model.export(file);
      assertThrows(IOException.class, () -> model.export(new File(folder, "absent/net.onnx")));
    }
    try (Model model = Model.load(file)) {
      assertEquals(9, answer(model, 1, 2)[0]);
    }
  }

  static Stream<Arguments> badFiles() throws IOException {
    byte[] pickle = bytes("\u0080\2}.");
    return Stream.of(
        arguments("is empty", INVALID_MODEL, new byte[0]),
        arguments("truncated", INVALID_MODEL, Arrays.copyOf(TestModels.dense(9, 1).toBytes(), 200)),
        arguments("as an input", INVALID_MODEL, bytes("\u0089PNG\r\n\32\n\0\0\0\rIHDR")),
        arguments("git lfs pull", INVALID_MODEL, bytes("version https://git-lfs.github.com/\n")),
        arguments("a web page", INVALID_MODEL, bytes("<!DOCTYPE html>\n<html></html>")),
        arguments("PyTorch checkpoint", UNSUPPORTED, zip(pickle, "n/data.pkl", "n/version")),
        arguments("TorchScript", UNSUPPORTED, zip(pickle, "n/data.pkl", "n/constants.pkl")),
        arguments("Keras", UNSUPPORTED, zip(pickle, "config.json", "model.weights.h5")),
        arguments("TensorFlow graph", UNSUPPORTED, bytes("\n\20\n\1x\22\13Placeholder")),
        arguments("GGUF", UNSUPPORTED, Arrays.copyOf(bytes("GGUF\3"), 64)));
  }

  @ParameterizedTest(name = "{0}")
  @MethodSource("badFiles")
  void aBadFileIsToldForWhatItIs(String words, TwiteException.Code code, byte[] content)
      throws IOException {
    File file = save(folder, "net.onnx", content);
    assertFails(code, () -> Model.load(file), words, "net.onnx");
    assertFails(code, () -> Model.load(content), words);
    assertFails(code, () -> Model.load(new ByteArrayInputStream(content)), words);
  }

  @Test
  void aFileThatCannotBeReadIsAnIoException() {
    File absent = new File(folder, "absent.onnx");
    Exception missing = assertThrows(FileNotFoundException.class, () -> Model.load(absent));
    assertSays(missing.getMessage(), "absent.onnx", "no such file");
    assertThrows(IOException.class, () -> Model.load(folder));
    RuntimeException own = new IllegalArgumentException();
    Runnable failing =
        () -> {
          throw own;
        };
    assertSame(own, assertThrows(RuntimeException.class, () -> Model.load(endless(failing))));
  }

  private static byte[] withExternalWeights() {
    OnnxWriter.Proto weight =
        OnnxWriter.tensorHead("w", FLOAT, 2)
            .put(13, OnnxWriter.entry("location", "net.weights"))
            .put(14, 1);
    return new OnnxWriter()
        .input("x", FLOAT, 1, 2)
        .weight(weight)
        .node("Add", "x,w", "y")
        .output("y", FLOAT, 1, 2)
        .toBytes();
  }

  @Test
  void aResolverSuppliesExternalWeights() throws IOException {
    byte[] bytes = withExternalWeights();
    byte[] weights = Tensor.of(new float[] {10, 20}).toByteArray();
    ModelOptions options = new ModelOptions();
    options.dataResolver(
        name -> name.equals("net.weights") ? new ByteArrayInputStream(weights) : null);
    try (Model model = Model.load(new ByteArrayInputStream(bytes), options)) {
      assertArrayEquals(new float[] {11, 22}, answer(model, 1, 2));
    }

    DataResolver unreadable =
        name -> {
          throw new IOException("no signal");
        };
    for (DataResolver failing : Arrays.asList(name -> null, unreadable)) {
      options.dataResolver(failing);
      IOException error =
          assertThrows(
              IOException.class, () -> Model.load(new ByteArrayInputStream(bytes), options));
      assertSays(error.getMessage(), "net.weights");
    }

    RuntimeException own = new ArithmeticException();
    options.dataResolver(
        name -> {
          throw own;
        });
    assertSame(own, assertThrows(ArithmeticException.class, () -> Model.load(bytes, options)));
  }

  @Test
  void externalWeightsLoadAndAMissingFileIsNamed() throws IOException {
    byte[] bytes = withExternalWeights();
    File file = save(folder, "net.onnx", bytes);
    assertSays(assertThrows(IOException.class, () -> Model.load(file)).getMessage(), "net.weights");
    save(folder, "net.weights", Tensor.of(new float[] {10, 20}).toByteArray());
    try (Model beside = Model.load(file);
        Model told = Model.load(bytes, new ModelOptions().dataFolder(folder))) {
      assertArrayEquals(new float[] {11, 22}, answer(beside, 1, 2));
      assertArrayEquals(new float[] {11, 22}, answer(told, 1, 2));
    }
  }

  @Test
  void unsupportedOperatorsAreListedAtOnceAndCanBeInspected() {
    OnnxWriter writer =
        new OnnxWriter()
            .input("x", FLOAT, 2)
            .weight("w", Tensor.of(new float[2]))
            .node("Frobnicate", "x", "a")
            .node("Add", "a,w", "b")
            .node("Defrobnicate", "b", "y")
            .output("y", FLOAT, 2);
    writer.model.put(14, OnnxWriter.entry("labels", "on,off"));
    byte[] file = writer.toBytes();
    assertFails(UNSUPPORTED, () -> Model.load(file), "Frobnicate", "Defrobnicate");
    try (Model model = Model.load(file, new ModelOptions().lazy(true))) {
      ModelInfo info = model.getInfo();
      assertEquals("onnx (opset 21, IR 10), 2 parameters", info.toString());
      assertEquals(8, info.getParameterBytes());
      assertEquals("tests", info.getProducer());
      assertEquals(Collections.singletonMap("labels", "on,off"), info.getMetadata());
      assertEquals(3, info.getOperators().size());
      for (ModelInfo.Operator operator : info.getOperators()) {
        assertEquals(1, operator.getCount());
        assertEquals(
            Twite.getSupportedOperators("onnx").contains(operator.getName()),
            operator.getUnsupportedReason() == null);
      }
    }
  }

  @Test
  void optionsReachTheLibrary() {
    byte[] file = TestModels.dense(2, 1).toBytes();
    assertFails(INVALID_ARGUMENT, () -> Model.load(file, new ModelOptions().threads(-1)), "-1");
    ModelOptions unknown = new ModelOptions().disableOptimization("magic");
    assertFails(INVALID_ARGUMENT, () -> Model.load(file, unknown), "magic", "fold_constants");
    try (Model model = Model.load(file, new ModelOptions().backend(Backend.REFERENCE))) {
      assertEquals("reference", model.getPlacement().getSteps().get(0).getBackend());
    }
    assertEquals(randomNumbers(1), randomNumbers(1));
    assertNotEquals(randomNumbers(1), randomNumbers(2));
  }

  private static String randomNumbers(long seed) {
    OnnxWriter file =
        new OnnxWriter()
            .input("x", FLOAT, 1, 4)
            .node("RandomUniformLike", "x", "y")
            .output("y", FLOAT, 1, 4);
    try (Model model = Model.load(file.toBytes(), new ModelOptions().seed(seed))) {
      return Arrays.toString(answer(model, new float[4]));
    }
  }

  @Test
  void anEndlessStreamStopsForATokenAnInterruptAndTheMemoryLimit() {
    CancellationToken token = new CancellationToken();
    ModelOptions options = new ModelOptions().cancellation(token);
    assertFails(CANCELLED, () -> Model.load(endless(token::cancel), options));
    assertFails(
        CANCELLED, () -> Model.load(endless(Thread.currentThread()::interrupt)), "is interrupted");
    assertTrue(Thread.interrupted());
    Twite.setLimit(Limit.MEMORY, 1 << 20);
    try {
      assertFails(OUT_OF_MEMORY, () -> Model.load(endless(() -> {})), "limit");
    } finally {
      Twite.setLimit(Limit.MEMORY, 0);
    }
  }

  @Test
  void theMemoryLimitFailsACallAndLeavesTheModelUsable() {
    try (Model model = TestModels.identity(FLOAT).load()) {
      Tensor large = Tensor.zeros(DataType.FLOAT32, 1 << 20);
      Twite.setLimit(Limit.MEMORY, 1 << 20);
      try {
        assertFails(OUT_OF_MEMORY, () -> model.run(large));
      } finally {
        Twite.setLimit(Limit.MEMORY, 0);
      }
      assertEquals(1 << 20, model.run(large).get(0).getElementCount());
      assertFails(INVALID_ARGUMENT, () -> Twite.setLimit(Limit.MEMORY, -1), "negative");
    }
  }

  /** Prints the last weight of the large model, from its file and then from a stream. */
  static final class LoadLarge {
    static final int COUNT = 50_000_000;

    public static void main(String[] arguments) throws IOException {
      Tensor last = Tensor.of(new int[] {COUNT - 1});
      try (Model model = Model.load(new File(arguments[0]))) {
        System.out.print(model.run(last).get(0).getFloat(0) + " ");
      }
      try (InputStream in = new FileInputStream(arguments[0]);
          Model model = Model.load(in)) {
        System.out.print(model.run(last).get(0).getFloat(0));
      }
    }
  }

  @Test
  @Tag("process")
  @Tag("heavy")
  void a200MegabyteModelLoadsUnderA32MegabyteHeap() throws Exception {
    long size = 4L * LoadLarge.COUNT;
    byte[] head =
        new OnnxWriter()
            .input("x", OnnxWriter.INT64, 1)
            .node("Gather", "w,x", "y")
            .output("y", FLOAT, 1)
            .weight(OnnxWriter.tensorHead("w", FLOAT, LoadLarge.COUNT).put(9, new byte[0], size))
            .toBytes();
    File file = save(folder, "large.onnx", head);
    try (RandomAccessFile weights = new RandomAccessFile(file, "rw")) {
      weights.seek(head.length + size - 4);
      weights.write(Tensor.scalar(42f).toByteArray());
    }
    ChildJvm child = new ChildJvm(folder).options("-Xmx32m");
    assertEquals("42.0 42.0", child.start(LoadLarge.class, file.getPath()).finish());
  }
}
