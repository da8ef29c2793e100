package dev.twite.example;

import android.content.Context;
import android.widget.LinearLayout;
import dev.twite.Assets;
import dev.twite.Inputs;
import dev.twite.Model;
import dev.twite.Tensor;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Calendar;
import java.util.List;

/** A PyTorch transformer whose {@code forward(src, context)} takes a dict, with no conversion. */
final class NextAppPanel extends Panel {
  private static final String[] APPS = {
    "alarm", "news", "mail", "maps", "music", "camera", "photos", "chat"
  };
  private static final int MOST_STEPS = 32;

  // These belong to the panel's thread.
  private final List<Integer> opened = new ArrayList<>();
  private final List<Integer> hours = new ArrayList<>();
  private Model model;

  NextAppPanel(Context context) {
    super(context, "The next app", "Tap apps, and a transformer guesses which one comes next.");
    for (int first = 0; first < APPS.length; first += 4) {
      LinearLayout row = addRow();
      for (int i = first; i < first + 4; i++) {
        int app = i;
        addButton(row, APPS[app], () -> start(() -> open(app)));
      }
    }
  }

  private String open(int app) throws IOException {
    if (model == null) {
      model = Assets.load(context, "next_app.pt2");
    }
    if (opened.size() == MOST_STEPS) {
      opened.remove(0);
      hours.remove(0);
    }
    opened.add(app);
    hours.add(Calendar.getInstance().get(Calendar.HOUR_OF_DAY));

    int steps = opened.size();
    Inputs dict =
        new Inputs().put("len", Tensor.of(new long[] {steps}, 1)).put("time", column(hours));
    Inputs inputs = new Inputs().put("src", column(opened)).put("context", dict);
    float[] logits = model.run(inputs).get(0).toFloatArray();
    float[] last = Arrays.copyOfRange(logits, logits.length - APPS.length, logits.length);
    return "After " + APPS[app] + " comes " + APPS[Tensor.of(last).argMax()] + ".";
  }

  /** Of shape [steps, batch], with a batch of one. */
  private static Tensor column(List<Integer> values) {
    return Tensor.of(values.stream().mapToLong(Integer::longValue).toArray(), values.size(), 1);
  }

  @Override
  void release() {
    if (model != null) {
      model.close();
    }
  }
}
