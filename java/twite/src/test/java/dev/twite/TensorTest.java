package dev.twite;

import static dev.twite.Failures.assertFails;
import static dev.twite.TwiteException.Code.INVALID_ARGUMENT;
import static dev.twite.TwiteException.Code.LIMIT_EXCEEDED;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class TensorTest {
  @Test
  void ofCopiesAndWrapShares() {
    float[] values = {1, 2, 3, 4};
    int[] shape = {2, 2};
    FloatBuffer buffer = FloatBuffer.wrap(values, 1, 3);
    Tensor copy = Tensor.of(values, shape);
    Tensor alias = Tensor.wrap(buffer);
    values[1] = 9;
    shape[0] = 7;
    copy.getShape()[1] = 7;
    assertEquals("float32 [2, 2]", copy.toString());
    assertArrayEquals(new float[] {1, 2, 3, 4}, copy.toFloatArray());
    assertArrayEquals(new float[] {9, 3, 4}, alias.toFloatArray());
    alias.copyFrom(new float[] {5, 6, 7});
    assertArrayEquals(new float[] {1, 5, 6, 7}, values);
    assertEquals(1, buffer.position());
  }

  @Test
  void noShapeMeansOneAxisAndScalarsHaveNone() {
    assertEquals("int64 [3]", Tensor.of(new long[3]).toString());
    assertEquals("int16 [0]", Tensor.of(new short[0]).toString());
    assertEquals("float16 [3]", Tensor.wrap(ByteBuffer.allocate(6), DataType.FLOAT16).toString());
    assertEquals("float32 []", Tensor.scalar(2f).toString());
    assertEquals("float64 []", Tensor.scalar(2.0).toString());
    assertEquals(-5, Tensor.scalar(-5).getLong(0));
    assertEquals(1L << 40, Tensor.scalar(1L << 40).getLong(0));
    assertArrayEquals(new boolean[] {true}, Tensor.scalar(true).toBooleanArray());
  }

  @Test
  void aShapeMustFitItsElements() {
    assertFails(INVALID_ARGUMENT, () -> Tensor.of(new float[5], 2, 3), "[2, 3]", "6", "got 5");
    assertFails(INVALID_ARGUMENT, () -> Tensor.of(new float[6], -2, -3), "negative");
    assertFails(INVALID_ARGUMENT, () -> Tensor.of(new float[6], -1, 3), "give each size");
    assertFails(LIMIT_EXCEEDED, () -> Tensor.of(new float[0], 65536, 65536), "more elements");
    assertEquals(0, Tensor.zeros(DataType.INT8, 65536, 65536, 0).getElementCount());
    ByteBuffer odd = ByteBuffer.allocate(7);
    assertFails(INVALID_ARGUMENT, () -> Tensor.wrap(odd, DataType.FLOAT32), "has 7");
    FloatBuffer unflipped = FloatBuffer.allocate(2).put(1).put(2);
    assertFails(INVALID_ARGUMENT, () -> Tensor.wrap(unflipped, 2), "got 0", "flip");
  }

  @Test
  void bytesSayWhichTheyAre() {
    byte[] bytes = {(byte) 0xF8, 0x17};
    assertArrayEquals(new int[] {248, 23}, Tensor.ofUint8(bytes).toIntArray());
    assertArrayEquals(new float[] {-8, 23}, Tensor.ofInt8(bytes).toFloatArray());
    ByteBuffer buffer = ByteBuffer.wrap(bytes);
    assertArrayEquals(new int[] {-8, -1, 7}, Tensor.wrap(buffer, DataType.INT4, 3).toIntArray());
    assertArrayEquals(new int[] {8, 15, 7, 1}, Tensor.wrap(buffer, DataType.UINT4).toIntArray());
    Tensor packed = Tensor.zeros(DataType.INT4, 4).copyFrom(new int[] {-8, -1, 7, 1});
    assertArrayEquals(bytes, packed.toByteArray());
  }

  @Test
  void aBufferIsReadInItsOwnOrderAndRawBytesAreLittleEndian() {
    ByteBuffer big = ByteBuffer.allocate(4).putFloat(0, 1);
    Tensor tensor = Tensor.wrap(big, DataType.FLOAT32);
    ((Buffer) big.order(ByteOrder.LITTLE_ENDIAN)).limit(0);
    assertEquals(1, tensor.getFloat(0));
    assertArrayEquals(new byte[] {0, 0, (byte) 0x80, 0x3F}, tensor.toByteArray());
    assertEquals(-2, tensor.copyFrom(new byte[] {0, 0, 0, (byte) 0xC0}).getFloat(0));
  }

  // The bits follow from IEEE 754's binary16, and from bfloat16's being the top of a float.
  @ParameterizedTest
  @CsvSource({
    "FLOAT16, 1, 3C00, 1",
    "FLOAT16, -0.0, 8000, -0.0",
    "FLOAT16, 65519, 7BFF, 65504",
    "FLOAT16, 65520, 7C00, Infinity",
    "FLOAT16, -1e9, FC00, -Infinity",
    "FLOAT16, 2049, 6800, 2048",
    "FLOAT16, 2051, 6802, 2052",
    "FLOAT16, 4e-8, 0001, 0x1p-24",
    "FLOAT16, 0x1p-25, 0000, 0",
    "FLOAT16, 0x1.fffp-15, 0400, 0x1p-14",
    "FLOAT16, NaN, 7E00, NaN",
    "BFLOAT16, 3.14159, 4049, 3.140625",
    "BFLOAT16, 257, 4380, 256",
    "BFLOAT16, -Infinity, FF80, -Infinity"
  })
  void narrowFloatsRoundToTheNearestEven(DataType type, float given, String bits, float held) {
    Tensor tensor = Tensor.zeros(type, 1).copyFrom(new float[] {given});
    byte[] bytes = tensor.toByteArray();
    assertEquals(bits, String.format("%02X%02X", bytes[1], bytes[0]));
    assertEquals(held, tensor.getFloat(0));
  }

  @Test
  void nothingIsTruncatedInSilence() {
    Tensor bytes = Tensor.ofUint8(new byte[] {1, 2});
    assertFails(INVALID_ARGUMENT, () -> bytes.copyFrom(new int[] {3, 256}), "uint8", "256");
    assertFails(INVALID_ARGUMENT, () -> bytes.copyFrom(new long[] {3, -1}), "-1");
    assertFails(INVALID_ARGUMENT, () -> bytes.copyFrom(new float[2]), "int[]");
    assertFails(INVALID_ARGUMENT, () -> bytes.copyTo(new int[3]), "length 2", "got 3");
    assertArrayEquals(new long[] {1, 2}, bytes.toLongArray());
    assertFails(INVALID_ARGUMENT, () -> Tensor.scalar(1L << 31).toIntArray(), "an int");
    assertFails(INVALID_ARGUMENT, () -> Tensor.scalar(0.5f).toLongArray(), "floats");
    Tensor huge = Tensor.wrap(ByteBuffer.allocate(8).putLong(0, -1), DataType.UINT64);
    assertFails(INVALID_ARGUMENT, huge::toLongArray, "a long");
    assertEquals(0x1p64, huge.toDoubleArray()[0]);
    Tensor readOnly = Tensor.wrap(FloatBuffer.allocate(1).asReadOnlyBuffer());
    assertFails(INVALID_ARGUMENT, () -> readOnly.copyFrom(new float[1]), "read-only");
    assertThrows(IndexOutOfBoundsException.class, () -> Tensor.zeros(DataType.INT4, 1).getLong(1));
  }

  @Test
  void argMaxIsNumPys() {
    assertEquals(1, Tensor.of(new float[] {-3, -1, -1}).argMax());
    assertEquals(1, Tensor.of(new float[] {1, Float.NaN, 5, Float.NaN}).argMax());
    assertEquals(1, Tensor.of(new long[] {Long.MAX_VALUE - 1, Long.MAX_VALUE}).argMax());
    assertEquals(1, Tensor.ofUint8(new byte[] {100, (byte) 200}).argMax());
    assertFails(INVALID_ARGUMENT, () -> Tensor.of(new int[0]).argMax(), "no elements");
    assertTrue(Float.isNaN(Tensor.scalar(Float.NaN).getFloat(0)));
  }
}
