package examples;

import dev.twite.Agent;
import dev.twite.DqnAgent;
import dev.twite.LearnOptions;
import dev.twite.Outcome;
import dev.twite.RlEnvironment;
import dev.twite.TabularAgent;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Scanner;

/** An agent teaches itself tic-tac-toe until no line of play beats it, and then plays you. */
public final class TicTacToe {
  private static final int CELLS = 9;
  private static final int GAMES_BETWEEN_CHECKS = 2000;
  private static final int MOST_MOVES = 2_000_000;

  private TicTacToe() {}

  /** A position, as one bit for each cell that a side holds. */
  private static final class Board {
    static final Board EMPTY = new Board(0, 0);
    static final int[] LINES = {0700, 0070, 0007, 0444, 0222, 0111, 0421, 0124};

    final int mover;
    final int other;

    Board(int mover, int other) {
      this.mover = mover;
      this.other = other;
    }

    Board after(int cell) {
      return new Board(other, mover | 1 << cell);
    }

    boolean lastMoveWon() {
      return Arrays.stream(LINES).anyMatch(line -> (other & line) == line);
    }

    boolean isOver() {
      return (mover | other) == 0777 || lastMoveWon();
    }

    /** As whoever is to move sees it: their own marks, and then the opponent's. */
    float[] observation() {
      float[] seen = new float[2 * CELLS];
      for (int cell = 0; cell < CELLS; cell++) {
        seen[cell] = mover >> cell & 1;
        seen[CELLS + cell] = other >> cell & 1;
      }
      return seen;
    }

    boolean[] legal() {
      boolean[] free = new boolean[CELLS];
      for (int cell = 0; cell < CELLS; cell++) {
        free[cell] = ((mover | other) >> cell & 1) == 0;
      }
      return free;
    }
  }

  /** One agent plays both sides. */
  private static final class SelfPlay implements RlEnvironment {
    private Board board = Board.EMPTY;

    @Override
    public Outcome reset(int seed) {
      board = Board.EMPTY;
      return Outcome.start(board.observation());
    }

    // The reward is the mover's, who can win or draw but never lose by their own move.
    @Override
    public Outcome step(int cell) {
      board = board.after(cell);
      if (board.isOver()) {
        return Outcome.terminated(board.lastMoveWon() ? 1 : 0);
      }
      return Outcome.running(0, board.observation()).legal(board.legal()).opponentNext(true);
    }
  }

  public static void main(String[] arguments) {
    List<String> words = new ArrayList<>(Arrays.asList(arguments));
    boolean play = words.remove("--play");
    boolean tabular = words.remove("--tabular");
    if (!words.isEmpty()) {
      System.err.println("usage: TicTacToe [--play] [--tabular]");
      System.exit(2);
    }
    try (Agent agent = tabular ? TabularAgent.builder(2 * CELLS, CELLS).build() : network()) {
      teach(agent);
      int lost = linesLost(agent);
      System.out.printf("After %d moves, it loses %d lines of play.%n", agent.getSteps(), lost);
      if (play) {
        play(agent);
      }
    }
  }

  // An opponent may go anywhere, so the network has to keep seeing what good play avoids, and to
  // dwell on the few positions that it still gets wrong.
  private static Agent network() {
    return DqnAgent.builder(2 * CELLS, CELLS).explorationEnd(0.5).prioritized(true).build();
  }

  private static void teach(Agent agent) {
    System.out.printf("%10s %10s %12s%n", "moves", "games", "lines lost");
    LearnOptions options = new LearnOptions();
    options.onProgress(
        now -> {
          if (now.getEpisodes() % GAMES_BETWEEN_CHECKS == 0) {
            int lost = linesLost(agent);
            System.out.printf("%10d %10d %12d%n", now.getSteps(), now.getEpisodes(), lost);
            if (lost == 0) {
              now.stop();
            }
          }
        });
    agent.learn(new SelfPlay(), MOST_MOVES, options);
  }

  /** As either side, against every move that the other can make. */
  private static int linesLost(Agent agent) {
    return linesLost(agent, Board.EMPTY, true) + linesLost(agent, Board.EMPTY, false);
  }

  private static int linesLost(Agent agent, Board board, boolean agentsTurn) {
    if (board.isOver()) {
      return agentsTurn && board.lastMoveWon() ? 1 : 0;
    }
    boolean[] legal = board.legal();
    if (agentsTurn) {
      return linesLost(agent, board.after(agent.act(board.observation(), legal)), false);
    }
    int lost = 0;
    for (int cell = 0; cell < CELLS; cell++) {
      lost += legal[cell] ? linesLost(agent, board.after(cell), true) : 0;
    }
    return lost;
  }

  private static void play(Agent agent) {
    Scanner person = new Scanner(System.in);
    Board board = Board.EMPTY;
    boolean personsTurn = true;
    for (; !board.isOver(); personsTurn = !personsTurn) {
      int cell = personsTurn ? ask(person, board) : agent.act(board.observation(), board.legal());
      if (cell < 0) {
        return;
      }
      board = board.after(cell);
    }
    show(personsTurn ? board : new Board(board.other, board.mover));
    String winner = personsTurn ? "The agent wins." : "You win.";
    System.out.println(board.lastMoveWon() ? winner : "A draw.");
  }

  /** Returns -1 when the person has had enough. */
  private static int ask(Scanner person, Board board) {
    show(board);
    while (true) {
      System.out.println("Your move as X (a free number, or q to quit):");
      String answer = person.hasNextLine() ? person.nextLine().trim() : "q";
      if (answer.equals("q")) {
        return -1;
      }
      if (answer.matches("[1-9]") && board.legal()[answer.charAt(0) - '1']) {
        return answer.charAt(0) - '1';
      }
    }
  }

  /** The mover is X. */
  private static void show(Board board) {
    float[] seen = board.observation();
    for (int cell = 0; cell < CELLS; cell++) {
      String mark = seen[cell] == 1 ? "X" : seen[CELLS + cell] == 1 ? "O" : "" + (cell + 1);
      System.out.printf(cell % 3 == 0 ? "%n   %s" : " | %s", mark);
    }
    System.out.printf("%n%n");
  }
}
