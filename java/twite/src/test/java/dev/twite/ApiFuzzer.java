package dev.twite;

import java.io.ByteArrayInputStream;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.lang.reflect.Array;
import java.lang.reflect.Constructor;
import java.lang.reflect.Executable;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.lang.reflect.Parameter;
import java.lang.reflect.Proxy;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;

/**
 * Calls every public method of the package, which it finds by reflection, in any order, on shared
 * objects, with nulls and wild values, and from callbacks. What a call returns serves later calls.
 */
final class ApiFuzzer {
  private static final long[] INTEGERS = {2, 2, 2, 2, 2, 1, 1, 1, 0, 0, 3, 4};
  private static final long[] WILD_INTEGERS = {-1, 1000, Integer.MIN_VALUE, Integer.MAX_VALUE};
  private static final double[] NUMBERS = {0.5, 0.5, 0.01, 0.9, 1, 0};
  private static final double[] WILD_NUMBERS = {-1, 1e30, Double.NaN, Double.POSITIVE_INFINITY};
  private static final String[] TEXTS = {
    "x", "x", "y", "w", "sum", "sum", "next", "", "*", "onnx", "é\0", "\uD83D"
  };
  private static final int KEPT_OF_EACH_CLASS = 6;
  private static final long LONGEST_CALL_NANOSECONDS = TimeUnit.MILLISECONDS.toNanos(100);

  /** What a callback throws. */
  private static final class FromCallback extends RuntimeException {
    private static final long serialVersionUID = 1;
  }

  final List<Executable> members = new ArrayList<>();
  final Set<Executable> succeeded = ConcurrentHashMap.newKeySet();
  final Set<String> faults = Collections.synchronizedSet(new TreeSet<>());

  private final Map<Class<?>, List<Object>> objects = new HashMap<>();
  private final List<byte[]> models =
      Arrays.asList(
          TestModels.dense(2, 1).toBytes(),
          TestModels.dense(2, -1).toBytes(),
          TestModels.accumulator().toBytes());
  private final List<File> files = new ArrayList<>();

  ApiFuzzer(File folder) throws IOException, ClassNotFoundException {
    for (String file : new File(ChildJvm.sourceOf(Model.class), "dev/twite").list()) {
      Class<?> type = Class.forName("dev.twite." + file.replace(".class", ""));
      if (Modifier.isPublic(type.getModifiers()) && !type.isEnum() && !type.isInterface()) {
        members.addAll(Arrays.asList(type.getConstructors()));
        members.addAll(Arrays.asList(type.getMethods()));
      }
    }
    members.removeIf(member -> !member.getDeclaringClass().getName().startsWith("dev.twite."));
    members.removeIf(member -> member.getName().equals("setLimit")); // It bounds this test.
    members.forEach(member -> member.setAccessible(true));
    members.sort(Comparator.comparing(Executable::toString));
    for (int i = 0; i < 3; i++) {
      files.add(TestModels.save(folder, "file" + i, models.get(i)));
    }
    files.addAll(Arrays.asList(folder, new File(folder, "absent/file")));
  }

  /** Runs one thread for each seed. One thread alone may meet only the documented exceptions. */
  void run(int calls, long... seeds) throws InterruptedException {
    List<Caller> callers = new ArrayList<>();
    for (long seed : seeds) {
      callers.add(new Caller(seed, calls, seeds.length == 1));
    }
    callers.forEach(Thread::start);
    while (callers.stream().anyMatch(Thread::isAlive)) {
      Thread.sleep(10);
      for (Caller caller : callers) {
        if (System.nanoTime() - caller.began > LONGEST_CALL_NANOSECONDS) {
          caller.interrupt();
        }
      }
    }
  }

  private final class Caller extends Thread {
    volatile long began = System.nanoTime();
    private final Random random;
    private final int calls;
    private final boolean alone;
    private boolean gaveNull;
    private int depth;

    Caller(long seed, int calls, boolean alone) {
      random = new Random(seed);
      this.calls = calls;
      this.alone = alone;
      setUncaughtExceptionHandler((thread, e) -> faults.add("the fuzzer itself: " + e));
    }

    @Override
    public void run() {
      for (int i = 0; i < calls; i++) {
        began = System.nanoTime();
        Thread.interrupted();
        gaveNull = false;
        call(pick(members));
      }
    }

