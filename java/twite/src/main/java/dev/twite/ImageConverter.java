package dev.twite;

import java.util.Arrays;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Makes pictures and camera frames into a model's input, in native code.
 *
 * <pre>{@code
 * ImageConverter converter = ImageConverter.builder(model.getInputs().get(0))
 *     .fit(ImageConverter.Fit.CENTER_CROP)
 *     .normalizeAsImageNet()
 *     .build();
 * Tensor input = converter.convert(new Pixels().setArgb(argb, width, height));
 * }</pre>
 *
 * <p>The steps are: crop, rotate, mirror, choose the channels, fit, normalize. Up to the last, the
 * result is that of Pillow 13 with {@code BILINEAR}, to the bit, so a model sees what it saw in
 * Python. It is thread-safe, and converts one picture at a time.
 */
public final class ImageConverter implements AutoCloseable {
  /** What to do when the picture's proportions are not the tensor's. */
  public enum Fit {
    /** Keeps everything, and distorts it: Pillow's {@code resize}. */
    STRETCH(0),
    /** Keeps the largest part in the middle that has them: {@code ImageOps.fit}. */
    CENTER_CROP(1),
    /** Keeps everything, between two bars of padding: {@code ImageOps.pad}. */
    LETTERBOX(2);

    final int code;

    Fit(int code) {
      this.code = code;
    }
  }

  /** The tensor's channels. */
  public enum Channels {
    /** Red, green, blue. */
    RGB(0),
    /** Blue, green, red, as OpenCV and Caffe have them. */
    BGR(1),
    /** The brightness alone. */
    GRAY(2);

    final int code;

    Channels(int code) {
      this.code = code;
    }
  }

  /** The order of the tensor's axes. */
  public enum Layout {
    /** Batch, channels, height, width, as in PyTorch. */
    NCHW(0),
    /** Batch, height, width, channels, as in TensorFlow. */
    NHWC(1);

    final int code;

    Layout(int code) {
      this.code = code;
    }
  }

  /**
   * A converter's settings. The defaults are the first value of each enum, and float32 from 0 to 1.
   * Values are checked by {@link #build}. It is not thread-safe.
   */
  public static final class Builder {
    private final int width;
    private final int height;
    private boolean batched = true;
    private Fit fit = Fit.STRETCH;
    private double cropFraction = 1;
    private int padding;
    private Channels channels = Channels.RGB;
    private Layout layout = Layout.NCHW;
    private DataType type = DataType.FLOAT32;
    private boolean ranged;
    private double black;
    private double white;
    private double[] mean = {0};
    private double[] deviation = {1};
    private boolean byColor; // Those two are for red, green and blue, whatever the tensor's order.
    private boolean asInFile; // They are the input's own, which any that is set here replaces.
    private boolean quantized;
    private float scale;
    private int zeroPoint;

    private Builder(int width, int height) {
      this.width = width;
      this.height = height;
    }

    /** Sets what happens to a picture of other proportions. */
    public Builder fit(Fit choice) {
      fit = Objects.requireNonNull(choice, "fit");
      return this;
    }

    /** Makes a center crop keep this part of each side. torchvision's classifiers use 0.875. */
    public Builder cropFraction(double fraction) {
      cropFraction = fraction;
      return this;
    }

    /** Sets the color of a letterbox's bars, before normalization, as {@code 0xRRGGBB}. */
    public Builder padding(int color) {
      padding = color;
      return this;
    }

    /** Sets the channels and their order. */
    public Builder channels(Channels choice) {
      channels = Objects.requireNonNull(choice, "channels");
      return this;
    }

    /** Sets the order of the axes. */
    public Builder layout(Layout choice) {
      layout = Objects.requireNonNull(choice, "layout");
      return this;
    }

    /**
     * Sets a float type, which is not quantized, or uint8, which holds the levels as they are. With
     * {@link #quantize}, any integer type of 8 or 16 bits.
     */
    public Builder dataType(DataType choice) {
      type = Objects.requireNonNull(choice, "dataType");
      quantized &= !type.isFloat();
      return this;
    }

    /**
     * Sets what black and white become. The default is 0 and 1, or 0 and 255 if a mean or a
     * deviation is above 1.
     */
    public Builder range(double forBlack, double forWhite) {
      forgetFile();
      ranged = true;
      black = forBlack;
      white = forWhite;
      return this;
    }

    /** Makes each value of the range {@code (value - mean) / deviation}. */
    public Builder normalize(double oneMean, double oneDeviation) {
      return normalize(new double[] {oneMean}, new double[] {oneDeviation});
    }

