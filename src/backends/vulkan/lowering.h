// How a node becomes dispatches of compute shaders. products/ and operators/ need only this header,
// and their shaders common.glsl. Nothing here is Vulkan's own.
//
// On the device a tensor is dense and row-major, and has one of two kinds of element:
//
//   real  float32, float16 and bfloat16. It has 32 bits, or 16 where Traits::half is set. A node
//         whose result is float16 or bfloat16 must round it itself.
//   word  bool (0 or 1) and every integer type, extended to 32 bits by its sign. A node must wrap a
//         narrower result itself. A 64-bit integer is an int32, or a uint32 if it has no sign. An
//         input or a constant that needs more sends the work to the CPU, and so must a shader whose
//         result does, with overflow().
//
// A node that touches float64 is refused before any rule sees it. Each tensor begins at a multiple
// of kSlotAlignment, and is padded to a multiple of four elements. The padding may be written, and
// holds anything when it is read.
#pragma once

#include <array>
#include <bit>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "backends/vulkan/shader.h"
#include "base/function_ref.h"
#include "graph/graph.h"

namespace twite::vulkan {

// What Vulkan 1.1 promises of every device.
inline constexpr int64_t kSlotAlignment = 256;
inline constexpr size_t kMaxBindings = 4;
inline constexpr size_t kMaxPushWords = 29;  // Of 32: the first three are ORIGIN.

// The values are those of VkPhysicalDeviceProperties::vendorID.
enum class Vendor : uint32_t {  // NOLINT(performance-enum-size)
  kAmd = 0x1002,
  kImagination = 0x1010,
  kNvidia = 0x10DE,
  kArm = 0x13B5,
  kQualcomm = 0x5143,
  kIntel = 0x8086,
};

// The device, as one model uses it. The defaults are the least that Vulkan allows.
struct Traits {
  Vendor vendor{};
  bool software = false;
  bool half = false;  // Whether a real has 16 bits, and `mediump` arithmetic may have.
  int subgroup_size = 1;
  int max_invocations = 128;
  std::array<int, 3> max_workgroup{128, 128, 64};
  int max_shared_bytes = 16384;
  int64_t max_binding_bytes = int64_t{1} << 27;  // A longer binding sends the work to the CPU.

  int real_bytes() const { return half ? 2 : 4; }
  int element_bytes(DType dtype) const { return is_float(dtype) ? real_bytes() : 4; }
};

// Elements in the device's memory. The default is a stand-in, for a binding that goes unused.
struct Slot {
  enum class Home : uint8_t { kArena, kWeights };
  Home home = Home::kArena;
  uint8_t element_bytes = 4;
  int32_t block = 0;
  int64_t first = 0;
  int64_t count = 0;

  // Bound alone, it must begin at a multiple of kSlotAlignment bytes. In read_all() it need not.
  Slot part(int64_t from, int64_t elements) const {
    return {home, element_bytes, block, first + from, elements};
  }
};

// A push constant or a specialization constant. An integer that needs more than 32 bits sends the
// work to the CPU.
struct Word {
  template <class T>
  Word(T value) {  // NOLINT(google-explicit-constructor)
    if constexpr (std::is_floating_point_v<T>) {
      bits = std::bit_cast<uint32_t>(static_cast<float>(value));
    } else {
      bits = static_cast<int64_t>(value);
    }
  }
  int64_t bits;
};

// One run of a shader over a grid. Bindings, constants and pushed words are each numbered from 0,
// in the order of the calls. It may be split, so its workgroups must not depend on each other.
class Dispatch {
 public:
  explicit Dispatch(const Shader& shader) : shader_(&shader) {}

  Dispatch& read(const Slot& slot);
  Dispatch& write(const Slot& slot);  // It may read it too.
  // One binding for all, and for each a pushed word: the element at which it begins there. A weight
  // among them may be held twice.
  Dispatch& read_all(std::span<const Slot> slots);
  // The binding of REPORTS. After refuse(value) the call fails with these words, in which "{}"
  // stands for the value.
  Dispatch& report(std::string words = {});

  // Each new set of these, and each new workgroup size, is one more pipeline to compile.
  Dispatch& constants(std::initializer_list<Word> words);
  Dispatch& push(std::initializer_list<Word> words);

  Dispatch& workgroup(int x, int y = 1, int z = 1);  // The default is 64.
  // Any number, whatever the device's limit. With none, nothing runs.
  Dispatch& groups(int64_t x, int64_t y = 1, int64_t z = 1);
  // The groups that cover so many invocations. Call it after workgroup().
  Dispatch& threads(int64_t x, int64_t y = 1, int64_t z = 1);
  // Multiply-adds or loads for each invocation, roughly, by which long work is split.
  Dispatch& cost(int64_t steps);

