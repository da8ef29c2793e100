package dev.twite;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;
import static org.junit.Assume.assumeTrue;

import android.content.Context;
import android.content.ContextWrapper;
import android.content.res.AssetFileDescriptor;
import android.os.ParcelFileDescriptor;
import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.InputStream;
import java.lang.management.ManagementFactory;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.util.Arrays;
import java.util.UUID;
import org.junit.After;
import org.junit.Test;
import org.junit.function.ThrowingRunnable;
import org.junit.runner.RunWith;
import org.robolectric.RobolectricTestRunner;
import org.robolectric.RuntimeEnvironment;

@RunWith(RobolectricTestRunner.class)
public class AssetsTest {
  private static final int COUNT = 5000; // Too many weights to be read along with the graph.

  private final Context context = RuntimeEnvironment.getApplication();

  // An asset manager may outlast a test, and never forgets an APK.
  private final String folder = "modèles " + UUID.randomUUID() + "/";
  private final String net = folder + "net.onnx";

  /** A protobuf field: a number, a text, or a message of other fields. */
  private static byte[] field(int number, Object... parts) throws IOException {
    ByteArrayOutputStream body = new ByteArrayOutputStream();
    boolean plain = parts[0] instanceof Integer;
    for (int i = 0; !plain && i < parts.length; i++) {
      body.write(
          parts[i] instanceof String ? ((String) parts[i]).getBytes(UTF_8) : (byte[]) parts[i]);
    }
    ByteArrayOutputStream out = new ByteArrayOutputStream();
    out.write(number << 3 | (plain ? 0 : 2));
    int value = plain ? (Integer) parts[0] : body.size();
    for (; value >= 128; value >>= 7) {
      out.write(value | 128);
    }
    out.write(value);
    body.writeTo(out);
    return out.toByteArray();
  }

  /** 0, 1, 2 and so on, as floats. */
  private static byte[] weights() {
    ByteBuffer bytes = ByteBuffer.allocate(4 * COUNT).order(ByteOrder.LITTLE_ENDIAN);
    for (int i = 0; i < COUNT; i++) {
      bytes.putFloat(i);
    }
    return bytes.array();
  }

  /** y = x + w, where w is in the file at {@code location}, or for "" in the model itself. */
  private static byte[] model(String location) throws IOException {
    byte[] type = field(2, field(1, field(1, 1), field(2, field(1, field(1, COUNT)))));
    byte[] data =
        location.isEmpty()
            ? field(9, weights())
            : field(13, field(1, "location"), field(2, location));
    byte[] external = field(14, location.isEmpty() ? 0 : 1);
    ByteArrayOutputStream file = new ByteArrayOutputStream();
    file.write(field(1, 8));
    file.write(
        field(
            7,
            field(1, field(1, "x"), field(1, "w"), field(2, "y"), field(4, "Add")),
            field(5, field(1, COUNT), field(2, 1), field(8, "w"), data, external),
            field(11, field(1, "x"), type),
            field(12, field(1, "y"), type)));
    file.write(field(8, field(2, 17)));
    return file.toByteArray();
  }

  /** It is lazy, so that the weights are read after every descriptor of ours is closed. */
  private void assertAdds(ModelOptions options) throws IOException {
    float[] x = new float[COUNT];
    float[] expected = new float[COUNT];
    for (int i = 0; i < COUNT; i++) {
      x[i] = 0.5f;
      expected[i] = i + 0.5f;
    }
    try (Model model = Assets.load(context, net, options.lazy(true))) {
      theCacheFolderIsEmpty();
      assertArrayEquals(expected, model.run(Tensor.of(x)).get(0).toFloatArray(), 0);
    }
  }

  private static <T extends Throwable> T assertSays(
      Class<T> kind, String words, ThrowingRunnable call) {
    T thrown = assertThrows(kind, call);
    assertTrue(thrown.getMessage(), thrown.getMessage().contains(words));
    return thrown;
  }

  private static Context withCache(Context base, File cache) {
    return new ContextWrapper(base) {
      @Override
      public File getCacheDir() {
        return cache;
      }
    };
  }

  @After
  public void theCacheFolderIsEmpty() {
    assertArrayEquals(new String[0], context.getCacheDir().list());
  }

