package dev.twite;

import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Where a picture is, and which way is up, for an {@link ImageConverter}. On Android, {@code
 * AndroidPixels} takes a {@code Bitmap} or an {@code Image} too.
 *
 * <pre>{@code
 * converter.convert(pixels.setArgb(argb, width, height).setRotation(90), input);
 * }</pre>
 *
 * <p>It copies nothing: the pixels are read, and the sizes are checked, when it is converted. One
 * object can serve every frame. Setting a picture removes the crop, the rotation, the mirroring and
 * the YUV encoding of the one before. Coordinates are those of the picture as it is stored, before
 * any rotation. Alpha is ignored. Each method is atomic, but give each thread its own.
 */
public class Pixels {
  /** A pixel's bytes, in their order in memory. */
  public enum Format {
    /** Red, green, blue. */
    RGB(0, 3),
    /** Blue, green, red. */
    BGR(1, 3),
    /** Red, green, blue, alpha. */
    RGBA(2, 4),
    /** Blue, green, red, alpha. */
    BGRA(3, 4),
    /** One byte of brightness. */
    GRAY(4, 1);

    final int code;
    final int bytes;

    Format(int code, int bytes) {
      this.code = code;
      this.bytes = bytes;
    }
  }

  /** How YUV stands for RGB. Each level is within 1 of the standard's formula. */
  public enum YuvEncoding {
    /** JPEG, and Android's cameras. */
    BT601_FULL(0),
    /** Video, in which black is 16 and white is 235. */
    BT601_LIMITED(1),
    /** BT.709's colors, from 0 to 255. */
    BT709_FULL(2),
    /** Most HD video. */
    BT709_LIMITED(3);

    final int code;

    YuvEncoding(int code) {
      this.code = code;
    }
  }

  // The places in `numbers`, which image.cpp reads as a struct.
  private static final int KIND = 0;
  private static final int CODE = 1;
  private static final int WIDTH = 2;
  private static final int HEIGHT = 3;
  private static final int DEGREES = 4;
  private static final int MIRRORED = 5;
  static final int LEFT = 6;
  static final int TOP = 7;
  static final int RIGHT = 8;
  static final int BOTTOM = 9;
  private static final int PLANES = 10; // Each: direct, offset, bytes, row stride, pixel stride.
  private static final int PLANE_NUMBERS = 5;

  // The kinds. What is staged is the cropped picture, in the converter's own memory.
  static final int PACKED = 1;
  static final int YUV = 2;
  static final int STAGED = 3;

  /** Guards all the rest, so that native code never sees one array with another's size. */
  final Object lock = new Object();

  final long[] numbers = new long[PLANES + 3 * PLANE_NUMBERS];
  final @Nullable Object[] memory = new Object[3];

  /** What a subclass reads in {@link #prepare}. */
  @Nullable Object source;

  /** Makes one that has no picture yet. */
  public Pixels() {}

  /** Sets integers {@code 0xAARRGGBB}, row by row, as {@code BufferedImage.getRGB} gives them. */
  public final Pixels setArgb(int[] argb, int width, int height) {
    return setArgb(argb, width, height, 0, width);
  }

  /** Sets integers {@code 0xAARRGGBB} that start at {@code offset}, with rows a stride apart. */
  public final Pixels setArgb(int[] argb, int width, int height, int offset, int rowStride) {
    if (offset < 0 || offset > Objects.requireNonNull(argb, "argb").length) {
      throw TwiteException.invalidArgument("the offset " + offset + " is outside the array");
    }
    synchronized (lock) {
      begin(PACKED, Format.BGRA.code, width, height);
      setPlane(0, argb, 4L * offset, 4L * (argb.length - offset), 4L * rowStride, 0);
    }
    return this;
  }

  /** Sets a buffer's remaining bytes, which are just the picture, with no padding between rows. */
  public final Pixels setPacked(ByteBuffer buffer, Format format, int width, int height) {
    // More bytes mostly mean padded rows or another format, which would be read as nonsense.
    int bytes = Objects.requireNonNull(buffer, "buffer").remaining();
    int pixelBytes = Objects.requireNonNull(format, "format").bytes;
    if (width > 0 && height > 0 && bytes > (double) width * height * pixelBytes) {
      throw TwiteException.invalidArgument(
          "the buffer has "
              + bytes
              + " bytes, but "
              + width
              + "x"
              + height
              + " in "
              + format
              + " takes "
              + width * height * pixelBytes
              + "; check the format, or give the row stride");
    }
    return setPacked(buffer, format, width, height, 0);
  }

  /**
   * Sets a buffer's remaining bytes, with rows this many bytes apart. The last needs no padding.
   */
  public final Pixels setPacked(
      ByteBuffer buffer, Format format, int width, int height, int rowStride) {
    requireReadable(buffer, "buffer");
    int code = Objects.requireNonNull(format, "format").code;
    synchronized (lock) {
      begin(PACKED, code, width, height);
      setPlane(0, buffer, rowStride, 0);
    }
    return this;
  }

