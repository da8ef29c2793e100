package dev.twite.example;

import android.app.Activity;
import android.content.Intent;
import android.os.Bundle;
import android.widget.LinearLayout;
import android.widget.ScrollView;

/** Shows the four examples, and stops their work when it is destroyed. */
public final class MainActivity extends Activity {
  private static final int PICK_PHOTO = 1;

  private PhotoPanel photos;
  private Panel[] panels;

  @Override
  protected void onCreate(Bundle saved) {
    super.onCreate(saved);
    photos = new PhotoPanel(this, this::pickPhoto);
    panels =
        new Panel[] {
          new TicTacToePanel(this), new NextAppPanel(this), photos, new FineTuningPanel(this)
        };
    LinearLayout column = new LinearLayout(this);
    column.setOrientation(LinearLayout.VERTICAL);
    for (Panel panel : panels) {
      column.addView(panel.view);
    }
    ScrollView screen = new ScrollView(this);
    screen.setFitsSystemWindows(true);
    screen.addView(column);
    setContentView(screen);
  }

  @Override
  protected void onDestroy() {
    for (Panel panel : panels) {
      panel.destroy();
    }
    super.onDestroy();
  }

  @Override
  protected void onActivityResult(int request, int result, Intent data) {
    super.onActivityResult(request, result, data);
    if (request == PICK_PHOTO && result == RESULT_OK && data != null && data.getData() != null) {
      photos.classify(data.getData());
    }
  }

  private void pickPhoto() {
    Intent intent = new Intent(Intent.ACTION_GET_CONTENT).setType("image/*");
    startActivityForResult(intent.addCategory(Intent.CATEGORY_OPENABLE), PICK_PHOTO);
  }
}
