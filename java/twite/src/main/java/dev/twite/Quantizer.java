package dev.twite;

import java.io.File;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Writes a float model of any format as a quantized file of standard ONNX, with the same inputs and
 * outputs. The model does not change.
 *
 * <pre>{@code
 * try (Quantizer quantizer = Quantizer.builder(model).mode(QuantizerMode.STATIC).build()) {
 *   for (Tensor photo : photos) {
 *     quantizer.calibrate(photo);
 *   }
 *   quantizer.export(new File("net.int8.onnx"));
 * }
 * }</pre>
 *
 * <p>It is thread-safe: calls take turns.
 */
public final class Quantizer implements AutoCloseable {
  /** What becomes of a convolution, a matmul or a table of embeddings. It is immutable. */
  public static final class Layer {
    private final String name;
    private final String operator;
    private final String method;
    private final int weightBits;
    private final long weightCount;

    Layer(Message message) {
      name = message.nextString();
      operator = message.nextString();
      method = message.nextString();
      weightBits = message.nextInt();
      weightCount = message.nextLong();
    }

    /** Returns the file's name for the node, or else for its weights. */
    public String getName() {
      return name;
    }

    /** Returns the operator, such as "conv". */
    public String getOperator() {
      return operator;
    }

    /**
     * Returns "static" or "dynamic" for a product in integers, "weights" where only those are
     * quantized, or "excluded".
     */
    public String getMethod() {
      return method;
    }

    /** Returns the bits of each weight, as it is written. */
    public int getWeightBits() {
      return weightBits;
    }

    /** Returns how many weights it has. */
    public long getWeightCount() {
      return weightCount;
    }

    /** Returns a line such as "fc: matmul, dynamic, 8 bits". */
    @Override
    public String toString() {
      return name + ": " + operator + ", " + method + ", " + weightBits + " bits";
    }
  }

  private final Object turn = new Object();
  private final Handle handle;
  private final List<TensorSpec> specs;
  private final List<Layer> layers = new ArrayList<>();

  Quantizer(Model model, Object[] settings, @Nullable CancellationToken token) {
    specs = model.getInputs();
    try (Call call = model.handle.begin(token)) {
      long created = create(call.pointer(), settings, call.token());
      handle = call.adopt("quantizer", created, Quantizer::destroy);
      Message message = new Message(describe(call.hold(handle)));
      for (int left = message.nextInt(); left > 0; left--) {
        layers.add(new Layer(message));
      }
    }
  }

  /** Begins the options of a quantizer for this model. */
  public static QuantizerBuilder builder(Model model) {
    return new QuantizerBuilder(model);
  }

  /** Returns what becomes of each layer, in the model's order. */
  public List<Layer> getLayers() {
    handle.requireOpen();
    return Collections.unmodifiableList(layers);
  }

  /** Calibrates a model that has one input. */
  public void calibrate(Tensor input) {
    try (Call call = handle.begin(null)) {
      calibrate(call, call.inputs().set(input, specs));
    }
  }

  /**
   * For {@link QuantizerMode#STATIC}: runs the float model on the inputs of one call, and notes the
   * ranges of its activations. All of those are in memory at once, so keep batches small. A call
   * that fails counts for nothing.
   */
  public void calibrate(Inputs inputs) {
    calibrate(inputs, null);
  }

  /** Calibrates, unless a token stops it. */
  public void calibrate(Inputs inputs, @Nullable CancellationToken token) {
    try (Call call = handle.begin(token)) {
      calibrate(call, call.inputs().set(inputs, specs));
    }
  }

  private void calibrate(Call call, long inputs) {
    synchronized (turn) {
      observe(call.pointer(), inputs, call.token());
    }
  }

  /** Writes the file. A failure or a kill leaves what was there before. */
  public void export(File file) throws IOException {
    export(file, null);
  }

  /** Writes the file, unless a token stops it. */
  public void export(File file, @Nullable CancellationToken token) throws IOException {
    String path = Objects.requireNonNull(file, "file").getPath();
    try (Call call = handle.begin(token)) {
      synchronized (turn) {
        write(call.pointer(), path, call.token());
      }
    } catch (TwiteException e) {
      throw e.orIo();
    }
  }

  /** Cancels the running calls, waits for them, and frees the memory. */
  @Override
  public void close() {
    handle.close();
  }

  private static native long create(long model, Object[] settings, long token);

  private static native void destroy(long quantizer);

  private static native byte[] describe(long quantizer);

  private static native void observe(long quantizer, long inputs, long token);

  private static native void write(long quantizer, String path, long token);
}
