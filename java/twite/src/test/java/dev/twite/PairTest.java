package dev.twite;

import static dev.twite.Failures.assertFails;
import static dev.twite.Failures.assertSays;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.twite.OnnxWriter.Proto;
import java.io.ByteArrayInputStream;
import java.io.File;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.nio.file.Files;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Caffe2's pairs of nets. These two give x + (1, 2). */
class PairTest {
  private static final Proto FILL =
      new Proto()
          .put(2, "w")
          .put(4, "GivenTensorFill")
          .put(5, new Proto().put(1, "shape").put(6, 2))
          .put(5, new Proto().put(1, "values").put(6, 1).put(6, 2));
  private static final byte[] INIT = new Proto().put(2, FILL).toBytes();
  private static final byte[] PREDICT =
      new Proto().put(2, new Proto().put(1, "x").put(1, "w").put(2, "y").put(4, "Add")).toBytes();

  @TempDir File folder;

  private File write(String name, byte[] bytes) throws IOException {
    return Files.write(new File(folder, name).toPath(), bytes).toFile();
  }

  private static void assertAdds(Model loaded) {
    try (Model model = loaded) {
      float[] y = model.run(Tensor.of(new float[] {10, 20})).get("y").toFloatArray();
      assertArrayEquals(new float[] {11, 22}, y);
    }
  }

  @Test
  void loadsInEitherOrderOrAsAFolder() throws IOException {
    File init = write("init_net.pb", INIT);
    File predict = write("predict_net.pb", PREDICT);
    assertAdds(Model.loadPair(init, predict));
    assertAdds(Model.loadPair(predict, init));
    assertAdds(Model.load(folder));
    assertAdds(Model.loadPair(PREDICT, INIT));
    assertAdds(Model.loadPair(new ByteArrayInputStream(INIT), new ByteArrayInputStream(PREDICT)));
  }

  @Test
  void saysWhichNetIsMissing() throws IOException {
    assertFails(
        TwiteException.Code.INVALID_MODEL, () -> Model.load(PREDICT), "init net is missing");
    assertFails(
        TwiteException.Code.INVALID_MODEL, () -> Model.loadPair(INIT, new byte[0]), "is empty");
    File init = write("init_net.pb", INIT);
    File absent = new File(folder, "absent.pb");
    assertSays(
        assertThrows(FileNotFoundException.class, () -> Model.loadPair(init, absent)).getMessage(),
        "absent.pb");
  }
}
