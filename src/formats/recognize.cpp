#include "formats/recognize.h"

#include <algorithm>
#include <string_view>

#include "base/error.h"
#include "formats/protobuf.h"

namespace twite {
namespace {

using namespace std::string_view_literals;

struct Kind {
  Code code;
  const char* what;
  const char* way_out;
};

constexpr Code kOtherFormat = Code::kUnsupported;
constexpr Code kNoModel = Code::kInvalidModel;
constexpr const char* kUnpack = "unpack it, and open the model inside";
constexpr const char* kPassAsInput = "pass the model's file here, and this one as an input";
constexpr const char* kBuildAndExport =
    "load it into its model in Python, and export that with torch.export or torch.onnx.export";

constexpr Kind kLfs{kNoModel, "a Git LFS pointer, not the model itself",
                    "fetch the model with `git lfs pull`"};
constexpr Kind kWebPage{kNoModel, "a web page, not a model",
                        "download the file again, from the page's link to the raw file"};
constexpr Kind kJson{kNoModel, "JSON text, not a model",
                     "it may be a model's configuration or a server's error; pass the .onnx file"};
constexpr Kind kText{kNoModel, "text, not a model", "pass the binary .onnx file"};
constexpr Kind kImage{kNoModel, "an image, not a model", kPassAsInput};
constexpr Kind kNumpy{kNoModel, "a NumPy array, not a model", kPassAsInput};
constexpr Kind kNumpyArchive{kNoModel, "an archive of NumPy arrays, not a model",
                             "pass the .onnx file"};
constexpr Kind kOnnxTensor{kNoModel, "an ONNX tensor, not a model", "pass the .onnx file"};
constexpr Kind kGzip{kNoModel, "compressed with gzip", kUnpack};
constexpr Kind kZip{kNoModel, "a zip archive", kUnpack};
constexpr Kind kTar{kNoModel, "a tar archive", kUnpack};
constexpr Kind kCheckpoint{kOtherFormat, "a PyTorch checkpoint, which holds no graph",
                           kBuildAndExport};
constexpr Kind kOldCheckpoint{kOtherFormat,
                              "a PyTorch checkpoint in the old pickle format, which holds no graph",
                              kBuildAndExport};
constexpr Kind kPickle{kOtherFormat, "a Python pickle",
                       "load it in Python, and export the model to ONNX"};
constexpr Kind kSafetensors{
    kOtherFormat, "a safetensors file, which holds weights but no graph",
    "restore a checkpoint of Twite's into a trainer of its model; load other weights into their "
    "model in Python, and export that with torch.export or torch.onnx.export"};
constexpr Kind kTorchScript{
    kOtherFormat, "a TorchScript model",
    "load it with torch.jit.load, and export it with torch.onnx.export(..., dynamo=False)"};
constexpr Kind kPt2{kOtherFormat, "a torch.export archive", nullptr};  // Which Twite opens.
constexpr Kind kOldPt2{kOtherFormat, "a .pt2 file of an older PyTorch, whose weights are pickled",
                       "export and save it again with PyTorch 2.9 or later"};
constexpr Kind kPte{kOtherFormat, "an ExecuTorch program", nullptr};  // Which Twite opens.
constexpr Kind kPtd{kOtherFormat,
                    "an ExecuTorch data file (.ptd), which holds weights but no graph",
                    "open the .pte file that it belongs to, and keep this one beside it"};
constexpr Kind kTflite{kOtherFormat, "a TensorFlow Lite model", nullptr};  // Which Twite opens.
constexpr Kind kCaffe2{kOtherFormat, "a Caffe2 net", nullptr};             // Which Twite opens.
constexpr Kind kCaffe2Text{kOtherFormat, "a Caffe2 net in text form (.pbtxt)",
                           "pass the binary .pb file, which NetDef.SerializeToString() gives"};
constexpr Kind kKerasH5{kOtherFormat, "an HDF5 file, such as a Keras model (.h5)",
                        "load it in Keras, and save it with model.export(path, format=\"onnx\")"};
constexpr Kind kKeras{kOtherFormat, "a Keras model (.keras)", kKerasH5.way_out};
constexpr Kind kGraphDef{kOtherFormat, "a TensorFlow graph",
                         "convert it with `python -m tf2onnx.convert --graphdef`"};
constexpr Kind kSavedModel{kOtherFormat, "a TensorFlow SavedModel",
                           "convert its folder with `python -m tf2onnx.convert --saved-model`"};
constexpr Kind kCoreMl{kOtherFormat, "a Core ML model",
                       "export the model that it was made from to ONNX"};
constexpr Kind kGguf{kOtherFormat, "a GGUF file, which holds weights but no graph",
                     "run it with llama.cpp, or use the model's ONNX version"};
constexpr Kind kOrt{kOtherFormat, "in ONNX Runtime's own format (.ort)",
                    "open the .onnx file that it was converted from"};
constexpr Kind kUnknown{kNoModel, "not a model in any format that Twite knows",
                        "Twite opens ONNX, Caffe2, .tflite, .pt2 and .pte files"};

struct Magic {
  size_t offset;
  std::string_view bytes;
  const Kind* kind;
};

constexpr Magic kMagics[] = {
    {0, "version https://git-lfs", &kLfs},
    {0, "\x89PNG", &kImage},
    {0, "\xFF\xD8\xFF", &kImage},
    {0, "GIF8", &kImage},
    {8, "WEBPVP8", &kImage},
    {0, "\x93NUMPY", &kNumpy},
    {0, "\x1F\x8B\x08", &kGzip},
    {0, "\x89HDF\r\n", &kKerasH5},
    {0, "GGUF", &kGguf},
    {4, "TFL3", &kTflite},
    {4, "ET12", &kPte},
    {4, "FT01", &kPtd},
    {4, "ORTM", &kOrt},
    {2, "\x8A\x0A\x6C\xFC\x9C\x46\xF9\x20\x6A\xA8\x50\x19", &kOldCheckpoint},
    {5, "\0\0\0{"sv, &kSafetensors},  // The top of the header's length, and its first letter.
};

// The names of members that give a zip archive away. The first that is found decides.
constexpr std::pair<std::string_view, const Kind*> kMembers[] = {
    {"/archive_format", &kPt2},        {"serialized_exported_program.json", &kOldPt2},
    {"/data/weights/", &kPt2},         {"/models/model.json", &kPt2},
    {"/constants.pkl", &kTorchScript}, {"/data.pkl", &kCheckpoint},
    {"model.weights.h5", &kKeras},     {".npy", &kNumpyArchive},
};

constexpr size_t kHeadBytes = 4096;
constexpr size_t kTailBytes = size_t{1} << 20;  // A zip directory of thousands of members.

std::string read_part(const Source& source, uint64_t offset, size_t most) {
  std::string part(static_cast<size_t>(std::min<uint64_t>(most, source.size() - offset)), '\0');
  source.read(offset, part.data(), part.size());
  return part;
}

bool has_at(std::string_view head, size_t offset, std::string_view bytes) {
  return offset <= head.size() && head.substr(offset).starts_with(bytes);
}

const Kind& kind_of_zip(const Source& source, const std::string& head) {
  const uint64_t start = source.size() - std::min<uint64_t>(source.size(), kTailBytes);
  const std::string ends = head + read_part(source, start, kTailBytes);
  for (const auto& [member, kind] : kMembers) {
    if (ends.find(member) != std::string::npos) return *kind;
  }
  return kZip;
}

const Kind* kind_of_text(std::string_view head) {
  const auto is_binary = [](unsigned char c) { return c < ' ' && (c < '\t' || c > '\r'); };
  if (std::any_of(head.begin(), head.end(), is_binary)) return nullptr;
  const size_t first = head.find_first_not_of(" \t\r\n\xEF\xBB\xBF");  // And a byte order mark.
  if (has_at(head, first, "<")) return &kWebPage;
  if (head.find("op {\n") != std::string_view::npos &&
      head.find(" type: \"") != std::string_view::npos) {
    return &kCaffe2Text;
  }
  return has_at(head, first, "{") ? &kJson : &kText;
}

// What the first fields of a protobuf message are. A truncated file still has its first few.
struct Outline {
  uint32_t integers = 0;  // A bit for each field number.
  uint32_t strings = 0;
  int64_t version = 0;         // Field 1, if it is an integer.
  bool first_is_node = false;  // Field 1 holds a message that begins with a name.
  bool high_field = false;
  bool whole = true;

