package dev.twite;

import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * A model, ready to run. Its format is recognised by content.
 *
 * <pre>{@code
 * try (Model model = Model.load(new File("net.onnx"))) {
 *   float[] scores = model.run(Tensor.of(pixels, 1, 3, 224, 224)).get(0).toFloatArray();
 * }
 * }</pre>
 *
 * <p>It is immutable, and many threads may run it at once.
 */
public final class Model implements AutoCloseable {
  final Handle handle;
  private final ModelInfo info;

  private Model(Handle handle, ModelInfo info) {
    this.handle = handle;
    this.info = info;
  }

  /** Takes over a twite_model that the call made. */
  static Model adopt(Call call, long model) {
    Handle handle = call.adopt("model", model, Model::destroy);
    try (Call describing = handle.begin()) {
      return new Model(handle, new ModelInfo(new Message(describe(describing.pointer()))));
    }
  }

  /** Loads a file with the default options. */
  public static Model load(File file) throws IOException {
    return load(file, new ModelOptions());
  }

  /**
   * Loads a file with any external weights beside it, or a Caffe2 model's folder. This takes the
   * least memory. The file may be deleted afterwards, or have another renamed over it. If it is
   * overwritten in place, then a later step that needs it, such as an export or training, throws.
   *
   * @throws IOException if a file cannot be read. One that is no model is a {@link TwiteException}.
   */
  public static Model load(File file, ModelOptions options) throws IOException {
    String path = Objects.requireNonNull(file, "file").getPath();
    try (Call call = options.begin()) {
      return options.load(call, chosen -> loadPath(path, chosen));
    } catch (TwiteException e) {
      throw e.orIo(file);
    }
  }

  /** Loads a copy of a file's bytes with the default options. */
  public static Model load(byte[] bytes) {
    return load(bytes, new ModelOptions());
  }

  /** Loads a copy of a file's bytes. */
  public static Model load(byte[] bytes, ModelOptions options) {
    return load(ByteBuffer.wrap(Objects.requireNonNull(bytes, "bytes")), options);
  }

  /** Loads a copy of a buffer's remaining bytes with the default options. */
  public static Model load(ByteBuffer buffer) {
    return load(buffer, new ModelOptions());
  }

  /** Loads a copy of a buffer's remaining bytes. Its position does not move. */
  public static Model load(ByteBuffer buffer, ModelOptions options) {
    Objects.requireNonNull(buffer, "buffer");
    return loadBytes(options, (bytes, call) -> bytes.copy(buffer, call));
  }

  /** Loads the rest of a stream with the default options. */
  public static Model load(InputStream stream) throws IOException {
    return load(stream, new ModelOptions());
  }

  /**
   * Loads the rest of a stream, which stays open. The bytes go to native memory piece by piece, and
   * never fill the Java heap.
   *
   * @throws IOException from the stream, or if external weights cannot be read
   */
  public static Model load(InputStream stream, ModelOptions options) throws IOException {
    Objects.requireNonNull(stream, "stream");
    try {
      return loadBytes(options, (bytes, call) -> bytes.copy(stream, call));
    } catch (TwiteException e) {
      throw e.orIo();
    }
  }

  /**
   * Loads a direct buffer's remaining bytes without a copy. They must not change or be freed, and a
   * file that they map must not shrink, until the model and all that is made from it are closed.
   */
  public static Model wrap(ByteBuffer buffer, ModelOptions options) {
    if (!buffer.isDirect()) {
      throw TwiteException.invalidArgument(
          "only a direct buffer can be used in place; Model.load takes any");
    }
    return loadBytes(options, (bytes, call) -> bytes.borrow(buffer));
  }

  /** Loads a Caffe2 model's two files with the default options. */
  public static Model loadPair(File first, File second) throws IOException {
    return loadPair(first, second, new ModelOptions());
  }

  /**
   * Loads a Caffe2 model from its init net and its predict net, in either order.
   *
   * @throws IOException if a file cannot be read. One that is no net is a {@link TwiteException}.
   */
  public static Model loadPair(File first, File second, ModelOptions options) throws IOException {
    String firstPath = Objects.requireNonNull(first, "first").getPath();
    String secondPath = Objects.requireNonNull(second, "second").getPath();
    try (Call call = options.begin()) {
      return options.load(call, chosen -> loadPaths(firstPath, secondPath, chosen));
    } catch (TwiteException e) {
      throw e.orIo(first.exists() ? second : first);
    }
  }

  /** Loads a copy of a Caffe2 model's two nets with the default options. */
  public static Model loadPair(byte[] first, byte[] second) {
    return loadPair(first, second, new ModelOptions());
  }

