package dev.twite.example;

import android.content.Context;
import android.widget.Button;
import android.widget.LinearLayout;
import dev.twite.DqnAgent;
import dev.twite.LearnOptions;
import dev.twite.Outcome;
import dev.twite.RlEnvironment;

/** Q-learning: an agent teaches itself by playing both sides, and then plays you. */
final class TicTacToePanel extends Panel {
  private static final int MOVES = 120_000;
  private static final int GAMES_BETWEEN_REPORTS = 200;

  /** The reward is the mover's, who can win or draw but never lose by their own move. */
  private static final class SelfPlay implements RlEnvironment {
    private Board board = Board.EMPTY;

    @Override
    public Outcome reset(int seed) {
      board = Board.EMPTY;
      return Outcome.start(board.observation());
    }

    @Override
    public Outcome step(int cell) {
      board = board.after(cell);
      return board.isOver()
          ? Outcome.terminated(board.isWon() ? 1 : 0)
          : Outcome.running(0, board.observation()).legal(board.legal()).opponentNext(true);
    }
  }

  private final Button[] cells = new Button[Board.CELLS];
  private final Button train;

  // These two belong to the panel's thread.
  private DqnAgent agent;
  private Board board = Board.EMPTY;

  TicTacToePanel(Context context) {
    super(context, "Tic-tac-toe", "Beat the agent while it knows nothing. Then let it practice.");
    for (int first = 0; first < Board.CELLS; first += 3) {
      LinearLayout row = addRow();
      for (int i = first; i < first + 3; i++) {
        int cell = i;
        cells[cell] = addButton(row, "", () -> start(() -> play(cell)));
        cells[cell].setContentDescription("Cell " + (cell + 1));
      }
    }
    LinearLayout row = addRow();
    addButton(row, "New game", () -> start(this::newGame));
    train = addButton(row, "Practice", this::startPractice);
  }

  private DqnAgent agent() {
    if (agent == null) {
      // An opponent may go anywhere, so it has to keep seeing what good play avoids.
      agent =
          DqnAgent.builder(2 * Board.CELLS, Board.CELLS)
              .explorationEnd(0.5)
              .prioritized(true)
              .seed(0)
              .build();
    }
    return agent;
  }

  private void startPractice() {
    train.setEnabled(false);
    start(
        () -> {
          try {
            return practice();
          } finally {
            onMainThread(() -> train.setEnabled(true));
          }
        });
  }

  private String practice() {
    LearnOptions options =
        new LearnOptions()
            .cancellation(token)
            .onProgress(
                now -> {
                  if (now.getEpisodes() % GAMES_BETWEEN_REPORTS == 0) {
                    show("Practicing: " + 100 * now.getSteps() / MOVES + "%");
                  }
                });
    agent().learn(new SelfPlay(), MOVES, options);
    return "It has played " + agent.getEpisodes() + " games. " + newGame();
  }

  private String newGame() {
    board = Board.EMPTY;
    return describe();
  }

  private String play(int cell) {
    if (!board.isOver() && board.isFree(cell)) {
      board = board.after(cell);
      if (!board.isOver()) {
        board = board.after(agent().act(board.observation(), board.legal()));
      }
    }
    return describe();
  }

  private String describe() {
    Board shown = board;
    onMainThread(
        () -> {
          for (int cell = 0; cell < Board.CELLS; cell++) {
            cells[cell].setText(shown.mark(cell));
          }
        });
    if (shown.isWon()) {
      return shown.isCrossesTurn() ? "The agent wins." : "You win.";
    }
    return shown.isOver() ? "A draw." : "Your move, as X.";
  }

  @Override
  void release() {
    if (agent != null) {
      agent.close();
    }
  }
}
