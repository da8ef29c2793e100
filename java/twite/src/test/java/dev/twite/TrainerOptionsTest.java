package dev.twite;

import static dev.twite.Failures.assertFails;
import static dev.twite.Lessons.POINTS;
import static dev.twite.Lessons.SIDES;
import static dev.twite.TwiteException.Code.INVALID_ARGUMENT;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.util.Arrays;
import java.util.List;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;

/** Each option does what PyTorch's documentation says, on models that can be worked out by hand. */
class TrainerOptionsTest {
  private static final double CLOSE = 1e-6;
  private static final Tensor THREE = Tensor.of(new float[] {3}, 1, 1);

  /** Its loss is w x, with w at 2. So with x = 3, the gradient is always 3. */
  private static Trainer line(UnaryOperator<TrainerBuilder> options) {
    try (Model model = new NetworkBuilder(1).dense(1).bias(false).name("w").build()) {
      TrainerBuilder plain = Trainer.builder(model).loss(Loss.OUTPUT).optimizer(Optimizer.sgd(0.1));
      Trainer trainer = options.apply(plain).build();
      Lessons.setWeight(trainer, "w.weight", Tensor.of(new float[] {2}, 1, 1));
      return trainer;
    }
  }

  private static double weightAfter(UnaryOperator<TrainerBuilder> options, float... inputs) {
    try (Trainer trainer = line(options)) {
      for (float input : inputs) {
        trainer.step(Tensor.of(new float[] {input}, 1, 1), null);
      }
      return trainer.getWeights().get("w.weight").getFloat(0);
    }
  }

  private static double weightAfter(Optimizer optimizer, float... inputs) {
    return weightAfter(options -> options.optimizer(optimizer), inputs);
  }

  /** The loss of a model whose logits are its input. */
  private static double lossOf(UnaryOperator<TrainerBuilder> options, Tensor targets) {
    try (Model model = new NetworkBuilder(2).dense(2).bias(false).build();
        Trainer trainer = options.apply(Trainer.builder(model)).build()) {
      Lessons.setWeight(trainer, "dense1.weight", Tensor.of(new float[] {1, 0, 0, 1}, 2, 2));
      return trainer.step(Tensor.of(new float[] {1, 3, 0, 0}, 2, 2), targets);
    }
  }

  private static double[] rates(UnaryOperator<TrainerBuilder> options) {
    try (Trainer trainer = line(options)) {
      double[] rates = new double[5];
      for (int i = 0; i < rates.length; i++) {
        rates[i] = trainer.getLearningRate();
        trainer.step(THREE, null);
      }
      return rates;
    }
  }

  @Test
  void sgd() {
    Optimizer.Sgd sgd = Optimizer.sgd(0.1);
    assertEquals(2 - 0.3 - 0.57, weightAfter(sgd.withMomentum(0.9), 3, 3), CLOSE);
    assertEquals(2 - 0.57, weightAfter(sgd.withMomentum(0.9).withNesterov(true), 3), CLOSE);
    assertEquals(2 - 0.1 * (3 + 0.25 * 2), weightAfter(sgd.withWeightDecay(0.25), 3), CLOSE);
    assertEquals(2 - 0.3, weightAfter(sgd, 3), CLOSE);
  }

  @Test
  void adam() {
    Optimizer.Adam adam = Optimizer.adam(0.1).withEpsilon(1);
    assertEquals(2 - 0.1 * 3 / 4, weightAfter(adam, 3), CLOSE);
    assertEquals(2 - 0.1 * 4 / 5, weightAfter(adam.withWeightDecay(0.5), 3), CLOSE);
    double mean = (0.5 * 0.5 * 3 + 0.5 * 1) / (1 - 0.25);
    double square = (0.8 * 0.2 * 9 + 0.2 * 1) / (1 - 0.64);
    double second = 0.1 * mean / (Math.sqrt(square) + 1);
    assertEquals(2 - 0.075 - second, weightAfter(adam.withBetas(0.5, 0.8), 3, 1), CLOSE);
    assertEquals(2 * (1 - 0.1 * 0.01) - 0.1, weightAfter(Optimizer.adamW(0.1), 3), CLOSE);
  }

  @Test
  void clippingAndAccumulation() {
    assertEquals(2 - 0.05, weightAfter(options -> options.clipNorm(0.5), 3), CLOSE);
    assertEquals(2 - 0.02, weightAfter(options -> options.clipValue(0.2), 3), CLOSE);
    assertEquals(2, weightAfter(options -> options.accumulation(2), 3));
    assertEquals(2 - 0.2, weightAfter(options -> options.accumulation(2), 3, 1), CLOSE);
  }

