package dev.twite;

import java.io.ByteArrayOutputStream;
import java.nio.charset.StandardCharsets;

/** Writes small ONNX files for tests. The field numbers are those of onnx.proto. */
final class OnnxWriter {
  // TensorProto.DataType
  static final int FLOAT = 1;
  static final int INT64 = 7;
  static final int BOOL = 9;

  /** A protobuf message. */
  static final class Proto {
    private final ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    private long missing;

    Proto put(int field, long value) {
      return varint(field << 3).varint(value);
    }

    Proto put(int field, String text) {
      return put(field, text.getBytes(StandardCharsets.UTF_8), 0);
    }

    Proto put(int field, Proto message) {
      return put(field, message.toBytes(), message.missing);
    }

    /** The caller appends {@code more} bytes to the file, so such a field comes last of all. */
    Proto put(int field, byte[] data, long more) {
      varint(field << 3 | 2).varint(data.length + more);
      bytes.write(data, 0, data.length);
      missing = more;
      return this;
    }

    byte[] toBytes() {
      return bytes.toByteArray();
    }

    private Proto varint(long value) {
      long rest = value;
      for (; (rest & ~0x7FL) != 0; rest >>>= 7) {
        bytes.write((int) rest | 0x80);
      }
      bytes.write((int) rest);
      return this;
    }
  }

  final Proto graph = new Proto().put(2, "test");
  final Proto model = new Proto().put(1, 10).put(2, "tests").put(8, new Proto().put(2, 21));

  /** Each size is a number or a name. */
  OnnxWriter input(String name, int type, Object... sizes) {
    graph.put(11, value(name, type, sizes));
    return this;
  }

  OnnxWriter output(String name, int type, Object... sizes) {
    graph.put(12, value(name, type, sizes));
    return this;
  }

  /** A node named after its output. The inputs are separated by commas. */
  OnnxWriter node(String operator, String inputs, String output, Proto... attributes) {
    Proto node = new Proto().put(2, output).put(3, output + "_node").put(4, operator);
    for (String input : inputs.isEmpty() ? new String[0] : inputs.split(",")) {
      node.put(1, input);
    }
    for (Proto attribute : attributes) {
      node.put(5, attribute);
    }
    graph.put(1, node);
    return this;
  }

  /** A float32 or int64 tensor. */
  OnnxWriter weight(String name, Tensor tensor) {
    int type = tensor.getDataType() == DataType.FLOAT32 ? FLOAT : INT64;
    return weight(tensorHead(name, type, tensor.getShape()).put(9, tensor.toByteArray(), 0));
  }

  OnnxWriter weight(Proto tensor) {
    graph.put(5, tensor);
    return this;
  }

  static Proto tensorHead(String name, int type, int... shape) {
    Proto tensor = new Proto().put(8, name).put(2, type);
    for (int size : shape) {
      tensor.put(1, size);
    }
    return tensor;
  }

  static Proto attribute(String name, long value) {
    return new Proto().put(1, name).put(20, 2).put(3, value);
  }

  static Proto attribute(String name, OnnxWriter body) {
    return new Proto().put(1, name).put(20, 5).put(6, body.graph);
  }

  static Proto entry(String key, String value) {
    return new Proto().put(1, key).put(2, value);
  }

  byte[] toBytes() {
    return model.put(7, graph).toBytes();
  }

  Model load() {
    return Model.load(toBytes());
  }

  private static Proto value(String name, int type, Object... sizes) {
    Proto shape = new Proto();
    for (Object size : sizes) {
      Proto axis = new Proto();
      shape.put(1, size instanceof String ? axis.put(2, (String) size) : axis.put(1, (int) size));
    }
    Proto tensorType = new Proto().put(1, type).put(2, shape);
    return new Proto().put(1, name).put(2, new Proto().put(1, tensorType));
  }
}
