package dev.twite;

import android.content.Context;
import android.content.res.AssetFileDescriptor;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.function.ObjLongConsumer;

/**
 * Loads models from an app's assets, and never through the Java heap. It is thread-safe, and
 * belongs off the main thread.
 *
 * <p>An asset that is stored uncompressed is read in place, in the APK. A compressed one is first
 * unpacked into the cache folder, to a file that has no name and goes away with the model. To save
 * that time and space, list the model's extension under {@code androidResources.noCompress}.
 */
public final class Assets {
  private Assets() {}

  /** Loads an asset, such as {@code "models/net.onnx"}, with the default options. */
  public static Model load(Context context, String name) throws IOException {
    return load(context, name, new ModelOptions());
  }

  /**
   * Loads an asset. External weights are the assets beside it, unless the options have a {@link
   * ModelOptions#dataFolder} or a {@link ModelOptions#dataResolver}. The default {@link
   * ModelOptions#cacheFolder} is "twite" in the app's code cache, which an update clears. The name
   * may also be a folder whose two {@code .pb} files are a Caffe2 model.
   *
   * @throws FileNotFoundException if it or a file of its weights is missing
   * @throws IOException if one cannot be read. One that is no model is a {@link TwiteException}.
   */
  public static Model load(Context context, String name, ModelOptions options) throws IOException {
    Objects.requireNonNull(context, "context");
    Objects.requireNonNull(name, "name");
    try {
      return loadFile(context, name, options);
    } catch (FileNotFoundException missing) {
      List<String> nets = netsIn(context, name);
      if (nets.isEmpty()) {
        throw missing;
      }
      if (nets.size() != 2) {
        throw new FileNotFoundException(
            "the asset \""
                + name
                + "\" is a folder, and its Caffe2 nets are not one pair: "
                + nets);
      }
      return loadPair(context, nets.get(0), nets.get(1), options);
    }
  }

  private static Model loadFile(Context context, String name, ModelOptions options)
      throws IOException {
    try (Call call = options.begin();
        AssetFile model = AssetFile.open(context, name, call)) {
      ObjLongConsumer<String> resolver =
          (relative, file) -> {
            try (AssetFile weights = AssetFile.open(context, beside(name, relative), call)) {
              supply(file, weights.fd(), weights.offset, weights.length);
            } catch (IOException e) {
              // A .pte does not name its data file, so the load tries several names.
              if (!(e instanceof FileNotFoundException && relative.endsWith(".ptd"))) {
                throw new UncheckedIOException(e);
              }
            }
          };
      return options.load(
          call,
          chosen -> loadPart(name, model.fd(), model.offset, model.length, chosen),
          resolver,
          context::getCodeCacheDir);
    } catch (UncheckedIOException e) {
      IOException cause = e.getCause();
      String message = "the external weights of \"" + name + "\": " + cause.getMessage();
      if (cause instanceof FileNotFoundException) {
        throw (IOException) new FileNotFoundException(message).initCause(cause);
      }
      throw new IOException(message, cause);
    } catch (TwiteException e) {
      throw e.orIo();
    }
  }

  /** Loads a part of an open file with the default options. */
  public static Model load(AssetFileDescriptor file) throws IOException {
    return load(file, new ModelOptions());
  }

  /**
   * Loads a part of an open file in place, such as a raw resource that is stored uncompressed, or a
   * document that the user has picked. The caller closes it, and may do so once this has returned.
   * External weights need a {@link ModelOptions#dataFolder}.
   *
   * @throws IOException if it cannot be read, or is a pipe. {@link Model#load(java.io.InputStream)}
   *     takes one of those.
   */
  public static Model load(AssetFileDescriptor file, ModelOptions options) throws IOException {
    long offset = Objects.requireNonNull(file, "file").getStartOffset();
    long length = file.getDeclaredLength(); // If unknown it is -1, which means up to the end.
    // The lock keeps the descriptor from its finalizer. API 24 has no reachabilityFence.
    synchronized (file) {
      int fd = file.getParcelFileDescriptor().getFd();
      try (Call call = options.begin()) {
        return options.load(call, chosen -> Model.loadDescriptor(fd, offset, length, chosen));
      } catch (TwiteException e) {
        throw e.orIo();
      }
    }
  }

  /** Loads a Caffe2 model's two assets with the default options. */
  public static Model loadPair(Context context, String first, String second) throws IOException {
    return loadPair(context, first, second, new ModelOptions());
  }

  /**
   * Loads a Caffe2 model from the assets of its init net and its predict net, in either order.
   *
   * @throws FileNotFoundException if one is missing
   * @throws IOException if one cannot be read. One that is no net is a {@link TwiteException}.
   */
  public static Model loadPair(Context context, String first, String second, ModelOptions options)
      throws IOException {
    Objects.requireNonNull(context, "context");
    String name =
        Objects.requireNonNull(first, "first") + " and " + Objects.requireNonNull(second, "second");
    try (Call call = options.begin();
        AssetFile a = AssetFile.open(context, first, call);
        AssetFile b = AssetFile.open(context, second, call)) {
      return options.load(
          call,
          chosen -> loadParts(name, a.fd(), a.offset, a.length, b.fd(), b.offset, b.length, chosen),
          null,
          context::getCodeCacheDir);
    } catch (TwiteException e) {
      throw e.orIo();
    }
  }

  private static List<String> netsIn(Context context, String name) throws IOException {
    String folder = name.endsWith("/") ? name.substring(0, name.length() - 1) : name;
    List<String> nets = new ArrayList<>();
    String[] entries = context.getAssets().list(folder);
    for (String entry : entries == null ? new String[0] : entries) {
      if (entry.toLowerCase(Locale.ROOT).endsWith(".pb")) {
        nets.add(folder.isEmpty() ? entry : folder + "/" + entry);
      }
    }
    return nets;
  }

  /** An APK knows its entries only by their plain names, and a model may say "./weights.bin". */
  private static String beside(String model, String relative) {
    StringBuilder path = new StringBuilder(model.substring(0, model.lastIndexOf('/') + 1));
    String separator = "";
    for (String part : relative.split("[/\\\\]")) {
      if (!part.isEmpty() && !part.equals(".")) {
        path.append(separator).append(part);
        separator = "/";
      }
    }
    return path.toString();
  }

  private static native long loadPart(String name, int fd, long offset, long length, long options);

  private static native long loadParts(
      String name,
      int fd,
      long offset,
      long length,
      int otherFd,
      long otherOffset,
      long otherLength,
      long options);

  private static native void supply(long file, int fd, long offset, long length);
}
