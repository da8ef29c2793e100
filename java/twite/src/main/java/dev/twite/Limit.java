package dev.twite;

/**
 * What {@link Twite#setLimit} can bound. Past {@link #MEMORY}, a call throws with {@link
 * TwiteException.Code#OUT_OF_MEMORY}, and past any other with {@link
 * TwiteException.Code#LIMIT_EXCEEDED}.
 */
public enum Limit {
  /**
   * The native bytes of all weights, arenas and tensors together. The copy of a model that is
   * loaded from a stream or from bytes must fit under it too, but does not count towards it.
   */
  MEMORY(0),
  /** The bytes of one model, data file or checkpoint. */
  FILE_SIZE(1),
  /** The bytes that a file takes once it is read, without its weights. */
  STRUCTURE_SIZE(2),
  /** The nodes of one model, with its functions and subgraphs expanded. */
  NODES(3),
  /** The axes of a tensor in the graph. It can only be lowered. */
  RANK(4),
  /** The depth of subgraphs and functions. It can only be lowered. */
  NESTING(5),
  /** The trips of all the loops of one call together. */
  LOOP_TRIPS(6);

  /** The twite_limit. */
  final int code;

  Limit(int code) {
    this.code = code;
  }
}
