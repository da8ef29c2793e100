/**
 * Twite opens the model file you already have, runs it, and trains it on the device. Start at
 * {@link dev.twite.Model}.
 *
 * <p>These rules hold everywhere:
 *
 * <ul>
 *   <li>Nothing is null unless it is marked {@code @Nullable}. A null that is passed anyway throws
 *       {@link java.lang.NullPointerException}.
 *   <li>A failure is a {@link dev.twite.TwiteException}, or an {@link java.io.IOException} where a
 *       file or stream cannot be read or written. The objects involved stay usable.
 *   <li>{@code close()} cancels an object's running calls and waits for them. From a callback it
 *       does not wait. A second close does nothing, and any other use after it throws {@link
 *       java.lang.IllegalStateException}. What is never closed is freed after it is collected.
 *   <li>A call that takes a {@link dev.twite.CancellationToken}, by itself or in its options, also
 *       stops when its thread is interrupted, with or without a token. It then throws with {@link
 *       dev.twite.TwiteException.Code#CANCELLED}, and the thread stays interrupted.
 * </ul>
 */
@NullMarked
package dev.twite;

import org.jspecify.annotations.NullMarked;
