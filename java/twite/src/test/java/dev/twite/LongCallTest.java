package dev.twite;

import static dev.twite.Failures.assertFails;
import static dev.twite.Lessons.POINTS;
import static dev.twite.Lessons.SIDES;
import static dev.twite.TwiteException.Code.CANCELLED;
import static dev.twite.TwiteException.Code.INVALID_ARGUMENT;
import static dev.twite.TwiteException.Code.TIMED_OUT;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Every way in which a fit or a learning can end, from each place where it calls the user. */
@Timeout(value = 5, unit = TimeUnit.MINUTES, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class LongCallTest {
  enum Place {
    FIT_CALLBACK,
    LEARN_CALLBACK,
    RESET,
    STEP
  }

  /** A trainer or an agent, with a call that never ends by itself. */
  private static final class Learner implements AutoCloseable {
    final Trainer trainer = Lessons.noisyTrainer();
    final Agent agent = DqnAgent.builder(Corridor.CELLS, 2).hidden(4).warmupSteps(5).build();
    final CancellationToken token = new CancellationToken();
    final Place place;

    Learner(Place place) {
      this.place = place;
    }

    void run(Runnable callback) {
      if (place == Place.FIT_CALLBACK) {
        FitOptions options = new FitOptions().epochs(Integer.MAX_VALUE).cancellation(token);
        trainer.fit(
            POINTS, SIDES, options.validation(POINTS, SIDES).onProgress(now -> callback.run()));
        return;
      }
      Corridor world =
          new Corridor() {
            @Override
            public Outcome reset(int seed) {
              callAt(Place.RESET, callback);
              return super.reset(seed);
            }

            @Override
            public Outcome step(int action) {
              callAt(Place.STEP, callback);
              return super.step(action);
            }
          };
      LearnOptions options = new LearnOptions().cancellation(token);
      agent.learn(
          world, Long.MAX_VALUE, options.onProgress(now -> callAt(Place.LEARN_CALLBACK, callback)));
    }

    private void callAt(Place here, Runnable callback) {
      if (place == here) {
        callback.run();
      }
    }

    /** Makes several calls on the one that is learning. */
    void use() {
      try (Model model = place == Place.FIT_CALLBACK ? trainer.snapshot() : agent.snapshot()) {
        assertEquals(2, model.getOutputs().get(0).getShape()[1]);
      }
      assertTrue(trainer.evaluate(POINTS, SIDES).getLoss() > 0);
      assertEquals(1, agent.act(Corridor.at(0), new boolean[] {false, true}));
    }

    @Override
    public void close() {
      trainer.close();
      agent.close();
    }
  }

  /** Runs it in a thread, which has been called back once this returns. */
  private static Thread start(Learner learner, FutureTask<?> then) throws InterruptedException {
    CountDownLatch running = new CountDownLatch(1);
    Thread thread =
        new Thread(
            () -> {
              try {
                learner.run(running::countDown);
              } catch (TwiteException e) {
                if (e.getCode() == CANCELLED) {
                  then.run();
                }
              } finally {
                then.cancel(false);
              }
            });
    thread.start();
    running.await();
    return thread;
  }

  @ParameterizedTest
  @EnumSource
  void whatACallbackThrowsComesThroughUnchanged(Place place) {
    Throwable[] kinds = {
      new IllegalStateException(),
      new IOException(),
      new OutOfMemoryError(),
      assertThrows(TwiteException.class, new NetworkBuilder(-7)::build)
    };
    try (Learner learner = new Learner(place)) {
      for (Throwable thrown : kinds) {
        assertSame(
            thrown, assertThrows(Throwable.class, () -> learner.run(() -> Lessons.raise(thrown))));
        learner.use();
      }
    }
  }

  @ParameterizedTest
  @EnumSource
  void aCallbackMayUseAndCloseItsOwner(Place place) {
    Learner learner = new Learner(place);
    Runnable callback =
        () -> {
          learner.use();
          learner.close();
          assertThrows(IllegalStateException.class, learner::use);
        };
    AtomicInteger calls = new AtomicInteger();
    assertFails(
        CANCELLED,
        () ->
            learner.run(
                () -> {
                  if (calls.incrementAndGet() == 3) {
                    callback.run();
                  }
                }),
        "cancelled");
    learner.close();
    assertThrows(IllegalStateException.class, () -> learner.run(() -> {}));
  }

  @ParameterizedTest
  @EnumSource
  void aTokenOrADeadlineStopsIt(Place place) {
    try (Learner learner = new Learner(place)) {
      assertFails(CANCELLED, () -> learner.run(learner.token::cancel), "cancelled");
      learner.use();
    }
    try (Learner learner = new Learner(place)) {
      Runnable limit = () -> learner.token.cancelAfter(0, TimeUnit.SECONDS);
      assertFails(TIMED_OUT, () -> learner.run(limit));
    }
  }

  @ParameterizedTest
  @EnumSource
  void anotherThreadMayUseItAndCloseIt(Place place) throws Exception {
    Learner learner = new Learner(place);
    FutureTask<Boolean> cancelled = new FutureTask<>(() -> true);
    start(learner, cancelled);
    learner.use();
    learner.close();
    assertTrue(cancelled.get());
  }

  @ParameterizedTest
  @EnumSource
  void anInterruptStopsItAndStays(Place place) throws Exception {
    try (Learner learner = new Learner(place)) {
      FutureTask<Boolean> stillInterrupted = new FutureTask<>(Thread::interrupted);
      start(learner, stillInterrupted).interrupt();
      assertTrue(stillInterrupted.get());
      learner.use();
    }
  }

  /** A channel takes the thread's one hook for interrupts, and does not give it back. */
  @ParameterizedTest
  @EnumSource
  void anInterruptStopsItAfterACallbackUsedAChannel(Place place, @TempDir File folder) {
    Runnable callback =
        () -> {
          if (!Thread.currentThread().isInterrupted()) {
            try {
              Files.newByteChannel(Files.write(new File(folder, "log").toPath(), new byte[1]))
                  .close();
            } catch (IOException e) {
              throw new AssertionError(e);
            }
            Thread.currentThread().interrupt();
          }
        };
    try (Learner learner = new Learner(place)) {
      assertFails(CANCELLED, () -> learner.run(callback), "cancelled");
      assertTrue(Thread.interrupted());
    }
  }

  @Test
  void aTrainersOtherCallsTakeATokenToo() {
    CancellationToken token = new CancellationToken();
    token.cancel();
    Inputs inputs = Inputs.of(POINTS);
    try (Trainer trainer = Lessons.noisyTrainer()) {
      assertFails(CANCELLED, () -> trainer.step(inputs, SIDES, token));
      assertFails(CANCELLED, () -> trainer.gradients(inputs, SIDES, token));
      assertFails(CANCELLED, () -> trainer.evaluate(inputs, SIDES, 8, token));
      trainer.step(inputs, SIDES);
      assertEquals(1, trainer.getSteps());
      FitOptions nested =
          new FitOptions().onProgress(now -> trainer.fit(inputs, SIDES, new FitOptions()));
      assertFails(INVALID_ARGUMENT, () -> trainer.fit(inputs, SIDES, nested), "one at a time");
    }
  }
}
