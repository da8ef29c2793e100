package dev.twite.example;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertTrue;

import android.content.Context;
import android.graphics.Bitmap;
import android.graphics.BitmapFactory;
import androidx.test.platform.app.InstrumentationRegistry;
import dev.twite.AndroidPixels;
import dev.twite.Assets;
import dev.twite.FitOptions;
import dev.twite.ImageConverter;
import dev.twite.Loss;
import dev.twite.Model;
import dev.twite.Optimizer;
import dev.twite.Tensor;
import dev.twite.Trainer;
import java.io.IOException;
import java.io.InputStream;
import org.junit.Test;

/** The library loads on a device, reads an asset and a bitmap, runs, and trains. */
public class SmokeTest {
  @Test
  public void readsTheSampleAndLearnsAnotherNameForIt() throws IOException {
    Context context = InstrumentationRegistry.getInstrumentation().getTargetContext();
    try (InputStream photo = context.getAssets().open("digit.png");
        Model model = Assets.load(context, "digits.onnx");
        ImageConverter converter = ImageConverter.builder(model.getInputs().get(0)).build();
        Trainer trainer =
            Trainer.builder(model)
                .loss(Loss.CROSS_ENTROPY)
                .optimizer(Optimizer.adam(0.01))
                .build()) {
      Bitmap bitmap = BitmapFactory.decodeStream(photo);
      Tensor three = converter.convert(new AndroidPixels().setBitmap(bitmap));
      assertTrue(model.run(three).get(0).getFloat(3) > 0.9);

      trainer.fit(three, Tensor.of(new long[] {7}), new FitOptions().epochs(50));
      try (Model tuned = trainer.snapshot()) {
        assertEquals(7, tuned.run(three).get(0).argMax());
      }
    }
  }
}
