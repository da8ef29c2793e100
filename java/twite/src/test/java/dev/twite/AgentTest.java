package dev.twite;

import static dev.twite.Corridor.CELLS;
import static dev.twite.Corridor.at;
import static dev.twite.Failures.assertFails;
import static dev.twite.TwiteException.Code.CANCELLED;
import static dev.twite.TwiteException.Code.INVALID_ARGUMENT;
import static dev.twite.TwiteException.Code.INVALID_CHECKPOINT;
import static dev.twite.TwiteException.Code.INVALID_INPUT;
import static dev.twite.TwiteException.Code.NOT_FINITE;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.File;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Supplier;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class AgentTest {
  private static final boolean[] ONLY_LEFT = {true, false};

  @TempDir File folder;

  private static DqnAgent.Builder quick(DqnAgent.Builder builder) {
    return builder.discount(0.5).warmupSteps(50).batchSize(16).updateEvery(1).averagedUpdates(50);
  }

  private static Agent make(String kind) {
    if (kind.equals("model")) {
      try (Model model = new NetworkBuilder(CELLS).dense(2).build()) {
        return quick(DqnAgent.builder(model)).learningRate(0.02).build();
      }
    }
    return kind.equals("dqn")
        ? quick(DqnAgent.builder(CELLS, 2)).hidden(16).build()
        : TabularAgent.builder(CELLS, 2).discount(0.5).build();
  }

  @ParameterizedTest
  @ValueSource(strings = {"table", "dqn", "model"})
  void itLearnsBellmansValues(String kind) throws IOException {
    File file = new File(folder, "q.onnx");
    try (Agent agent = make(kind)) {
      agent.learn(new Corridor(), 2000);
      agent.export(file);
      try (Model snapshot = agent.snapshot();
          Model exported = Model.load(file)) {
        for (int cell = 0; cell < CELLS; cell++) {
          float left = (float) Math.pow(0.5, CELLS - Math.max(cell - 1, 0));
          float right = (float) Math.pow(0.5, CELLS - 1 - cell);
          float[] values = agent.qValues(at(cell));
          assertArrayEquals(new float[] {left, right}, values, 0.02f);
          Tensor batch = Tensor.of(at(cell), 1, CELLS);
          assertArrayEquals(values, snapshot.run(batch).get(0).toFloatArray(), 1e-5f);
          assertArrayEquals(values, exported.run(batch).get(0).toFloatArray(), 1e-5f);
          assertEquals(1, agent.act(at(cell)));
          assertEquals(0, agent.act(at(cell), ONLY_LEFT));
          assertEquals(0, agent.explore(at(cell), ONLY_LEFT));
        }
      }
      assertEquals(CELLS, agent.getObservationSize());
      assertArrayEquals(new int[] {CELLS}, agent.getObservationShape());
      assertEquals(2, agent.getActionCount());
    }
  }

  /** The value of one step, before an observation whose two actions are worth 1 and 4. */
  private static float valueOf(Outcome outcome) {
    try (Agent agent = TabularAgent.builder(CELLS, 2).discount(0.5).build()) {
      agent.observe(at(1), 0, Outcome.terminated(1));
      agent.observe(at(1), 1, Outcome.terminated(4));
      agent.observe(at(0), 0, outcome);
      assertEquals(outcome.isRunning() ? 2 : 3, agent.getEpisodes());
      assertEquals(3, agent.getUpdates());
      return agent.qValues(at(0))[0];
    }
  }

  @Test
  void eachPartOfAnOutcomeCounts() {
    assertEquals(10, valueOf(Outcome.terminated(10)));
    assertEquals(12, valueOf(Outcome.running(10, at(1))));
    assertEquals(12, valueOf(Outcome.truncated(10, at(1))));
    assertEquals(10.5, valueOf(Outcome.running(10, at(1)).legal(ONLY_LEFT)));
    assertEquals(8, valueOf(Outcome.running(10, at(1)).opponentNext(true)));
    Outcome used = Outcome.running(0, new float[9]).legal(ONLY_LEFT).opponentNext(true);
    assertEquals(12, valueOf(used.setRunning(10, at(1))));
    assertEquals(12, valueOf(used.legal(ONLY_LEFT).legal(null)));
  }

  @Test
  void anOutcomeHoldsCopies() {
    float[] next = at(1);
    boolean[] legal = ONLY_LEFT.clone();
    Outcome outcome = Outcome.truncated(3, next).legal(legal).opponentNext(true);
    next[1] = 7;
    legal[1] = true;
    outcome.getNextObservation()[1] = 7;
    outcome.getLegal()[1] = true;
    assertArrayEquals(at(1), outcome.getNextObservation());
    assertArrayEquals(ONLY_LEFT, outcome.getLegal());
    assertTrue(outcome.isTruncated() && outcome.isOpponentNext() && outcome.getReward() == 3);
    assertNull(outcome.setTerminated(1).getLegal());
    assertThrows(IllegalStateException.class, outcome::getNextObservation);
  }

  @Test
  void longObservationsAndMasksArriveWhole() {
    float[] seen = new float[1000];
    boolean[] legal = new boolean[300];
    legal[299] = true;
    try (Agent agent = TabularAgent.builder(seen.length, legal.length).build()) {
      assertEquals(299, agent.explore(seen, legal));
      agent.observe(seen, 299, Outcome.terminated(5));
      assertEquals(5, agent.qValues(seen)[299]);
      seen[999] = 1;
      assertEquals(0, agent.qValues(seen)[299]);
    }
  }

  @Test
  void progressCountsEpisodes() {
    List<LearnProgress> heard = new ArrayList<>();
    try (Agent agent = make("dqn")) {
      agent.learn(new Corridor(), 200, new LearnOptions().onProgress(heard::add));
      long steps = 0;
      for (int i = 0; i < heard.size() - 1; i++) {
        LearnProgress now = heard.get(i);
        steps += now.getEpisodeSteps();
        assertTrue(now.isEndOfEpisode());
        assertEquals(steps, now.getSteps());
        assertEquals(i + 1, now.getEpisodes());
        assertEquals(1, now.getEpisodeReturn());
      }
      LearnProgress last = heard.get(heard.size() - 1);
      assertEquals(200, last.getSteps());
      assertEquals(1 - 0.95 * 200 / 10_000, last.getExploration(), 1e-9);
      assertEquals(agent.getExploration(), last.getExploration());
      assertTrue(Double.isNaN(heard.get(0).getLoss()) && last.getLoss() > 0);

      agent.learn(
          new Corridor(), Long.MAX_VALUE, new LearnOptions().onProgress(LearnProgress::stop));
      assertEquals(last.getEpisodes() + 1, agent.getEpisodes());
    }
  }

  @Test
  void aLoopOfOnesOwnMakesNoGarbage() {
    float[] seen = at(0);
    float[] values = new float[2];
    Outcome outcome = Outcome.start(seen);
    try (Agent agent = make("dqn")) {
      Lessons.assertNoGarbage(
          () -> {
            int action = agent.explore(seen, ONLY_LEFT);
            agent.observe(seen, action, outcome.setRunning(1, seen).legal(ONLY_LEFT));
            agent.act(seen);
            agent.qValues(seen, values);
          });
      assertTrue(agent.getUpdates() > 1000);
    }
  }

  @Test
  void wrongStepsAreNamedAndChangeNothing() {
    Outcome end = Outcome.terminated(0);
    try (Agent agent = make("dqn")) {
      assertFails(INVALID_INPUT, () -> agent.act(new float[0]), "observation");
      assertFails(INVALID_INPUT, () -> agent.act(at(0), new boolean[0]), "legal");
      assertFails(INVALID_INPUT, () -> agent.explore(at(0), new boolean[2]), "legal");
      assertFails(INVALID_ARGUMENT, () -> agent.qValues(at(0), new float[1]), "room");
      assertFails(INVALID_INPUT, () -> agent.observe(at(0), -1, end), "out of range");
      assertFails(NOT_FINITE, () -> agent.observe(at(0), 0, Outcome.terminated(1 / 0.0)), "reward");
      assertFails(
          INVALID_INPUT, () -> agent.observe(at(0), 0, Outcome.start(new float[5])), "next");
      Outcome noMask = Outcome.start(at(0)).legal(new boolean[0]);
      assertFails(INVALID_INPUT, () -> agent.observe(at(0), 0, noMask), "legal");
      agent.explore(at(0), ONLY_LEFT);
      assertFails(INVALID_INPUT, () -> agent.observe(at(0), 1, end), "illegal");
      assertFails(INVALID_INPUT, () -> agent.learn(startingWith(() -> end), 1), "reset");
      assertThrows(NullPointerException.class, () -> agent.learn(startingWith(() -> null), 1));
      assertFails(INVALID_ARGUMENT, () -> agent.learn(new Corridor(), -1), "steps");
      assertEquals(0, agent.getSteps());
    }
    assertFails(INVALID_ARGUMENT, DqnAgent.builder(4, 0)::build, "actions");
    assertFails(INVALID_ARGUMENT, TabularAgent.builder(4, 2).discount(2)::build, "discount");
    try (Model model = new NetworkBuilder(CELLS).dense(2).build()) {
      assertFails(INVALID_ARGUMENT, DqnAgent.builder(model).hidden(8)::build, "hidden");
    }
  }

  private static RlEnvironment startingWith(Supplier<Outcome> first) {
    return new Corridor() {
      @Override
      public Outcome reset(int seed) {
        return first.get();
      }
    };
  }

  @Test
  void eachOptionReachesTheSavedFile() throws IOException {
    DqnAgent.Builder builder = DqnAgent.builder(3, 2).hidden(5).layerNorm(false).dueling(false);
    builder.discount(0.11).learningRate(0.12).decayUpdates(13).explorationStart(0.14);
    builder.explorationEnd(0.05).explorationSteps(16).nSteps(7).replayCapacity(180).batchSize(19);
    builder.prioritized(true).priorityExponent(0.2).importanceExponent(0.21).warmupSteps(22);
    builder.updateEvery(23).updateCount(24).targetRate(0.25).averagedUpdates(26).huberDelta(27);
    assertSaved(
        builder.clipNorm(28).threads(2),
        "layer_norm 0 dueling 0 double_q 1 discount 0.11 learning_rate 0.12 decay_updates 13"
            + " exploration_start 0.14 exploration_end 0.05 exploration_steps 16 n_steps 7"
            + " replay_capacity 180 batch_size 19 prioritized 1 priority_exponent 0.2"
            + " importance_exponent 0.21 warmup_steps 22 update_every 23 update_count 24"
            + " target_rate 0.25 averaged_updates 26 huber_delta 27 clip_norm 28 threads 2");
    assertSaved(
        DqnAgent.builder(3, 2).doubleQ(false).dueling(false).targetEvery(9),
        "double_q 0 dueling 0 layer_norm 1 target_every 9");
    try (Agent first = builder.seed(1).build();
        Agent second = builder.seed(-1).build()) {
      float[] seen = {1, 2, 3};
      assertFalse(first.qValues(seen)[0] == second.qValues(seen)[0]);
    }
  }

  private void assertSaved(DqnAgent.Builder builder, String options) throws IOException {
    File file = new File(folder, "agent");
    try (Agent agent = builder.build()) {
      agent.save(file);
    }
    Lessons.Saved saved = new Lessons.Saved(file);
    String[] words = options.split(" ");
    for (int i = 0; i < words.length; i += 2) {
      long bits = Long.parseLong(saved.metadata("option." + words[i]));
      assertEquals(Double.parseDouble(words[i + 1]), Double.longBitsToDouble(bits), words[i]);
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"table", "dqn", "model"})
  void withItsReplayALoadedAgentGoesOnBitForBit(String kind) throws IOException {
    File file = new File(folder, "agent");
    try (Agent agent = make(kind)) {
      agent.learn(new Corridor(), 100);
      agent.saveWithReplay(file);
      try (Agent loaded = Agent.load(file)) {
        assertEquals(agent.getClass(), loaded.getClass());
        agent.learn(new Corridor(), 30);
        loaded.learn(new Corridor(), 30);
        assertArrayEquals(agent.qValues(at(1)), loaded.qValues(at(1)));
      }
    }
  }

  /** Each was taught that in state i of 2, action i is worth 1 and the other nothing. */
  @ParameterizedTest
  @ValueSource(strings = {"tabular", "dqn", "dqn_on_model"})
  void filesOfTheFirstVersionOpen(String name) throws IOException {
    File file = TestModels.inRoot("tests/stored/agents/1/" + name + ".safetensors");
    boolean table = name.equals("tabular");
    try (Agent agent = table ? TabularAgent.load(file) : DqnAgent.load(file)) {
      assertEquals(600, agent.getSteps());
      for (float[] state : new float[][] {{1, 0}, {0, 1}}) {
        assertArrayEquals(state, agent.qValues(state), 0.02f);
      }
    }
    assertFails(
        INVALID_CHECKPOINT,
        table ? () -> DqnAgent.load(file) : () -> TabularAgent.load(file),
        table ? "holds a TabularAgent" : "holds a DqnAgent");
  }

  @Test
  void closingStopsTheUpdatesOfOneStep() throws InterruptedException {
    Agent agent =
        DqnAgent.builder(1, 2).nSteps(1).warmupSteps(0).updateEvery(1).updateCount(1 << 20).build();
    Thread closer =
        new Thread(
            () -> {
              LockSupport.parkNanos(500_000_000);
              agent.close();
            });
    closer.start();
    assertFails(CANCELLED, () -> agent.observe(new float[1], 0, Outcome.terminated(1)));
    closer.join();
  }

  @Test
  void filesThatAreNoAgents() throws IOException {
    File file = new File(folder, "agent");
    assertThrows(FileNotFoundException.class, () -> Agent.load(file));
    Files.write(file.toPath(), new byte[100]);
    assertFails(INVALID_CHECKPOINT, () -> Agent.load(file), "agent");
    try (Agent agent = make("table")) {
      assertThrows(IOException.class, () -> agent.save(new File(folder, "absent/agent")));
      assertThrows(IOException.class, () -> agent.export(folder));
    }
  }
}
