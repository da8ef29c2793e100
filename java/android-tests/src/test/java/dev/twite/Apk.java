package dev.twite;

import android.content.Context;
import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.zip.CRC32;
import java.util.zip.ZipEntry;
import java.util.zip.ZipOutputStream;

/** A zip file of assets, which Robolectric's port of Android's asset manager reads as an APK. */
public final class Apk {
  private final ByteArrayOutputStream bytes = new ByteArrayOutputStream();
  private final ZipOutputStream zip = new ZipOutputStream(bytes);

  public static byte[] example(String path) throws IOException {
    return Files.readAllBytes(Paths.get(System.getProperty("twite.root"), "examples", path));
  }

  /** The assets of the example app. */
  public static Apk ofExamples() throws IOException {
    return new Apk()
        .add("digits.onnx", example("digits/digits.onnx"), false)
        .add("digit.png", example("digits/digit.png"), false)
        .add("next_app.pt2", example("models/next_app.pt2"), false);
  }

  /** A stored asset starts at an odd offset, as in an APK that was never aligned. */
  public Apk add(String name, byte[] content, boolean deflated) throws IOException {
    ZipEntry entry = new ZipEntry("assets/" + name);
    if (!deflated) {
      CRC32 crc = new CRC32();
      crc.update(content);
      entry.setMethod(ZipEntry.STORED);
      entry.setSize(content.length);
      entry.setCrc(crc.getValue());
      int header = 30 + entry.getName().getBytes(StandardCharsets.UTF_8).length;
      if ((bytes.size() + header) % 2 == 0) {
        entry.setExtra(new byte[] {0x35, (byte) 0xD9, 1, 0, 0}); // zipalign's padding.
      }
    }
    zip.putNextEntry(entry);
    zip.write(content);
    zip.closeEntry();
    return this;
  }

  public void installIn(Context context) throws IOException {
    zip.putNextEntry(new ZipEntry("AndroidManifest.xml"));
    zip.close();
    File file = File.createTempFile("app", ".apk");
    file.deleteOnExit();
    Files.write(file.toPath(), bytes.toByteArray());
    @SuppressWarnings("deprecation")
    int cookie = context.getAssets().addAssetPath(file.getPath());
    if (cookie == 0) {
      throw new IOException("the asset manager has refused " + file);
    }
  }
}
