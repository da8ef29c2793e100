package dev.twite;

import static dev.twite.Failures.assertSays;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.zip.ZipEntry;
import java.util.zip.ZipOutputStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

/**
 * What `twite doctor FILE`, which packaging relies on, says of the library that these tests use.
 */
@Tag("process")
@EnabledOnOs(OS.LINUX)
class LibraryFileTest {
  private static final String RESOURCE = "dev/twite/natives/" + Platform.current() + "/libtwite.so";
  private static final String C_ABI = "--exports=twite_*";
  private static final String JNI = "--exports=Java_dev_twite_*";

  @TempDir File folder;

  private static byte[] read(InputStream source) throws IOException {
    try (InputStream in = source) {
      ByteArrayOutputStream bytes = new ByteArrayOutputStream();
      byte[] chunk = new byte[1 << 16];
      for (int length = in.read(chunk); length >= 0; length = in.read(chunk)) {
        bytes.write(chunk, 0, length);
      }
      return bytes.toByteArray();
    }
  }

  private static byte[] library() throws IOException {
    String path = System.getProperty("twite.library.path");
    return path != null
        ? Files.readAllBytes(new File(path).toPath())
        : read(Twite.class.getResourceAsStream("/" + RESOURCE));
  }

  /** A JAR of the loader's class, as it is or as a shrinker left it, and of a library. */
  private static byte[] jar(byte[] library) throws IOException {
    String loader = NativeLibrary.class.getName().replace('.', '/') + ".class";
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (ZipOutputStream zip = new ZipOutputStream(bytes)) {
      zip.setLevel(0);
      zip.putNextEntry(new ZipEntry(loader));
      zip.write(read(Twite.class.getResourceAsStream("/" + loader)));
      zip.putNextEntry(new ZipEntry(RESOURCE));
      // In pieces, because -Xcheck:jni copies the whole array for each block that is deflated.
      for (int start = 0; start < library.length; start += 4096) {
        zip.write(Arrays.copyOfRange(library, start, Math.min(start + 4096, library.length)));
      }
    }
    return bytes.toByteArray();
  }

  /** A DLL with one section, which holds an import table and one name. */
  private static byte[] dllThatImports(String name) {
    ByteBuffer dll = ByteBuffer.allocate(1024).order(ByteOrder.LITTLE_ENDIAN);
    dll.putShort(0, (short) 0x5A4D).putInt(60, 64).putInt(64, 0x4550);
    dll.putShort(68, (short) 0x8664).putShort(70, (short) 1);
    dll.putShort(84, (short) 240).putShort(86, (short) 0x2002).putShort(88, (short) 0x20B);
    dll.putInt(88 + 108, 16).putInt(88 + 120, 4096).putInt(88 + 124, 40);
    dll.putInt(328 + 12, 4096).putInt(328 + 16, 512).putInt(328 + 20, 512);
    dll.putInt(512 + 12, 4096 + 40);
    System.arraycopy(name.getBytes(ISO_8859_1), 0, dll.array(), 512 + 40, name.length());
    return dll.array();
  }

  private String doctor(int status, byte[] content, String... options) throws Exception {
    List<String> command = new ArrayList<>();
    command.add(TestModels.inRoot("build/release/bin/twite").getPath());
    command.addAll(Arrays.asList("doctor", TestModels.save(folder, "file", content).getPath()));
    command.addAll(Arrays.asList(options));
    Process process = new ProcessBuilder(command).redirectErrorStream(true).start();
    String output = new String(read(process.getInputStream()), ISO_8859_1);
    assertEquals(status, process.waitFor(), output);
    return output;
  }

  @Test
  void aGlibcBuildIsRefusedForAndroid() throws Exception {
    String abi = RESOURCE.contains("arm64") ? "arm64-v8a" : "x86_64";
    String report = doctor(1, library(), "--target=android-" + abi);
    assertSays(report, "desktop Linux with glibc", "libc.so.6", "dev.twite:twite-android");
  }

  @Test
  void everySegmentIsAlignedTo16Kb() throws Exception {
    byte[] library = library();
    doctor(0, library, "--page-size=16384");

    ByteBuffer elf = ByteBuffer.wrap(library).order(ByteOrder.LITTLE_ENDIAN);
    int segment = (int) elf.getLong(32);
    while (elf.getInt(segment) != 1) { // PT_LOAD
      segment += 56;
    }
    elf.putLong(segment + 48, 4096);
    assertSays(doctor(1, library, "--page-size=16384"), "aligned to 4096 bytes");
  }

  @Test
  void onlyTheCInterfaceAndJniAreExportedAndTheCppRuntimeIsInside() throws Exception {
    String report = doctor(0, library(), "--strict", "--json", C_ABI, JNI);
    assertSays(report, "libc.so.6");
    assertFalse(report.contains("c++") || report.contains("libgcc"), report);
    assertSays(doctor(1, library(), C_ABI), "stray exports", "Java_dev_twite_");
  }

  @Test
  void classesAndALibraryOfDifferentVersionsAreFound() throws Exception {
    String version = Twite.getVersion();
    String other = version.replaceAll("\\d", "9");
    doctor(0, jar(library()), "--strict");
    String patched = new String(library(), ISO_8859_1).replace(version + "\0", other + "\0");
    assertSays(
        doctor(1, jar(patched.getBytes(ISO_8859_1))),
        "it is Twite " + other + ", but the Java classes are Twite " + version);
  }

  @Test
  void aDllThatNeedsMoreThanWindowsIsRefused() throws Exception {
    doctor(0, dllThatImports("KERNEL32.dll"), "--strict");
    assertSays(doctor(1, dllThatImports("cudart64_12.dll")), "CUDA");
    assertSays(doctor(1, dllThatImports("libstdc++-6.dll")), "MinGW");
    assertSays(doctor(1, dllThatImports("MSVCP140.dll"), "--strict"), "Visual C++");
  }

  @Test
  void twitesOwnDllImportsSystemDllsOnly() throws Exception {
    File dll = TestModels.inRoot("build/windows/bin/twite.dll");
    assumeTrue(dll.isFile(), "`make windows` builds it");
    doctor(0, Files.readAllBytes(dll.toPath()), "--target=windows-x86_64", "--strict", C_ABI, JNI);
  }
}
