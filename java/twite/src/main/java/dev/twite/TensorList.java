package dev.twite;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.ConcurrentModificationException;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * A call's twite_tensors, either for passing tensors or for receiving them. It remembers the native
 * list's layout, so a repeated call only copies elements. No Java array stays pinned during a run.
 */
final class TensorList {
  // Below this, a copy is quicker than describing the tensor again.
  private static final long LEAST_LENT_BYTES = 16 << 10;
  // A list that holds more, such as a whole data set, gives it back after the call.
  private static final long MOST_KEPT_BYTES = 32 << 20;

  /** What the native list has at one index. */
  private static final class Slot {
    final String name;
    @Nullable DataType type; // Null unless the list owns a tensor there.
    int[] shape = {};
    @Nullable Object lent; // Keeps a direct buffer alive during the call.
    @Nullable Tensor staging;
    @Nullable Quantization quantization; // Of an output.

    Slot(String name) {
      this.name = name;
    }

    /** A tensor that native code can reach, to convert into or out of. */
    Tensor staging(DataType wanted, int[] sizes) {
      Tensor tensor = staging;
      if (tensor == null || !tensor.is(wanted, sizes)) {
        tensor = Tensor.zeros(wanted, sizes);
        staging = tensor;
      }
      return tensor;
    }
  }

  private final List<Slot> slots = new ArrayList<>();
  private long list;
  private long bytes;
  private boolean used;
  private byte[] layout = {};
  private String[] names = {};
  private List<TensorSpec> described = Collections.emptyList(); // What the slots know of.

  /** The twite_tensors, with whatever an earlier call left in it, for its memory to be reused. */
  long pointer() {
    if (list == 0) {
      list = create();
    }
    used = true;
    return list;
  }

  /** The same, emptied: for a function that only adds to a list. */
  long empty() {
    slots.clear();
    layout = new byte[0];
    clear(pointer());
    return list;
  }

  /** Makes the list hold just this tensor, under the name "". */
  long set(Tensor tensor, List<TensorSpec> specs) {
    expect(1);
    put(0, "", Objects.requireNonNull(tensor, "tensor"), specs);
    return list;
  }

  /** Makes the list hold the inputs. An int32 tensor is widened where its spec says int64. */
  long set(Inputs inputs, List<TensorSpec> specs) {
    int count = Objects.requireNonNull(inputs, "inputs").names.size();
    expect(count);
    for (int i = 0; i < count; i++) {
      if (!put(i, inputs.names.get(i), inputs.values.get(i), specs)) {
        return set(inputs, specs);
      }
    }
    return list;
  }

  private void expect(int count) {
    pointer();
    bytes = 0;
    if (slots.size() > count) {
      empty();
    }
  }

  /** Returns false if it had to drop the entries before this one, which then must be put again. */
  private boolean put(int index, String name, @Nullable Object value, List<TensorSpec> specs) {
    if (index < slots.size() && !slots.get(index).name.equals(name)) {
      empty();
      if (index > 0) {
        return false;
      }
    }
    boolean known = index < slots.size();
    Slot slot = known ? slots.get(index) : newSlot(name, specs);
    if (value instanceof Tensor) {
      putTensor(index, slot, (Tensor) value, specs);
    } else {
      TensorSpec spec = TensorSpec.find(specs, name);
      if (spec != null && value != null && spec.takesAsScalar(value)) {
        Tensor scalar = slot.staging(Objects.requireNonNull(spec.getDataType()), Tensor.NO_AXES);
        putTensor(index, slot, scalar.assignScalar(value), specs);
      } else {
        slot.type = null;
        putValue(name, value);
      }
    }
    if (!known) {
      slots.add(slot);
    }
    return true;
  }

  private Slot newSlot(String name, List<TensorSpec> specs) {
    if (name.endsWith(".0") && TensorSpec.find(specs, name) == null) {
      refuseListForTensor(name, specs);
    }
    // A name that came twice would put the native list's indices out of step with these.
    for (Slot slot : slots) {
      if (slot.name.equals(name)) {
        throw new ConcurrentModificationException("two threads have changed the inputs at once");
      }
    }
    return new Slot(name);
  }

  private static void refuseListForTensor(String firstItem, List<TensorSpec> specs) {
    for (String name = firstItem; name.length() > 2 && name.endsWith(".0"); ) {
      name = name.substring(0, name.length() - 2);
      TensorSpec spec = TensorSpec.find(specs, name);
      if (spec != null && !spec.isFixed()) {
        throw Inputs.invalid(
            firstItem, "the model takes " + spec + ", but " + Inputs.LISTS_ARE_NO_TENSORS);
      }
    }
  }

  private void putTensor(int index, Slot slot, Tensor given, List<TensorSpec> specs) {
    DataType type = given.getDataType();
    if (type == DataType.INT32) {
      TensorSpec spec = TensorSpec.find(specs, slot.name);
      type = spec != null && spec.getDataType() == DataType.INT64 ? DataType.INT64 : type;
    }
    Tensor tensor = given;
    if (given.memory == null || type != given.getDataType()) {
      tensor = slot.staging(type, given.shape);
      tensor.assign(given);
    }
    tensor.requireMemory();
    long size = tensor.byteCount();
    boolean direct = tensor.isDirect();
    // Integers are never lent: another thread could change an index after it has been checked.
    boolean lend = direct && type.isFloat() && size >= LEAST_LENT_BYTES;
    bytes += size;
    if (!lend && slot.type == type && Arrays.equals(slot.shape, tensor.shape)) {
      if (size != 0) {
        copy(list, index, tensor.memory, direct, tensor.byteOffset, size, true);
      }
      return;
    }
    slot.type = null;
    slot.lent = lend ? tensor.memory : null;
    setTensor(
        list,
        slot.name,
        type.code,
        tensor.shape,
        tensor.memory,
        direct,
        tensor.byteOffset,
        size,
        lend);
    slot.type = lend ? null : type;
    slot.shape = tensor.shape;
  }