  @Test
  public void aCaffe2PairLoadsInEitherOrderOrAsItsFolder() throws IOException {
    byte[] shape = field(5, field(1, "shape"), field(6, COUNT));
    byte[] values = field(5, field(1, "values"), field(5, weights()));
    String init = folder + "init_net.pb";
    String predict = folder + "predict_net.pb";
    new Apk()
        .add(init, field(2, field(2, "w"), field(4, "GivenTensorFill"), shape, values), true)
        .add(predict, field(2, field(1, "x"), field(1, "w"), field(2, "y"), field(4, "Add")), false)
        .installIn(context);
    for (Model loaded :
        Arrays.asList(Assets.loadPair(context, predict, init), Assets.load(context, folder))) {
      try (Model model = loaded) {
        assertEquals(7.5f, model.run(Tensor.of(new float[] {0.5f})).get(0).toFloatArray()[7], 0);
      }
    }
    assertSays(TwiteException.class, "init net is missing", () -> Assets.load(context, predict));
  }

  @Test
  public void aStoredAssetLoadsInPlaceFromAnOddOffset() throws IOException {
    new Apk().add(net, model(""), false).installIn(context);
    try (AssetFileDescriptor stored = context.getAssets().openFd(net)) {
      assertEquals(1, stored.getStartOffset() % 2);
    }
    assertAdds(new ModelOptions());
    Assets.load(withCache(context, new File("/no/such/folder")), net).close();
  }

  @Test
  public void anOpenFileLoadsInPartOrWholeAndStaysTheCallers() throws IOException {
    new Apk().add(net, model(""), false).installIn(context);
    File whole = Files.write(new File(context.getFilesDir(), "net").toPath(), model("")).toFile();
    ParcelFileDescriptor opened =
        ParcelFileDescriptor.open(whole, ParcelFileDescriptor.MODE_READ_ONLY);
    for (AssetFileDescriptor file :
        Arrays.asList(
            context.getAssets().openFd(net),
            new AssetFileDescriptor(opened, 0, AssetFileDescriptor.UNKNOWN_LENGTH))) {
      Assets.load(file).close();
      try (Model model = Assets.load(file, new ModelOptions().lazy(true))) {
        file.close();
        assertEquals(
            COUNT - 1, model.run(Tensor.of(new float[COUNT])).get(0).getFloat(COUNT - 1), 0);
      }
    }
  }

  @Test
  public void aDeflatedAssetLoads() throws IOException {
    new Apk().add(net, model(""), true).installIn(context);
    assertThrows(FileNotFoundException.class, () -> context.getAssets().openFd(net));
    assertAdds(new ModelOptions());
    Context full = withCache(context, new File("/no/such/folder"));
    assertSays(IOException.class, "noCompress", () -> Assets.load(full, net));
  }

  @Test
  public void storedExternalWeightsLoad() throws IOException {
    new Apk()
        .add(net, model("w.data"), true)
        .add(folder + "w.data", weights(), false)
        .installIn(context);
    assertAdds(new ModelOptions());
  }

  @Test
  public void deflatedExternalWeightsLoadFromASubfolder() throws IOException {
    new Apk()
        .add(net, model("./größe//w.data"), false)
        .add(folder + "größe/w.data", weights(), true)
        .installIn(context);
    assertAdds(new ModelOptions());
  }

  @Test
  public void aDataFolderComesBeforeTheAssets() throws IOException {
    new Apk()
        .add(net, model("w.data"), false)
        .add(folder + "w.data", new byte[4 * COUNT], false)
        .installIn(context);
    Files.write(new File(context.getFilesDir(), "w.data").toPath(), weights());
    assertAdds(new ModelOptions().dataFolder(context.getFilesDir()));
  }

  @Test
  public void missingFilesAreNamed() throws IOException {
    new Apk().add(net, model("w.data"), false).installIn(context);
    Class<FileNotFoundException> missing = FileNotFoundException.class;
    assertSays(missing, "no asset \"" + folder + "w.data\"", () -> Assets.load(context, net));
    assertSays(missing, "has [net.onnx]", () -> Assets.load(context, folder + "nett.onnx"));
    assertSays(missing, "under src/main/assets", () -> Assets.load(context, "assets/" + net));
  }

