package dev.twite;

import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.DoubleBuffer;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.nio.LongBuffer;
import java.nio.ShortBuffer;
import java.util.Arrays;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * A dense array in row-major order, with a fixed type and shape. It is an ordinary object: it needs
 * no closing and no native code.
 *
 * <p>{@code of} copies an array. {@code wrap} shares a buffer's elements from its position to its
 * limit, in the buffer's own byte order, and never moves the position. With either, no shape means
 * one axis. {@code copyFrom} and {@code copyTo} make no garbage.
 *
 * <p>A model's quantized output keeps its integers, and knows its {@link Quantization}. Reading it
 * as floats or doubles gives the real numbers that they stand for.
 *
 * <p>Many threads may read a tensor, as long as none writes to it.
 */
public final class Tensor {
  static final int[] NO_AXES = {};

  /** Never changed, so it may be shared. */
  final int[] shape;

  /**
   * For native code: the primitive array or direct buffer that has the elements in this machine's
   * byte order, from {@link #byteOffset} on. Null if there is none, which {@link #zeros} rules out.
   */
  final @Nullable Object memory;

  final long byteOffset;

  /** Set by the run that writes the elements. */
  @Nullable Quantization quantization;

  private final DataType type;
  private final int count;
  private final Buffer words;

  /** {@code storage} is what {@code words} is a view of, or the same. Both start at position 0. */
  private Tensor(DataType type, int[] shape, Buffer words, Buffer storage, ByteOrder order) {
    this.type = type;
    this.shape = shape;
    this.words = words;
    count = Shapes.count(shape);
    boolean usable = order == ByteOrder.nativeOrder() || type.getBits() <= 8;
    boolean inArray = !storage.isDirect() && storage.hasArray();
    memory = !usable ? null : inArray ? storage.array() : storage.isDirect() ? storage : null;
    long unit = storage instanceof ByteBuffer ? 1 : Elements.wordBytes(type);
    byteOffset = inArray ? storage.arrayOffset() * unit : 0;
  }

  private static Tensor over(DataType type, Buffer words, ByteOrder order, int[] shape) {
    return new Tensor(type, Shapes.of(words.remaining(), shape), words, words, order);
  }

  /** Returns a float32 tensor with a copy of the values. */
  public static Tensor of(float[] values, int... shape) {
    return wrap(FloatBuffer.wrap(values.clone()), shape);
  }

  /** Returns a float64 tensor with a copy of the values. */
  public static Tensor of(double[] values, int... shape) {
    return wrap(DoubleBuffer.wrap(values.clone()), shape);
  }

  /** Returns an int16 tensor with a copy of the values. */
  public static Tensor of(short[] values, int... shape) {
    return over(DataType.INT16, ShortBuffer.wrap(values.clone()), ByteOrder.nativeOrder(), shape);
  }

  /** Returns an int32 tensor with a copy of the values. It also serves for an int64 input. */
  public static Tensor of(int[] values, int... shape) {
    return wrap(IntBuffer.wrap(values.clone()), shape);
  }

  /** Returns an int64 tensor with a copy of the values. */
  public static Tensor of(long[] values, int... shape) {
    return wrap(LongBuffer.wrap(values.clone()), shape);
  }

  /** Returns a bool tensor with a copy of the values. */
  public static Tensor of(boolean[] values, int... shape) {
    byte[] bytes = new byte[values.length];
    for (int i = 0; i < bytes.length; i++) {
      bytes[i] = (byte) (values[i] ? 1 : 0);
    }
    return wrap(ByteBuffer.wrap(bytes), DataType.BOOL, shape);
  }

  /** Returns a tensor with a copy of the bytes, as numbers from 0 to 255. */
  public static Tensor ofUint8(byte[] values, int... shape) {
    return wrap(ByteBuffer.wrap(values.clone()), DataType.UINT8, shape);
  }

  /** Returns a tensor with a copy of the bytes, as numbers from -128 to 127. */
  public static Tensor ofInt8(byte[] values, int... shape) {
    return wrap(ByteBuffer.wrap(values.clone()), DataType.INT8, shape);
  }

  /** Returns a float32 tensor with no axes. */
  public static Tensor scalar(float value) {
    return zeros(DataType.FLOAT32).copyFrom(new float[] {value});
  }

