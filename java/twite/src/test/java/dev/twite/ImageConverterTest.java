package dev.twite;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.twite.ImageConverter.Channels;
import dev.twite.ImageConverter.Fit;
import dev.twite.ImageConverter.Layout;
import java.io.File;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.util.Arrays;
import java.util.concurrent.CompletableFuture;
import java.util.zip.Adler32;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;

class ImageConverterTest {
  private static final int[] COLORS = {0xFF0000, 0x00FF00, 0x0000FF, 0x336699};

  private final Pixels pixels = new Pixels();

  private static ImageConverter.Builder bytes(int width, int height) {
    return ImageConverter.builder(width, height).layout(Layout.NHWC).dataType(DataType.UINT8);
  }

  private Tensor convert(ImageConverter.Builder settings) {
    try (ImageConverter converter = settings.build()) {
      return converter.convert(pixels);
    }
  }

  private long checksum(int degrees, Fit fit) {
    pixels.setRotation(degrees);
    Adler32 sum = new Adler32();
    sum.update(convert(bytes(57, 57).fit(fit)).toByteArray());
    return sum.getValue();
  }

  /** The checksums are those of converter_test.cpp, which test_images.py holds to Pillow. */
  private void assertPillows() {
    assertEquals(0x6fa4f60dL, checksum(0, Fit.STRETCH));
    assertEquals(0x1ff3f30aL, checksum(90, Fit.CENTER_CROP));
    assertEquals(0xf3494df2L, checksum(180, Fit.LETTERBOX));
  }

  private static void assertRefused(String words, Executable call) {
    TwiteException thrown = assertThrows(TwiteException.class, call);
    assertEquals(TwiteException.Code.INVALID_ARGUMENT, thrown.getCode());
    assertTrue(thrown.getMessage().contains(words), thrown.getMessage());
  }

  @Test
  void everyKindOfMemoryGivesPillowsPixels() {
    byte[] rgb = new byte[160 * 120 * 3];
    int[] argb = new int[7 + 170 * 120];
    for (int i = 0; i < rgb.length; i++) {
      rgb[i] = (byte) (i * i * (int) 2654435761L >>> 24);
      argb[7 + i / 480 * 170 + i % 480 / 3] |= (rgb[i] & 255) << (16 - i % 3 * 8);
    }
    pixels.setArgb(argb, 160, 120, 7, 170);
    assertPillows();
    for (ByteBuffer whole :
        Arrays.asList(ByteBuffer.allocate(1 << 16), ByteBuffer.allocateDirect(1 << 16))) {
      ByteBuffer part = whole.put((byte) 0).slice();
      part.put(new byte[2]).duplicate().put(rgb);
      assertRefused(
          "give the row stride", () -> pixels.setPacked(part, Pixels.Format.RGB, 160, 120));
      pixels.setPacked(part, Pixels.Format.RGB, 160, 120, 480);
      assertPillows();
      ((Buffer) part).limit(2 + rgb.length);
      pixels.setPacked(part, Pixels.Format.RGB, 160, 120);
      assertPillows();
      assertEquals(2, part.position());
    }
  }

  @Test
  void normalizesAsTorchvisionDoes() {
    pixels.setArgb(new int[] {0x80FF8000}, 1, 1);
    float[] expected = {(1 - 0.485f) / 0.229f, (128 / 255f - 0.456f) / 0.224f, -0.406f / 0.225f};
    ImageConverter.Builder one = ImageConverter.builder(1, 1);
    assertArrayEquals(expected, convert(one.normalizeAsImageNet()).toFloatArray(), 1e-6f);
    float[] reversed = {expected[2], expected[1], expected[0]};
    assertArrayEquals(reversed, convert(one.channels(Channels.BGR)).toFloatArray(), 1e-6f);
    one.normalize(128, 128);
    assertArrayEquals(new float[] {-1, 0, 127 / 128f}, convert(one).toFloatArray());
    one.normalize(0, 1).range(255, 0).dataType(DataType.FLOAT16);
    assertArrayEquals(new float[] {255, 127, 0}, convert(one).toFloatArray());
  }

