package dev.twite;

import static org.junit.jupiter.api.Assertions.assertTrue;

import com.sun.management.ThreadMXBean;
import java.io.File;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.util.Arrays;
import java.util.Collections;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** What the tests of trainers, networks and agents share. */
final class Lessons {
  static final int EXAMPLES = 24;
  static final Tensor POINTS = Tensor.of(noise(2 * EXAMPLES), EXAMPLES, 2);

  /** Whether each point's first coordinate is the larger. */
  static final Tensor SIDES = sides();

  private Lessons() {}

  static float[] noise(int count) {
    Random random = new Random(1);
    float[] values = new float[count];
    for (int i = 0; i < count; i++) {
      values[i] = (float) random.nextGaussian();
    }
    return values;
  }

  private static Tensor sides() {
    int[] labels = new int[EXAMPLES];
    Arrays.setAll(labels, i -> POINTS.getFloat(2 * i) > POINTS.getFloat(2 * i + 1) ? 1 : 0);
    return Tensor.of(labels);
  }

  /** It has all the state that a trainer can have: running statistics, and a random stream. */
  static Model noisyNetwork() {
    return new NetworkBuilder(2)
        .dense(8)
        .batchNorm()
        .activation(Activation.RELU)
        .dropout(0.2)
        .dense(2)
        .name("head")
        .build(new ModelOptions().threads(1));
  }

  /** Of the noisy network, which is closed first. */
  static Trainer noisyTrainer() {
    try (Model model = noisyNetwork()) {
      return Trainer.builder(model).optimizer(Optimizer.adam(0.05)).build();
    }
  }

  static void setWeight(Trainer trainer, String name, Tensor value) {
    trainer.setWeights(Collections.singletonMap(name, value));
  }

  /** Two are equal if the weights have the same bits. */
  static Map<String, String> bits(Trainer trainer) {
    Map<String, String> texts = new TreeMap<>();
    trainer
        .getWeights()
        .forEach((name, value) -> texts.put(name, Arrays.toString(value.toFloatArray())));
    return texts;
  }

  /** Throws even a checked exception, as Kotlin may. */
  @SuppressWarnings("unchecked")
  static <R, T extends Throwable> R raise(Throwable thrown) throws T {
    throw (T) thrown;
  }

  /** Any object takes 16 bytes or more, so this lets no garbage in each round through. */
  static void assertNoGarbage(Runnable round) {
    int rounds = 2000;
    ThreadMXBean threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
    @SuppressWarnings("deprecation") // Java 8 has no other way.
    long thread = Thread.currentThread().getId();
    round.run();
    long before = threads.getThreadAllocatedBytes(thread);
    for (int i = 0; i < rounds; i++) {
      round.run();
    }
    long bytes = threads.getThreadAllocatedBytes(thread) - before;
    assertTrue(before > 0 && bytes < rounds, bytes + " bytes in " + rounds + " rounds");
  }

  /** A safetensors file as Twite writes them, read here without it. */
  static final class Saved {
    private final ByteBuffer bytes;
    private final String header;

    Saved(File file) throws IOException {
      bytes = ByteBuffer.wrap(Files.readAllBytes(file.toPath())).order(ByteOrder.LITTLE_ENDIAN);
      header = new String(bytes.array(), 8, bytes.getInt(0), StandardCharsets.UTF_8);
    }

    String metadata(String key) {
      return find(key, "\"([^\"]*)\"").group(1);
    }

    float[] tensor(String name) {
      Matcher place = find(name, "\\{[^}]*\"data_offsets\":\\[(\\d+),(\\d+)]");
      int start = Integer.parseInt(place.group(1));
      float[] values = new float[(Integer.parseInt(place.group(2)) - start) / 4];
      for (int i = 0; i < values.length; i++) {
        values[i] = bytes.getFloat(8 + bytes.getInt(0) + start + 4 * i);
      }
      return values;
    }

    private Matcher find(String key, String value) {
      Matcher matcher = Pattern.compile(Pattern.quote('"' + key + "\":") + value).matcher(header);
      assertTrue(matcher.find(), key + " is not in " + header);
      return matcher;
    }
  }
}
