package dev.twite;

import java.io.File;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;

/** Takes the user's name and folders out of a message, so that it can go into a bug report. */
final class Anonymous {
  // Of those that name one path, the first is shown.
  private static final String[] PATH_PROPERTIES = {
    "twite.library.path", "twite.tmpdir", "java.io.tmpdir", "user.home", "java.home", "user.dir",
  };

  // A path may hold spaces, so it is taken to go on to the last slash before any punctuation. Of
  // its last part, only a library's name stays. The group always matches, since Android would
  // otherwise put "null".
  private static final Pattern OTHER_PATH =
      Pattern.compile(
          "(?:(?<![\\w.>/\\\\-])(?:[A-Za-z]:)?|(?<=>))[/\\\\](?:[^\\n\":<;]*[/\\\\])?"
              + "([\\w.+-]+\\.(?:so|dll|dylib)\\b|)(?:(?<![a-z])[^\\s\":<;]*)?");

  private Anonymous() {}

  static String property(String name) {
    try {
      return System.getProperty(name, "");
    } catch (SecurityException e) {
      return "";
    }
  }

  /** A known path becomes its property's name, and the folders of any other become "...". */
  static String text(String message) {
    // The JVM repeats the search path, which comes from the environment.
    String text = message.replaceAll("(in java\\.library\\.path)[^\\n]*", "$1");
    Map<String, String> labels = new HashMap<>();
    for (String name : PATH_PROPERTIES) {
      for (String path : spellings(property(name))) {
        labels.putIfAbsent(path, "<" + name + ">");
      }
    }
    List<String> paths = new ArrayList<>(labels.keySet());
    Collections.sort(paths, (a, b) -> b.length() - a.length());
    for (String path : paths) {
      text = text.replaceAll("(?<![\\w>])" + Pattern.quote(path) + "(?![\\w-])", labels.get(path));
    }
    text = OTHER_PATH.matcher(text).replaceAll("/.../$1");
    String user = property("user.name");
    if (user.length() < 2) { // It is "?" for a user that has no name.
      return text;
    }
    return text.replaceAll("(?iu)(?<![\\p{L}.<])" + Pattern.quote(user) + "(?!\\p{L})", "<user>");
  }

  /** As a message may have it: given, made absolute, or with its links resolved. */
  private static List<String> spellings(String path) {
    List<String> forms = new ArrayList<>();
    File file = new File(path);
    if (file.getName().isEmpty()) {
      return forms;
    }
    try {
      // A bare name could be any word of the message, so it goes only if it gives the user away.
      if (file.getParent() != null || path.contains(property("user.name"))) {
        forms.add(file.getPath());
      }
      forms.add(file.getAbsolutePath());
      forms.add(file.getCanonicalPath());
    } catch (IOException | SecurityException e) {
      return forms; // Then no message has the other forms.
    }
    return forms;
  }
}
