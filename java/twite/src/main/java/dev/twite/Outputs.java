package dev.twite;

import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.StringJoiner;
import org.jspecify.annotations.Nullable;

/**
 * A call's results, by name and in the model file's order. It needs no closing.
 *
 * <p>When it is passed to another call, each tensor whose type and shape still fit is overwritten,
 * and the others are replaced. It serves one call at a time; afterwards many threads may read it.
 */
public final class Outputs {
  // Side by side. Neither array is changed once it is here, except for a tensor's replacement.
  String[] names = {};
  Tensor[] tensors = {};
  List<TensorSpec> specs = Collections.emptyList();
  final Map<String, Tensor> destinations = new HashMap<>();

  /** Makes an empty one, for {@link Model#run(Inputs, Outputs)} to fill. */
  public Outputs() {}

  /**
   * Has later calls write an output into this tensor, which may wrap a buffer of yours. It must
   * have the result's type and shape, which is checked once the call has done its work. Outputs
   * need no such step: the model sizes them.
   *
   * @return this object
   */
  public Outputs writeInto(String name, Tensor destination) {
    if (Objects.requireNonNull(destination, "destination").isReadOnly()) {
      throw TwiteException.invalidArgument(
          "output \"" + name + "\": the tensor wraps a read-only buffer");
    }
    destinations.put(Objects.requireNonNull(name, "name"), destination);
    return this;
  }

  @Nullable Tensor destinationOf(String name) {
    Tensor destination = destinations.get(name);
    if (destination != null || destinations.isEmpty()) {
      return destination;
    }
    TensorSpec spec = TensorSpec.find(specs, name);
    String alias = spec == null ? null : spec.getAlias();
    return alias != null && TensorSpec.find(specs, alias) == spec ? destinations.get(alias) : null;
  }

  /** Returns the number of tensors. */
  public int size() {
    return tensors.length;
  }

  /** Returns a tensor by its place. */
  public Tensor get(int index) {
    if (index < 0 || index >= tensors.length) {
      throw new IndexOutOfBoundsException("there is no output " + index + " in " + this);
    }
    return tensors[index];
  }

  /** Returns a tensor by its name, which is dotted for a nested output, or by its alias. */
  public Tensor get(String name) {
    Objects.requireNonNull(name, "name");
    for (int i = 0; i < names.length; i++) {
      if (names[i].equals(name)) {
        return tensors[i];
      }
    }
    TensorSpec spec = name.isEmpty() ? null : TensorSpec.find(specs, name);
    if (spec != null && !spec.getName().equals(name)) {
      return get(spec.getName());
    }
    throw TwiteException.invalidArgument("there is no output \"" + name + "\" in " + this);
  }

  /** Returns the names, in order. */
  public List<String> getNames() {
    return Collections.unmodifiableList(Arrays.asList(names));
  }

  /** Returns a new map of the same tensors, in order. */
  public Map<String, Tensor> toMap() {
    Map<String, Tensor> map = new LinkedHashMap<>();
    for (int i = 0; i < names.length; i++) {
      map.put(names[i], tensors[i]);
    }
    return map;
  }

  /** Returns each name with its type and shape. */
  @Override
  public String toString() {
    StringJoiner text = new StringJoiner("; ", "{", "}");
    toMap().forEach((name, tensor) -> text.add(name + " " + tensor));
    return text.toString();
  }
}
