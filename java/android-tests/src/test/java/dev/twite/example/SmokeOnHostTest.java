package dev.twite.example;

import dev.twite.Apk;
import java.io.IOException;
import org.junit.Before;
import org.junit.runner.RunWith;
import org.robolectric.RobolectricTestRunner;
import org.robolectric.RuntimeEnvironment;
import org.robolectric.annotation.GraphicsMode;

/** The app's instrumented test, under Robolectric. */
@RunWith(RobolectricTestRunner.class)
@GraphicsMode(GraphicsMode.Mode.NATIVE)
public class SmokeOnHostTest extends SmokeTest {
  @Before
  public void installTheAssets() throws IOException {
    Apk.ofExamples().installIn(RuntimeEnvironment.getApplication());
  }
}
