package dev.twite;

import java.util.Locale;
import java.util.concurrent.atomic.AtomicBoolean;

/**
 * How far a call of {@link Agent#learn} has come. Its numbers never change, so a callback may hand
 * it to another thread, such as that of the user interface.
 */
public final class LearnProgress {
  /** The numbers that java/jni/agent.cpp reports, in the order of the fields below. */
  static final int NUMBERS = 7;

  private final long steps;
  private final long episodes;
  private final long episodeSteps;
  private final double episodeReturn;
  private final boolean endOfEpisode;
  private final double exploration;
  private final double loss;
  private final AtomicBoolean stopped;

  LearnProgress(double[] numbers, AtomicBoolean stopped) {
    steps = (long) numbers[0];
    episodes = (long) numbers[1];
    episodeSteps = (long) numbers[2];
    episodeReturn = numbers[3];
    endOfEpisode = numbers[4] != 0;
    exploration = numbers[5];
    loss = numbers[6];
    this.stopped = stopped;
  }

  /** Returns how many of this call's steps are done. */
  public long getSteps() {
    return steps;
  }

  /** Returns how many episodes have ended, over the agent's life. */
  public long getEpisodes() {
    return episodes;
  }

  /** Returns the length of the latest episode, so far. */
  public long getEpisodeSteps() {
    return episodeSteps;
  }

  /** Returns the sum of that episode's rewards, for whoever moved first. */
  public double getEpisodeReturn() {
    return episodeReturn;
  }

  /** Returns whether that episode is over. */
  public boolean isEndOfEpisode() {
    return endOfEpisode;
  }

  /** Returns the chance of a random action. */
  public double getExploration() {
    return exploration;
  }

  /** Returns the latest update's loss; NaN before the first since the agent was made or loaded. */
  public double getLoss() {
    return loss;
  }

  /**
   * Makes the learning return normally, once the callback has returned. From another thread, it
   * ends at the next report.
   */
  public void stop() {
    stopped.set(true);
  }

  @Override
  public String toString() {
    return String.format(
        Locale.ROOT,
        "step %d, %d episodes: return %.4g in %d steps",
        steps,
        episodes,
        episodeReturn,
        episodeSteps);
  }
}