  @Test
  void cropsMirrorsPadsAndMapsBack() {
    pixels.setArgb(COLORS, 2, 2).setCrop(0, 1, 2, 2).setMirrored(true);
    try (ImageConverter converter = bytes(2, 2).fit(Fit.LETTERBOX).padding(0xFF010203).build()) {
      assertArrayEquals(
          new int[] {0x33, 0x66, 0x99, 0, 0, 255, 1, 2, 3, 1, 2, 3},
          converter.convert(pixels).toIntArray());
      float[] corners = converter.mapPoints(pixels, new float[] {0, 0, 2, 1});
      assertArrayEquals(new float[] {2, 1, 0, 2}, corners);
    }
  }

  @Test
  void yuvFramesHaveTheStandardsColors() {
    byte[] red = {76, 76, 76, 76, (byte) 255, 85};
    pixels.setNv21(red, 2, 2);
    assertArrayEquals(new float[] {255, 0, 0}, convert(bytes(1, 1)).toFloatArray(), 1);

    ByteBuffer y = ByteBuffer.allocateDirect(1).put(0, (byte) 32).asReadOnlyBuffer();
    ByteBuffer u = ByteBuffer.wrap(new byte[] {0, (byte) 240}, 1, 1);
    ByteBuffer v = ByteBuffer.allocateDirect(1).put(0, (byte) 118);
    pixels.setYuv420(y, u, v, 1, 1, 64, 64, 2).setYuvEncoding(Pixels.YuvEncoding.BT709_LIMITED);
    assertArrayEquals(new float[] {0, 0, 255}, convert(bytes(1, 1)).toFloatArray(), 1);
  }

  @Test
  void fillsOnePlaceOfABatchOrACallersBuffer() {
    pixels.setArgb(COLORS, 1, 1);
    try (ImageConverter converter = ImageConverter.builder(1, 1).build()) {
      Tensor batch = converter.convert(pixels, converter.newBatch(3), 1);
      assertArrayEquals(new float[] {0, 0, 0, 1, 0, 0, 0, 0, 0}, batch.toFloatArray());
      assertThrows(IndexOutOfBoundsException.class, () -> converter.convert(pixels, batch, 3));
      assertRefused("is a batch", () -> converter.convert(pixels, batch));

      float[] around = {9, 9, 9, 9, 9};
      converter.convert(pixels, Tensor.wrap(FloatBuffer.wrap(around, 1, 3), 3, 1, 1));
      assertArrayEquals(new float[] {9, 1, 0, 0, 9}, around);
      ByteBuffer direct = ByteBuffer.allocateDirect(12);
      Tensor swapped = Tensor.wrap(direct.asFloatBuffer(), 1, 3, 1, 1);
      assertRefused("nativeOrder", () -> converter.convert(pixels, swapped));
      FloatBuffer floats = direct.order(ByteOrder.nativeOrder()).asFloatBuffer();
      Tensor locked = Tensor.wrap(floats.asReadOnlyBuffer(), 1, 3, 1, 1);
      assertRefused("writable", () -> converter.convert(pixels, locked));
      converter.convert(pixels, Tensor.wrap(floats, 1, 3, 1, 1));
      assertEquals(1, floats.get(0));
    }
  }

  @Test
  void aModelsInputGivesTheSettings() throws IOException {
    pixels.setArgb(COLORS, 2, 2);
    File digits = new File(System.getProperty("twite.root"), "examples/digits/digits.onnx");
    try (Model model = Model.load(digits)) {
      Tensor input = convert(ImageConverter.builder(model.getInputs().get(0)));
      assertArrayEquals(new int[] {1, 1, 28, 28}, input.getShape());
      assertRefused(
          "builder(width, height)", () -> ImageConverter.builder(model.getOutputs().get(0)));
    }
    for (int[] shape : new int[][] {{3, 5, 7}, {5, 7, 3}, {5, 7, 1}, {1, 7, 3}, {3, 7, 1}}) {
      try (Model model = new NetworkBuilder(shape).flatten().dense(1).build()) {
        Tensor input = convert(ImageConverter.builder(model.getInputs().get(0)));
        assertArrayEquals(new int[] {1, shape[0], shape[1], shape[2]}, input.getShape());
      }
    }
  }

