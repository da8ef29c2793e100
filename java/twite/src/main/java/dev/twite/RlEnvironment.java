package dev.twite;

/**
 * The world in which {@link Agent#learn} acts. Both methods are called on the thread that called
 * {@code learn}, and what they throw comes out of it unchanged. They may return the same {@link
 * Outcome} each time, set anew.
 */
public interface RlEnvironment {
  /**
   * Begins an episode.
   *
   * @param seed 0 or more; an environment that takes all its chance from it makes learning
   *     repeatable
   * @return the first observation, from {@link Outcome#start}
   */
  Outcome reset(int seed);

  /**
   * Does an action.
   *
   * @param action one that the latest outcome allowed
   * @return what came of it
   */
  Outcome step(int action);
}
