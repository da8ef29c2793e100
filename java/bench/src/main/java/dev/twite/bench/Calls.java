package dev.twite.bench;

import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import ai.onnxruntime.TensorInfo;
import dev.twite.DataType;
import dev.twite.Model;
import dev.twite.ModelOptions;
import dev.twite.Outputs;
import dev.twite.Tensor;
import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.util.Collections;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.BenchmarkMode;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.annotations.OutputTimeUnit;

/**
 * One call on one thread, from a float[] to a float[], of the model that the system property
 * "model" names. Each runtime is called in its plainest way, and in its quickest.
 */
@BenchmarkMode(Mode.AverageTime)
@OutputTimeUnit(TimeUnit.NANOSECONDS)
public class Calls {
  private static final String FILE = System.getProperty("model");

  /** The same values as bench/call.c has. */
  private static float[] frame(int count) {
    float[] values = new float[count];
    for (int i = 0; i < count; i++) {
      values[i] = i % 17 / 8f - 1;
    }
    return values;
  }

  // These two load on first use, and last over all of a JVM's turns.

  private static final class Ours {
    static final Model MODEL = load();
    static final int[] SHAPE = MODEL.getInputs().get(0).getShape();
    static final Tensor INPUT = Tensor.zeros(DataType.FLOAT32, SHAPE);
    static final float[] FRAME = frame(INPUT.getElementCount());
    static final Outputs OUTPUTS = MODEL.run(INPUT);
    static final float[] RESULT = OUTPUTS.get(0).toFloatArray();

    private static Model load() {
      try {
        return Model.load(new File(FILE), new ModelOptions().threads(1));
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }
  }

  private static final class Peer {
    static final Peer ONE = new Peer();

    final OrtEnvironment environment = OrtEnvironment.getEnvironment();
    final OrtSession session;
    final String name;
    final long[] shape;
    final float[] frame;
    final float[] result;
    final FloatBuffer in;
    final FloatBuffer out;
    final Map<String, OnnxTensor> inputs;
    final Map<String, OnnxTensor> outputs;

    private Peer() {
      try (OrtSession.SessionOptions options = new OrtSession.SessionOptions()) {
        environment.setTelemetry(false);
        options.setIntraOpNumThreads(1);
        session = environment.createSession(FILE, options);
        name = session.getInputNames().iterator().next();
        String output = session.getOutputNames().iterator().next();
        TensorInfo taken = (TensorInfo) session.getInputInfo().get(name).getInfo();
        TensorInfo given = (TensorInfo) session.getOutputInfo().get(output).getInfo();
        shape = taken.getShape();
        frame = frame((int) taken.getNumElements());
        result = new float[(int) given.getNumElements()];
        in = direct(frame.length);
        out = direct(result.length);
        inputs = Collections.singletonMap(name, OnnxTensor.createTensor(environment, in, shape));
        outputs =
            Collections.singletonMap(
                output, OnnxTensor.createTensor(environment, out, given.getShape()));
      } catch (OrtException e) {
        throw new IllegalStateException(e);
      }
    }

    private static FloatBuffer direct(int count) {
      return ByteBuffer.allocateDirect(4 * count).order(ByteOrder.nativeOrder()).asFloatBuffer();
    }
  }

  @Benchmark
  public float[] twitePlain() {
    return Ours.MODEL.run(Tensor.of(Ours.FRAME, Ours.SHAPE)).get(0).toFloatArray();
  }

  @Benchmark
  public float[] twiteReusing() {
    return Ours.MODEL.run(Ours.INPUT.copyFrom(Ours.FRAME), Ours.OUTPUTS).get(0).copyTo(Ours.RESULT);
  }

  @Benchmark
  public float[] peerPlain() throws OrtException {
    Peer peer = Peer.ONE;
    try (OnnxTensor input =
            OnnxTensor.createTensor(peer.environment, FloatBuffer.wrap(peer.frame), peer.shape);
        OrtSession.Result result = peer.session.run(Collections.singletonMap(peer.name, input))) {
      return ((float[][]) result.get(0).getValue())[0];
    }
  }

  /** With tensors over direct buffers, and the output pinned. */
  @Benchmark
  public float[] peerReusing() throws OrtException {
    Peer peer = Peer.ONE;
    ((Buffer) peer.in).clear();
    peer.in.put(peer.frame);
    peer.session.run(peer.inputs, peer.outputs).close();
    ((Buffer) peer.out).clear();
    peer.out.get(peer.result);
    return peer.result;
  }
}
