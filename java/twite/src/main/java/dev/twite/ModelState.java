package dev.twite;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/**
 * What a model carries from one call to the next: a decoder's caches, a recurrent layer's state,
 * buffers that the model changes, and its random stream. It stays in native memory.
 *
 * <p>{@link Model#newState()} makes one, and {@link RunOptions#state} passes it. It serves one call
 * at a time: another thread's call meanwhile throws. It may outlive its model.
 */
public final class ModelState implements AutoCloseable {
  final Handle handle;
  private final List<TensorSpec> specs;

  ModelState(Call call, Map<String, String> pairs) {
    List<String> inputs = new ArrayList<>();
    List<String> outputs = new ArrayList<>();
    for (Map.Entry<String, String> pair : pairs.entrySet()) {
      inputs.add(Objects.requireNonNull(pair.getKey(), "an input's name"));
      outputs.add(Objects.requireNonNull(pair.getValue(), "an output's name"));
    }
    String[] none = {};
    long state = create(call.pointer(), inputs.toArray(none), outputs.toArray(none));
    handle = call.adopt("state", state, ModelState::destroy);
    call.hold(handle);
    specs = TensorSpec.readAll(new Message(describe(state)));
  }

  /** Returns what it holds. A pair has the name of its input. */
  public List<TensorSpec> getSpecs() {
    handle.requireOpen();
    return specs;
  }

  /** Goes back to the start, and keeps the memory. */
  public void reset() {
    try (Call call = handle.begin()) {
      rewind(call.pointer());
    }
  }

  /** Returns a copy of one of its tensors. */
  public Tensor get(String name) {
    Objects.requireNonNull(name, "name");
    try (Call call = handle.begin()) {
      read(call.pointer(), name, call.outputs().empty());
      return call.outputs().read(new Outputs()).get(0);
    }
  }

  /** Copies a tensor in. */
  public void set(String name, Tensor tensor) {
    set(new Inputs().put(name, Objects.requireNonNull(tensor, "tensor")));
  }

  /** Copies tensors in by their names: all of them, or none. */
  public void set(Inputs tensors) {
    try (Call call = handle.begin()) {
      write(call.pointer(), call.inputs().set(tensors, specs));
    }
  }

  /** Cancels a run that uses it, waits for that, and frees the memory. */
  @Override
  public void close() {
    handle.close();
  }

  private static native long create(long model, String[] inputs, String[] outputs);

  private static native void destroy(long state);

  private static native void rewind(long state);

  private static native byte[] describe(long state);

  private static native void read(long state, String name, long list);

  private static native void write(long state, long list);
}