  /** Loads a copy of a Caffe2 model's two nets, in either order. */
  public static Model loadPair(byte[] first, byte[] second, ModelOptions options) {
    ByteBuffer one = ByteBuffer.wrap(Objects.requireNonNull(first, "first"));
    ByteBuffer other = ByteBuffer.wrap(Objects.requireNonNull(second, "second"));
    return loadPairBytes(
        options, (bytes, call) -> bytes.copy(one, call), (bytes, call) -> bytes.copy(other, call));
  }

  /** Loads a Caffe2 model from the rest of two streams with the default options. */
  public static Model loadPair(InputStream first, InputStream second) throws IOException {
    return loadPair(first, second, new ModelOptions());
  }

  /**
   * Loads a Caffe2 model from the rest of two streams, in either order, which stay open. The bytes
   * never fill the Java heap.
   */
  public static Model loadPair(InputStream first, InputStream second, ModelOptions options)
      throws IOException {
    Objects.requireNonNull(first, "first");
    Objects.requireNonNull(second, "second");
    return loadPairBytes(
        options,
        (bytes, call) -> bytes.copy(first, call),
        (bytes, call) -> bytes.copy(second, call));
  }

  /** The second net follows the first, in one block. */
  private static <E extends Exception> Model loadPairBytes(
      ModelOptions options, Filler<E> first, Filler<E> second) throws E {
    try (Call call = options.begin()) {
      ModelBytes bytes = new ModelBytes();
      try {
        first.fill(bytes, call);
        long split = bytes.size();
        second.fill(bytes, call);
        call.readsFrom(bytes);
        return options.load(
            call, chosen -> loadHalves(bytes.address(), split, bytes.size(), chosen));
      } finally {
        bytes.release();
      }
    }
  }

  private interface Filler<E extends Exception> {
    void fill(ModelBytes bytes, Call call) throws E;
  }

  private static <E extends Exception> Model loadBytes(ModelOptions options, Filler<E> filler)
      throws E {
    try (Call call = options.begin()) {
      ModelBytes bytes = new ModelBytes();
      try {
        filler.fill(bytes, call);
        call.readsFrom(bytes);
        return options.load(call, chosen -> loadMemory(bytes.address(), bytes.size(), chosen));
      } finally {
        bytes.release();
      }
    }
  }

  /** Returns what the model takes, in the file's order. */
  public List<TensorSpec> getInputs() {
    return getInfo().inputs;
  }

  /** Returns what the model gives, in the file's order. */
  public List<TensorSpec> getOutputs() {
    return getInfo().outputs;
  }

  /** Returns what the file says about itself. */
  public ModelInfo getInfo() {
    handle.requireOpen();
    return info;
  }

  /**
   * Returns the content of one of {@link ModelInfo#getAttachedFiles}.
   *
   * @throws IOException if the model's file has changed since it was loaded
   */
  public byte[] readAttachedFile(String name) throws IOException {
    Long size = info.getAttachedFiles().get(Objects.requireNonNull(name, "name"));
    try (Call call = handle.begin()) {
      return readAttached(call.pointer(), name, size == null ? 0 : Shapes.toInt(size));
    } catch (TwiteException e) {
      throw e.orIo();
    }
  }

  /**
   * Returns which backend runs which step, and why any fell back. A model that can be compiled only
   * for given inputs has no steps before its first run.
   */
  public Report getPlacement() {
    try (Call call = handle.begin()) {
      place(call.pointer(), call.report());
      return Report.read(call);
    }
  }

  /**
   * Waits until {@link Backend#AUTO} has chosen, which it starts to do after the first run. It
   * returns at once before that run, and with any other backend.
   */
  public void awaitBackend() {
    awaitBackend(null);
  }

  /** Does {@link #awaitBackend()}. The token ends the wait, and the trials go on. */
  public void awaitBackend(@Nullable CancellationToken token) {
    try (Call call = handle.begin(token)) {
      awaitChoice(call.pointer(), call.token());
    }
  }

  /** Runs a model that has one input. */
  public Outputs run(Tensor input) {
    return run(input, new Outputs());
  }

  /** Runs a model that has one input, as {@link #run(Inputs, Outputs)} does. */
  public Outputs run(Tensor input, Outputs outputs) {
    Objects.requireNonNull(outputs, "outputs");
    try (Call call = handle.begin(null)) {
      execute(call, call.inputs().set(input, info.inputs), RunOptions.DEFAULT, false);
      return results(call, outputs);
    }
  }