 private:
  friend class Script;
  friend class Recording;

  struct Binding {
    std::vector<Slot> slots;
    bool written = false;
    int first_push = -1;  // For read_all().
  };
  const Shader* shader_;
  std::vector<Binding> bindings_;
  std::vector<uint32_t> constants_{64, 1, 1};  // The workgroup's size comes first.
  std::vector<uint32_t> pushed_{0, 0, 0};      // And here ORIGIN.
  std::array<int64_t, 3> groups_{1, 1, 1};
  int64_t cost_ = 16;
  int report_binding_ = -1;
  std::string report_words_;
};

// What a rule keeps from compiling for binding: its weights' slots, and what it has decided.
struct Packed {
  Packed() = default;
  Packed(const Packed&) = delete;
  Packed& operator=(const Packed&) = delete;
  virtual ~Packed() = default;
};

// Puts a node's constants into the device's memory, in a form of the rule's own.
class Packer {
 public:
  struct Form {
    // The constant operands that it is made of. Recorder::input() then does not have them.
    std::vector<size_t> operands;
    // All else that decides the content. Equal forms of equal constants are held once.
    std::vector<int64_t> key;
    int64_t count = 0;  // Of elements. It may be more than one binding can hold.
    int64_t grain = 1;  // Each piece is a multiple of this, but for the last.
  };
  // Writes the elements from `first` on. They are zero before.
  template <class T>
  using Fill = FunctionRef<void(int64_t first, std::span<T> piece)>;

  virtual Slot reals(const Form& form, Fill<float> fill) = 0;
  virtual Slot words(const Form& form, Fill<uint32_t> fill) = 0;
  // The operand's bytes as the file has them, four to a word with the lowest first.
  virtual Slot raw(size_t operand) = 0;
  // Says that Recorder::input() will not be asked for this constant operand.
  virtual void take(size_t operand) = 0;

  const Graph& graph;
  const Node& node;
  const Traits& traits;

 protected:
  Packer(const Graph& owner, const Node& subject, const Traits& device)
      : graph(owner), node(subject), traits(device) {}
  ~Packer() = default;
};

struct Operand {
  DType dtype = DType::kUnknown;
  Dims shape;
  Slot slot;  // Its count is the shape's.
};

// Takes a node's dispatches, once its sizes are known. Each sees what the earlier ones wrote.
class Recorder {
 public:
  virtual const Traits& traits() const = 0;
  virtual const Node& node() const = 0;
  virtual const Operand& input(size_t index) const = 0;
  virtual const Operand& output(size_t index = 0) const = 0;
  virtual std::span<const int64_t> symbols() const = 0;

  // Memory for this node alone, of reals if `dtype` is a float and otherwise of words. A shader may
  // keep a float of 32 bits in a word.
  virtual Slot scratch(DType dtype, int64_t count) = 0;
  // Words that the host has made. They reach the device once, and not for each run.
  virtual Slot table(std::span<const uint32_t> words) = 0;
  // The same for a tensor, from elements of that type. They are converted as an input's are.
  virtual Slot table(DType dtype, int64_t count, const void* elements) = 0;
  // Instead of computing the result, says that it is this whole operand, table or scratch.
  virtual void alias(const Slot& slot, size_t output = 0) = 0;

  virtual void emit(const Dispatch& dispatch) = 0;

  template <class T>
  const T& op() const {
    return *node().as<T>();
  }
  template <class T>
  const T& packed() const {
    return static_cast<const T&>(*packed_base());
  }
  int64_t evaluate(const Size& size) const { return size.evaluate(symbols()); }
  Dims evaluate(const Shape& shape) const { return twite::evaluate(shape, symbols()); }

 protected:
  ~Recorder() = default;
  virtual const Packed* packed_base() const = 0;
};

// How one node runs. With neither `record` nor `refusal`, the node is not this folder's.
struct Rule {
  std::string name;  // For reports: "conv 3x3 tiled".
  // Not called when every result is empty; operands may be. It may throw DeviceFault.
  void (*record)(Recorder&) = nullptr;
  // Optional. Constant operands that it leaves are put on the device as they are.
  std::unique_ptr<Packed> (*pack)(Packer&) = nullptr;
  std::string refusal;        // "vulkan has no top_k"
  bool wants_pieces = false;  // For a composite.

  static Rule refuse(std::string reason) { return {{}, nullptr, nullptr, std::move(reason)}; }
  static Rule in_pieces() { return {{}, nullptr, nullptr, {}, true}; }
};

// They are asked in this order, several times for a node, and never about a Reshape.
Rule product_rule(const Graph& graph, const Node& node, const Traits& traits);
Rule operator_rule(const Graph& graph, const Node& node, const Traits& traits);

}  // namespace twite::vulkan
