package dev.twite;

import static dev.twite.Failures.assertFails;
import static dev.twite.TwiteException.Code.INVALID_INPUT;
import static dev.twite.TwiteException.Code.LIMIT_EXCEEDED;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Mostly on a transformer that takes a dict, against PyTorch's own answers. */
class NestedInputsTest {
  private static Model transformer() throws IOException {
    return Model.load(TestModels.inRoot("examples/models/next_app.pt2"));
  }

  private static double[] numbers(Properties answers, String key) {
    return Arrays.stream(answers.getProperty(key).split(" "))
        .mapToDouble(Double::valueOf)
        .toArray();
  }

  private static Tensor ids(Properties answers, String key, int... shape) {
    return Tensor.of(
        Arrays.stream(numbers(answers, key)).mapToInt(id -> (int) id).toArray(), shape);
  }

  private static Inputs oneStep() {
    long[][] one = {{1}};
    return new Inputs().put("src", one).put("context.time", one).put("context.len", one[0]);
  }

  @ParameterizedTest
  @ValueSource(strings = {"next_app.pt2", "next_app.pte", "next_app.xnnpack.pte"})
  void aDictIsNestedInputsOrAMapOrDottedNames(String file) throws IOException {
    Properties answers = new Properties();
    try (InputStream in =
        new FileInputStream(TestModels.inRoot("examples/models/next_app.properties"))) {
      answers.load(in);
    }
    try (Model model = Model.load(TestModels.inRoot("examples/models/" + file))) {
      for (int call = 0; call < 3; call++) {
        int steps = (int) numbers(answers, call + ".steps")[0];
        int batch = (int) numbers(answers, call + ".batch")[0];
        Tensor src = ids(answers, call + ".src", steps, batch);
        Tensor time = ids(answers, call + ".time", steps, batch);
        Tensor len = ids(answers, call + ".len");
        Map<String, Object> context = new HashMap<>();
        context.put("time", time);
        context.put("len", len.toLongArray());
        Map<String, Object> map = new HashMap<>();
        map.put("src", src);
        map.put("context", context);
        Inputs nested = new Inputs().put("len", len).put("time", time);
        Inputs dotted = new Inputs().put("context.time", time).put("context.len", len);
        for (Outputs outputs :
            Arrays.asList(
                model.run(map),
                model.run(new Inputs().put("src", src).put("context", nested)),
                model.run(dotted.put("src", src)))) {
          Tensor logits = outputs.get("logits");
          assertArrayEquals(new int[] {steps, batch, 8}, logits.getShape());
          assertArrayEquals(numbers(answers, call + ".logits"), logits.toDoubleArray(), 1e-4);
        }
      }
    }
  }

  @Test
  void anErrorGivesTheInputWhatWasExpectedAndWhatCame() throws IOException {
    try (Model model = transformer()) {
      Inputs inputs = oneStep().put("context.time", new float[1][1][1]);
      assertFails(
          INVALID_INPUT,
          () -> model.run(inputs),
          "input \"context.time\": expected int64 [",
          "but got float32 [1, 1, 1]",
          "the model takes: src int64");
    }
  }

  @Test
  void aFixedArgumentMayBePassedButNotChanged() throws IOException {
    try (Model model = transformer()) {
      float[] plain = model.run(oneStep()).get(0).toFloatArray();
      Inputs inputs = oneStep().put("context.scale", 1.5f).put("context.device", "cpu");
      assertArrayEquals(plain, model.run(inputs).get(0).toFloatArray());
      for (Object other : Arrays.asList(2, 2.5, true, "1.5", null)) {
        inputs.put("context.scale", other);
        assertFails(INVALID_INPUT, () -> model.run(inputs), "context.scale", "fixed at export");
      }
    }
  }

