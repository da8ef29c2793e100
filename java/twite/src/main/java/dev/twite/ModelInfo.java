package dev.twite;

import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** What a model's file says about itself. It is immutable. */
public final class ModelInfo {
  /** One kind of operator in the file. It is immutable. */
  public static final class Operator {
    private final String name;
    private final int count;
    private final @Nullable String unsupported;

    Operator(Message message) {
      name = message.nextString();
      count = message.nextInt();
      unsupported = message.nextStringOrNull();
    }

    /** Returns the format's name for it, such as "Conv". */
    public String getName() {
      return name;
    }

    /** Returns how many nodes use it. */
    public int getCount() {
      return count;
    }

    /** Returns why Twite cannot run it, or null if it can. */
    public @Nullable String getUnsupportedReason() {
      return unsupported;
    }

    /** Returns the name and the count, and any reason. */
    @Override
    public String toString() {
      return name + " x" + count + (unsupported == null ? "" : " (" + unsupported + ")");
    }
  }

  final List<TensorSpec> inputs;
  final List<TensorSpec> outputs;
  private final String format;
  private final String formatVersion;
  private final String producer;
  private final List<Operator> operators = new ArrayList<>();
  private final Map<String, String> metadata = new LinkedHashMap<>();
  private final long parameterCount;
  private final long parameterBytes;
  private final List<String> signatures;
  private final String signature;
  private final Map<String, Long> attachedFiles = new LinkedHashMap<>();

  ModelInfo(Message message) {
    format = message.nextString();
    formatVersion = message.nextString();
    producer = message.nextString();
    inputs = TensorSpec.readAll(message);
    outputs = TensorSpec.readAll(message);
    for (int count = message.nextInt(); count > 0; count--) {
      operators.add(new Operator(message));
    }
    for (int count = message.nextInt(); count > 0; count--) {
      metadata.put(message.nextString(), message.nextString());
    }
    parameterCount = message.nextLong();
    parameterBytes = message.nextLong();
    signatures = message.nextStrings();
    signature = message.nextString();
    for (int count = message.nextInt(); count > 0; count--) {
      attachedFiles.putIfAbsent(message.nextString(), message.nextLong());
    }
  }

  /** Returns the format: "caffe2", "onnx", "tflite", "pt2" or "pte". */
  public String getFormat() {
    return format;
  }

  /** Returns the format's version, such as "opset 17". */
  public String getFormatVersion() {
    return formatVersion;
  }

  /** Returns what wrote the file, such as "pytorch 2.10", or "". */
  public String getProducer() {
    return producer;
  }

  /** Returns the kinds of operator in the file, sorted by name. */
  public List<Operator> getOperators() {
    return Collections.unmodifiableList(operators);
  }

  /** Returns the notes that the author left in the file. */
  public Map<String, String> getMetadata() {
    return Collections.unmodifiableMap(metadata);
  }

  /** Returns the named ways into a TFLite file, for {@link ModelOptions#signature}. */
  public List<String> getSignatures() {
    return signatures;
  }

  /** Returns the signature that was loaded, or null if the file names none. */
  public @Nullable String getSignature() {
    return signature.isEmpty() ? null : signature;
  }

  /** Returns the size of each file that the model's file carries, such as a vocabulary. */
  public Map<String, Long> getAttachedFiles() {
    return Collections.unmodifiableMap(attachedFiles);
  }

  /** Returns the number of elements in the file's weights. */
  public long getParameterCount() {
    return parameterCount;
  }

  /** Returns the size of the file's weights. */
  public long getParameterBytes() {
    return parameterBytes;
  }

  /** Returns the format and the number of parameters. */
  @Override
  public String toString() {
    return format + " (" + formatVersion + "), " + parameterCount + " parameters";
  }
}
