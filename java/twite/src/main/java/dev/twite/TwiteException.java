package dev.twite;

import java.io.File;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** A failure of Twite. The message says what is wrong, where, and what to do. */
public final class TwiteException extends RuntimeException {
  private static final long serialVersionUID = 1;

  /** The kind of failure. Later versions may add more. */
  public enum Code {
    /** The call itself is wrong, as with an option that is out of range. */
    INVALID_ARGUMENT(1),
    /** A file is missing, unreadable, or was changed while in use. */
    FILE(2),
    /** The file is damaged, or is not a model. */
    INVALID_MODEL(3),
    /** A sound model needs something that Twite lacks. */
    UNSUPPORTED(4),
    /** An input's name, type, shape or value does not fit. */
    INVALID_INPUT(5),
    /** Native memory ran out, or reached {@link Limit#MEMORY}. */
    OUT_OF_MEMORY(6),
    /** A limit was passed, such as a {@link Limit}. */
    LIMIT_EXCEEDED(7),
    /** A token, an interrupt or {@code close()} stopped the call. */
    CANCELLED(8),
    /** The time given to {@link CancellationToken#cancelAfter} has passed. */
    TIMED_OUT(9),
    /** A fault in Twite. Please report it. */
    INTERNAL(10),
    /** A loss, gradient, reward or observation is infinite or NaN. */
    NOT_FINITE(11),
    /** Saved training is damaged, or is another model's. */
    INVALID_CHECKPOINT(12),
    /** The native library could not be loaded. */
    LIBRARY_NOT_LOADED(-1);

    private final int status;

    Code(int status) {
      this.status = status;
    }

    /** The code for a twite_status. */
    static Code of(int status) {
      for (Code code : values()) {
        if (code.status == status) {
          return code;
        }
      }
      return INTERNAL;
    }
  }

  /** The kind of failure. */
  private final Code code;

  TwiteException(Code code, String message) {
    this(code, message, null);
  }

  TwiteException(Code code, String message, @Nullable Throwable cause) {
    super(message, cause);
    this.code = code;
  }

  static TwiteException invalidArgument(String message) {
    return new TwiteException(Code.INVALID_ARGUMENT, message);
  }

  /** Returns the kind of failure. */
  public Code getCode() {
    return code;
  }

  @Override
  public String getMessage() {
    return Objects.requireNonNull(super.getMessage());
  }

  /** For methods that read or write files: {@code catch (TwiteException e) { throw e.orIo(); }}. */
  TwiteException orIo() throws IOException {
    if (code == Code.FILE) {
      throw new IOException(getMessage(), this);
    }
    return this;
  }

  /** The same for a method that reads this file, which may be missing. */
  TwiteException orIo(File file) throws IOException {
    if (code == Code.FILE && !file.exists()) {
      throw (IOException) new FileNotFoundException(getMessage()).initCause(this);
    }
    return orIo();
  }
}
