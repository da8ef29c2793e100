package dev.twite.example;

/** A position of tic-tac-toe. It is immutable. */
final class Board {
  static final int CELLS = 9;
  static final Board EMPTY = new Board(0, 0);

  // A bit for each cell: the rows, the columns and the diagonals.
  private static final int[] LINES = {07, 070, 0700, 0111, 0222, 0444, 0421, 0124};

  private final int mine; // The marks of whoever is to move.
  private final int theirs;

  private Board(int mine, int theirs) {
    this.mine = mine;
    this.theirs = theirs;
  }

  Board after(int cell) {
    return new Board(theirs, mine | 1 << cell);
  }

  boolean isFree(int cell) {
    return ((mine | theirs) >> cell & 1) == 0;
  }

  boolean isCrossesTurn() {
    return Integer.bitCount(mine | theirs) % 2 == 0;
  }

  /** Whether the last move made a line. */
  boolean isWon() {
    for (int line : LINES) {
      if ((theirs & line) == line) {
        return true;
      }
    }
    return false;
  }

  boolean isOver() {
    return isWon() || Integer.bitCount(mine | theirs) == CELLS;
  }

  String mark(int cell) {
    return isFree(cell) ? "" : ((mine >> cell & 1) == 1) == isCrossesTurn() ? "X" : "O";
  }

  /** As whoever is to move sees it: their own marks, and then the opponent's. */
  float[] observation() {
    float[] seen = new float[2 * CELLS];
    for (int i = 0; i < seen.length; i++) {
      seen[i] = (mine | theirs << CELLS) >> i & 1;
    }
    return seen;
  }

  boolean[] legal() {
    boolean[] free = new boolean[CELLS];
    for (int cell = 0; cell < CELLS; cell++) {
      free[cell] = isFree(cell);
    }
    return free;
  }
}
