package dev.twite;

import java.lang.reflect.Array;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.StringJoiner;
import org.jspecify.annotations.Nullable;

/**
 * A model's inputs, by name. A nested map or list means the same as its dotted keys, so these two
 * are equal:
 *
 * <pre>{@code
 * new Inputs().put("context", new Inputs().put("len", length));
 * new Inputs().put("context.len", length);
 * }</pre>
 *
 * <p>Tensors are held and not copied, so one object can serve for many calls while they are
 * refilled. Many threads may use it in calls, as long as none changes it.
 */
public final class Inputs {
  /** For whoever passes a tensor's numbers in a list. */
  static final String LISTS_ARE_NO_TENSORS =
      "each item of a list is an input of its own; for one tensor, pass a Tensor or a primitive"
          + " array, such as a float[][]";

  private static final int DEEPEST = 32;
  // Far more than any model takes. Names are searched one by one, so many would seem to hang.
  private static final int MOST_NESTED = 10_000;

  // Side by side. A value is a Tensor, Boolean, Long, Double or String, or null.
  final List<String> names = new ArrayList<>();
  final List<@Nullable Object> values = new ArrayList<>();
  // The name under which each was put. A prefix cannot tell: "x" and "x.1" may be two inputs.
  private final List<String> roots = new ArrayList<>();

  /** Makes an empty set of inputs. */
  public Inputs() {}

  /** Returns the entries of a map, each as {@link #put} takes it. */
  public static Inputs of(Map<String, ? extends @Nullable Object> inputs) {
    Inputs result = new Inputs();
    result.addMap("", "", Objects.requireNonNull(inputs, "inputs"), 0);
    return result;
  }

  /** Returns the input of a model that has only one, whatever its name. */
  public static Inputs of(Tensor input) {
    return new Inputs().put("", Objects.requireNonNull(input, "input"));
  }

  /**
   * Adds an input, or replaces all that was put under that name before. The value is one of:
   *
   * <ul>
   *   <li>a {@link Tensor};
   *   <li>a primitive array, such as a {@code float[]} or a rectangular {@code long[][]}, which is
   *       copied to a tensor of that shape;
   *   <li>an {@code Inputs}, a {@code Map} or an {@link Outputs}, whose entries are added now as
   *       {@code name.key};
   *   <li>a {@code List} or an array of objects, whose items are added now as {@code name.0},
   *       {@code name.1} and so on;
   *   <li>a boolean or a number, for a tensor with no axes. It takes that input's type;
   *   <li>one of those, a string or null, for an argument that was fixed at export. It may be left
   *       out, and passing it checks that it is unchanged.
   * </ul>
   *
   * @return this object, which is unchanged after a failure
   */
  public Inputs put(String name, @Nullable Object value) {
    Objects.requireNonNull(name, "name");
    if (value instanceof Tensor) {
      set(name, name, value);
      removeOthers(name, null);
      return this;
    }
    Inputs added = new Inputs();
    added.add(name, name, value, 0);
    for (int i = 0; i < added.names.size(); i++) {
      set(added.roots.get(i), added.names.get(i), added.values.get(i));
    }
    removeOthers(name, added);
    return this;
  }

  /** Returns the dotted names, in the order of their arrival. */
  public List<String> getNames() {
    return Collections.unmodifiableList(new ArrayList<>(names));
  }

  /** Returns each name with its type and shape. */
  @Override
  public String toString() {
    StringJoiner text = new StringJoiner("; ", "{", "}");
    for (int i = 0; i < names.size(); i++) {
      text.add(names.get(i) + " " + values.get(i));
    }
    return text.toString();
  }

  private void set(String root, String name, @Nullable Object value) {
    int index = names.indexOf(name);
    if (index < 0) {
      names.add(name);
      values.add(value);
      roots.add(root);
    } else {
      values.set(index, value);
      if (root.length() < roots.get(index).length()) {
        roots.set(index, root);
      }
    }
  }

  /** Removes what earlier puts of this name left. Null keeps just the entry of that name. */
  private void removeOthers(String root, @Nullable Inputs kept) {
    for (int i = names.size() - 1; i >= 0; i--) {
      String name = names.get(i);
      if (roots.get(i).equals(root)
          && !(kept == null ? name.equals(root) : kept.names.contains(name))) {
        names.remove(i);
        values.remove(i);
        roots.remove(i);
      }
    }
  }

