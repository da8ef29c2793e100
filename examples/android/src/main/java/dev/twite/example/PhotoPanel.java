package dev.twite.example;

import android.content.Context;
import android.graphics.Bitmap;
import android.graphics.BitmapFactory;
import android.media.ExifInterface;
import android.net.Uri;
import android.widget.ImageView;
import android.widget.LinearLayout;
import dev.twite.AndroidPixels;
import dev.twite.Assets;
import dev.twite.ImageConverter;
import dev.twite.Model;
import dev.twite.Tensor;
import java.io.IOException;
import java.io.InputStream;

/** Photo classification. A larger model needs only its own normalization and labels. */
final class PhotoPanel extends Panel {
  private static final int LONGEST_DECODED_SIDE = 1024;

  private interface Photo {
    InputStream open() throws IOException;
  }

  private final ImageView preview;

  // These belong to the panel's thread.
  private Model model;
  private ImageConverter converter;

  PhotoPanel(Context context, Runnable pickPhoto) {
    super(context, "A photo", "It reads one dark digit on white, which should fill the photo.");
    preview = new ImageView(context);
    view.addView(preview, new LinearLayout.LayoutParams(dp(96), dp(96)));
    LinearLayout row = addRow();
    Photo sample = () -> context.getAssets().open("digit.png");
    addButton(row, "Sample", () -> start(() -> classify(sample)));
    addButton(row, "Pick a photo", pickPhoto);
  }

  void classify(Uri uri) {
    start(() -> classify(() -> context.getContentResolver().openInputStream(uri)));
  }

  private String classify(Photo photo) throws IOException {
    if (model == null) {
      model = Assets.load(context, "digits.onnx");
      converter =
          ImageConverter.builder(model.getInputs().get(0))
              .fit(ImageConverter.Fit.CENTER_CROP)
              .build();
    }
    Bitmap bitmap = decode(photo);
    int degrees = rotation(photo);
    Tensor input = converter.convert(new AndroidPixels().setBitmap(bitmap).setRotation(degrees));
    Tensor probabilities = model.run(input).get(0);
    onMainThread(
        () -> {
          preview.setImageBitmap(bitmap);
          preview.setRotation(degrees);
        });
    int digit = probabilities.argMax();
    return "It is a " + digit + " (" + Math.round(100 * probabilities.getFloat(digit)) + "% sure).";
  }

  private static Bitmap decode(Photo photo) throws IOException {
    BitmapFactory.Options options = new BitmapFactory.Options();
    options.inJustDecodeBounds = true;
    try (InputStream stream = photo.open()) {
      BitmapFactory.decodeStream(stream, null, options);
    }
    options.inJustDecodeBounds = false;
    options.inSampleSize = 1 + Math.max(options.outWidth, options.outHeight) / LONGEST_DECODED_SIDE;
    try (InputStream stream = photo.open()) {
      Bitmap bitmap = BitmapFactory.decodeStream(stream, null, options);
      if (bitmap == null) {
        throw new IOException("that file is not a photo that Android can decode");
      }
      return bitmap;
    }
  }

  /** A camera stores a photo as its sensor lay, and notes which way is up. */
  private static int rotation(Photo photo) throws IOException {
    try (InputStream stream = photo.open()) {
      switch (new ExifInterface(stream).getAttributeInt(ExifInterface.TAG_ORIENTATION, 0)) {
        case ExifInterface.ORIENTATION_ROTATE_90:
          return 90;
        case ExifInterface.ORIENTATION_ROTATE_180:
          return 180;
        case ExifInterface.ORIENTATION_ROTATE_270:
          return 270;
        default:
          return 0;
      }
    }
  }

  @Override
  void release() {
    if (converter != null) {
      converter.close();
    }
    if (model != null) {
      model.close();
    }
  }
}