  @Test
  public void badFilesAreNamed() throws IOException {
    new Apk()
        .add(net, model("w.data"), false)
        .add(folder + "w.data", Arrays.copyOf(weights(), 100), true)
        .add(folder + "page.onnx", "<!DOCTYPE html><html></html>".getBytes(UTF_8), true)
        .add(folder + "empty.onnx", new byte[0], false)
        .add(folder + "climber.onnx", model("../w.data"), false)
        .installIn(context);
    Class<TwiteException> bad = TwiteException.class;
    assertSays(bad, "\"w.data\" is truncated", () -> Assets.load(context, net));
    assertSays(bad, "page.onnx\"", () -> Assets.load(context, folder + "page.onnx"));
    assertSays(bad, "empty.onnx\" is empty", () -> Assets.load(context, folder + "empty.onnx"));
    assertSays(bad, "own folder", () -> Assets.load(context, folder + "climber.onnx"));
    assertThrows(NullPointerException.class, () -> Assets.load(null, net));
    assertThrows(NullPointerException.class, () -> Assets.load(context, null));
    assertThrows(NullPointerException.class, () -> Assets.load(context, net, null));
  }

  @Test
  public void aPytorchProgramLoadsEitherWay() throws IOException {
    byte[] program = Apk.example("models/next_app.pt2");
    new Apk()
        .add(folder + "a.pt2", program, false)
        .add(folder + "b.pt2", program, true)
        .installIn(context);
    for (String name : new String[] {"a.pt2", "b.pt2"}) {
      try (Model model = Assets.load(context, folder + name)) {
        assertEquals("context.len", model.getInputs().get(1).getName());
      }
    }
  }

  @Test
  public void anExecuTorchProgramFindsItsDataFileByEitherName() throws IOException {
    File published = new File(System.getenv("TWITE_SHARED"), "data/models/pte");
    assumeTrue(published.isDirectory() || "true".equals(System.getenv("CI")));
    byte[] program = Files.readAllBytes(new File(published, "linear_external.pte").toPath());
    byte[] weights = Files.readAllBytes(new File(published, "linear_external.ptd").toPath());
    new Apk()
        .add(folder + "a/net.pte", program, false)
        .add(folder + "a/net.ptd", weights, true)
        .add(folder + "b/net.pte", program, true)
        .add(folder + "b/_default_external_constant.ptd", weights, false)
        .add(folder + "net.pte", program, false)
        .installIn(context);
    for (String name : new String[] {"a/net.pte", "b/net.pte"}) {
      try (Model model = Assets.load(context, folder + name)) {
        float bias = model.run(Tensor.of(new float[9], 3, 3)).get(0).toFloatArray()[0];
        assertEquals(
            ByteBuffer.wrap(weights).order(ByteOrder.LITTLE_ENDIAN).getFloat(320), bias, 0);
      }
    }
    assertSays(IOException.class, "\"net.ptd\"", () -> Assets.load(context, folder + "net.pte"));
  }

  /** A double for a large deflated asset, since Robolectric inflates those on the Java heap. */
  private static InputStream zeros(long count, Runnable onRead) {
    return new InputStream() {
      private long left = count;

      @Override
      public int read() {
        throw new AssertionError("one byte at a time would take minutes");
      }

      @Override
      public int read(byte[] bytes, int offset, int most) {
        onRead.run();
        int length = (int) Math.min(most, left);
        left -= length;
        return length == 0 ? -1 : length;
      }
    };
  }

  @Test
  public void unpacking200MegabytesTakesUnderOneOfTheHeap() throws IOException {
    com.sun.management.ThreadMXBean heap =
        (com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean();
    File cache = context.getCacheDir();
    try (Call call = Call.begin(null)) {
      AssetFile.unpack(net, zeros(1, this::theCacheFolderIsEmpty), cache, call).close();
      InputStream large = zeros(200 << 20, () -> {});
      long before = heap.getCurrentThreadAllocatedBytes();
      try (AssetFile file = AssetFile.unpack(net, large, cache, call)) {
        assertEquals(200 << 20, file.length);
      }
      assertTrue(heap.getCurrentThreadAllocatedBytes() - before < 1 << 20);
    }
  }

  @Test
  public void unpackingCanBeCancelled() {
    CancellationToken token = new CancellationToken();
    try (Call call = Call.begin(token)) {
      InputStream stream = zeros(10 << 20, token::cancel);
      TwiteException thrown =
          assertThrows(
              TwiteException.class,
              () -> AssetFile.unpack(net, stream, context.getCacheDir(), call));
      assertEquals(TwiteException.Code.CANCELLED, thrown.getCode());
    }
  }
}
