package dev.twite.example;

import android.content.Context;
import android.os.Handler;
import android.os.Looper;
import android.util.Log;
import android.widget.Button;
import android.widget.LinearLayout;
import android.widget.TextView;
import dev.twite.CancellationToken;
import dev.twite.TwiteException;
import java.io.IOException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/**
 * One part of the screen, with a thread of its own. Twite's objects live on that thread, so the
 * main one never waits for a load, a run or a training step.
 */
abstract class Panel {
  /** Work for the panel's thread. It returns the text to show. */
  interface Job {
    String run() throws IOException;
  }

  final Context context;
  final LinearLayout view;

  /** Every long call takes this, and {@link #destroy} cancels it. */
  final CancellationToken token = new CancellationToken();

  private final TextView status;
  private final Handler main = new Handler(Looper.getMainLooper());
  private final ExecutorService thread;

  Panel(Context context, String title, String explanation) {
    this.context = context;
    thread = Executors.newSingleThreadExecutor(work -> new Thread(work, title));
    view = new LinearLayout(context);
    view.setOrientation(LinearLayout.VERTICAL);
    view.setPadding(dp(16), dp(16), dp(16), dp(8));
    addText(title).setTextAppearance(android.R.style.TextAppearance_Material_Title);
    addText(explanation);
    status = addText("");
    status.setTextAppearance(android.R.style.TextAppearance_Material_Body2);
  }

  /** Closes Twite's objects. It runs on the panel's thread, after the last job. */
  abstract void release();

  /** Stops the work, and does not wait for it. */
  final void destroy() {
    token.cancel();
    thread.execute(this::release);
    thread.shutdown();
  }

  /** Queues a job, and then shows its text or its error. */
  final void start(Job job) {
    if (token.isCancelled()) {
      return;
    }
    thread.execute(
        () -> {
          try {
            show(token.isCancelled() ? "" : job.run());
          } catch (IOException | TwiteException e) {
            if (!token.isCancelled()) {
              Log.w("TwiteExample", e);
              show("Error: " + e.getMessage());
            }
          }
        });
  }

  /** From any thread. */
  final void show(String text) {
    onMainThread(() -> status.setText(text));
  }

  /** From any thread. Nothing runs once the panel is destroyed. */
  final void onMainThread(Runnable action) {
    main.post(
        () -> {
          if (!token.isCancelled()) {
            action.run();
          }
        });
  }

  final LinearLayout addRow() {
    LinearLayout row = new LinearLayout(context);
    view.addView(row);
    return row;
  }

  final Button addButton(LinearLayout row, String label, Runnable onClick) {
    Button button = new Button(context);
    button.setText(label);
    button.setOnClickListener(clicked -> onClick.run());
    row.addView(button, new LinearLayout.LayoutParams(0, dp(56), 1));
    return button;
  }

  final int dp(int size) {
    return Math.round(size * context.getResources().getDisplayMetrics().density);
  }

  private TextView addText(String text) {
    TextView label = new TextView(context);
    label.setText(text);
    view.addView(label);
    return label;
  }
}
