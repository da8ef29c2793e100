package dev.twite.example;

import android.content.Context;
import android.graphics.Bitmap;
import android.graphics.Canvas;
import android.graphics.Color;
import android.graphics.Paint;
import dev.twite.AndroidPixels;
import dev.twite.Assets;
import dev.twite.FitOptions;
import dev.twite.ImageConverter;
import dev.twite.Loss;
import dev.twite.Model;
import dev.twite.Optimizer;
import dev.twite.Tensor;
import dev.twite.Trainer;
import java.io.File;
import java.io.IOException;
import java.util.Random;

/** Fine-tuning: the ordinary inference file learns from pictures that are made on the device. */
final class FineTuningPanel extends Panel {
  private static final int EPOCHS = 12;
  private static final int SIDE = 56;

  FineTuningPanel(Context context) {
    super(
        context, "Fine-tuning", "The digit model knows only ink on paper. Teach it a chalkboard.");
    addButton(addRow(), "Fine-tune", () -> start(this::fineTune));
  }

  private String fineTune() throws IOException {
    try (Model model = Assets.load(context, "digits.onnx");
        ImageConverter converter = ImageConverter.builder(model.getInputs().get(0)).build();
        Trainer trainer =
            Trainer.builder(model)
                .loss(Loss.CROSS_ENTROPY)
                .optimizer(Optimizer.adam(0.005))
                .seed(0)
                .build()) {
      Random random = new Random(0);
      long[] digits = random.longs(600, 0, 10).toArray();
      long[] unseenDigits = random.longs(200, 0, 10).toArray();
      Tensor pictures = draw(digits, converter, random);
      Tensor unseen = draw(unseenDigits, converter, random);

      double before = trainer.evaluate(unseen, Tensor.of(unseenDigits)).getAccuracy();
      trainer.fit(
          pictures,
          Tensor.of(digits),
          new FitOptions()
              .epochs(EPOCHS)
              .cancellation(token)
              .onProgress(
                  now -> {
                    if (now.isEndOfEpoch()) {
                      show("Epoch " + now.getEpoch() + " of " + EPOCHS);
                    }
                  }));
      double after = trainer.evaluate(unseen, Tensor.of(unseenDigits)).getAccuracy();

      // Model.load opens it again, as does any other ONNX runtime.
      trainer.export(new File(context.getFilesDir(), "chalk.onnx"));
      return "Right: "
          + Math.round(100 * before)
          + "% before, "
          + Math.round(100 * after)
          + "% after.";
    }
  }

  /** White digits on green, each a little turned and moved. */
  private static Tensor draw(long[] digits, ImageConverter converter, Random random) {
    Bitmap bitmap = Bitmap.createBitmap(SIDE, SIDE, Bitmap.Config.ARGB_8888);
    Canvas canvas = new Canvas(bitmap);
    Paint chalk = new Paint(Paint.ANTI_ALIAS_FLAG);
    chalk.setColor(Color.WHITE);
    chalk.setTextAlign(Paint.Align.CENTER);
    AndroidPixels pixels = new AndroidPixels().setBitmap(bitmap);
    Tensor batch = converter.newBatch(digits.length);
    for (int i = 0; i < digits.length; i++) {
      canvas.drawColor(Color.rgb(20, 60, 40));
      canvas.save();
      canvas.translate(SIDE / 2 + random.nextInt(9) - 4, SIDE / 2 + random.nextInt(9) - 4);
      canvas.rotate(random.nextInt(31) - 15);
      chalk.setTextSize(44 + random.nextInt(14));
      canvas.drawText(Long.toString(digits[i]), 0, chalk.getTextSize() * 0.36f, chalk);
      canvas.restore();
      converter.convert(pixels, batch, i);
    }
    return batch;
  }

  @Override
  void release() {} // Each job closes its own.
}
