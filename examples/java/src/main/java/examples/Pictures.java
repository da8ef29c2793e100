package examples;

import dev.twite.Pixels;
import java.awt.Color;
import java.awt.Graphics2D;
import java.awt.image.BufferedImage;

/** From the desktop's pictures to Twite's. */
final class Pictures {
  private Pictures() {}

  /**
   * The picture on white. It is redrawn first, since {@code getRGB} on a gray one would brighten
   * it, and a model would then not see what it saw in Python.
   */
  static Pixels pixelsOf(BufferedImage picture) {
    int width = picture.getWidth();
    int height = picture.getHeight();
    BufferedImage plain = new BufferedImage(width, height, BufferedImage.TYPE_INT_RGB);
    Graphics2D pen = plain.createGraphics();
    pen.setColor(Color.WHITE);
    pen.fillRect(0, 0, width, height);
    pen.drawImage(picture, 0, 0, null);
    pen.dispose();
    return new Pixels().setArgb(plain.getRGB(0, 0, width, height, null, 0, width), width, height);
  }
}
