#include "backends/vulkan/spirv.h"

#include <array>
#include <bit>
#include <memory>

#include "backends/vulkan/shader_packing.h"
#include "base/dtype.h"

namespace twite::vulkan {
namespace {

// The numbers are those of the SPIR-V specification.
enum Opcode : uint8_t {
  kOpCapability = 17,
  kOpTypeFloat = 22,
  kOpTypeVector = 23,
  kOpTypeArray = 28,
  kOpTypeRuntimeArray = 29,
  kOpTypePointer = 32,
  kOpConstant = 43,
  kOpDecorate = 71,
  kOpMemberDecorate = 72,
  kOpCopyObject = 83,
  kOpFConvert = 115,
};
constexpr uint32_t kStorageBuffer16BitAccess = 4433;
constexpr uint32_t kRelaxedPrecision = 0;
constexpr uint32_t kArrayStride = 6;

// A type may be declared only once. So the 16-bit floats and their vectors go, and their uses name
// the 32-bit ones, which are all declared where the first of either kind was.
class Widener {
 public:
  explicit Widener(std::vector<uint32_t> module)
      : module_(std::move(module)), kinds_(module_[kSpirvBoundWord]) {}

  std::vector<uint32_t> widen() && {
    for (size_t at = kSpirvHeaderWords; at < module_.size(); at += module_[at] >> 16) {
      survey(&module_[at]);
    }
    result_.assign(module_.begin(), module_.begin() + kSpirvHeaderWords);
    for (size_t at = kSpirvHeaderWords; at < module_.size(); at += module_[at] >> 16) {
      uint32_t* words = &module_[at];
      if (rewrite(words)) result_.insert(result_.end(), words, words + (words[0] >> 16));
    }
    return std::move(result_);
  }

 private:
  struct Kind {
    uint8_t lanes = 0;  // Of a float or a vector of them, and otherwise 0.
    bool half = false;  // Also set for an array of such.
  };

  void survey(const uint32_t* words) {
    const uint32_t opcode = words[0] & 0xFFFF;
    if (opcode == kOpTypeArray || opcode == kOpTypeRuntimeArray) {
      kinds_[words[1]].half = kinds_[words[2]].half;
    } else if (opcode == kOpTypeFloat || (opcode == kOpTypeVector && kinds_[words[2]].lanes == 1)) {
      const Kind kind = opcode == kOpTypeFloat
                            ? Kind{1, words[2] == 16}
                            : Kind{static_cast<uint8_t>(words[3]), kinds_[words[2]].half};
      kinds_[words[1]] = kind;
      if (!kind.half || wide_[kind.lanes] == 0) wide_[kind.lanes] = words[1];
    }
  }

  void rename(uint32_t& id) const {
    if (kinds_[id].lanes != 0) id = wide_[kinds_[id].lanes];
  }

  void declare_floats() {
    result_.insert(result_.end(), {3 << 16 | kOpTypeFloat, wide_[1], 32});
    for (uint32_t lanes = 2; lanes < wide_.size(); ++lanes) {
      if (wide_[lanes] == 0) continue;
      result_.insert(result_.end(), {4 << 16 | kOpTypeVector, wide_[lanes], wide_[1], lanes});
    }
    declared_ = true;
  }

  // Whether the instruction stays.
  bool rewrite(uint32_t* words) {
    const uint32_t opcode = words[0] & 0xFFFF;
    switch (opcode) {
      case kOpCapability:
        return words[1] != kStorageBuffer16BitAccess;
      case kOpMemberDecorate:
        return words[3] != kRelaxedPrecision;
      case kOpDecorate:
        if (words[2] == kArrayStride && kinds_[words[1]].half) words[3] *= 2;
        return words[2] != kRelaxedPrecision;
      case kOpTypeFloat:
        if (!declared_) declare_floats();
        return false;
      case kOpTypeVector:
        return kinds_[words[1]].lanes == 0;
      case kOpTypeArray:
      case kOpTypeRuntimeArray:
        rename(words[2]);
        return true;
      case kOpTypePointer:
        rename(words[3]);
        return true;
      case kOpConstant:
        if (!kinds_[words[1]].half) return true;
        words[3] = std::bit_cast<uint32_t>(f16_to_float(static_cast<uint16_t>(words[3])));
        break;
      case kOpFConvert:
        words[0] = 4 << 16 | kOpCopyObject;
        break;
      default:
        break;
    }
    // From the types on, every first operand is an id, and a result's type is a first operand.
    if (declared_ && words[0] >> 16 > 1) rename(words[1]);
    return true;
  }

  std::vector<uint32_t> module_;
  std::vector<Kind> kinds_;         // By id.
  std::array<uint32_t, 5> wide_{};  // By the number of lanes.
  bool declared_ = false;
  std::vector<uint32_t> result_;
};

}  // namespace

std::vector<uint32_t> spirv_of(const Shader& shader, bool half) {
  std::vector<uint32_t> module(shader.words);
  std::make_unique<ShaderCoder<false>>(shader.packed, nullptr, 0)
      ->walk(module.data(), module.size());
  return half ? module : Widener(std::move(module)).widen();
}

}  // namespace twite::vulkan
