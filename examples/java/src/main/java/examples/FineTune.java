package examples;

import dev.twite.FitOptions;
import dev.twite.ImageConverter;
import dev.twite.Model;
import dev.twite.Optimizer;
import dev.twite.Tensor;
import dev.twite.Trainer;
import java.awt.BasicStroke;
import java.awt.Color;
import java.awt.Graphics2D;
import java.awt.geom.Path2D;
import java.awt.image.BufferedImage;
import java.io.File;
import java.io.IOException;
import java.util.Random;

/** A model that reads digits gets a new head, and learns from a few drawings to tell shapes. */
public final class FineTune {
  private static final String[] SHAPES = {"triangle", "square", "star"};
  private static final int CANVAS = 112;

  private FineTune() {}

  public static void main(String[] arguments) throws IOException {
    File file = new File(arguments.length > 0 ? arguments[0] : "shapes.onnx");
    Random random = new Random(1);
    try (Model digits = ClassifyPhoto.digitReader();
        ImageConverter converter = ImageConverter.builder(digits.getInputs().get(0)).build();
        Model model = digits.withHead(SHAPES.length);
        Trainer trainer =
            Trainer.builder(model).trainable("head.*").optimizer(Optimizer.adam(0.002)).build()) {
      Drawings lessons = new Drawings(150, converter, random);
      Drawings test = new Drawings(150, converter, random);
      System.out.println("Before: " + trainer.evaluate(test.pictures, test.labels));

      FitOptions options = new FitOptions().epochs(5).batchSize(10);
      options.validation(test.pictures, test.labels);
      options.onProgress(
          now -> {
            if (now.isEndOfEpoch()) {
              System.out.println(now);
            }
          });
      trainer.fit(lessons.pictures, lessons.labels, options);
      System.out.println("After: " + trainer.evaluate(test.pictures, test.labels));
      trainer.export(file);

      // That is an ordinary ONNX file, for Twite or any other runtime.
      try (Model tuned = Model.load(file)) {
        for (int shape = 0; shape < SHAPES.length; shape++) {
          Tensor picture = converter.convert(Pictures.pixelsOf(draw(shape, random)));
          String answer = SHAPES[tuned.run(picture).get(0).argMax()];
          System.out.println(file + " calls a new " + SHAPES[shape] + " a " + answer);
        }
      }
    }
  }

  /** Examples, as one tensor of pictures and one of labels. */
  private static final class Drawings {
    final Tensor pictures;
    final Tensor labels;

    Drawings(int count, ImageConverter converter, Random random) {
      pictures = converter.newBatch(count);
      int[] shapes = new int[count];
      for (int i = 0; i < count; i++) {
        shapes[i] = i % SHAPES.length;
        converter.convert(Pictures.pixelsOf(draw(shapes[i], random)), pictures, i);
      }
      labels = Tensor.of(shapes);
    }
  }

  /** A shaky outline, dark on white like the digits. In an app, the user would draw it. */
  private static BufferedImage draw(int shape, Random random) {
    int corners = 3 + shape;
    int stride = corners == 5 ? 2 : 1; // A star joins every second corner.
    double tilt = (corners == 4 ? Math.PI / 4 : 0) + 0.15 * random.nextGaussian();
    double radius = CANVAS * (0.3 + 0.12 * random.nextDouble());
    Path2D outline = new Path2D.Double();
    for (int i = 0; i < corners; i++) {
      double angle = tilt + 2 * Math.PI * i * stride / corners;
      double x = CANVAS / 2.0 + radius * Math.sin(angle) + 3 * random.nextGaussian();
      double y = CANVAS / 2.0 - radius * Math.cos(angle) + 3 * random.nextGaussian();
      if (i == 0) {
        outline.moveTo(x, y);
      } else {
        outline.lineTo(x, y);
      }
    }
    outline.closePath();

    BufferedImage picture = new BufferedImage(CANVAS, CANVAS, BufferedImage.TYPE_INT_ARGB);
    Graphics2D pen = picture.createGraphics();
    pen.setColor(Color.BLACK);
    pen.setStroke(new BasicStroke(5 + 4 * random.nextFloat()));
    pen.draw(outline);
    pen.dispose();
    return picture;
  }
}