  @Test
  void aFrameLoopMakesNoGarbage() {
    com.sun.management.ThreadMXBean heap =
        (com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean();
    long thread = Thread.currentThread().getId();
    ByteBuffer[] frames = {ByteBuffer.allocateDirect(64), ByteBuffer.allocateDirect(64)};
    try (ImageConverter converter = ImageConverter.builder(4, 4).build()) {
      Tensor input = converter.newTensor();
      long least = Long.MAX_VALUE;
      for (int round = 0; round < 3; round++) {
        long before = heap.getThreadAllocatedBytes(thread);
        for (int i = 0; i < 1000; i++) {
          ByteBuffer frame = frames[i % 2];
          converter.convert(
              pixels.setYuv420(frame, frame, frame, 8, 8, 8, 8, 2).setRotation(90), input);
        }
        least = Math.min(least, heap.getThreadAllocatedBytes(thread) - before);
      }
      assertTrue(least < 1000, least + " bytes in 1000 frames");
    }
  }

  @Test
  void sizesThatLeaveTheMemoryAreRefused() {
    Executable convert = () -> convert(bytes(1, 1));
    assertThrows(IllegalStateException.class, convert);
    assertThrows(IllegalStateException.class, () -> pixels.setRotation(90));
    pixels.setArgb(COLORS, 2, 3);
    assertRefused("has 16 bytes", convert);
    pixels.setArgb(COLORS, 1, 2, 3, -1);
    assertRefused("negative", convert);
    pixels.setArgb(COLORS, 1, 2, 0, 1 << 30);
    assertRefused("2^31 or more", convert);
    pixels.setArgb(COLORS, Integer.MAX_VALUE, Integer.MAX_VALUE);
    assertRefused("too large", convert);
    pixels.setPacked(ByteBuffer.allocateDirect(0), Pixels.Format.GRAY, 1, 1);
    assertRefused("has 0 bytes", convert);
    pixels.setArgb(COLORS, 2, 2).setRotation(45);
    assertRefused("multiple of 90", convert);
    assertRefused("not YUV", () -> pixels.setYuvEncoding(Pixels.YuvEncoding.BT709_FULL));
    assertRefused("outside the array", () -> pixels.setArgb(COLORS, 1, 1, -1, 1));
    assertRefused("NV21", () -> pixels.setNv21(new byte[5], 2, 2));
    ByteBuffer hidden = ByteBuffer.allocate(1).asReadOnlyBuffer();
    assertRefused("read-only", () -> pixels.setPacked(hidden, Pixels.Format.GRAY, 1, 1));

    assertRefused("at least 1x1", () -> bytes(0, 1).build());
    assertRefused("as they are", () -> bytes(1, 1).normalizeAsImageNet().build());
    assertRefused("1 or 3", () -> bytes(1, 1).normalize(new double[0], new double[0]).build());
    try (ImageConverter converter = bytes(2, 1).build()) {
      Tensor other = Tensor.zeros(DataType.UINT8, 1, 2, 1, 3);
      assertRefused("makes uint8 [1, 2, 3]", () -> converter.convert(pixels, other));
      assertRefused("pairs", () -> converter.mapPoints(pixels, new float[3]));
      assertThrows(NullPointerException.class, () -> converter.convert(null));
      assertThrows(NullPointerException.class, () -> converter.convert(pixels, null));
    }
  }

  @Test
  void anotherThreadMayChangeThePixelsAndCloseTheConverter() {
    int[] large = new int[100 * 100];
    Arrays.fill(large, COLORS[0]);
    pixels.setArgb(large, 100, 100);
    ImageConverter converter = bytes(1, 1).build();
    CompletableFuture<Void> other =
        CompletableFuture.runAsync(
            () -> {
              for (int i = 0; i < 100_000; i++) {
                pixels.setArgb(i % 2 == 0 ? COLORS : large, i % 2 * 99 + 1, i % 2 * 99 + 1);
              }
              converter.close();
            });
    assertThrows(
        IllegalStateException.class,
        () -> {
          while (!other.isCompletedExceptionally()) {
            assertArrayEquals(new int[] {255, 0, 0}, converter.convert(pixels).toIntArray());
          }
        });
    other.join();
  }
}