  /** Returns a float64 tensor with no axes. */
  public static Tensor scalar(double value) {
    return zeros(DataType.FLOAT64).copyFrom(new double[] {value});
  }

  /** Returns an int32 tensor with no axes. It also serves for an int64 input. */
  public static Tensor scalar(int value) {
    return zeros(DataType.INT32).copyFrom(new int[] {value});
  }

  /** Returns an int64 tensor with no axes. */
  public static Tensor scalar(long value) {
    return zeros(DataType.INT64).copyFrom(new long[] {value});
  }

  /** Returns a bool tensor with no axes. */
  public static Tensor scalar(boolean value) {
    return zeros(DataType.BOOL).copyFrom(new int[] {value ? 1 : 0});
  }

  /** Returns a tensor of any type, to fill with {@code copyFrom}. No shape means no axes. */
  public static Tensor zeros(DataType type, int... shape) {
    int[] sizes = shape.length == 0 ? NO_AXES : shape.clone();
    Buffer words = Elements.allocate(Objects.requireNonNull(type, "type"), Shapes.count(sizes));
    return new Tensor(type, sizes, words, words, ByteOrder.nativeOrder());
  }

  /** Returns a float32 tensor that shares the buffer's remaining elements. */
  public static Tensor wrap(FloatBuffer buffer, int... shape) {
    return over(DataType.FLOAT32, buffer.slice(), buffer.order(), shape);
  }

  /** Returns a float64 tensor that shares the buffer's remaining elements. */
  public static Tensor wrap(DoubleBuffer buffer, int... shape) {
    return over(DataType.FLOAT64, buffer.slice(), buffer.order(), shape);
  }

  /** Returns an int32 tensor that shares the buffer's remaining elements. */
  public static Tensor wrap(IntBuffer buffer, int... shape) {
    return over(DataType.INT32, buffer.slice(), buffer.order(), shape);
  }

  /** Returns an int64 tensor that shares the buffer's remaining elements. */
  public static Tensor wrap(LongBuffer buffer, int... shape) {
    return over(DataType.INT64, buffer.slice(), buffer.order(), shape);
  }

  /**
   * Returns a tensor that shares the buffer's remaining bytes, and reads them as the buffer itself
   * would. A new buffer is big-endian: that is right for what {@code putFloat} wrote, but for bytes
   * from a file or from native code, set its order first. The native order is the quickest.
   */
  public static Tensor wrap(ByteBuffer buffer, DataType type, int... shape) {
    ByteBuffer bytes = buffer.slice().order(buffer.order());
    long fitting = bytes.remaining() * 8L / Objects.requireNonNull(type, "type").getBits();
    int[] sizes =
        shape.length == 0 ? new int[] {(int) Math.min(fitting, Integer.MAX_VALUE)} : shape.clone();
    long needed = type.bytesFor(Shapes.count(sizes));
    if (needed != bytes.remaining()) {
      throw TwiteException.invalidArgument(
          describe(type, sizes)
              + " takes "
              + needed
              + " bytes, but the buffer has "
              + bytes.remaining()
              + " between its position and its limit");
    }
    return new Tensor(type, sizes, Elements.view(type, bytes), bytes, bytes.order());
  }

  /** Returns the type of the elements. */
  public DataType getDataType() {
    return type;
  }

  /** Returns a copy of the size of each axis. */
  public int[] getShape() {
    return shape.clone();
  }

  /** Returns the number of elements. */
  public int getElementCount() {
    return count;
  }

  /** Returns how the integers of a model's quantized output stand for real numbers, or null. */
  public @Nullable Quantization getQuantization() {
    return quantization;
  }

  /** Returns one element of any type, dequantized, by its index in row-major order. */
  public float getFloat(int index) {
    return (float) real(checkIndex(index));
  }

  /** Returns one element of an integer or bool tensor, by its index in row-major order. */
  public long getLong(int index) {
    requireKind(false, "read it as floats");
    long value = Elements.integer(type, words, checkIndex(index));
    if (value < 0 && !type.isSigned()) {
      throw doesNotFit(index, "a long");
    }
    return value;
  }

