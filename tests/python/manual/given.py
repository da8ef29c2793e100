"""By page, the variables that its samples take for granted."""

PYTHON = {
    "README.md": """
import numpy
images, labels = numpy.zeros((6, 1, 28, 28), numpy.float32), [0, 1, 2] * 2
""",
    "docs/accelerators.md": """
frame = np.zeros((1, 3, 224, 224), np.float32)
""",
    "docs/python.md": """
import numpy
photo = numpy.zeros((128, 128, 3), numpy.uint8)
prompt, mask, chunk = [[5, 17, 42]], [[1, 1, 1]], numpy.zeros((1, 576), numpy.float32)
""",
    "docs/q-learning.md": """
import types
observation, legal, next_legal = [0, 0, 0, 0], {0, 1}, {1}
world = types.SimpleNamespace(do=lambda action: (1.0, [0, 0, 0, 0.1]))
""",
    "docs/quantization.md": """
images = np.random.default_rng(0).random((2, 3, 224, 224), np.float32)
""",
    "docs/training.md": """
import numpy
photos, labels = numpy.zeros((2, 128, 128, 3), numpy.uint8), [0, 1]
""",
}

# Fields, which a sample's own variables may hide.
JAVA = {
    "docs/android.md": """
android.content.Context context;
android.graphics.Bitmap bitmap;
android.media.Image image;
int degrees;
Model model = Model.load(new File("mobilenet.tflite"));
Pixels pixels = new Pixels().setArgb(new int[64 * 48], 64, 48);
""",
    "docs/benchmarking.md": """
android.content.Context context;
File file = new File("net.onnx");
CancellationToken token = new CancellationToken();
""",
    "docs/formats.md": """
File file = new File("net.onnx");
float[] pixels = new float[3 * 224 * 224];
""",
    "docs/java.md": """
class Camera {
  int frames = 2;
  boolean read(float[] into) { return frames-- > 0; }
}
Camera camera = new Camera();
Model model = Model.load(new File("net.onnx"));
float[] pixels = new float[3 * 224 * 224], scores = new float[1000];
float[][] chunk = new float[1][576];
""",
    "docs/quantization.md": """
File folder = new File(".");
Model model = Model.load(new File("net.onnx"));
Tensor[] photos = {Tensor.zeros(DataType.FLOAT32, 1, 3, 224, 224)};
""",
}

# These stand in a scope around the sample's.
NATIVE = {
    ("docs/c.md", "cpp"): """
twite::Tensors inputs, outputs;
const std::vector<float> chunk(576);
const int width = 64, height = 48;
const std::vector<unsigned char> rgba(width * height * 4);
""",
}
