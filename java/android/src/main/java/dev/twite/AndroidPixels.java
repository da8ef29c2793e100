package dev.twite;

import android.graphics.Bitmap;
import android.graphics.ImageFormat;
import android.graphics.PixelFormat;
import android.graphics.Rect;
import android.media.Image;
import java.util.Objects;

/**
 * {@link Pixels} that take a {@link Bitmap}, or an {@link Image} from a camera or a decoder.
 *
 * <pre>{@code
 * converter.convert(pixels.setImage(image).setRotation(degrees), input);
 * }</pre>
 */
public final class AndroidPixels extends Pixels {
  private static final int Y8 = 0x20203859; // ImageFormat.Y8, which has that name from API 29.
  private static final int STRIP_PIXELS = 16 << 10;

  private int[] strip = {};

  /** Makes one that has no picture yet. */
  public AndroidPixels() {}

  /**
   * Sets a bitmap of any config. Its colors are those of {@link Bitmap#getPixels}: sRGB, and not
   * premultiplied. {@code ALPHA_8} counts as gray. A {@code HARDWARE} bitmap is copied from the GPU
   * at each conversion, which is slow. The pixels never fill the Java heap.
   */
  public AndroidPixels setBitmap(Bitmap bitmap) {
    requireUsable(Objects.requireNonNull(bitmap, "bitmap"));
    synchronized (lock) {
      begin(STAGED, Format.BGRA.code, bitmap.getWidth(), bitmap.getHeight());
      source = bitmap;
    }
    return this;
  }

  /**
   * Sets an image in {@code YUV_420_888}, {@code RGBA_8888}, {@code RGBX_8888} or {@code Y8}, and
   * its crop rectangle. It is read in place, so keep it open until the conversion has ended. A
   * decoder's frame also needs {@link #setYuvEncoding}.
   */
  public AndroidPixels setImage(Image image) {
    int format = Objects.requireNonNull(image, "image").getFormat();
    boolean yuv = format == ImageFormat.YUV_420_888;
    int code = yuv ? YuvEncoding.BT601_FULL.code : packedFormat(format).code;
    Rect crop = image.getCropRect();
    synchronized (lock) {
      begin(yuv ? YUV : PACKED, code, image.getWidth(), image.getHeight());
      source = image;
      setCrop(crop.left, crop.top, crop.right, crop.bottom);
    }
    return this;
  }

  @Override
  void prepare(long converter) {
    if (source instanceof Image) {
      // Asked for only now, since this throws for a closed image, whose memory is gone.
      Image.Plane[] planes = ((Image) source).getPlanes();
      for (int i = 0; i < Math.min(planes.length, memory.length); i++) {
        setPlane(i, planes[i].getBuffer(), planes[i].getRowStride(), planes[i].getPixelStride());
      }
    } else if (source instanceof Bitmap) {
      Bitmap bitmap = (Bitmap) source;
      requireUsable(bitmap);
      Bitmap readable = isHardware(bitmap) ? softwareCopy(bitmap) : bitmap;
      try {
        stageInStrips(converter, readable);
      } finally {
        if (readable != bitmap) {
          readable.recycle();
        }
      }
    }
  }

  private void stageInStrips(long converter, Bitmap bitmap) {
    int left = (int) numbers[LEFT];
    int top = (int) numbers[TOP];
    int width = (int) numbers[RIGHT] - left;
    int height = (int) numbers[BOTTOM] - top;
    if (strip.length < width) {
      strip = new int[Math.max(width, STRIP_PIXELS)];
    }
    boolean alphaOnly = bitmap.getConfig() == Bitmap.Config.ALPHA_8;
    for (int y = 0; y < height; y += strip.length / width) {
      int rows = Math.min(strip.length / width, height - y);
      bitmap.getPixels(strip, 0, width, left, top + y, width, rows);
      for (int i = 0; alphaOnly && i < rows * width; i++) {
        strip[i] = (strip[i] >>> 24) * 0x010101;
      }
      stage(converter, (long) width * height, (long) width * y, strip, rows * width);
    }
  }

  private static Format packedFormat(int format) {
    if (format == PixelFormat.RGBA_8888 || format == PixelFormat.RGBX_8888) {
      return Format.RGBA;
    }
    if (format == Y8) {
      return Format.GRAY;
    }
    throw TwiteException.invalidArgument(
        format == ImageFormat.JPEG
            ? "the image is a JPEG; decode it with BitmapFactory, and pass the bitmap"
            : "the image's format is 0x"
                + Integer.toHexString(format)
                + "; ask its source for YUV_420_888 or RGBA_8888");
  }

  private static void requireUsable(Bitmap bitmap) {
    if (bitmap.isRecycled()) {
      throw new IllegalStateException("the bitmap is recycled");
    }
  }

  // By name, since the constant came with API 26.
  private static boolean isHardware(Bitmap bitmap) {
    Bitmap.Config config = bitmap.getConfig();
    return config != null && config.name().equals("HARDWARE");
  }

  private static Bitmap softwareCopy(Bitmap bitmap) {
    Bitmap copy = bitmap.copy(Bitmap.Config.ARGB_8888, false);
    if (copy == null) {
      throw TwiteException.invalidArgument(
          "the hardware bitmap cannot be read; decode it with ImageDecoder.ALLOCATOR_SOFTWARE");
    }
    return copy;
  }
}