  // The kinds are those of twite_value_kind.
  private void putValue(String name, @Nullable Object value) {
    if (value instanceof Boolean) {
      setValue(list, name, 1, (Boolean) value ? 1 : 0, 0, null);
    } else if (value instanceof Long) {
      setValue(list, name, 2, (Long) value, 0, null);
    } else if (value instanceof Double) {
      setValue(list, name, 3, 0, (Double) value, null);
    } else {
      setValue(list, name, value == null ? 0 : 4, 0, 0, (String) value);
    }
  }

  /** Copies the list's tensors into {@code outputs}, and returns that. */
  Outputs read(Outputs outputs) {
    return read(outputs, Collections.emptyList());
  }

  /** The same for a model's outputs, which get their aliases and quantization from the specs. */
  Outputs read(Outputs outputs, List<TensorSpec> specs) {
    byte[] changed = describe(pointer(), layout, layout.length);
    if (changed != null) {
      learn(changed);
    }
    if (changed != null || specs != described) {
      for (int i = 0; i < slots.size(); i++) {
        TensorSpec spec = TensorSpec.find(specs, slots.get(i).name);
        slots.get(i).quantization = spec == null ? null : spec.getQuantization();
      }
      described = specs;
    }
    outputs.specs = specs;
    if (!outputs.destinations.isEmpty()) {
      checkDestinations(outputs);
    }
    Tensor[] tensors = outputs.tensors;
    boolean fresh = tensors.length != names.length || !Arrays.equals(outputs.names, names);
    if (fresh) {
      tensors = new Tensor[names.length];
    }
    bytes = 0;
    for (int i = 0; i < tensors.length; i++) {
      Slot slot = slots.get(i);
      DataType type = Objects.requireNonNull(slot.type);
      Tensor destination = outputs.destinationOf(slot.name);
      Tensor tensor = destination != null ? destination : tensors[i];
      if (tensor == null || !tensor.is(type, slot.shape)) {
        tensor = Tensor.zeros(type, slot.shape);
      }
      Tensor reachable = tensor.memory != null ? tensor : slot.staging(type, slot.shape);
      reachable.requireMemory();
      long size = tensor.byteCount();
      if (size != 0) {
        copy(list, i, reachable.memory, reachable.isDirect(), reachable.byteOffset, size, false);
      }
      if (reachable != tensor) {
        tensor.assign(reachable);
      }
      tensor.quantization = slot.quantization;
      tensors[i] = tensor;
      bytes += size;
    }
    if (fresh) {
      outputs.names = names;
      outputs.tensors = tensors;
    }
    return outputs;
  }

  private void learn(byte[] description) {
    layout = new byte[0];
    slots.clear();
    Message message = new Message(description);
    names = new String[message.nextInt()];
    for (int i = 0; i < names.length; i++) {
      names[i] = message.nextString();
      Slot slot = new Slot(names[i]);
      slot.type = DataType.of(message.nextInt());
      slot.shape = new int[message.nextInt()];
      for (int axis = 0; axis < slot.shape.length; axis++) {
        slot.shape[axis] = message.nextInt();
      }
      slots.add(slot);
    }
    layout = description;
  }

  private void checkDestinations(Outputs outputs) {
    int found = 0;
    for (int i = 0; i < names.length; i++) {
      Slot slot = slots.get(i);
      Tensor destination = outputs.destinationOf(slot.name);
      if (destination == null) {
        continue;
      }
      found++;
      DataType type = Objects.requireNonNull(slot.type);
      if (!destination.is(type, slot.shape)) {
        throw TwiteException.invalidArgument(
            "output \""
                + slot.name
                + "\": the result is "
                + Tensor.describe(type, slot.shape)
                + ", but the tensor to write it into is "
                + destination);
      }
    }
    if (found != outputs.destinations.size()) {
      throw TwiteException.invalidArgument(
          "there are tensors to write "
              + outputs.destinations.keySet()
              + " into, but the outputs are "
              + Arrays.toString(names));
    }
  }

  /** Ends a call. What was lent is not read again, since the next call sets it anew. */
  void finish() {
    if (!used) {
      return;
    }
    for (int i = 0; i < slots.size(); i++) {
      slots.get(i).lent = null;
    }
    if (bytes > MOST_KEPT_BYTES) {
      empty();
    }
    bytes = 0;
    used = false;
  }

  void destroy() {
    destroy(list);
    list = 0;
  }

  private static native void destroy(long list);

  private static native long create();

  private static native void clear(long list);

  private static native void setTensor(
      long list,
      String name,
      int type,
      int[] shape,
      @Nullable Object memory,
      boolean direct,
      long offset,
      long bytes,
      boolean lend);

  private static native void setValue(
      long list, String name, int kind, long integer, double number, @Nullable String text);

  private static native void copy(
      long list,
      int index,
      @Nullable Object memory,
      boolean direct,
      long offset,
      long bytes,
      boolean toList);

  private static native byte @Nullable [] describe(long list, byte[] known, int knownBytes);
}
