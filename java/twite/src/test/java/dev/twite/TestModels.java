package dev.twite;

import static dev.twite.OnnxWriter.BOOL;
import static dev.twite.OnnxWriter.FLOAT;
import static dev.twite.OnnxWriter.INT64;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.util.Arrays;

/** Models whose answers can be worked out by hand. */
final class TestModels {
  private TestModels() {}

  /** A file of the checkout. */
  static File inRoot(String path) {
    return new File(System.getProperty("twite.root"), path);
  }

  /** A published model or photo. Without those, a test is skipped, except in CI. */
  static File published(String path) {
    String shared = System.getenv("TWITE_SHARED");
    File data = new File(shared != null ? new File(shared) : inRoot("../shared"), "data");
    assumeTrue(data.isDirectory() || "true".equals(System.getenv("CI")), "set TWITE_SHARED");
    return new File(data, path);
  }

  static File save(File folder, String name, byte[] bytes) throws IOException {
    return Files.write(new File(folder, name).toPath(), bytes).toFile();
  }

  /** y = pixels - mask, each [batch, 3]. */
  static OnnxWriter difference() {
    return new OnnxWriter()
        .input("pixels", FLOAT, "batch", 3)
        .input("mask", FLOAT, "batch", 3)
        .node("Sub", "pixels,mask", "y")
        .output("y", FLOAT, "batch", 3);
  }

  /** y = x, for a TensorProto.DataType and one axis. */
  static OnnxWriter identity(int type) {
    return new OnnxWriter().input("x", type, "n").node("Identity", "x", "y").output("y", type, "n");
  }

  /** Each element of y is {@code weight} times the sum of its row of x. Both are [batch, size]. */
  static OnnxWriter dense(int size, float weight) {
    float[] weights = new float[size * size];
    Arrays.fill(weights, weight);
    return new OnnxWriter()
        .input("x", FLOAT, "batch", size)
        .weight("w", Tensor.of(weights, size, size))
        .node("MatMul", "x,w", "y")
        .output("y", FLOAT, "batch", size);
  }

  /** Next = sum + x and y = -next, each [2]. */
  static OnnxWriter accumulator() {
    return new OnnxWriter()
        .input("x", FLOAT, 2)
        .input("sum", FLOAT, 2)
        .node("Add", "x,sum", "next")
        .node("Neg", "next", "y")
        .output("y", FLOAT, 2)
        .output("next", FLOAT, 2);
  }

  /** Negates x [1] as often as the int64 "turns" says. With Long.MAX_VALUE it never ends. */
  static OnnxWriter loop() {
    OnnxWriter body =
        new OnnxWriter()
            .input("i", INT64)
            .input("go", BOOL)
            .input("before", FLOAT, 1)
            .node("Identity", "go", "again")
            .node("Neg", "before", "after")
            .output("again", BOOL)
            .output("after", FLOAT, 1);
    return new OnnxWriter()
        .input("turns", INT64)
        .input("x", FLOAT, 1)
        .node("Loop", "turns,,x", "y", OnnxWriter.attribute("body", body))
        .output("y", FLOAT, 1);
  }

  static Tensor row(float... values) {
    return Tensor.of(values, 1, values.length);
  }

  /** The first output of a model with one input of [batch, n]. */
  static float[] answer(Model model, float... row) {
    return model.run(row(row)).get(0).toFloatArray();
  }
}
