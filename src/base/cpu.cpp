#include "base/cpu.h"

#include <array>
#include <cstdint>
#include <cstdlib>
#include <vector>

#include "base/error.h"
#include "base/os.h"

#ifdef __x86_64__
#include <cpuid.h>
#include <xmmintrin.h>
#endif

namespace twite {
namespace {

// Each architecture gives its tiers, whether each works here, its first tier that may have 16-bit
// floats and whether they work, and the floating-point control register with the bits that flush
// subnormals.
#if defined(__x86_64__)

constexpr std::array kBuilt = {Isa::kSse2, Isa::kAvx2, Isa::kAvxVnni, Isa::kAvx512,
                               Isa::kAvx512Vnni};

bool has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

bool detect(Isa isa) {
  if (isa == Isa::kSse2) return true;
  unsigned a = 0;
  unsigned b = 0;
  unsigned c = 0;
  unsigned d = 0;
  if (__get_cpuid(1, &a, &b, &c, &d) == 0) return false;
  if (!has_all(c, bit_OSXSAVE | bit_AVX | bit_FMA)) return false;
  unsigned saved = 0;  // The registers that the system saves.
  __asm__ volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
  if (__get_cpuid_count(7, 0, &a, &b, &c, &d) == 0) return false;
  if (!has_all(saved, 0x06) || !has_all(b, bit_AVX2)) return false;
  if (isa == Isa::kAvx2) return true;
  if (isa == Isa::kAvxVnni) {
    const unsigned last_subleaf = a;
    return last_subleaf >= 1 && __get_cpuid_count(7, 1, &a, &b, &c, &d) != 0 &&
           has_all(a, bit_AVXVNNI);
  }
  return has_all(saved, 0xE0) &&
         has_all(b, bit_AVX512F | bit_AVX512VL | bit_AVX512BW | bit_AVX512DQ) &&
         (isa == Isa::kAvx512 || has_all(c, bit_AVX512VNNI));
}

constexpr Isa kHalfTier = Isa::kAvx512Vnni;
bool detect_half() {
  constexpr unsigned kAvx512Bf16 = 1 << 5;
  unsigned a = 0;
  unsigned b = 0;
  unsigned c = 0;
  unsigned d = 0;
  return __get_cpuid_count(7, 0, &a, &b, &c, &d) != 0 && a >= 1 &&
         __get_cpuid_count(7, 1, &a, &b, &c, &d) != 0 && has_all(a, kAvx512Bf16);
}

#ifdef __MINGW32__
// Its exp, pow and the like compute on the x87, which a thread starts with at 53 or at 64 bits,
// depending on who made it. So the upper half is that unit's control word, which gets 64 bits.
constexpr size_t kFlushBits = size_t{0x0300} << 32 | 0x8040;
size_t get_control() {
  uint16_t word = 0;
  __asm__ volatile("fnstcw %0" : "=m"(word));
  return size_t{word} << 32 | _mm_getcsr();
}
void set_control(size_t bits) {
  const auto word = static_cast<uint16_t>(bits >> 32);
  __asm__ volatile("fldcw %0" : : "m"(word) : "memory");
  _mm_setcsr(static_cast<unsigned>(bits));
}
#else
constexpr size_t kFlushBits = 0x8040;  // For results, and for operands.
size_t get_control() { return _mm_getcsr(); }
void set_control(size_t bits) { _mm_setcsr(static_cast<unsigned>(bits)); }
#endif

#elif defined(__aarch64__)

constexpr std::array kBuilt = {Isa::kNeon, Isa::kDotProd, Isa::kI8mm};
bool detect(Isa isa) {
  return isa == Isa::kNeon || (os::has_dot_product() && (isa == Isa::kDotProd || os::has_i8mm()));
}

constexpr Isa kHalfTier = Isa::kDotProd;
bool detect_half() { return os::has_fp16(); }

constexpr size_t kFlushBits = size_t{1} << 24;
size_t get_control() {
  size_t bits = 0;
  __asm__ volatile("mrs %0, fpcr" : "=r"(bits));
  return bits;
}
void set_control(size_t bits) { __asm__ volatile("msr fpcr, %0" : : "r"(bits) : "memory"); }

#elif defined(__arm__)

constexpr std::array kBuilt = {Isa::kNeon};
bool detect(Isa isa) { return isa == Isa::kNeon && os::has_neon(); }

constexpr Isa kHalfTier = Isa::kNeon;
bool detect_half() { return false; }

constexpr size_t kFlushBits = size_t{1} << 24;
size_t get_control() {
  size_t bits = 0;
  __asm__ volatile("vmrs %0, fpscr" : "=r"(bits));
  return bits;
}
void set_control(size_t bits) { __asm__ volatile("vmsr fpscr, %0" : : "r"(bits) : "memory"); }

#else

constexpr std::array kBuilt = {Isa::kScalar};
bool detect(Isa isa) { return isa == Isa::kScalar; }

constexpr Isa kHalfTier = Isa::kScalar;
bool detect_half() { return false; }

constexpr size_t kFlushBits = 0;
size_t get_control() { return 0; }
void set_control(size_t /*bits*/) {}

#endif

constexpr std::array kIsaNames = {"scalar",     "sse2", "avx2",    "avxvnni", "avx512",
                                  "avx512vnni", "neon", "dotprod", "i8mm"};

Isa isa_cap() {
  const char* name = std::getenv("TWITE_ISA");
  if (name == nullptr || *name == '\0') return kBuilt.back();
  std::vector<const char*> names;
  for (const Isa isa : kBuilt) {
    if (std::string_view(name) == isa_name(isa)) return isa;
    names.push_back(isa_name(isa));
  }
  fail(Code::kInvalidArgument, "the environment variable TWITE_ISA is ", quote(name),
       ", but this build has only: ", join(names, ", "));
}

}  // namespace

const char* isa_name(Isa isa) { return kIsaNames[static_cast<size_t>(isa)]; }

Isa base_tier(Isa isa) {
  if (isa == Isa::kAvxVnni) return Isa::kAvx2;
  if (isa == Isa::kAvx512Vnni) return Isa::kAvx512;
  return isa == Isa::kDotProd || isa == Isa::kI8mm ? Isa::kNeon : isa;
}

std::span<const Isa> built_isas() { return kBuilt; }

bool isa_supported(Isa isa) {
  // A virtual machine traps the instructions that ask.
  static const auto supported = [] {
    std::array<bool, kIsaNames.size()> result{};
    for (const Isa built : kBuilt) result[static_cast<size_t>(built)] = detect(built);
    return result;
  }();
  return supported[static_cast<size_t>(isa)];
}

bool adds_beside_multiplies() {
#if defined(__x86_64__)
  static const bool kPresent = [] {
    constexpr unsigned kZen5 = 0x1A;
    unsigned a = 0;
    unsigned b = 0;
    unsigned c = 0;
    unsigned d = 0;
    return __get_cpuid(0, &a, &b, &c, &d) != 0 && b == signature_AMD_ebx &&
           __get_cpuid(1, &a, &b, &c, &d) != 0 && (a >> 8 & 0xFU) + (a >> 20 & 0xFFU) >= kZen5;
  }();
  return kPresent;
#else
  return false;
#endif
}

bool has_half_arithmetic(Isa isa) {
  static const bool present = detect_half();
  return present && isa >= kHalfTier && isa_supported(isa);
}

Isa default_isa() {
  const Isa cap = isa_cap();
  for (auto isa = kBuilt.rbegin(); isa != kBuilt.rend(); ++isa) {
    if (*isa <= cap && isa_supported(*isa)) return *isa;
  }
  fail(Code::kUnsupported, "this processor lacks ", isa_name(kBuilt.front()),
       ", which the cpu backend needs; the reference backend runs without it");
}

int big_core_count() { return os::big_cores().count; }

size_t l2_cache_bytes() {
  // What the big cores of phones have had at least, for years.
  constexpr size_t kGuess = size_t{256} << 10;
  static const size_t bytes = os::big_core_l2_cache();
  return bytes != 0 ? bytes : kGuess;
}

FlushToZero::FlushToZero() : saved_(get_control()) { set_control(saved_ | kFlushBits); }
FlushToZero::~FlushToZero() { set_control(saved_); }

}  // namespace twite
