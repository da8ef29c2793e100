package dev.twite;

import java.io.File;
import java.io.IOException;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Trains its own float32 copy of a model's weights. The model does not change.
 *
 * <pre>{@code
 * try (Model base = Model.load(file);
 *     Model model = base.withHead(3);
 *     Trainer trainer = Trainer.builder(model).trainable("head.*").build()) {
 *   trainer.fit(photos, labels, new FitOptions().epochs(10));
 *   trainer.export(new File("tuned.onnx"));
 * }
 * }</pre>
 *
 * <p>Inputs are as for {@link Model#run(Inputs)}. Targets are labels, in the output's shape without
 * the classes, or else numbers of any type in the output's shape. For {@link Loss#OUTPUT} they are
 * null. A call copies them, except for floats in a direct buffer, which suits a large data set.
 *
 * <p>It is thread-safe: calls take turns, and a fit takes one for each batch. So other threads can
 * evaluate, save and take snapshots meanwhile. A call that fails or is stopped leaves the weights
 * and the optimizer as they were after the last whole step.
 */
public final class Trainer implements AutoCloseable {
  private static final List<TensorSpec> NO_SPECS = Collections.emptyList();

  final Handle handle;
  private final List<TensorSpec> specs;
  private final List<TensorSpec> trainable;

  Trainer(Model model, Object[] settings) {
    specs = model.getInputs();
    try (Call call = model.handle.begin()) {
      handle = call.adopt("trainer", create(call.pointer(), settings), Trainer::destroy);
      trainable = TensorSpec.readAll(new Message(describe(call.hold(handle))));
    }
  }

  /** Begins the options of a trainer for this model. */
  public static TrainerBuilder builder(Model model) {
    return new TrainerBuilder(model);
  }

  /** Returns the weights that it trains, in the file's order. The loss depends on each. */
  public List<TensorSpec> getTrainable() {
    handle.requireOpen();
    return trainable;
  }

  /** Returns the steps that it has made. */
  public long getSteps() {
    try (Call call = handle.begin()) {
      return steps(call.pointer());
    }
  }

  /** Returns the epochs that its fits have finished. */
  public long getEpochs() {
    try (Call call = handle.begin()) {
      return epochs(call.pointer());
    }
  }

  /** Returns the rate of the next update, with the schedule applied. */
  public double getLearningRate() {
    try (Call call = handle.begin()) {
      return rate(call.pointer());
    }
  }

  /** Sets the rate that the schedule multiplies. */
  public void setLearningRate(double rate) {
    try (Call call = handle.begin()) {
      changeRate(call.pointer(), rate);
    }
  }

  /** Makes a step for a model that has one input. */
  public double step(Tensor input, @Nullable Tensor targets) {
    try (Call call = handle.begin(null)) {
      return runBatch(call, call.inputs().set(input, specs), targets, false, 0);
    }
  }

  /** Makes a step on a map, whose values are as {@link Inputs#put} takes them. */
  public double step(Map<String, ? extends @Nullable Object> inputs, @Nullable Tensor targets) {
    return step(Inputs.of(inputs), targets);
  }

  /**
   * Learns from one batch, and returns its loss from before the update. While the sizes stay the
   * same, this makes no garbage.
   */
  public double step(Inputs inputs, @Nullable Tensor targets) {
    return step(inputs, targets, null);
  }

  /** Makes a step that a token can stop. */
  public double step(Inputs inputs, @Nullable Tensor targets, @Nullable CancellationToken token) {
    try (Call call = handle.begin(token)) {
      return runBatch(call, call.inputs().set(inputs, specs), targets, false, 0);
    }
  }

  /** Makes a step, and returns the time of each of its parts. */
  public Report profile(Inputs inputs, @Nullable Tensor targets) {
    try (Call call = handle.begin(null)) {
      runBatch(call, call.inputs().set(inputs, specs), targets, true, 0);
      return Report.read(call);
    }
  }

  /** Returns what a step would compute, before clipping. Nothing in the trainer changes. */
  public Gradients gradients(Inputs inputs, @Nullable Tensor targets) {
    return gradients(inputs, targets, null);
  }

  /** Returns what a step would compute, unless a token stops it. */
  public Gradients gradients(
      Inputs inputs, @Nullable Tensor targets, @Nullable CancellationToken token) {
    try (Call call = handle.begin(token)) {
      long in = call.inputs().set(inputs, specs);
      double loss = runBatch(call, in, targets, false, call.outputs().empty());
      return new Gradients(loss, call.outputs().read(new Outputs()).toMap());
    }
  }

  /** Fits a model that has one input. */
  public List<Epoch> fit(Tensor input, @Nullable Tensor targets, FitOptions options) {
    return fit(Inputs.of(input), targets, options);
  }

  /** Fits to a map, whose values are as {@link Inputs#put} takes them. */
  public List<Epoch> fit(
      Map<String, ? extends @Nullable Object> inputs,
      @Nullable Tensor targets,
      FitOptions options) {
    return fit(Inputs.of(inputs), targets, options);
  }

  /**
   * Steps through all examples, which lie along the batch axis, and returns the epochs that it
   * finished. An epoch that was stopped in any way, also before a checkpoint, goes on where it was,
   * and counts as the first. One fit runs at a time.
   */
  public List<Epoch> fit(Inputs inputs, @Nullable Tensor targets, FitOptions options) {
    int batchSize = Objects.requireNonNull(options, "options").batchSize;
    Inputs validationInputs = options.validationInputs;
    // The first call only lends its lists, which hold the validation data for all epochs.
    try (Call spare = Call.begin(null);
        Call call = handle.begin(options.token)) {
      Supplier<Evaluation> validation = null;
      if (validationInputs != null) {
        long in = spare.inputs().set(validationInputs, specs);
        long wanted = listOf(spare, options.validationTargets);
        validation = () -> measure(call, in, wanted, batchSize);
      }
      Fit fit = new Fit(call, validation, options.callback);
      runEpochs(
          call.pointer(),
          call.inputs().set(inputs, specs),
          listOf(call, targets),
          options.epochs,
          batchSize,
          options.shuffle,
          call.token(),
          fit.numbers,
          fit);
      return fit.history;
    }
  }

  /** Evaluates a model that has one input. */
  public Evaluation evaluate(Tensor input, @Nullable Tensor targets) {
    return evaluate(Inputs.of(input), targets);
  }

  /** Evaluates on a map, whose values are as {@link Inputs#put} takes them. */
  public Evaluation evaluate(
      Map<String, ? extends @Nullable Object> inputs, @Nullable Tensor targets) {
    return evaluate(Inputs.of(inputs), targets);
  }

  /** Returns the loss and the accuracy over all examples, with dropout and batch norm frozen. */
  public Evaluation evaluate(Inputs inputs, @Nullable Tensor targets) {
    return evaluate(inputs, targets, FitOptions.DEFAULT_BATCH_SIZE, null);
  }

  /** Evaluates in batches of another size than 32, or under a token. */
  public Evaluation evaluate(
      Inputs inputs, @Nullable Tensor targets, int batchSize, @Nullable CancellationToken token) {
    try (Call call = handle.begin(token)) {
      return measure(call, call.inputs().set(inputs, specs), listOf(call, targets), batchSize);
    }
  }

  /**
   * Returns copies of all that training changes: the trainable weights, batch norm's running
   * statistics, and buffers that the model itself changes.
   */
  public Map<String, Tensor> getWeights() {
    try (Call call = handle.begin()) {
      readWeights(call.pointer(), call.outputs().empty());
      return call.outputs().read(new Outputs()).toMap();
    }
  }

  /** Copies some of those in: all that are given, or none. The optimizer's state stays. */
  public void setWeights(Map<String, Tensor> weights) {
    Inputs given = new Inputs();
    weights.forEach((name, tensor) -> given.put(name, Objects.requireNonNull(tensor, name)));
    try (Call call = handle.begin()) {
      writeWeights(call.pointer(), call.inputs().set(given, NO_SPECS));
    }
  }

  /** Returns a new model with the weights as they are now. It is the caller's to close. */
  public Model snapshot() {
    try (Call call = handle.begin()) {
      return Model.adopt(call, newModel(call.pointer()));
    }
  }

  /** Writes a snapshot as ONNX. A failure or a kill leaves what was there before. */
  public void export(File file) throws IOException {
    try (Call call = handle.begin()) {
      writeModel(call.pointer(), file.getPath());
    } catch (TwiteException e) {
      throw e.orIo();
    }
  }

  /** Writes a checkpoint, as safetensors. A failure or a kill leaves what was there before. */
  public void save(File file) throws IOException {
    try (Call call = handle.begin()) {
      writeCheckpoint(call.pointer(), file.getPath());
    } catch (TwiteException e) {
      throw e.orIo();
    }
  }

  /**
   * Goes on as the saved trainer would have, bit for bit, if this one has its model and options.
   *
   * @throws TwiteException with {@link TwiteException.Code#INVALID_CHECKPOINT}, and nothing
   *     changed, if the file is damaged, or is of another model, optimizer or set of weights
   */
  public void restore(File file) throws IOException {
    try (Call call = handle.begin()) {
      readCheckpoint(call.pointer(), file.getPath());
    } catch (TwiteException e) {
      throw e.orIo(file);
    }
  }

  /**
   * Cancels the running calls, waits for them, and frees the memory. From a callback it returns at
   * once, and the fit is cancelled before its next batch.
   */
  @Override
  public void close() {
    handle.close();
  }

  /** Returns the weights that it trains. */
  @Override
  public String toString() {
    return "Trainer of " + trainable;
  }

  private static long listOf(Call call, @Nullable Tensor targets) {
    return targets == null ? 0 : call.targets().set(targets, NO_SPECS);
  }

  private static double runBatch(
      Call call, long inputs, @Nullable Tensor targets, boolean profile, long gradients) {
    long options = call.runOptions(null, profile);
    return runBatch(call.pointer(), inputs, listOf(call, targets), options, gradients);
  }

  private static Evaluation measure(Call call, long inputs, long targets, int batchSize) {
    double[] results = new double[2];
    measure(call.pointer(), inputs, targets, batchSize, call.token(), results);
    return new Evaluation(results[0], results[1]);
  }

  private static native long create(long model, Object[] settings);

  private static native void destroy(long trainer);

  private static native byte[] describe(long trainer);

  private static native long steps(long trainer);

  private static native long epochs(long trainer);

  private static native double rate(long trainer);

  private static native void changeRate(long trainer, double rate);

  private static native double runBatch(
      long trainer, long inputs, long targets, long options, long gradients);

  private static native void runEpochs(
      long trainer,
      long inputs,
      long targets,
      int epochs,
      int batchSize,
      boolean shuffle,
      long token,
      double[] numbers,
      BooleanSupplier stops);

  private static native void measure(
      long trainer, long inputs, long targets, int batchSize, long token, double[] results);

  private static native void readWeights(long trainer, long list);

  private static native void writeWeights(long trainer, long list);

  private static native long newModel(long trainer);

  private static native void writeModel(long trainer, String path);

  private static native void writeCheckpoint(long trainer, String path);

  private static native void readCheckpoint(long trainer, String path);
}
