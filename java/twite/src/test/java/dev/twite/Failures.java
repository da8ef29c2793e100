package dev.twite;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import org.junit.jupiter.api.function.Executable;

/** Assertions on how a call fails. */
final class Failures {
  private Failures() {}

  static TwiteException assertFails(TwiteException.Code code, Executable call, String... words) {
    TwiteException failure = assertThrows(TwiteException.class, call);
    assertEquals(code, failure.getCode(), failure.getMessage());
    assertSays(failure.getMessage(), words);
    return failure;
  }

  static void assertSays(String text, String... words) {
    for (String word : words) {
      assertTrue(text.contains(word), () -> "expected \"" + word + "\" in: " + text);
    }
  }
}