  bool has_integer(int field) const { return (integers >> field & 1) != 0; }
  bool has_string(int field) const { return (strings >> field & 1) != 0; }
};

Outline outline_of(const SourcePtr& source, const Cancellation& cancellation) {
  constexpr int kMaxFields = 1000;
  Outline outline;
  protobuf::Stream stream(source, cancellation);
  protobuf::Message message(stream);
  try {
    for (int i = 0; i < kMaxFields && message.next(); ++i) {
      const uint32_t field = message.field();
      if (field >= 32) {
        outline.high_field = true;
      } else if (message.wire_type() == protobuf::WireType::kVarint) {
        outline.integers |= 1U << field;
        if (field == 1) outline.version = message.integer();
      } else if (message.wire_type() == protobuf::WireType::kBytes) {
        outline.strings |= 1U << field;
        if (field == 1 && message.bytes().size > 0) {
          outline.first_is_node = stream.byte_at(message.bytes().offset) == '\n';
        }
      }
    }
  } catch (const Failure& failure) {
    if (failure.code() != Code::kInvalidModel) throw;
    outline.whole = false;
  }
  return outline;
}

// Whether a name, if any, and then an operator with its first blob come first. It tells a net that
// is cut short, too.
bool starts_like_caffe2(std::string_view head) {
  const bool has_name = head.size() > 1 && head[0] == '\n';
  size_t place = has_name ? 2 + size_t{static_cast<uint8_t>(head[1])} : 0;
  if (!has_at(head, place++, "\x12")) return false;
  while (place < head.size() && static_cast<uint8_t>(head[place]) >= 0x80) ++place;
  return has_at(head, place + 1, "\n") || has_at(head, place + 1, "\x12");
}

// Null for ONNX, whose first field is a version, and whose graph is field 7.
const Kind* kind_of_protobuf(const Outline& outline, std::string_view head) {
  if (outline.has_integer(1) && outline.has_string(7)) return nullptr;
  if (head[0] == '\x08') {
    if (outline.has_integer(2)) return outline.whole ? &kOnnxTensor : &kUnknown;
    if (outline.whole && outline.has_string(2)) {
      if (outline.high_field) return &kCoreMl;
      if (outline.version == 1) return &kSavedModel;
    }
    return nullptr;
  }
  if (outline.first_is_node) return outline.whole ? &kGraphDef : &kUnknown;
  if (!outline.whole) return starts_like_caffe2(head) ? &kCaffe2 : &kUnknown;
  // The init net of a model without weights has only a name and a device.
  if (outline.integers == 0 && outline.strings == (1U << 1 | 1U << 5)) return &kCaffe2;
  return outline.has_string(2) && !outline.has_integer(1) ? &kCaffe2 : &kUnknown;
}

const Kind* foreign_kind(const SourcePtr& source, const Cancellation& cancellation) {
  const std::string head = read_part(*source, 0, kHeadBytes);
  // An ONNX file has its producer's name where some formats have their mark.
  const bool like_onnx = head[0] == '\x08' && has_at(head, 2, "\x12");
  if (!like_onnx) {
    for (const Magic& magic : kMagics) {
      if (has_at(head, magic.offset, magic.bytes)) return magic.kind;
    }
    if (head.starts_with("PK\x03\x04")) return &kind_of_zip(*source, head);
    if (head.starts_with("BM") && has_at(head, 6, "\0\0\0\0"sv)) return &kImage;
    if (has_at(head, 257, "ustar") && head[0] != '\x08') return &kTar;
    if (head.size() > 2 && head[0] == '\x80' && head[1] >= 2 && head[1] <= 5) return &kPickle;
    if (const Kind* text = kind_of_text(head)) return text;
  }
  return kind_of_protobuf(outline_of(source, cancellation), head);
}

}  // namespace

Format recognize(const SourcePtr& source, const Cancellation& cancellation) {
  if (source->size() == 0) {
    fail(Code::kInvalidModel, source->description(), " is empty; download or copy it again");
  }
  if (const Kind* kind = foreign_kind(source, cancellation)) {
    if (kind == &kCaffe2) return Format::kCaffe2;
    if (kind == &kPt2) return Format::kPt2;
    if (kind == &kPte) return Format::kPte;
    if (kind == &kTflite) return Format::kTflite;
    fail(kind->code, source->description(), " is ", kind->what, "; ", kind->way_out);
  }
  return Format::kOnnx;
}

}  // namespace twite
