package dev.twite.example;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertTrue;
import static org.robolectric.Shadows.shadowOf;

import android.app.Activity;
import android.content.Intent;
import android.graphics.Bitmap;
import android.graphics.BitmapFactory;
import android.graphics.Matrix;
import android.media.ExifInterface;
import android.net.Uri;
import android.os.Looper;
import android.view.View;
import android.view.ViewGroup;
import android.widget.Button;
import android.widget.TextView;
import dev.twite.Apk;
import dev.twite.Model;
import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.junit.After;
import org.junit.Before;
import org.junit.Test;
import org.junit.runner.RunWith;
import org.robolectric.Robolectric;
import org.robolectric.RobolectricTestRunner;
import org.robolectric.android.controller.ActivityController;
import org.robolectric.annotation.Config;
import org.robolectric.annotation.GraphicsMode;

/** Taps the app's buttons, and reads its screen. */
@RunWith(RobolectricTestRunner.class)
@GraphicsMode(GraphicsMode.Mode.NATIVE)
public class MainActivityTest {
  private static final int PATIENCE_MS = 600_000; // Only so that a fault ends the test.

  private ActivityController<MainActivity> controller;
  private final List<TextView> texts = new ArrayList<>();

  @Before
  public void open() throws IOException {
    controller = Robolectric.buildActivity(MainActivity.class).setup();
    Apk.ofExamples().installIn(controller.get());
    collect(controller.get().getWindow().getDecorView());
  }

  @After
  public void close() {
    controller.close();
  }

  private void collect(View view) {
    if (view instanceof TextView) {
      texts.add((TextView) view);
    }
    for (int i = 0; view instanceof ViewGroup && i < ((ViewGroup) view).getChildCount(); i++) {
      collect(((ViewGroup) view).getChildAt(i));
    }
  }

  private void tap(String label) {
    texts.stream()
        .filter(view -> view instanceof Button && label.contentEquals(view.getText()))
        .findFirst()
        .orElseThrow(() -> new AssertionError("no button says " + label))
        .performClick();
  }

  private String screen() {
    shadowOf(Looper.getMainLooper()).idle();
    StringBuilder all = new StringBuilder();
    texts.forEach(view -> all.append(view.getText()).append('\n'));
    return all.toString();
  }

  private Matcher await(String pattern) throws InterruptedException {
    for (int waited = 0; waited < PATIENCE_MS; waited += 20) {
      String screen = screen();
      Matcher matcher = Pattern.compile(pattern).matcher(screen);
      if (matcher.find()) {
        return matcher;
      }
      assertFalse(screen, screen.contains("Error: "));
      Thread.sleep(20);
    }
    throw new AssertionError("never saw " + pattern + " in\n" + screen());
  }

  @Test
  @Config(sdk = 35)
  public void theAgentPracticesAndThenBeatsCarelessPlay() throws InterruptedException {
    tap("Practice");
    await("It has played \\d+ games");
    for (int moves = 1; !screen().contains("The agent wins."); moves++) {
      assertTrue(screen(), screen().contains("Your move"));
      tap(""); // The first free cell.
      await("(?s)The agent wins|You win|A draw|(\nX(?=\n).*){" + moves + "}");
    }
  }

  @Test
  public void destroyingTheActivityEndsItsTraining() throws InterruptedException {
    tap("Practice");
    await("Practicing: ");
    Thread trainer =
        Thread.getAllStackTraces().keySet().stream()
            .filter(thread -> thread.getName().equals("Tic-tac-toe"))
            .max((a, b) -> Long.compare(a.getId(), b.getId()))
            .orElseThrow(AssertionError::new);
    controller.pause().stop().destroy();
    String shown = screen();
    int posted = queued(trainer);
    assertFalse(trainer.isAlive());
    // Had it gone on, it would have posted about 75 more reports.
    assertTrue(posted + " reports after the end", posted <= 3);
    assertEquals(shown, screen());
  }

  /** Waits for the thread, and counts what it has left for the main one. */
  private static int queued(Thread thread) throws InterruptedException {
    thread.join(PATIENCE_MS);
    int count = 0;
    for (; !shadowOf(Looper.getMainLooper()).isIdle(); count++) {
      shadowOf(Looper.getMainLooper()).runOneTask();
    }
    return count;
  }

  @Test
  public void theTransformerKnowsThatPhotosFollowTheCamera() throws InterruptedException {
    tap("mail");
    tap("camera");
    assertEquals("photos", await("After camera comes (\\w+)").group(1));
  }

  @Test
  public void theSampleIsAThree() throws InterruptedException {
    tap("Sample");
    assertEquals("3", await("It is a (\\d)").group(1));
  }

  private void pick(File file) {
    tap("Pick a photo");
    Intent request = shadowOf(controller.get()).getNextStartedActivityForResult().intent;
    shadowOf(controller.get())
        .receiveResult(request, Activity.RESULT_OK, new Intent().setData(Uri.fromFile(file)));
  }

  @Test
  @Config(sdk = 35)
  public void aPickedPhotoIsTurnedUpright() throws IOException, InterruptedException {
    byte[] png = Apk.example("digits/digit.png");
    Bitmap three = BitmapFactory.decodeByteArray(png, 0, png.length);
    Matrix turn = new Matrix();
    turn.setRotate(-90);
    File file = new File(controller.get().getFilesDir(), "photo.jpg");
    try (OutputStream out = new FileOutputStream(file)) {
      Bitmap.createBitmap(three, 0, 0, three.getWidth(), three.getHeight(), turn, false)
          .compress(Bitmap.CompressFormat.JPEG, 95, out);
    }
    // An APP1 segment with one tag: the orientation, 6.
    byte[] exif = {
      -1,
      -40,
      -1,
      -31,
      0,
      34,
      'E',
      'x',
      'i',
      'f',
      0,
      0,
      'M',
      'M',
      0,
      42,
      0,
      0,
      0,
      8,
      0,
      1,
      1,
      18,
      0,
      3,
      0,
      0,
      0,
      1,
      0,
      ExifInterface.ORIENTATION_ROTATE_90,
      0,
      0,
      0,
      0,
      0,
      0
    };
    byte[] jpeg = Files.readAllBytes(file.toPath());
    try (OutputStream out = new FileOutputStream(file)) {
      out.write(exif);
      out.write(jpeg, 2, jpeg.length - 2);
    }
    pick(file);
    assertEquals("3", await("It is a (\\d)").group(1));

    Files.write(file.toPath(), new byte[] {1, 2, 3});
    pick(file);
    await("Error: that file is not a photo");
  }

  @Test
  @Config(sdk = 35)
  public void fineTuningLearnsTheChalkboard() throws IOException, InterruptedException {
    tap("Fine-tune");
    Matcher result = await("Right: (\\d+)% before, (\\d+)% after");
    assertTrue(result.group(), Integer.parseInt(result.group(1)) < 40);
    assertTrue(result.group(), Integer.parseInt(result.group(2)) > 90);
    Model.load(new File(controller.get().getFilesDir(), "chalk.onnx")).close();
  }
}
