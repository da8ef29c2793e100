package dev.twite;

import java.util.Arrays;
import java.util.Collection;
import java.util.Objects;

/**
 * One call of a setter in the C interface, kept until the object is made. So a builder holds
 * nothing native, and needs no closing. java/jni/settings.h reads these. Immutable.
 */
final class Setting {
  final String name;
  private final String text;
  private final long[] numbers;

  private Setting(String name, String text, long[] numbers) {
    this.name = name;
    this.text = text;
    this.numbers = numbers;
  }

  /** Each value is a Double where the setter takes one, and otherwise an integer. */
  static Setting of(String name, Number... values) {
    long[] numbers = new long[values.length];
    for (int i = 0; i < values.length; i++) {
      Number value = values[i];
      numbers[i] =
          value instanceof Double
              ? Double.doubleToLongBits(value.doubleValue())
              : value.longValue();
    }
    return new Setting(name, "", numbers);
  }

  static Setting ofFlag(String name, boolean on) {
    return of(name, on ? 1 : 0);
  }

  static Setting ofSizes(String name, int[] sizes) {
    return ofSizes(name, "", sizes);
  }

  static Setting ofSizes(String name, String text, int[] sizes) {
    long[] numbers = Arrays.stream(Objects.requireNonNull(sizes, name)).asLongStream().toArray();
    return new Setting(name, Objects.requireNonNull(text, name), numbers);
  }

  static Setting ofText(String name, String text) {
    return new Setting(name, Objects.requireNonNull(text, name), new long[0]);
  }

  /** The name, the text and the numbers of each in turn. */
  static Object[] flatten(Collection<Setting> settings) {
    Setting[] each = settings.toArray(new Setting[0]);
    Object[] flat = new Object[3 * each.length];
    for (int i = 0; i < each.length; i++) {
      flat[3 * i] = each[i].name;
      flat[3 * i + 1] = each[i].text;
      flat[3 * i + 2] = each[i].numbers;
    }
    return flat;
  }
}
