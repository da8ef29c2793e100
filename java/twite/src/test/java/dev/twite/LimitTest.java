package dev.twite;

import static dev.twite.Failures.assertFails;
import static dev.twite.TwiteException.Code.INVALID_ARGUMENT;
import static dev.twite.TwiteException.Code.LIMIT_EXCEEDED;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.util.EnumSet;
import java.util.Locale;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

class LimitTest {
  @AfterEach
  void restoreDefaults() {
    for (Limit limit : Limit.values()) {
      Twite.setLimit(limit, 0);
    }
  }

  @Test
  void eachLimitRefusesUnderItsOwnName() {
    for (Limit limit : EnumSet.of(Limit.FILE_SIZE, Limit.STRUCTURE_SIZE, Limit.NODES, Limit.RANK)) {
      Twite.setLimit(limit, 1);
      assertEquals(1, Twite.getLimit(limit));
      String name = "limit \"" + limit.name().toLowerCase(Locale.ROOT) + '"';
      assertFails(LIMIT_EXCEEDED, () -> TestModels.difference().load(), name);
      Twite.setLimit(limit, 0);
      TestModels.difference().load().close();
    }
  }

  @Test
  void tooManyTripsFailOnlyThatCall() {
    try (Model model = TestModels.loop().load()) {
      Inputs inputs = new Inputs().put("x", new float[] {1});
      Twite.setLimit(Limit.LOOP_TRIPS, 3);
      assertFails(LIMIT_EXCEEDED, () -> model.run(inputs.put("turns", 4)), "more than 3 trips");
      assertEquals(-1, model.run(inputs.put("turns", 3)).get(0).getFloat(0));
    }
  }

  @Test
  void wrongValuesAreRefused() {
    assertFails(INVALID_ARGUMENT, () -> Twite.setLimit(Limit.NESTING, 33), "nesting", "at most 32");
    assertThrows(NullPointerException.class, () -> Twite.getLimit(null));
    assertEquals(32, Twite.getLimit(Limit.NESTING));
  }
}