    /** Normalizes with a mean and a deviation for each of the tensor's channels, in its order. */
    public Builder normalize(double[] means, double[] deviations) {
      if (means.length != deviations.length) {
        throw TwiteException.invalidArgument("there must be as many means as deviations");
      }
      forgetFile();
      mean = means.clone();
      deviation = deviations.clone();
      byColor = false;
      return this;
    }

    /** Normalizes each color as torchvision's and most other ImageNet models expect. */
    public Builder normalizeAsImageNet() {
      normalize(new double[] {0.485, 0.456, 0.406}, new double[] {0.229, 0.224, 0.225});
      byColor = true;
      return this;
    }

    /**
     * Quantizes each value last. Bytes get the levels as they are, less 128 for int8, if there is
     * no normalization and no range but 0 to 255, or if that is within one step of the formula.
     */
    public Builder quantize(float oneScale, int oneZeroPoint) {
      quantized = true;
      scale = oneScale;
      zeroPoint = oneZeroPoint;
      return this;
    }

    /** Makes the converter. */
    public ImageConverter build() {
      return new ImageConverter(this);
    }

    private Builder follow(TensorSpec input) {
      Quantization quantization = input.getQuantization();
      if (quantization != null && quantization.isPerAxis()) {
        type = DataType.FLOAT32; // The model quantizes those.
      } else if (quantization != null) {
        quantize(quantization.getScale(), quantization.getZeroPoint());
      }
      // Plain bytes cannot hold what is normalized, so such a model does that itself.
      Normalization own = input.getNormalization();
      if (own != null && (quantized || type.isFloat())) {
        range(0, 255).normalize(own.getMeans(), own.getDeviations());
        asInFile = true;
      }
      return this;
    }

    private void forgetFile() {
      if (asInFile) {
        asInFile = false;
        ranged = false;
        normalize(0, 1);
      }
    }

    private double[] inTensorsOrder(double[] values) {
      boolean reversed = byColor && channels == Channels.BGR;
      return reversed ? new double[] {values[2], values[1], values[0]} : values;
    }
  }

  private final Handle handle;
  private final DataType type;
  private final int[] picture; // The three axes of one.
  private final boolean batched;
  private final Object lock = new Object();

  private ImageConverter(Builder settings) {
    // Each is read once, so that the two sides agree on the size.
    Channels channels = settings.channels;
    Layout layout = settings.layout;
    int depth = channels == Channels.GRAY ? 1 : 3;
    type = settings.type;
    batched = settings.batched;
    picture =
        layout == Layout.NCHW
            ? new int[] {depth, settings.height, settings.width}
            : new int[] {settings.height, settings.width, depth};
    try (Call call = Call.begin(null)) {
      long converter =
          create(
              settings.width,
              settings.height,
              settings.fit.code,
              settings.cropFraction,
              settings.padding,
              channels.code,
              layout.code,
              type.code,
              settings.ranged,
              settings.black,
              settings.white,
              settings.inTensorsOrder(settings.mean),
              settings.inTensorsOrder(settings.deviation),
              settings.quantized,
              settings.scale,
              settings.zeroPoint);
      handle = call.adopt("image converter", converter, ImageConverter::destroy);
    }
  }

  /** Starts from the size that pictures are to have. */
  public static Builder builder(int width, int height) {
    return new Builder(width, height);
  }

  /**
   * Starts from a model's input, which gives the size, the layout, the type, the quantization, and
   * whether it is gray. A TFLite file's metadata may give the normalization too, which a range or a
   * normalization of yours then replaces. Otherwise take that from the model's documentation.
   */
  public static Builder builder(TensorSpec input) {
    DataType type = input.getDataType();
    int[] shape = input.hasShape() ? input.getShape() : new int[0];
    if (type != null && (shape.length == 3 || shape.length == 4)) {
      int first = shape[shape.length - 3];
      int middle = shape[shape.length - 2];
      int last = shape[shape.length - 1];
      boolean planar = first == 3 || (first == 1 && last != 3);
      int depth = planar ? first : last;
      boolean clear = first != last || (first == 1 && middle == 1);
      if (clear && (depth == 1 || depth == 3) && first > 0 && middle > 0 && last > 0) {
        Builder builder = planar ? builder(last, middle) : builder(middle, first);
        builder.batched = shape.length == 4;
        builder.layout(planar ? Layout.NCHW : Layout.NHWC);
        return builder
            .channels(depth == 1 ? Channels.GRAY : Channels.RGB)
            .dataType(type)
            .follow(input);
      }
    }
    throw TwiteException.invalidArgument(
        "the input "
            + input
            + " does not show a picture of a fixed size with 1 or 3 channels;"
            + " use builder(width, height)");
  }