  /** Runs the model on a map, whose values are as {@link Inputs#put} takes them. */
  public Outputs run(Map<String, ? extends @Nullable Object> inputs) {
    return run(Inputs.of(inputs));
  }

  /** Runs the model. Inputs are bound by name, and their sizes may change from call to call. */
  public Outputs run(Inputs inputs) {
    return run(inputs, new Outputs());
  }

  /** Runs the model with a state or a token. */
  public Outputs run(Inputs inputs, RunOptions options) {
    return run(inputs, new Outputs(), options);
  }

  /**
   * Runs the model, and overwrites and returns {@code outputs}. While the sizes stay the same, this
   * makes no garbage.
   */
  public Outputs run(Inputs inputs, Outputs outputs) {
    return run(inputs, outputs, RunOptions.DEFAULT);
  }

  /** Runs the model with a state or a token, as {@link #run(Inputs, Outputs)} does. */
  public Outputs run(Inputs inputs, Outputs outputs, RunOptions options) {
    Objects.requireNonNull(outputs, "outputs");
    try (Call call = handle.begin(options.token)) {
      execute(call, call.inputs().set(inputs, info.inputs), options, false);
      return results(call, outputs);
    }
  }

  /** Runs the model once, and returns the time of each step. The first run of a size is slower. */
  public Report profile(Inputs inputs) {
    return profile(inputs, new Outputs(), RunOptions.DEFAULT);
  }

  /** Does {@link #run(Inputs, Outputs, RunOptions)}, and returns the time of each step. */
  public Report profile(Inputs inputs, Outputs outputs, RunOptions options) {
    Objects.requireNonNull(outputs, "outputs");
    try (Call call = handle.begin(options.token)) {
      execute(call, call.inputs().set(inputs, info.inputs), options, true);
      results(call, outputs);
      return Report.read(call);
    }
  }

  /**
   * Returns a state for what Twite finds by itself: a decoder's caches, buffers that the model
   * changes, and its random stream.
   */
  public ModelState newState() {
    return newState(Collections.emptyMap());
  }

  /**
   * Returns a state that also carries the given pairs, which start as zeros.
   *
   * @param pairs for each input, the output that becomes its value in the next call
   */
  public ModelState newState(Map<String, String> pairs) {
    try (Call call = handle.begin()) {
      return new ModelState(call, pairs);
    }
  }

  /** Replaces the last layer before the first output, as {@link #withHead(int, HeadOptions)}. */
  public Model withHead(int classes) {
    return withHead(classes, new HeadOptions());
  }

  /**
   * Returns a model in which an untrained layer with {@code classes} outputs replaces the last
   * dense layer or convolution, for a {@link Trainer}. Activations and a softmax after it go, so
   * that its one output is logits. The new weights are "head.weight" and "head.bias", or
   * "head2.weight" and so on if the model keeps others of those names. The two models share the
   * other weights, and either may be closed first.
   */
  public Model withHead(int classes, HeadOptions options) {
    return options.addTo(this, classes);
  }

  /** Writes the model as ONNX. A failure or a kill leaves what was there before. */
  public void export(File file) throws IOException {
    export(file, new ExportOptions());
  }

  /** Writes the model as ONNX, with these choices. */
  public void export(File file, ExportOptions options) throws IOException {
    export(file, options, null);
  }

  /** Writes the model as ONNX, unless a token stops it. */
  public void export(File file, ExportOptions options, @Nullable CancellationToken token)
      throws IOException {
    options.export(this, file, token);
  }

  /** Cancels the running calls, waits for them, and frees the memory. */
  @Override
  public void close() {
    handle.close();
  }

  /** Returns what the model takes and gives. */
  @Override
  public String toString() {
    return "Model " + info.inputs + " -> " + info.outputs;
  }

  private Outputs results(Call call, Outputs outputs) {
    return call.outputs().read(outputs, info.outputs);
  }

  private static void execute(Call call, long inputs, RunOptions options, boolean profile) {
    long chosen = call.runOptions(options.state, profile);
    execute(call.pointer(), inputs, call.outputs().pointer(), chosen);
  }

  private static native void execute(long model, long inputs, long outputs, long options);

  static native long loadDescriptor(int descriptor, long offset, long length, long options);

  private static native long loadPath(String path, long options);

  private static native long loadPaths(String first, String second, long options);

  private static native long loadHalves(long address, long split, long bytes, long options);

  private static native long loadMemory(long address, long bytes, long options);

  private static native void destroy(long model);

  private static native byte[] describe(long model);

  private static native byte[] readAttached(long model, String name, int size);

  private static native void place(long model, long report);

  private static native void awaitChoice(long model, long token);
}
