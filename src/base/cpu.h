// What the processor can do, checked at run time.
#pragma once

#include <cstddef>
#include <span>

namespace twite {

// The tiers of kernels. Within one architecture, a later one is wider.
enum class Isa {
  kScalar,  // Portable C++, built only where there is no other tier.
  kSse2,
  kAvx2,  // With FMA.
  kAvxVnni,
  kAvx512,  // F, VL, BW and DQ.
  kAvx512Vnni,
  kNeon,  // On arm64 and on armv7.
  kDotProd,
  kI8mm,  // With the dot product.
};

// The tier that this one extends with products of bytes, and otherwise itself. Both run the same
// kernels for everything else.
Isa base_tier(Isa isa);

const char* isa_name(Isa isa);  // "avx2"

// The tiers in this build, narrowest first, whether or not this processor has them.
std::span<const Isa> built_isas();

// Whether the processor has the tier, and the system saves its registers.
bool isa_supported(Isa isa);

// Whether this processor multiplies 16-bit floats within the tier: bfloat16 from avx512vnni on, and
// float16 from dotprod on. Each is a feature of its own, which some processors of the tier lack.
bool has_half_arithmetic(Isa isa);

// Whether a core starts two additions of 512 bits in each cycle, beside its two multiply-adds. No
// feature bit tells. AMD's do from Zen 5 on.
bool adds_beside_multiplies();

// The widest supported tier, capped by the environment variable TWITE_ISA. A name that is no tier
// of this build fails with kInvalidArgument.
Isa default_isa();

// The cores that this process may use, leaving out the slowest cluster where there are several.
int big_core_count();

// The level 2 cache of one big core, or a cautious guess where the system does not tell.
size_t l2_cache_bytes();

// Subnormal floats can cost a hundred cycles each. While this lives they are zero on this thread.
class FlushToZero {
 public:
  FlushToZero();
  FlushToZero(const FlushToZero&) = delete;
  FlushToZero& operator=(const FlushToZero&) = delete;
  ~FlushToZero();

 private:
  size_t saved_ = 0;
};

}  // namespace twite