  /** Returns a tensor for one picture, to fill again and again. */
  public Tensor newTensor() {
    return batched ? newBatch(1) : Tensor.zeros(type, picture);
  }

  /** Returns a tensor for this many pictures, such as the examples for a trainer. */
  public Tensor newBatch(int pictures) {
    return Tensor.zeros(type, pictures, picture[0], picture[1], picture[2]);
  }

  /** Converts a picture to a new tensor. */
  public Tensor convert(Pixels pixels) {
    return convert(pixels, newTensor());
  }

  /**
   * Overwrites and returns a tensor for one picture. While the pictures' size and rotation stay the
   * same, this makes no garbage and allocates nothing.
   */
  public Tensor convert(Pixels pixels, Tensor tensor) {
    if (picturesIn(tensor) != 1) {
      throw TwiteException.invalidArgument(
          "the tensor " + tensor + " is a batch; say at which index the picture goes");
    }
    return convert(pixels, tensor, 0);
  }

  /** Overwrites the picture at {@code index} of a batch, and returns the batch. */
  public Tensor convert(Pixels pixels, Tensor batch, int index) {
    Objects.requireNonNull(pixels, "pixels");
    int count = picturesIn(batch);
    if (index < 0 || index >= count) {
      throw new IndexOutOfBoundsException(batch + " has no picture " + index);
    }
    Object memory = batch.memory;
    if (memory == null || batch.isReadOnly()) {
      throw TwiteException.invalidArgument(
          "the tensor must wrap a writable buffer in ByteOrder.nativeOrder(); or use newTensor()");
    }
    long bytes = batch.byteCount() / count;
    synchronized (lock) {
      synchronized (pixels.lock) {
        try (Call call = handle.begin()) {
          pixels.requirePicture();
          if (pixels.source != null) {
            map(call.pointer(), pixels.numbers, null); // Checks the crop before it is read.
            pixels.prepare(call.pointer());
          }
          pixels.requireMemory();
          batch.requireMemory();
          long offset = batch.byteOffset + index * bytes;
          fill(
              call.pointer(),
              pixels.numbers,
              pixels.memory,
              memory,
              batch.isDirect(),
              offset,
              bytes);
        }
      }
    }
    return batch;
  }

  /**
   * Moves points from the tensor to the picture as it is stored, such as the corners of what a
   * detector found. It reads no pixel, so a frame may be closed by then.
   *
   * @param points x and y in turns, in pixels, of which the first reaches from (0, 0) to (1, 1)
   * @return the same array
   */
  public float[] mapPoints(Pixels pixels, float[] points) {
    if (points.length % 2 != 0) {
      throw TwiteException.invalidArgument(points.length + " numbers are not pairs of x and y");
    }
    synchronized (lock) {
      synchronized (pixels.lock) {
        try (Call call = handle.begin()) {
          pixels.requirePicture();
          map(call.pointer(), pixels.numbers, points);
        }
      }
    }
    return points;
  }

  /** Frees its native memory, once a conversion that is running has ended. */
  @Override
  public void close() {
    handle.close();
  }

  private int picturesIn(Tensor tensor) {
    int[] shape = Objects.requireNonNull(tensor, "tensor").shape;
    int first = shape.length - picture.length;
    boolean fits = tensor.getDataType() == type && (first == 0 || first == 1);
    for (int i = 0; fits && i < picture.length; i++) {
      fits = shape[first + i] == picture[i];
    }
    if (!fits) {
      throw TwiteException.invalidArgument(
          "this converter makes "
              + type
              + " "
              + Arrays.toString(picture)
              + " for each picture, but the tensor is "
              + tensor
              + "; newTensor() gives one that fits");
    }
    return first == 0 ? 1 : shape[0];
  }

  private static native long create(
      int width,
      int height,
      int fit,
      double cropFraction,
      int padding,
      int channels,
      int layout,
      int type,
      boolean ranged,
      double black,
      double white,
      double[] mean,
      double[] deviation,
      boolean quantized,
      float scale,
      int zeroPoint);

  private static native void destroy(long converter);

  private static native void fill(
      long converter,
      long[] numbers,
      @Nullable Object[] planes,
      Object tensor,
      boolean direct,
      long offset,
      long bytes);

  private static native void map(long converter, long[] numbers, float @Nullable [] points);
}
