package dev.twite;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** What a model takes or gives under one name. It is immutable. */
public final class TensorSpec {
  /** One axis of a shape. It is immutable. */
  public static final class Axis {
    private final long size;
    private final @Nullable String name;
    private final long min;
    private final long max;

    Axis(Message message) {
      size = message.nextLong();
      name = message.nextStringOrNull();
      min = message.nextLong();
      max = message.nextLong();
    }

    /** Returns the size, or -1 if it may change from call to call. */
    public long getSize() {
      return size;
    }

    /** Returns the name or formula of a size that may change, and null for any other. */
    public @Nullable String getName() {
      return name;
    }

    /** Returns the least size that the axis admits. */
    public long getMinSize() {
      return min;
    }

    /** Returns the largest size that the axis admits, or {@link Long#MAX_VALUE} for any. */
    public long getMaxSize() {
      return max;
    }

    /** Returns the name, or else the size. */
    @Override
    public String toString() {
      return name != null ? name : Long.toString(size);
    }
  }

  private final String name;
  private final @Nullable DataType type;
  private final boolean optional;
  private final boolean hasShape;
  private final List<Axis> axes = new ArrayList<>();
  private final boolean fixed;
  private final @Nullable Object value;
  private final String alias;
  private final boolean resizable;
  private final String description;
  private final List<String> labels;
  private final boolean labelsNameValues;
  private final @Nullable Quantization quantization;
  private final @Nullable Normalization normalization;

  private TensorSpec(Message message) {
    name = message.nextString();
    type = DataType.of(message.nextInt());
    optional = message.nextBoolean();
    hasShape = message.nextBoolean();
    for (int rank = message.nextInt(); rank > 0; rank--) {
      axes.add(new Axis(message));
    }
    fixed = message.nextBoolean();
    value = fixed ? readValue(message) : null;
    alias = message.nextString();
    resizable = message.nextBoolean();
    description = message.nextString();
    labels = message.nextStrings();
    labelsNameValues = message.nextBoolean();
    quantization = message.nextBoolean() ? new Quantization(message) : null;
    normalization = message.nextBoolean() ? new Normalization(message) : null;
  }

  static List<TensorSpec> readAll(Message message) {
    List<TensorSpec> specs = new ArrayList<>();
    for (int count = message.nextInt(); count > 0; count--) {
      specs.add(new TensorSpec(message));
    }
    return Collections.unmodifiableList(specs);
  }

  private static @Nullable Object readValue(Message message) {
    int kind = message.nextInt();
    long integer = message.nextLong();
    // In the order of twite_value_kind.
    @Nullable Object[] values = {
      null, integer != 0, integer, message.nextDouble(), message.nextString()
    };
    return values[kind];
  }

  /** The name "" stands for the only input that is needed. */
  static @Nullable TensorSpec find(List<TensorSpec> specs, String name) {
    TensorSpec byAlias = null;
    for (int i = 0; i < specs.size(); i++) {
      TensorSpec spec = specs.get(i);
      if (name.isEmpty() ? !spec.optional : spec.name.equals(name)) {
        return spec;
      } else if (byAlias == null && !name.isEmpty() && spec.alias.equals(name)) {
        byAlias = spec;
      }
    }
    return byAlias;
  }

  /** Whether a plain value stands for this tensor with no axes, and loses at most float digits. */
  boolean takesAsScalar(@Nullable Object plain) {
    if (type == null || !axes.isEmpty()) {
      return false;
    } else if (type == DataType.BOOL) {
      return plain instanceof Boolean;
    } else if (type.isFloat()) {
      return plain instanceof Number;
    }
    return plain instanceof Long && Elements.holds(type, (Long) plain);
  }

  /** Returns the name, which is dotted for a nested input, such as "context.time". */
  public String getName() {
    return name;
  }

  /** Returns a second name that finds it, or null. */
  public @Nullable String getAlias() {
    return alias.isEmpty() ? null : alias;
  }

  /** Returns the type of the elements, or null if it is no tensor or the file does not say. */
  public @Nullable DataType getDataType() {
    return type;
  }

  /** Returns whether the number of axes is known before a run. If not, there are none here. */
  public boolean hasShape() {
    return hasShape;
  }

  /** Returns the size of each axis, with -1 for one that may change from call to call. */
  public int[] getShape() {
    int[] shape = new int[axes.size()];
    for (int i = 0; i < shape.length; i++) {
      shape[i] = Shapes.toInt(axes.get(i).size);
    }
    return shape;
  }

  /** Returns the axes, with their names and limits. */
  public List<Axis> getAxes() {
    return Collections.unmodifiableList(axes);
  }

  /** Returns whether it is an input that may be left out. */
  public boolean isOptional() {
    return optional;
  }

  /** Returns whether it is an argument that was a constant when the model was exported. */
  public boolean isFixed() {
    return fixed;
  }

  /** Returns that constant: a Boolean, Long, Double or String, or null for None or a tensor. */
  public @Nullable Object getFixedValue() {
    return value;
  }

  /** Returns whether it is an input that may have other sizes, if the model allows them. */
  public boolean isResizable() {
    return resizable;
  }

  /**
   * Returns how its integers stand for real numbers, or null. An input that is quantized also takes
   * floats, which a run quantizes.
   */
  public @Nullable Quantization getQuantization() {
    return quantization;
  }

  /** Returns what the file's metadata says that an input expects of raw values, or null. */
  public @Nullable Normalization getNormalization() {
    return normalization;
  }

  /** Returns what the file's metadata says of it, or "". */
  public String getDescription() {
    return description;
  }

  /** Returns the names of its classes, from the file's metadata. There may be none. */
  public List<String> getLabels() {
    return labels;
  }

  /**
   * Returns whether each element is the index of a label, as a detector's classes are. Otherwise
   * the labels name the positions along the last axis.
   */
  public boolean labelsNameValues() {
    return labelsNameValues;
  }

  /** Returns a line such as "src int64 [steps, batch]". */
  @Override
  public String toString() {
    if (fixed) {
      return name + " = " + value;
    }
    return name + " " + (type == null ? "unknown" : type) + (hasShape ? " " + axes : "");
  }
}