    private <T> T pick(List<T> choices) {
      return choices.get(random.nextInt(choices.size()));
    }

    private Object call(Executable member) {
      boolean onObject = member instanceof Method && !Modifier.isStatic(member.getModifiers());
      depth++;
      try {
        Object target = onObject ? instance(member.getDeclaringClass()) : null;
        if (onObject && target == null) {
          return null;
        }
        Object[] arguments = Arrays.stream(member.getParameters()).map(this::argument).toArray();
        Object result =
            member instanceof Method
                ? ((Method) member).invoke(target, arguments)
                : ((Constructor<?>) member).newInstance(arguments);
        succeeded.add(member);
        keep(result);
        return result;
      } catch (InvocationTargetException e) {
        keep(e.getCause() instanceof TwiteException ? e.getCause() : null);
        judge(member.toString(), e.getCause());
        return null;
      } catch (ReflectiveOperationException e) {
        throw new AssertionError(e);
      } finally {
        depth--;
      }
    }

    private void judge(String member, Throwable thrown) {
      boolean fine;
      if (thrown instanceof TwiteException) {
        fine = ((TwiteException) thrown).getCode() != TwiteException.Code.INTERNAL;
      } else if (thrown instanceof RuntimeException) {
        fine =
            !alone
                || thrown instanceof FromCallback
                || thrown.getClass() == IllegalStateException.class
                || thrown.getClass() == IndexOutOfBoundsException.class
                || (thrown instanceof NullPointerException && gaveNull);
      } else {
        fine = thrown instanceof IOException || thrown instanceof OutOfMemoryError;
      }
      if (!fine) {
        StackTraceElement[] stack = thrown.getStackTrace();
        faults.add(member + ": " + thrown + (stack.length == 0 ? "" : " at " + stack[0]));
      }
    }

    private void keep(Object result) {
      if (result instanceof List && !((List<?>) result).isEmpty()) {
        keep(((List<?>) result).get(0));
      } else if (result != null
          && result.getClass().getName().startsWith("dev.twite.")
          && !(result instanceof Tensor && ((Tensor) result).getElementCount() > 1000)) {
        synchronized (objects) {
          for (Class<?> type = result.getClass(); type != null; type = type.getSuperclass()) {
            List<Object> kept = objects.computeIfAbsent(type, key -> new ArrayList<>());
            if (!kept.contains(result)) {
              kept.add(result);
            }
            if (kept.size() > KEPT_OF_EACH_CLASS) {
              kept.remove(0);
            }
          }
        }
      }
    }

    /** One of Twite's objects: mostly one that is in use, and at times a new one. */
    private Object instance(Class<?> type) {
      if (depth < 5 && random.nextInt(3) == 0) {
        List<Executable> makers = new ArrayList<>(members);
        makers.removeIf(member -> !makes(member, type));
        if (type == Model.class && random.nextBoolean()) {
          keepSoundModel();
        } else if (!makers.isEmpty()) {
          Object made = call(pick(makers));
          if (made != null) {
            return made;
          }
        }
      }
      synchronized (objects) {
        return objects.containsKey(type) ? pick(objects.get(type)) : null;
      }
    }

    private void keepSoundModel() {
      try {
        keep(Model.load(pick(models)));
      } catch (TwiteException e) {
        judge("Model.load", e);
      }
    }

    private boolean makes(Executable member, Class<?> type) {
      return member instanceof Method
          ? type.isAssignableFrom(((Method) member).getReturnType())
              && (member.getDeclaringClass() != type || Modifier.isStatic(member.getModifiers()))
          : member.getDeclaringClass() == type;
    }

    private Object argument(Parameter parameter) {
      if (!parameter.getParameterizedType().getTypeName().endsWith("java.lang.String>")) {
        return any(parameter.getType());
      }
      return random.nextBoolean()
          ? Collections.singletonMap("sum", "next")
          : Collections.singletonMap(any(String.class), any(String.class));
    }

    private Object any(Class<?> type) {
      Object value = !type.isPrimitive() && random.nextInt(16) == 0 ? null : some(type);
      gaveNull |= value == null;
      return value;
    }