  /**
   * Sets a YUV 4:2:0 frame from the remaining bytes of its planes, such as those of CameraX's
   * {@code ImageProxy}. Strides are in bytes, and a plane may end with its last sample. Keep the
   * frame open until the conversion has ended.
   */
  public final Pixels setYuv420(
      ByteBuffer y,
      ByteBuffer u,
      ByteBuffer v,
      int width,
      int height,
      int yRowStride,
      int uvRowStride,
      int uvPixelStride) {
    requireReadable(y, "y");
    requireReadable(u, "u");
    requireReadable(v, "v");
    synchronized (lock) {
      begin(YUV, YuvEncoding.BT601_FULL.code, width, height);
      setPlane(0, y, yRowStride, 1);
      setPlane(1, u, uvRowStride, uvPixelStride);
      setPlane(2, v, uvRowStride, uvPixelStride);
    }
    return this;
  }

  /** Sets a frame in NV21: all of Y, and then V and U in turns, with no padding. */
  public final Pixels setNv21(byte[] frame, int width, int height) {
    long lights = (long) width * height;
    long rowBytes = (width + 1L) / 2 * 2;
    long colors = rowBytes * ((height + 1L) / 2);
    if (width < 1
        || height < 1
        || Objects.requireNonNull(frame, "frame").length < lights + colors) {
      throw TwiteException.invalidArgument(
          frame.length + " bytes do not hold an NV21 frame of " + width + "x" + height);
    }
    synchronized (lock) {
      begin(YUV, YuvEncoding.BT601_FULL.code, width, height);
      setPlane(0, frame, 0, lights, width, 1);
      setPlane(1, frame, lights + 1, colors - 1, rowBytes, 2);
      setPlane(2, frame, lights, colors, rowBytes, 2);
    }
    return this;
  }

  /** Says how the YUV frame that was just set is encoded. The default is a camera's. */
  public final Pixels setYuvEncoding(YuvEncoding encoding) {
    int code = Objects.requireNonNull(encoding, "encoding").code;
    synchronized (lock) {
      requirePicture();
      if (numbers[KIND] != YUV) {
        throw TwiteException.invalidArgument("the picture is not YUV, so it has no YUV encoding");
      }
      numbers[CODE] = code;
    }
    return this;
  }

  /** Keeps the pixels from {@code left} and {@code top} up to, but not including, the other two. */
  public final Pixels setCrop(int left, int top, int right, int bottom) {
    synchronized (lock) {
      requirePicture();
      numbers[LEFT] = left;
      numbers[TOP] = top;
      numbers[RIGHT] = right;
      numbers[BOTTOM] = bottom;
    }
    return this;
  }

  /** Turns the picture clockwise by a multiple of 90, such as CameraX's rotation degrees. */
  public final Pixels setRotation(int degrees) {
    return setNumber(DEGREES, degrees);
  }

  /** Makes left and right change places after the rotation, as a front camera's preview does. */
  public final Pixels setMirrored(boolean mirrored) {
    return setNumber(MIRRORED, mirrored ? 1 : 0);
  }

  /** Runs under the lock, just before a conversion, for a source that is read only then. */
  void prepare(long converter) {}

  final void requirePicture() {
    if (numbers[KIND] == 0) {
      throw new IllegalStateException("set a picture in these pixels first");
    }
  }

  /** Runs under the lock, just before native code gets {@link #memory}. */
  final void requireMemory() {
    for (Object plane : memory) {
      if (plane instanceof ByteBuffer) {
        ByteBuffer buffer = (ByteBuffer) plane;
        // Its limit is the caller's, and may have moved since.
        Elements.requireMemory(buffer.limit() > 0 ? buffer : ((Buffer) buffer.duplicate()).clear());
      }
    }
  }

  final void begin(int kind, int code, int width, int height) {
    Arrays.fill(numbers, 0);
    Arrays.fill(memory, null);
    source = null;
    numbers[KIND] = kind;
    numbers[CODE] = code;
    numbers[WIDTH] = width;
    numbers[HEIGHT] = height;
    numbers[RIGHT] = width;
    numbers[BOTTOM] = height;
  }

  final void setPlane(int index, ByteBuffer buffer, int rowStride, int pixelStride) {
    // Each is read once, so that the range is inside the buffer even if another thread moves it.
    int position = buffer.position();
    int bytes = Math.max(buffer.limit() - position, 0);
    if (buffer.isDirect()) {
      setPlane(index, buffer, position, bytes, rowStride, pixelStride);
    } else {
      setPlane(
          index, buffer.array(), buffer.arrayOffset() + position, bytes, rowStride, pixelStride);
    }
  }

  private void setPlane(
      int index, Object data, long offset, long bytes, long rowStride, int pixelStride) {
    int at = PLANES + index * PLANE_NUMBERS;
    memory[index] = data;
    numbers[at] = data instanceof ByteBuffer ? 1 : 0;
    numbers[at + 1] = offset;
    numbers[at + 2] = bytes;
    numbers[at + 3] = rowStride;
    numbers[at + 4] = pixelStride;
  }

  private Pixels setNumber(int place, int value) {
    synchronized (lock) {
      requirePicture();
      numbers[place] = value;
    }
    return this;
  }

  private static void requireReadable(ByteBuffer buffer, String name) {
    if (!Objects.requireNonNull(buffer, name).isDirect() && !buffer.hasArray()) {
      throw TwiteException.invalidArgument(
          name
              + " is a read-only view of an array, which hides it; pass the buffer behind the"
              + " view");
    }
  }

  /** Copies {@code count} integers to place {@code at} of a staged picture of {@code total}. */
  static native void stage(long converter, long total, long at, int[] argb, int count);
}
