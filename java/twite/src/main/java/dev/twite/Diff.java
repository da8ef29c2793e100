package dev.twite;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Optional;

/**
 * Where two models part on the same input: two files, or one file on two backends. Their outputs
 * are compared, and the intermediate tensors that both compute under one name. Immutable.
 *
 * <pre>{@code
 * Diff.builder(onCpu, onGpu).run().getFirstDifference().ifPresent(System.out::println);
 * }</pre>
 */
public final class Diff {
  private final List<DiffTensor> tensors = new ArrayList<>();
  private final List<String> inputs;
  private final String firstBackend;
  private final String secondBackend;
  private final List<String> notes;

  Diff(Message message) {
    for (int count = message.nextInt(); count > 0; count--) {
      tensors.add(new DiffTensor(message));
    }
    inputs = Benchmark.readInputs(message);
    firstBackend = message.nextString();
    secondBackend = message.nextString();
    notes = message.nextStrings();
  }

  /** Begins the options of a comparison. */
  public static DiffBuilder builder(Model first, Model second) {
    return new DiffBuilder(first, second);
  }

  /** Returns the first tensor that does not agree, unless all do. */
  public Optional<DiffTensor> getFirstDifference() {
    return tensors.stream().filter(tensor -> !tensor.agrees()).findFirst();
  }

  /** Returns all that were compared, in the order in which the first model computes them. */
  public List<DiffTensor> getTensors() {
    return Collections.unmodifiableList(tensors);
  }

  /** Returns a line for each input, such as "x: float32 [1, 3], from 0 to 1". */
  public List<String> getInputs() {
    return inputs;
  }

  /** Returns where the first model really ran, such as "cpu". */
  public String getFirstBackend() {
    return firstBackend;
  }

  /** Returns where the second really ran. */
  public String getSecondBackend() {
    return secondBackend;
  }

  /** Returns lines for a person: of a fallback, or of outputs that have no partner. */
  public List<String> getNotes() {
    return notes;
  }
}
