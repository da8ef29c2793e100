package examples;

import dev.twite.ImageConverter;
import dev.twite.Model;
import dev.twite.TwiteException;
import java.awt.image.BufferedImage;
import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.stream.IntStream;
import javax.imageio.ImageIO;

/** Names what a picture shows: by default a handwritten digit, or with any classifier of yours. */
public final class ClassifyPhoto {
  private static final String USAGE =
      "usage: ClassifyPhoto [MODEL PHOTO [LABELS [plain|imagenet|caffe]]]";

  private ClassifyPhoto() {}

  public static void main(String[] arguments) {
    String scaling = arguments.length == 4 ? arguments[3] : "plain";
    if (arguments.length == 1 || arguments.length > 4 || !scaling.matches("plain|imagenet|caffe")) {
      System.err.println(USAGE);
      System.exit(2);
    }
    boolean own = arguments.length > 0;
    try (Model model = own ? Model.load(new File(arguments[0])) : digitReader();
        InputStream photo = own ? new FileInputStream(arguments[1]) : resource("digit.png")) {
      List<String> labels =
          arguments.length > 2
              ? Files.readAllLines(new File(arguments[2]).toPath())
              : Collections.emptyList();
      // ImageIO does not turn a photo by its EXIF tag; Pixels.setRotation can.
      BufferedImage picture = ImageIO.read(photo);
      if (picture == null) {
        throw new IOException("the photo is not a JPEG, PNG, BMP or GIF file");
      }
      showBest(classify(model, picture, scaling), labels);
    } catch (IOException | TwiteException e) {
      System.err.println(e);
      System.exit(1);
    }
  }

  private static float[] classify(Model model, BufferedImage picture, String scaling) {
    // The input gives the size, the layout and the type. Only TFLite metadata has the scaling.
    ImageConverter.Builder builder = ImageConverter.builder(model.getInputs().get(0));
    if (scaling.equals("imagenet")) {
      builder.normalizeAsImageNet();
    } else if (scaling.equals("caffe")) {
      builder.channels(ImageConverter.Channels.BGR).range(0, 255);
      builder.normalize(new double[] {103.939, 116.779, 123.68}, new double[] {1, 1, 1});
    }
    try (ImageConverter converter = builder.build()) {
      return model.run(converter.convert(Pictures.pixelsOf(picture))).get(0).toFloatArray();
    }
  }

  private static void showBest(float[] scores, List<String> labels) throws IOException {
    int skipped = labels.size() - scores.length; // Some lists begin with "background".
    if (!labels.isEmpty() && skipped != 0 && skipped != 1) {
      throw new IOException(labels.size() + " labels do not fit " + scores.length + " classes");
    }
    IntStream.range(0, scores.length)
        .boxed()
        .sorted(Comparator.comparingDouble(index -> -scores[index]))
        .limit(3)
        .forEach(
            index -> {
              String name = labels.isEmpty() ? "class " + index : labels.get(index + skipped);
              System.out.printf(Locale.ROOT, "%8.4f  %s%n", scores[index], name);
            });
  }

  static Model digitReader() throws IOException {
    try (InputStream file = resource("digits.onnx")) {
      return Model.load(file);
    }
  }

  private static InputStream resource(String name) {
    return ClassifyPhoto.class.getResourceAsStream("/" + name);
  }
}
