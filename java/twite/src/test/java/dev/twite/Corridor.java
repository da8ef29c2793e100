package dev.twite;

/** Four cells in a row. Action 1 goes right, to a reward past the last, and 0 goes left. */
class Corridor implements RlEnvironment {
  static final int CELLS = 4;

  private int cell;

  static float[] at(int cell) {
    float[] seen = new float[CELLS];
    seen[cell] = 1;
    return seen;
  }

  @Override
  public Outcome reset(int seed) {
    cell = seed % CELLS;
    return Outcome.start(at(cell));
  }

  @Override
  public Outcome step(int action) {
    cell = Math.max(0, cell + 2 * action - 1);
    return cell == CELLS ? Outcome.terminated(1) : Outcome.running(0, at(cell));
  }
}
