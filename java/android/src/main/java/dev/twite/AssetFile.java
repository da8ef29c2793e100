package dev.twite;

import android.content.Context;
import android.content.res.AssetFileDescriptor;
import android.content.res.AssetManager;
import android.os.ParcelFileDescriptor;
import java.io.Closeable;
import java.io.File;
import java.io.FileNotFoundException;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** An asset as a part of an open file, which is what native code reads. */
final class AssetFile implements Closeable {
  private static final int CHUNK_BYTES = 64 << 10;
  private static final int MOST_LISTED = 20;

  final long offset;
  final long length;
  private final ParcelFileDescriptor descriptor;

  private AssetFile(ParcelFileDescriptor descriptor, long offset, long length) {
    this.descriptor = descriptor;
    this.offset = offset;
    this.length = length;
  }

  static AssetFile open(Context context, String name, Call call) throws IOException {
    AssetManager assets = context.getAssets();
    try {
      AssetFileDescriptor stored = assets.openFd(name);
      return new AssetFile(
          stored.getParcelFileDescriptor(), stored.getStartOffset(), stored.getLength());
    } catch (FileNotFoundException missingOrCompressed) {
      try (InputStream stream = openStream(assets, name)) {
        return unpack(name, stream, context.getCacheDir(), call);
      }
    } finally {
      call.resume();
    }
  }

  /** The file loses its name before its first byte, so not even a kill leaves the bytes behind. */
  static AssetFile unpack(String name, InputStream stream, File folder, Call call)
      throws IOException {
    @Nullable ParcelFileDescriptor descriptor = null;
    try {
      File file = File.createTempFile("twite", null, folder);
      long length = 0;
      try (OutputStream out = new FileOutputStream(file)) {
        descriptor = ParcelFileDescriptor.open(file, ParcelFileDescriptor.MODE_READ_ONLY);
        file.delete();
        byte[] chunk = new byte[CHUNK_BYTES];
        for (int count = stream.read(chunk); count >= 0; count = stream.read(chunk)) {
          call.poll();
          out.write(chunk, 0, count);
          length += count;
        }
      } finally {
        if (descriptor == null) {
          file.delete();
        }
      }
      AssetFile unpacked = new AssetFile(descriptor, 0, length);
      descriptor = null;
      return unpacked;
    } catch (IOException e) {
      throw new IOException(
          "cannot unpack the compressed asset \""
              + name
              + "\" into the cache folder: "
              + e.getMessage()
              + "; with its extension in androidResources.noCompress, it needs no space there",
          e);
    } finally {
      if (descriptor != null) {
        descriptor.close();
      }
    }
  }

  int fd() {
    return descriptor.getFd();
  }

  @Override
  public void close() throws IOException {
    descriptor.close();
  }

  private static InputStream openStream(AssetManager assets, String name) throws IOException {
    try {
      return assets.open(name, AssetManager.ACCESS_STREAMING);
    } catch (FileNotFoundException e) {
      String message = "there is no asset \"" + name + "\"; " + hint(assets, name);
      throw (IOException) new FileNotFoundException(message).initCause(e);
    }
  }

  private static String hint(AssetManager assets, String name) throws IOException {
    String folder = name.substring(0, Math.max(name.lastIndexOf('/'), 0));
    String[] others = assets.list(folder);
    if (others == null || others.length == 0) {
      return "a name is the path under src/main/assets, such as \"models/net.onnx\"";
    }
    String[] shown = Arrays.copyOf(others, Math.min(others.length, MOST_LISTED));
    return "its folder has " + Arrays.toString(shown) + (others.length > MOST_LISTED ? "..." : "");
  }
}
