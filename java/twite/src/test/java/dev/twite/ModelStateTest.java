package dev.twite;

import static dev.twite.Failures.assertFails;
import static dev.twite.TwiteException.Code.INVALID_ARGUMENT;
import static dev.twite.TwiteException.Code.INVALID_INPUT;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.util.Collections;
import java.util.Map;
import org.junit.jupiter.api.Test;

class ModelStateTest {
  private static final Map<String, String> PAIR = Collections.singletonMap("sum", "next");
  private static final Inputs STEP = new Inputs().put("x", new float[] {1, 2});

  @Test
  void aPairIsCarriedFromCallToCall() {
    try (Model model = TestModels.accumulator().load();
        ModelState state = model.newState(PAIR)) {
      RunOptions options = new RunOptions().state(state);
      assertEquals("[sum float32 [2]]", state.getSpecs().toString());
      model.run(STEP, options);
      Inputs wrong = new Inputs().put("x", new float[3]);
      assertFails(INVALID_INPUT, () -> model.run(wrong, options), "\"x\"");
      Outputs outputs = model.run(STEP, options);
      assertEquals(Collections.singletonList("y"), outputs.getNames());
      assertArrayEquals(new float[] {-2, -4}, outputs.get(0).toFloatArray());
      assertArrayEquals(new float[] {2, 4}, state.get("sum").toFloatArray());

      assertFails(INVALID_INPUT, () -> model.run(STEP), "missing input \"sum\"");
      Inputs whole = new Inputs().put("x", new float[2]).put("sum", new float[2]);
      assertEquals(2, model.run(whole, outputs).size());

      state.set("sum", Tensor.of(new float[] {10, 20}));
      assertFails(INVALID_INPUT, () -> state.set("sum", Tensor.of(new float[3])), "sum");
      assertArrayEquals(new float[] {-11, -22}, model.run(STEP, options).get(0).toFloatArray());
      state.reset();
      assertArrayEquals(new float[] {0, 0}, state.get("sum").toFloatArray());
    }
  }

  @Test
  void aDecodersCacheIsFoundByNameAndGrows() {
    OnnxWriter file =
        new OnnxWriter()
            .input("token", OnnxWriter.FLOAT, 1, "new")
            .input("past_0", OnnxWriter.FLOAT, 1, "past")
            .node("Concat", "past_0,token", "present_0", OnnxWriter.attribute("axis", 1))
            .node("Neg", "present_0", "y")
            .output("y", OnnxWriter.FLOAT, 1, "all")
            .output("present_0", OnnxWriter.FLOAT, 1, "all");
    try (Model model = file.load();
        ModelState state = model.newState()) {
      RunOptions options = new RunOptions().state(state);
      Outputs outputs = new Outputs();
      model.run(Inputs.of(TestModels.row(1, 2)), outputs, options);
      model.run(Inputs.of(TestModels.row(3)), outputs, options);
      assertArrayEquals(new float[] {-1, -2, -3}, outputs.get("y").toFloatArray());
    }
  }

  @Test
  void itOutlivesItsModelAndServesNoOther() {
    Model model = TestModels.accumulator().load();
    ModelState state = model.newState(PAIR);
    RunOptions options = new RunOptions().state(state);
    model.run(STEP, options);
    assertFails(
        INVALID_ARGUMENT, () -> model.newState(Collections.singletonMap("a", "y")), "\"a\"");
    model.close();
    assertArrayEquals(new float[] {1, 2}, state.get("sum").toFloatArray());
    try (Model other = TestModels.accumulator().load()) {
      assertFails(INVALID_ARGUMENT, () -> other.run(STEP, options), "model");
      state.close();
      Exception closed = assertThrows(IllegalStateException.class, () -> other.run(STEP, options));
      assertEquals("the state is closed", closed.getMessage());
    }
  }
}
