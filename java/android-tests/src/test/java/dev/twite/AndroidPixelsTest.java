package dev.twite;

import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import android.graphics.Bitmap;
import android.graphics.Color;
import android.graphics.ImageFormat;
import android.graphics.PixelFormat;
import android.graphics.Rect;
import android.media.Image;
import java.nio.ByteBuffer;
import java.util.Random;
import org.junit.Test;
import org.junit.runner.RunWith;
import org.robolectric.RobolectricTestRunner;
import org.robolectric.annotation.Config;
import org.robolectric.annotation.GraphicsMode;
import org.robolectric.annotation.Implementation;
import org.robolectric.annotation.Implements;
import org.robolectric.annotation.RealObject;
import org.robolectric.shadows.ShadowNativeBitmap;

/** At API 35 the bitmaps are those of Android's own native graphics, built for the host. */
@RunWith(RobolectricTestRunner.class)
@GraphicsMode(GraphicsMode.Mode.NATIVE)
public class AndroidPixelsTest {
  /** A double for a camera's image. Like ImageReader's, it throws once it is closed. */
  private static final class Frame extends Image {
    private final int format;
    private final int side;
    private final Plane[] planes;

    Frame(int format, int side, Plane... planes) {
      this.format = format;
      this.side = side;
      this.planes = planes;
      mIsImageValid = true;
    }

    static Plane plane(int rowStride, int pixelStride, int... bytes) {
      ByteBuffer buffer = ByteBuffer.allocateDirect(bytes.length);
      for (int i = 0; i < bytes.length; i++) {
        buffer.put(i, (byte) bytes[i]);
      }
      return new Plane() {
        @Override
        public int getRowStride() {
          return rowStride;
        }

        @Override
        public int getPixelStride() {
          return pixelStride;
        }

        @Override
        public ByteBuffer getBuffer() {
          return buffer.asReadOnlyBuffer();
        }
      };
    }

    @Override
    public int getFormat() {
      return format;
    }

    @Override
    public int getWidth() {
      return side;
    }

    @Override
    public int getHeight() {
      return side;
    }

    @Override
    public long getTimestamp() {
      return 0;
    }

    @Override
    public int getTransform() {
      return 0;
    }

    @Override
    public int getScalingMode() {
      return 0;
    }

    @Override
    public Plane[] getPlanes() {
      throwISEIfImageIsInvalid();
      return planes;
    }

    @Override
    public void close() {
      mIsImageValid = false;
    }
  }

  private final AndroidPixels pixels = new AndroidPixels();

  private static int[] levels(Pixels picture, int width, int height) {
    try (ImageConverter converter =
        ImageConverter.builder(width, height)
            .layout(ImageConverter.Layout.NHWC)
            .dataType(DataType.UINT8)
            .build()) {
      return converter.convert(picture).toIntArray();
    }
  }

  private static Bitmap filled(Bitmap.Config config, int color) {
    Bitmap bitmap = Bitmap.createBitmap(3, 2, config);
    bitmap.eraseColor(color);
    return bitmap;
  }

  @Test
  public void aBitmapOfManyStripsIsItsIntegers() {
    int[] argb = new Random(0).ints(301 * 203).map(color -> color | Color.BLACK).toArray();
    pixels.setBitmap(Bitmap.createBitmap(argb, 301, 203, Bitmap.Config.ARGB_8888));
    Pixels plain = new Pixels().setArgb(argb, 301, 203);
    assertArrayEquals(levels(plain, 301, 203), levels(pixels, 301, 203));
    assertArrayEquals(
        levels(plain.setCrop(7, 9, 290, 200).setRotation(270), 32, 24),
        levels(pixels.setCrop(7, 9, 290, 200).setRotation(270), 32, 24));

    pixels.setCrop(0, 0, 302, 1);
    TwiteException thrown = assertThrows(TwiteException.class, () -> levels(pixels, 1, 1));
    assertTrue(thrown.getMessage(), thrown.getMessage().contains("the picture is 301x203"));
    assertArrayEquals(
        new int[] {1, 2, 3}, levels(pixels.setArgb(new int[] {0x010203}, 1, 1), 1, 1));
  }

  @Test
  @Config(sdk = 35)
  public void eachConfigGivesItsColor() {
    for (Bitmap.Config config : Bitmap.Config.values()) {
      if (config != Bitmap.Config.HARDWARE && config != Bitmap.Config.ALPHA_8) {
        int[] levels = levels(pixels.setBitmap(filled(config, Color.YELLOW)), 1, 1);
        assertArrayEquals(config.name(), new int[] {255, 255, 0}, levels);
      }
    }
    Bitmap mask = filled(Bitmap.Config.ALPHA_8, 0x80000000);
    assertArrayEquals(new int[] {128, 128, 128}, levels(pixels.setBitmap(mask), 1, 1));
    Bitmap translucent = filled(Bitmap.Config.ARGB_8888, 0x80FF0000);
    assertArrayEquals(new int[] {255, 0, 0}, levels(pixels.setBitmap(translucent), 1, 1));
  }