    private Object some(Class<?> type) {
      if (type.isPrimitive()) {
        return primitive(type);
      } else if (type == byte[].class && random.nextBoolean()) {
        return bytes();
      } else if (type.isArray()) {
        int length = (int) INTEGERS[random.nextInt(INTEGERS.length)];
        Object array = Array.newInstance(type.getComponentType(), length);
        for (int i = 0; i < length; i++) {
          Array.set(array, i, any(type.getComponentType()));
        }
        return array;
      } else if (type.isEnum()) {
        return pick(Arrays.asList(type.getEnumConstants()));
      } else if (type == Tensor.class && random.nextBoolean()) {
        return Tensor.of(new float[] {1, 0, 0, 1}, 2, 2);
      } else if (type == Inputs.class && random.nextBoolean()) {
        return new Inputs().put("x", some(Tensor.class));
      } else if (type.getName().startsWith("dev.twite.") && !type.isInterface()) {
        return instance(type);
      }
      return platformObject(type);
    }

    private Object primitive(Class<?> type) {
      boolean wild = random.nextInt(12) == 0;
      long integer = wild ? WILD_INTEGERS[random.nextInt(4)] : INTEGERS[random.nextInt(12)];
      double number = wild ? WILD_NUMBERS[random.nextInt(4)] : NUMBERS[random.nextInt(6)];
      Object[] values = {
        random.nextBoolean(),
        (byte) integer,
        (short) integer,
        (int) integer,
        wild && random.nextBoolean() ? integer << 32 : integer,
        (float) number,
        number
      };
      List<Class<?>> types =
          Arrays.asList(
              boolean.class,
              byte.class,
              short.class,
              int.class,
              long.class,
              float.class,
              double.class);
      return type == void.class ? null : values[types.indexOf(type)];
    }

    private Object platformObject(Class<?> type) {
      if (type == String.class) {
        return pick(Arrays.asList(TEXTS));
      } else if (type == File.class) {
        return pick(files);
      } else if (type == InputStream.class) {
        return new ByteArrayInputStream(bytes());
      } else if (type == Map.class) {
        return Collections.singletonMap(any(String.class), any(Tensor.class));
      } else if (type == Object.class) {
        return some(pick(Arrays.asList(Tensor.class, float[][].class, Map.class, long.class)));
      } else if (type.isInterface()) {
        return callback(type);
      }
      byte[] content = random.nextBoolean() ? bytes() : new byte[8 << random.nextInt(3)];
      ByteBuffer buffer =
          random.nextBoolean()
              ? ByteBuffer.allocateDirect(content.length)
              : ByteBuffer.allocate(content.length);
      buffer.duplicate().put(content);
      buffer = random.nextInt(4) == 0 ? buffer.asReadOnlyBuffer() : buffer;
      buffer.order(random.nextBoolean() ? ByteOrder.BIG_ENDIAN : ByteOrder.LITTLE_ENDIAN);
      for (Object view :
          Arrays.asList(
              buffer,
              buffer.asFloatBuffer(),
              buffer.asDoubleBuffer(),
              buffer.asIntBuffer(),
              buffer.asLongBuffer())) {
        if (type.isInstance(view)) {
          return view;
        }
      }
      throw new AssertionError("teach the fuzzer to make a " + type);
    }

    /** A model's file, at times with a damaged byte. */
    private byte[] bytes() {
      byte[] bytes = pick(models).clone();
      if (random.nextInt(4) == 0) {
        bytes[random.nextInt(bytes.length)] = (byte) random.nextInt();
      }
      return bytes;
    }

    /** It makes calls of its own, and answers wildly or throws. */
    private Object callback(Class<?> type) {
      return Proxy.newProxyInstance(
          Model.class.getClassLoader(),
          new Class<?>[] {type},
          (proxy, method, arguments) -> {
            if (!(Thread.currentThread() instanceof Caller)) {
              return null; // The log's thread.
            }
            return ((Caller) Thread.currentThread()).answer(method, arguments);
          });
    }

    private Object answer(Method method, Object[] arguments) {
      for (Object argument : arguments == null ? new Object[0] : arguments) {
        keep(argument);
      }
      if (depth < 3 && random.nextInt(4) == 0) {
        call(pick(members));
      }
      if (random.nextInt(16) == 0) {
        throw new FromCallback();
      }
      return any(method.getReturnType());
    }
  }
}