  /** Returns the row-major index of the first largest element. A NaN counts as the largest. */
  public int argMax() {
    if (count == 0) {
      throw TwiteException.invalidArgument(this + " has no elements");
    }
    long flip = type == DataType.UINT64 ? Long.MIN_VALUE : 0;
    int best = 0;
    for (int i = 1; i < count; i++) {
      if (type.isFloat() || quantization != null) {
        double most = real(best);
        best = Double.isNaN(most) || real(i) <= most ? best : i;
      } else {
        long most = Elements.integer(type, words, best) ^ flip;
        best = (Elements.integer(type, words, i) ^ flip) <= most ? best : i;
      }
    }
    return best;
  }

  /** Returns the elements of any type as floats, dequantized. */
  public float[] toFloatArray() {
    return copyTo(new float[count]);
  }

  /** Returns the elements of any type as doubles, dequantized. */
  public double[] toDoubleArray() {
    return copyTo(new double[count]);
  }

  /** Returns the elements of an integer or bool tensor, each of which must fit an int. */
  public int[] toIntArray() {
    return copyTo(new int[count]);
  }

  /** Returns the elements of an integer or bool tensor. */
  public long[] toLongArray() {
    return copyTo(new long[count]);
  }

  /** Returns whether each element differs from 0. */
  public boolean[] toBooleanArray() {
    boolean[] values = new boolean[count];
    for (int i = 0; i < count; i++) {
      values[i] = Elements.number(type, words, i) != 0;
    }
    return values;
  }

  /** Returns the raw bytes, little-endian. */
  public byte[] toByteArray() {
    if (byteCount() > Integer.MAX_VALUE) {
      throw new TwiteException(
          TwiteException.Code.LIMIT_EXCEEDED, this + " has more bytes than a Java array can hold");
    }
    return copyTo(new byte[(int) byteCount()]);
  }

  /** Fills and returns an array of the same length, as {@link #toFloatArray} would. */
  public float[] copyTo(float[] values) {
    requireLength(values.length, count);
    if (words instanceof FloatBuffer) {
      synchronized (words) {
        words.clear();
        ((FloatBuffer) words).get(values);
      }
      return values;
    }
    for (int i = 0; i < count; i++) {
      values[i] = getFloat(i);
    }
    return values;
  }

  /** Fills and returns an array of the same length, as {@link #toDoubleArray} would. */
  public double[] copyTo(double[] values) {
    requireLength(values.length, count);
    for (int i = 0; i < count; i++) {
      values[i] = real(i);
    }
    return values;
  }

  /** Fills and returns an array of the same length, as {@link #toIntArray} would. */
  public int[] copyTo(int[] values) {
    requireLength(values.length, count);
    for (int i = 0; i < count; i++) {
      long value = getLong(i);
      if (value != (int) value) {
        throw doesNotFit(i, "an int");
      }
      values[i] = (int) value;
    }
    return values;
  }

  /** Fills and returns an array of the same length, as {@link #toLongArray} would. */
  public long[] copyTo(long[] values) {
    requireLength(values.length, count);
    for (int i = 0; i < count; i++) {
      values[i] = getLong(i);
    }
    return values;
  }

  /** Fills and returns an array of the same number of bytes, as {@link #toByteArray} would. */
  public byte[] copyTo(byte[] bytes) {
    requireLength(bytes.length, byteCount());
    int width = Elements.wordBytes(type);
    for (int i = 0; i < bytes.length; i++) {
      bytes[i] = (byte) (Elements.word(words, i / width) >> (i % width * 8));
    }
    return bytes;
  }

  /** Overwrites a tensor of any float type, with rounding, and returns it. */
  public Tensor copyFrom(float[] values) {
    requireWritable(values.length, count);
    requireKind(true, "fill it from an int[] or a long[]");
    if (words instanceof FloatBuffer) {
      synchronized (words) {
        words.clear();
        ((FloatBuffer) words).put(values);
      }
      return this;
    }
    for (int i = 0; i < count; i++) {
      Elements.setNumber(type, words, i, values[i]);
    }
    return this;
  }