  @Test
  void specsHaveTheLimitsAndFixedValuesOfTheExport() throws IOException {
    try (Model model = transformer()) {
      List<TensorSpec> specs = model.getInputs();
      TensorSpec src = specs.get(0);
      assertArrayEquals(new int[] {-1, -1}, src.getShape());
      assertEquals(32, src.getAxes().get(0).getMaxSize());
      assertEquals(src.getAxes().get(1).getName(), specs.get(1).getAxes().get(0).getName());
      assertTrue(src.hasShape());
      assertFalse(src.isOptional() || src.isFixed());
      assertEquals("context.scale = 1.5", specs.get(3).toString());
      assertEquals("cpu", specs.get(4).getFixedValue());
      assertTrue(specs.get(4).isOptional() && specs.get(4).isFixed());
      assertNull(specs.get(4).getDataType());
      assertEquals(8, model.getOutputs().get(0).getAxes().get(2).getSize());
    }
  }

  @Test
  void listsAreNumberedAndArraysAreTensors() {
    Tensor one = Tensor.scalar(1f);
    Inputs inputs =
        new Inputs()
            .put("extra", Arrays.asList(one, Collections.singletonMap(7, new Tensor[] {one})))
            .put("grid", new int[][] {{1, 2, 3}, {4, 5, 6}})
            .put("none", new boolean[0][]);
    assertEquals(
        "{extra.0 float32 []; extra.1.7.0 float32 []; grid int32 [2, 3]; none bool [0, 0]}",
        inputs.toString());
    assertArrayEquals(new int[] {1, 2, 3, 4, 5, 6}, ((Tensor) inputs.values.get(2)).toIntArray());
  }

  @Test
  void whatIsNoInputIsRefusedAndChangesNothing() {
    Inputs inputs = new Inputs();
    List<Object> cycle = new ArrayList<>();
    cycle.add(cycle);
    Map<String, Object> twice = new HashMap<>();
    twice.put("a.b", 1);
    twice.put("a", Collections.singletonMap("b", 2));
    assertFails(LIMIT_EXCEEDED, () -> inputs.put("x", cycle), "hold itself");
    assertFails(INVALID_INPUT, () -> inputs.put("x", twice), "\"x.a.b\"", "twice");
    assertFails(INVALID_INPUT, () -> inputs.put("x", new float[][] {{1}, {2, 3}}), "differ");
    assertFails(INVALID_INPUT, () -> inputs.put("x", new byte[1]), "ofUint8");
    Object stranger = Arrays.asList(1, new StringBuilder());
    assertFails(INVALID_INPUT, () -> inputs.put("x", stranger), "\"x.1\"", "StringBuilder");
    assertEquals(Collections.emptyList(), inputs.getNames());
  }

  @Test
  void aPutReplacesAllThatItsNameHeld() {
    Inputs inputs = Inputs.of(Collections.singletonMap("extra", Arrays.asList(1, 2, 3)));
    inputs.put("extra.more", 9).put("extra.1", 8).put("extra", Arrays.asList(4));
    assertEquals("{extra.0 4; extra.more 9}", inputs.toString());
    assertEquals(
        "{extra.more 9; extra int32 []}", inputs.put("extra", Tensor.scalar(1)).toString());
    assertEquals("{extra.more 9}", inputs.put("extra", new Inputs()).toString());
  }

  @Test
  void boxedNumbersForATensorAreExplained() {
    try (Model model = TestModels.dense(2, 1).load()) {
      for (Object boxed : Arrays.asList(Arrays.asList(1f, 2f), new Float[][] {{1f, 2f}})) {
        Inputs inputs = new Inputs().put("x", boxed);
        assertFails(INVALID_INPUT, () -> model.run(inputs), "x float32 [batch, 2]", "float[][]");
      }
    }
    List<Float> image = Collections.nCopies(3 * 224 * 224, 0f);
    assertFails(LIMIT_EXCEEDED, () -> new Inputs().put("x", image), "\"x\"", "float[][]");
  }
}