  /** A double, since the host has no GPU: a mutable bitmap calls itself a hardware one. */
  @Implements(value = Bitmap.class, callNativeMethodsByDefault = true)
  public static class OnTheGpu extends ShadowNativeBitmap {
    @RealObject private Bitmap bitmap;

    @Implementation
    protected Bitmap.Config getConfig() {
      return bitmap.isMutable() ? Bitmap.Config.HARDWARE : Bitmap.Config.ARGB_8888;
    }
  }

  @Test
  @Config(sdk = 35, shadows = OnTheGpu.class)
  public void aHardwareBitmapIsCopied() {
    Bitmap hardware = filled(Bitmap.Config.ARGB_8888, Color.CYAN);
    assertThrows(IllegalStateException.class, () -> hardware.getPixel(0, 0));
    assertArrayEquals(new int[] {0, 255, 255}, levels(pixels.setBitmap(hardware), 1, 1));
    assertFalse(hardware.isRecycled());
  }

  @Test
  public void aRecycledBitmapThrows() {
    Bitmap bitmap = filled(Bitmap.Config.ARGB_8888, Color.RED);
    pixels.setBitmap(bitmap);
    bitmap.recycle();
    assertThrows(IllegalStateException.class, () -> levels(pixels, 1, 1));
    assertThrows(IllegalStateException.class, () -> pixels.setBitmap(bitmap));
    assertThrows(NullPointerException.class, () -> pixels.setBitmap(null));
  }

  /** JPEG's red and green above its blue and white, with padded rows that end with a sample. */
  private static Frame fourColors() {
    return new Frame(
        ImageFormat.YUV_420_888,
        4,
        Frame.plane(
            5, 1, 76, 76, 150, 150, 9, 76, 76, 150, 150, 9, 29, 29, 255, 255, 9, 29, 29, 255, 255),
        Frame.plane(5, 2, 85, 9, 44, 9, 9, 255, 9, 128),
        Frame.plane(5, 2, 255, 9, 21, 9, 9, 107, 9, 128));
  }

  private static void assertColorAt(int color, int[] levels, int pixel) {
    for (int c = 0; c < 3; c++) {
      assertEquals(color >> (16 - 8 * c) & 255, levels[3 * pixel + c], 1);
    }
  }

  @Test
  public void aCamerasFrameIsTurnedUpright() {
    int[] levels = levels(pixels.setImage(fourColors()).setRotation(90), 4, 4);
    assertColorAt(Color.BLUE, levels, 0);
    assertColorAt(Color.RED, levels, 3);
    assertColorAt(Color.WHITE, levels, 12);
    assertColorAt(Color.GREEN, levels, 15);
  }

  @Test
  public void aFramesCropRectangleCounts() {
    Frame frame = fourColors();
    frame.setCropRect(new Rect(1, 1, 3, 2));
    int[] levels = levels(pixels.setImage(frame), 2, 1);
    assertColorAt(Color.RED, levels, 0);
    assertColorAt(Color.GREEN, levels, 1);
  }

  @Test
  public void aClosedFrameIsNotReadButItsPointsStillMap() {
    Frame frame = fourColors();
    pixels.setImage(frame);
    try (ImageConverter converter = ImageConverter.builder(2, 2).build()) {
      converter.convert(pixels);
      frame.close();
      assertThrows(IllegalStateException.class, () -> converter.convert(pixels));
      assertArrayEquals(new float[] {2, 4}, converter.mapPoints(pixels, new float[] {1, 2}), 0);
    }
  }

  @Test
  public void packedFramesConvertAndOthersGetAWayOut() {
    Frame rgba = new Frame(PixelFormat.RGBA_8888, 1, Frame.plane(64, 4, 1, 2, 3, 255));
    assertArrayEquals(new int[] {1, 2, 3}, levels(pixels.setImage(rgba), 1, 1));
    Frame gray = new Frame(ImageFormat.Y8, 1, Frame.plane(16, 1, 7));
    assertArrayEquals(new int[] {7, 7, 7}, levels(pixels.setImage(gray), 1, 1));

    Frame jpeg = new Frame(ImageFormat.JPEG, 1);
    String message = assertThrows(TwiteException.class, () -> pixels.setImage(jpeg)).getMessage();
    assertTrue(message, message.contains("BitmapFactory"));
    Frame raw = new Frame(ImageFormat.RAW10, 1);
    message = assertThrows(TwiteException.class, () -> pixels.setImage(raw)).getMessage();
    assertTrue(message, message.contains("0x25; ask its source for YUV_420_888"));
    pixels.setImage(new Frame(ImageFormat.YUV_420_888, 1, Frame.plane(1, 1, 0)));
    assertThrows(TwiteException.class, () -> levels(pixels, 1, 1));
  }
}
