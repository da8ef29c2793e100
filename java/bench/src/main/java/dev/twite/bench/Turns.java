package dev.twite.bench;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import org.openjdk.jmh.profile.GCProfiler;
import org.openjdk.jmh.results.RunResult;
import org.openjdk.jmh.runner.Runner;
import org.openjdk.jmh.runner.options.OptionsBuilder;
import org.openjdk.jmh.runner.options.TimeValue;
import org.openjdk.jmh.runner.options.VerboseMode;

/**
 * Lets bench/java.py interleave benchmarks, which JMH by itself runs one after the other. This JVM
 * is the fork of the one that is named. For each line of input, a number of seconds, it runs one
 * iteration, and prints a call's nanoseconds, its bytes of garbage, and its first result.
 */
public final class Turns {
  private Turns() {}

  public static void main(String[] arguments) throws Exception {
    float[] result = (float[]) Calls.class.getMethod(arguments[0]).invoke(new Calls());
    BufferedReader in =
        new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line = in.readLine(); line != null; line = in.readLine()) {
      OptionsBuilder options = new OptionsBuilder();
      options
          .include("Calls." + arguments[0] + "$")
          .forks(0)
          .warmupIterations(0)
          .measurementIterations(1)
          .measurementTime(TimeValue.milliseconds((long) (1000 * Double.parseDouble(line))))
          .addProfiler(GCProfiler.class)
          .shouldFailOnError(true)
          .verbosity(VerboseMode.SILENT);
      RunResult turn = new Runner(options.build()).runSingle();
      double garbage = turn.getSecondaryResults().get("gc.alloc.rate.norm").getScore();
      System.out.println(turn.getPrimaryResult().getScore() + " " + garbage + " " + result[0]);
    }
  }
}
