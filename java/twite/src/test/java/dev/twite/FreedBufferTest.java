package dev.twite;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.File;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * On Android, the buffer of a closed camera image throws when Java reads it, but JNI still gives
 * its address. A buffer of a closed memory segment does the same here.
 */
@Tag("process")
@Tag("reflection")
class FreedBufferTest {
  private static final String INCUBATOR = "jdk.incubator.foreign";
  private static final boolean IS_17 = Runtime.version().feature() == 17;

  /** Prints a letter for each use that was refused. */
  static final class UseAfterFree {
    // So large that freeing it unmaps it.
    private static final long BYTES = 64 << 20;

    private static AutoCloseable owner;

    private static ByteBuffer allocate() throws ReflectiveOperationException {
      Class<?> scope =
          Class.forName(IS_17 ? INCUBATOR + ".ResourceScope" : "java.lang.foreign.Arena");
      Class<?> segment = Class.forName(scope.getPackage().getName() + ".MemorySegment");
      owner =
          (AutoCloseable) scope.getMethod(IS_17 ? "newConfinedScope" : "ofConfined").invoke(null);
      Object memory =
          IS_17
              ? segment.getMethod("allocateNative", long.class, scope).invoke(null, BYTES, owner)
              : scope.getMethod("allocate", long.class).invoke(owner, BYTES);
      return (ByteBuffer) segment.getMethod("asByteBuffer").invoke(memory);
    }

    public static void main(String[] arguments) throws Exception {
      ByteBuffer bytes = allocate().order(ByteOrder.nativeOrder());
      ((Buffer) bytes).limit(12);
      Tensor row = Tensor.wrap(bytes, DataType.FLOAT32, 1, 3);
      Tensor picture = Tensor.wrap(bytes.asFloatBuffer(), 1, 3, 1, 1);
      Pixels frame = new Pixels().setYuv420(bytes, bytes, bytes, 2, 2, 2, 1, 1);
      ByteBuffer emptied = bytes.duplicate();
      Pixels packed = new Pixels().setPacked(emptied, Pixels.Format.RGB, 2, 2);
      ((Buffer) emptied).limit(0);
      owner.close();
      try (Model model = TestModels.dense(3, 1).load();
          ImageConverter converter = ImageConverter.builder(1, 1).build()) {
        for (Runnable use :
            Arrays.<Runnable>asList(
                () -> model.run(row),
                () -> model.run(TestModels.row(1, 2, 3), new Outputs().writeInto("y", row)),
                () -> converter.convert(frame),
                () -> converter.convert(packed),
                () -> converter.convert(new Pixels().setArgb(new int[1], 1, 1), picture),
                () -> Model.wrap(bytes, new ModelOptions()))) {
          try {
            use.run();
          } catch (IllegalStateException expected) {
            System.out.print('r');
          }
        }
      }
    }
  }

  @Test
  void aBufferWhoseMemoryIsGoneIsRefused(@TempDir File folder) throws Exception {
    assumeTrue(IS_17 || Runtime.version().feature() >= 22, "this JVM has no memory segments");
    ChildJvm child = new ChildJvm(folder);
    if (IS_17) {
      child.options("--add-modules=" + INCUBATOR);
    }
    String output = child.start(UseAfterFree.class).finish();
    assertEquals("rrrrrr", output.substring(output.lastIndexOf('\n') + 1), output);
  }
}