  @Test
  void schedules() {
    double[] cosine = {0.1, 0.0875, 0.0625, 0.05, 0.05};
    assertArrayEquals(cosine, rates(options -> options.schedule(Schedule.cosine(3, 0.5))), CLOSE);
    double[] linear = {0.1, 0.08, 0.06, 0.04, 0.04};
    assertArrayEquals(linear, rates(options -> options.schedule(Schedule.linear(3, 0.4))), CLOSE);
    double[] stepped = {0.1, 0.1, 0.05, 0.05, 0.025};
    assertArrayEquals(stepped, rates(options -> options.schedule(Schedule.step(2, 0.5))), CLOSE);
    double[] rising = {0.025, 0.05, 0.075, 0.1, 0.1};
    assertArrayEquals(rising, rates(options -> options.warmup(4)), CLOSE);
  }

  @Test
  void theRateCanBeSet() {
    try (Trainer trainer = line(options -> options)) {
      trainer.setLearningRate(0.5);
      trainer.step(THREE, null);
      assertEquals(0.5, trainer.getWeights().get("w.weight").getFloat(0));
      assertFails(INVALID_ARGUMENT, () -> trainer.setLearningRate(Double.NaN), "rate");
    }
  }

  @Test
  void losses() {
    Tensor labels = Tensor.of(new int[] {0, 1});
    double wrong = Math.log(1 + Math.exp(2));
    double even = Math.log(2);
    assertEquals((wrong + even) / 2, lossOf(options -> options.classAxis(-1), labels), CLOSE);
    assertEquals(wrong, lossOf(options -> options.ignoredLabel(1), labels), CLOSE);
    double smoothed = 0.9 * wrong + 0.1 * (wrong - 2);
    assertEquals(
        (smoothed + even) / 2, lossOf(options -> options.labelSmoothing(0.2), labels), CLOSE);

    Tensor zeros = Tensor.zeros(DataType.FLOAT32, 2, 2);
    assertEquals(10 / 4.0, lossOf(options -> options.loss(Loss.MSE), zeros), CLOSE);
    assertEquals(4.5 / 4, lossOf(options -> options.loss(Loss.HUBER).huberDelta(2), zeros), CLOSE);
    double binary = (Math.log(1 + Math.E) + Math.log(1 + Math.exp(3)) + 2 * even) / 4;
    assertEquals(binary, lossOf(options -> options.loss(Loss.BINARY_CROSS_ENTROPY), zeros), CLOSE);
  }

  @Test
  void modesAndSeeds() {
    UnaryOperator<TrainerBuilder> still = options -> options.dropout(LayerMode.FROZEN);
    double frozen = firstLoss(options -> still.apply(options).batchNorm(LayerMode.FROZEN));
    try (Trainer trainer = Lessons.noisyTrainer()) {
      assertEquals(trainer.evaluate(POINTS, SIDES).getLoss(), frozen, CLOSE);
    }
    assertNotEquals(frozen, firstLoss(still), 1e-3);
    assertEquals(firstLoss(still), firstLoss(options -> still.apply(options).seed(5)));
    double drawn = firstLoss(options -> options.dropout(LayerMode.TRAIN).seed(5));
    assertEquals(drawn, firstLoss(options -> options.dropout(LayerMode.AUTO).seed(5)));
    assertNotEquals(drawn, firstLoss(options -> options.seed(-5)));
  }

  private static double firstLoss(UnaryOperator<TrainerBuilder> options) {
    try (Model model = Lessons.noisyNetwork();
        Trainer trainer = options.apply(Trainer.builder(model)).build()) {
      return trainer.step(POINTS, SIDES);
    }
  }

  @Test
  void patternsChooseTheWeights() {
    try (Model model = Lessons.noisyNetwork();
        Trainer trainer =
            Trainer.builder(model).trainable("x").trainable("*.weight", "!norm*").build()) {
      List<String> names =
          trainer.getTrainable().stream().map(TensorSpec::getName).collect(Collectors.toList());
      assertEquals(Arrays.asList("dense1.weight", "head.weight"), names);
    }
  }

  @Test
  void wrongOptionsAreNamedAndCanBeCorrected() {
    try (Model model = Lessons.noisyNetwork()) {
      TrainerBuilder builder = Trainer.builder(model);
      assertFails(INVALID_ARGUMENT, builder::trainable, "no pattern");
      assertFails(INVALID_ARGUMENT, builder.trainable("tête")::build, "head.bias");
      assertFails(INVALID_ARGUMENT, builder.trainable("a\0")::build, "NUL");
      assertFails(INVALID_ARGUMENT, builder.trainable("*").output("nothing")::build, "nothing");
      assertFails(INVALID_ARGUMENT, builder.output("output").threads(-1)::build, "threads");
      assertFails(INVALID_ARGUMENT, builder.threads(1).batchAxis(7)::build, "axis");
      builder.batchAxis(0).optimizer(Optimizer.sgd(-1));
      assertFails(INVALID_ARGUMENT, builder::build, "rate");
      builder.optimizer(Optimizer.adam(0.1)).build().close();
      assertThrows(NullPointerException.class, () -> builder.trainable("a", null));
    }
  }
}
