package dev.twite;

import static dev.twite.Failures.assertFails;
import static dev.twite.TwiteException.Code.INVALID_ARGUMENT;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.io.IOException;
import java.util.Arrays;
import java.util.EnumMap;
import java.util.Map;
import java.util.StringJoiner;
import org.junit.jupiter.api.Test;

class NetworkBuilderTest {
  private static final Tensor IMAGE = Tensor.of(new float[] {1, 2, 3, 4, 5, 6, 7, 8}, 1, 1, 2, 4);

  private static Tensor outputOf(NetworkBuilder network, Tensor input) {
    try (Model model = network.build()) {
      return model.run(input).get("output");
    }
  }

  private static void assertOnImage(NetworkBuilder network, float... expected) {
    assertArrayEquals(expected, outputOf(network, IMAGE).toFloatArray());
  }

  private static String weightsOf(Model model) {
    StringJoiner text = new StringJoiner(" ");
    try (Trainer trainer = Trainer.builder(model).loss(Loss.OUTPUT).build()) {
      trainer
          .getTrainable()
          .forEach(spec -> text.add(spec.getName() + Arrays.toString(spec.getShape())));
    }
    return text.toString();
  }

  private static NetworkBuilder image() {
    return new NetworkBuilder(1, 2, 4);
  }

  @Test
  void poolings() {
    assertOnImage(image().maxPool(2), 6, 8);
    assertOnImage(image().maxPool(1, 2), 2, 4, 6, 8);
    assertOnImage(image().maxPool(2).stride(1), 6, 7, 8);
    assertOnImage(image().meanPool(2), 3.5f, 5.5f);
    assertOnImage(image().meanPool(2).padding(0, 1), 1.5f, 4.5f, 3);
    assertOnImage(image().globalMaxPool(), 8);
    assertOnImage(image().globalMeanPool(), 4.5f);
    assertOnImage(image().beginResidual().dropout(0.5).endResidual().globalMaxPool(), 16);
  }

  @Test
  void eachActivationIsItsFormula() {
    double sigmoid = 1 / (1 + Math.E);
    double logSum = Math.log(Math.exp(-1) + Math.exp(7));
    Map<Activation, double[]> expected = new EnumMap<>(Activation.class); // At -1 and 7.
    expected.put(Activation.RELU, new double[] {0, 7});
    expected.put(Activation.RELU6, new double[] {0, 6});
    expected.put(Activation.LEAKY_RELU, new double[] {-0.01, 7});
    expected.put(Activation.ELU, new double[] {Math.expm1(-1), 7});
    expected.put(Activation.GELU, new double[] {-0.15865525, 7});
    expected.put(Activation.SILU, new double[] {-sigmoid, 7 / (1 + Math.exp(-7))});
    expected.put(Activation.HARD_SWISH, new double[] {-1 / 3.0, 7});
    expected.put(Activation.SIGMOID, new double[] {sigmoid, 1 / (1 + Math.exp(-7))});
    expected.put(Activation.TANH, new double[] {Math.tanh(-1), Math.tanh(7)});
    expected.put(
        Activation.SOFTPLUS, new double[] {Math.log1p(1 / Math.E), Math.log1p(Math.exp(7))});
    expected.put(Activation.SOFTMAX, new double[] {Math.exp(-1 - logSum), Math.exp(7 - logSum)});
    expected.put(Activation.LOG_SOFTMAX, new double[] {-1 - logSum, 7 - logSum});
    Tensor input = Tensor.of(new float[] {-1, 7}, 1, 2);
    for (Activation function : Activation.values()) {
      Tensor output = outputOf(new NetworkBuilder(2).activation(function), input);
      assertArrayEquals(expected.get(function), output.toDoubleArray(), 1e-5, function.name());
    }
  }

  @Test
  void weightsHavePyTorchsLayouts() {
    NetworkBuilder network = new NetworkBuilder(4, 8, 6);
    network.convolution(6, 3, 1).groups(2).samePadding().stride(2).bias(false).batchNorm();
    try (Model model = network.flatten().dense(5).name("tête").build()) {
      assertEquals(
          "conv1.weight[6, 2, 3, 1] norm1.weight[6] norm1.bias[6] tête.weight[5, 72] tête.bias[5]",
          weightsOf(model));
    }
    try (Model model = new NetworkBuilder(-1).embedding(10, 3).layerNorm().build()) {
      assertEquals("embedding1.weight[10, 3] norm1.weight[3] norm1.bias[3]", weightsOf(model));
      Tensor output = model.run(Tensor.of(new int[] {9, 0}, 1, 2)).get(0);
      assertArrayEquals(new int[] {1, 2, 3}, output.getShape());
      assertEquals(0, output.getFloat(0) + output.getFloat(1) + output.getFloat(2), 1e-5);
    }
  }

  @Test
  void theSeedDecidesTheWeights() {
    NetworkBuilder network = image().flatten().dense(3).seed(-1);
    float[] first = outputOf(network, IMAGE).toFloatArray();
    assertOnImage(network, first);
    assertFalse(Arrays.equals(first, outputOf(network.seed(2), IMAGE).toFloatArray()));
  }

  @Test
  void whatDoesNotFitIsRefused() {
    assertFails(INVALID_ARGUMENT, image().dense(2)::build, "dense");
    assertFails(INVALID_ARGUMENT, image().flatten().stride(2)::build, "stride");
    assertFails(INVALID_ARGUMENT, image().maxPool()::build, "kernel");
    assertFails(INVALID_ARGUMENT, image().endResidual()::build, "residual");
    assertFails(INVALID_ARGUMENT, new NetworkBuilder(1, 2, 3, 4, 5).flatten()::build, "shape");
    assertThrows(NullPointerException.class, () -> image().convolution(1, (int[]) null));
  }

  @Test
  void aNewHeadReplacesTheLastLayerOrGoesOnTop() throws IOException {
    Model base = Model.load(TestModels.inRoot("examples/digits/digits.onnx"));
    HeadOptions onTop = new HeadOptions().onTop(true).output("probabilities");
    try (Model replaced = base.withHead(3);
        Model reseeded = base.withHead(3, new HeadOptions().seed(1));
        Model stacked = base.withHead(2, onTop)) {
      assertFails(INVALID_ARGUMENT, () -> base.withHead(0), "class");
      assertFails(INVALID_ARGUMENT, () -> base.withHead(2, onTop.output("nothing")), "nothing");
      base.close();
      String body =
          "conv1.weight[12, 1, 4, 4] conv1.bias[12] conv2.weight[24, 12, 5, 5] conv2.bias[24] ";
      assertEquals(body + "head.weight[3, 600] head.bias[3]", weightsOf(replaced));
      assertEquals(
          body + "head.weight[10, 600] head.bias[10] head2.weight[2, 10] head2.bias[2]",
          weightsOf(stacked));
      Tensor black = Tensor.zeros(DataType.FLOAT32, 1, 1, 28, 28);
      float[] logits = replaced.run(black).get(0).toFloatArray();
      assertFalse(Arrays.equals(logits, reseeded.run(black).get(0).toFloatArray()));
      assertThrows(IllegalStateException.class, () -> base.withHead(3));
    }
  }
}
