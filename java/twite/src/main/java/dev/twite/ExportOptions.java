package dev.twite;

import java.io.File;
import java.io.IOException;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * How {@link Model#export(File, ExportOptions)} writes a model as ONNX. Each method returns this
 * object. Many threads may use it, as long as none changes it.
 */
public final class ExportOptions {
  private final Map<String, Setting> settings = new LinkedHashMap<>();
  private Inputs constants = new Inputs();

  /** Makes options that keep the model's inputs, free sizes and state. */
  public ExportOptions() {}

  /**
   * Fixes the shape of an input, and the sizes of the same names in the others. "" stands for the
   * model's first input. Some models can be written only so.
   */
  public ExportOptions shape(String input, int... sizes) {
    settings.put("shape " + input, Setting.ofSizes("shape", input, sizes));
    return this;
  }

  /** Sets the inputs that become constants, which the file no longer takes. */
  public ExportOptions constants(Inputs values) {
    constants = Objects.requireNonNull(values, "constants");
    return this;
  }

  /**
   * Sets whether a buffer that the model changes becomes an input NAME, which may be left out, and
   * an output NAME.next. Without them the file computes what a call without a state does.
   */
  public ExportOptions keepState(boolean on) {
    settings.put("keep state", Setting.ofFlag("keep state", on));
    return this;
  }

  /**
   * Sets whether the weights go to a second file, whose name is the first's and ".data". They
   * always do past the 2 GB of one ONNX file.
   */
  public ExportOptions externalData(boolean on) {
    settings.put("external data", Setting.ofFlag("external data", on));
    return this;
  }

  void export(Model model, File file, @Nullable CancellationToken token) throws IOException {
    String path = Objects.requireNonNull(file, "file").getPath();
    Object[] chosen = Setting.flatten(settings.values());
    try (Call call = model.handle.begin(token)) {
      long values = call.inputs().set(constants, model.getInputs());
      write(call.pointer(), path, chosen, values, call.token());
    } catch (TwiteException e) {
      throw e.orIo();
    }
  }

  private static native void write(
      long model, String path, Object[] settings, long constants, long token);
}