  /** Overwrites a tensor of any float type, with rounding, and returns it. */
  public Tensor copyFrom(double[] values) {
    requireWritable(values.length, count);
    requireKind(true, "fill it from an int[] or a long[]");
    for (int i = 0; i < count; i++) {
      Elements.setNumber(type, words, i, values[i]);
    }
    return this;
  }

  /** Overwrites an integer or bool tensor, and returns it. If a value does not fit, none is set. */
  public Tensor copyFrom(int[] values) {
    requireWritable(values.length, count);
    for (int value : values) {
      requireHolds(value);
    }
    for (int i = 0; i < count; i++) {
      Elements.setInteger(type, words, i, values[i]);
    }
    return this;
  }

  /** Overwrites an integer or bool tensor, and returns it. If a value does not fit, none is set. */
  public Tensor copyFrom(long[] values) {
    requireWritable(values.length, count);
    for (long value : values) {
      requireHolds(value);
    }
    for (int i = 0; i < count; i++) {
      Elements.setInteger(type, words, i, values[i]);
    }
    return this;
  }

  /** Overwrites the raw bytes with little-endian ones, and returns this tensor. */
  public Tensor copyFrom(byte[] bytes) {
    requireWritable(bytes.length, byteCount());
    int width = Elements.wordBytes(type);
    for (int i = 0; i < bytes.length / width; i++) {
      long bits = 0;
      for (int j = 0; j < width; j++) {
        bits |= (bytes[i * width + j] & 0xFFL) << (j * 8);
      }
      Elements.setWord(words, i, bits);
    }
    return this;
  }

  /** Returns the type and shape, such as "float32 [1, 3]". */
  @Override
  public String toString() {
    return describe(type, shape);
  }

  static String describe(DataType type, int[] shape) {
    return type + " " + Arrays.toString(shape);
  }

  long byteCount() {
    return type.bytesFor(count);
  }

  /** Whether {@link #memory} is a buffer, and not an array. */
  boolean isDirect() {
    return words.isDirect();
  }

  /** Comes before native code gets {@link #memory}. See {@link Elements#requireMemory}. */
  void requireMemory() {
    Elements.requireMemory(words);
  }

  boolean isReadOnly() {
    return words.isReadOnly();
  }

  boolean is(DataType otherType, int[] otherShape) {
    return type == otherType && Arrays.equals(shape, otherShape);
  }

  /** From a tensor of this shape, and of this type or, for int64, of int32. */
  void assign(Tensor source) {
    for (int i = 0, end = words.capacity(); i < end; i++) {
      Elements.setWord(words, i, Elements.word(source.words, i));
    }
  }

  /** Sets the only element to a value that {@link TensorSpec#takesAsScalar} has admitted. */
  Tensor assignScalar(Object value) {
    if (type.isFloat()) {
      Elements.setNumber(type, words, 0, ((Number) value).doubleValue());
    } else {
      long integer = value instanceof Long ? (Long) value : value.equals(true) ? 1 : 0;
      Elements.setInteger(type, words, 0, integer);
    }
    return this;
  }

  private double real(int index) {
    double number = Elements.number(type, words, index);
    Quantization how = quantization;
    return how == null ? number : how.real(number, index, shape);
  }

  private int checkIndex(int index) {
    if (index < 0 || index >= count) {
      throw new IndexOutOfBoundsException(this + " has no element " + index);
    }
    return index;
  }

  private void requireLength(int length, long needed) {
    if (length != needed) {
      throw TwiteException.invalidArgument(
          this + " needs an array of length " + needed + ", but got " + length);
    }
  }

  private void requireWritable(int length, long needed) {
    requireLength(length, needed);
    if (isReadOnly()) {
      throw TwiteException.invalidArgument(this + " wraps a read-only buffer");
    }
  }

  private void requireKind(boolean floats, String cure) {
    if (type.isFloat() != floats) {
      throw TwiteException.invalidArgument("the tensor is " + this + "; " + cure);
    }
  }

  private void requireHolds(long value) {
    requireKind(false, "fill it from a float[] or a double[]");
    if (!Elements.holds(type, value)) {
      throw TwiteException.invalidArgument(type + " cannot hold " + value);
    }
  }

  private TwiteException doesNotFit(int index, String target) {
    return TwiteException.invalidArgument(
        "element " + index + " of " + this + " does not fit " + target);
  }
}
