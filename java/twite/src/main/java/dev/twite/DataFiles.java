package dev.twite;

import java.io.IOException;
import java.io.InputStream;
import java.util.function.LongUnaryOperator;
import java.util.function.ObjLongConsumer;

/** Answers a load's questions for external weights: a file's name, and its twite_data_file. */
final class DataFiles {
  private DataFiles() {}

  static ObjLongConsumer<String> fromStreams(DataResolver resolver, Call call) {
    return (name, file) -> {
      ModelBytes bytes = new ModelBytes();
      try (InputStream stream = resolver.open(name)) {
        if (stream != null) {
          bytes.copy(stream, call);
          supplyMemory(file, bytes.address(), bytes.size());
        }
      } catch (IOException e) {
        throw new TwiteException(
            TwiteException.Code.FILE, "cannot read the external weights \"" + name + "\": " + e, e);
      } finally {
        bytes.release();
        call.resume();
      }
    };
  }

  /** Gives the twite_options the resolver, and returns what {@code make} makes of them. */
  static native long loadWith(
      long options, ObjLongConsumer<String> resolver, LongUnaryOperator make);

  private static native void supplyMemory(long file, long address, long size);
}
