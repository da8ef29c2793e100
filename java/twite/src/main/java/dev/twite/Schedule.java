package dev.twite;

/**
 * How a {@link Trainer}'s learning rate falls, after any warm-up. It counts updates, which are
 * steps unless gradients are accumulated.
 *
 * <p>A schedule is immutable, and any threads and trainers may share it. Its numbers are checked
 * when the trainer is built.
 */
public final class Schedule {
  final Setting setting;

  private Schedule(String kind, long updates, double factor) {
    setting = Setting.of(kind, updates, factor);
  }

  /**
   * The rate falls along a cosine, and then stays.
   *
   * @param updates how long it falls
   * @param finalFactor the share of the rate that is left
   * @return the schedule
   */
  public static Schedule cosine(long updates, double finalFactor) {
    return new Schedule("cosine_schedule", updates, finalFactor);
  }

  /**
   * The rate falls along a line, and then stays.
   *
   * @param updates how long it falls
   * @param finalFactor the share of the rate that is left
   * @return the schedule
   */
  public static Schedule linear(long updates, double finalFactor) {
    return new Schedule("linear_schedule", updates, finalFactor);
  }

  /**
   * The rate falls in steps.
   *
   * @param every the updates from one fall to the next
   * @param factor what the rate is multiplied by each time
   * @return the schedule
   */
  public static Schedule step(long every, double factor) {
    return new Schedule("step_schedule", every, factor);
  }
}