  private void add(String outer, String name, @Nullable Object value, int depth) {
    String root = outer.isEmpty() ? name : outer;
    if (depth > DEEPEST) {
      throw new TwiteException(
          TwiteException.Code.LIMIT_EXCEEDED,
          "input \"" + name + "\" is nested too deeply; does a map or list hold itself?");
    }
    String prefix = name.isEmpty() ? "" : name + ".";
    if (value instanceof Inputs) {
      Inputs nested = (Inputs) value;
      for (int i = 0; i < nested.names.size(); i++) {
        String key = nested.names.get(i);
        add(root, key.isEmpty() ? name : prefix + key, nested.values.get(i), depth + 1);
      }
    } else if (value instanceof Outputs) {
      addMap(root, prefix, ((Outputs) value).toMap(), depth);
    } else if (value instanceof Map) {
      addMap(root, prefix, (Map<?, ?>) value, depth);
    } else if (value instanceof List || (value instanceof Object[] && !isNumbers(value))) {
      int index = 0;
      for (Object item :
          value instanceof List ? (List<?>) value : Arrays.asList((Object[]) value)) {
        add(root, prefix + index++, item, depth + 1);
      }
    } else if (names.contains(name)) {
      throw invalid(name, "it is given twice, once nested and once by its dotted name");
    } else if (names.size() == MOST_NESTED) {
      throw new TwiteException(
          TwiteException.Code.LIMIT_EXCEEDED,
          "input \""
              + root
              + "\" makes more than "
              + MOST_NESTED
              + " inputs: "
              + LISTS_ARE_NO_TENSORS);
    } else {
      set(root, name, leaf(name, value));
    }
  }

  private void addMap(String root, String prefix, Map<?, ?> map, int depth) {
    for (Map.Entry<?, ?> entry : map.entrySet()) {
      Object key = entry.getKey();
      if (!(key instanceof String || isInteger(key))) {
        throw invalid(prefix + key, "a map's keys must be strings or integers");
      }
      add(root, prefix + key, entry.getValue(), depth + 1);
    }
  }

  private static @Nullable Object leaf(String name, @Nullable Object value) {
    if (value == null
        || value instanceof Tensor
        || value instanceof Boolean
        || value instanceof String) {
      return value;
    } else if (isInteger(value)) {
      return ((Number) value).longValue();
    } else if (value instanceof Double) {
      return value;
    } else if (value instanceof Float) {
      return Double.valueOf(value.toString()); // So that 0.1f is the 0.1 that was exported.
    } else if (isNumbers(value)) {
      return tensorOf(name, value);
    }
    throw invalid(
        name,
        "expected a Tensor, an array, a map, a list or a plain value, but got a "
            + value.getClass().getName()
            + "; Tensor.of and Tensor.wrap make tensors");
  }

  private static boolean isInteger(@Nullable Object value) {
    return value instanceof Long
        || value instanceof Integer
        || value instanceof Short
        || value instanceof Byte;
  }

  private static boolean isNumbers(Object value) {
    return value.getClass().isArray() && innermostType(value).isPrimitive();
  }

  private static Class<?> innermostType(Object array) {
    Class<?> type = array.getClass();
    while (type.isArray()) {
      type = type.getComponentType();
    }
    return type;
  }

  private static Tensor tensorOf(String name, Object array) {
    List<Integer> sizes = new ArrayList<>();
    Object first = array;
    for (Class<?> type = array.getClass(); type.isArray(); type = type.getComponentType()) {
      int size = first == null ? 0 : Array.getLength(first);
      sizes.add(size);
      first = size == 0 ? null : Array.get(first, 0);
    }
    int[] shape = sizes.stream().mapToInt(Integer::intValue).toArray();
    Object flat = Array.newInstance(innermostType(array), Shapes.count(shape));
    flatten(name, array, shape, 0, flat, 0);
    if (flat instanceof float[]) {
      return Tensor.of((float[]) flat, shape);
    } else if (flat instanceof double[]) {
      return Tensor.of((double[]) flat, shape);
    } else if (flat instanceof short[]) {
      return Tensor.of((short[]) flat, shape);
    } else if (flat instanceof int[]) {
      return Tensor.of((int[]) flat, shape);
    } else if (flat instanceof long[]) {
      return Tensor.of((long[]) flat, shape);
    } else if (flat instanceof boolean[]) {
      return Tensor.of((boolean[]) flat, shape);
    }
    throw invalid(
        name, "bytes and chars do not say what they are; use Tensor.ofUint8, ofInt8 or wrap");
  }

  /** Returns where the next elements go. */
  private static int flatten(
      String name, @Nullable Object part, int[] shape, int axis, Object flat, int start) {
    if (part == null || Array.getLength(part) != shape[axis]) {
      throw invalid(name, "the rows of the array differ in length, or one is null");
    }
    if (axis == shape.length - 1) {
      System.arraycopy(part, 0, flat, start, shape[axis]);
      return start + shape[axis];
    }
    int next = start;
    for (Object row : (Object[]) part) {
      next = flatten(name, row, shape, axis + 1, flat, next);
    }
    return next;
  }

  static TwiteException invalid(String name, String problem) {
    return new TwiteException(
        TwiteException.Code.INVALID_INPUT, "input \"" + name + "\": " + problem);
  }
}
