package dev.twite;

import java.io.IOException;
import java.io.InputStream;
import org.jspecify.annotations.Nullable;

/**
 * Finds a model's external weights where they are not in a folder, as among a JAR's resources:
 * {@code name -> App.class.getResourceAsStream("/models/" + name)}.
 *
 * <p>It is called only during the load, on that thread, and may be asked twice for one file.
 */
@FunctionalInterface
public interface DataResolver {
  /**
   * Opens the file that the model calls {@code name}, which is relative and has no "..". Twite
   * copies the stream to native memory, and closes it.
   *
   * @return null if there is no such file, which the load then names in its error
   */
  @Nullable InputStream open(String name) throws IOException;
}
