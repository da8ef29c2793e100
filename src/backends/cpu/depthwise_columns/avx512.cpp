#if defined(__x86_64__)

// clang-format off
#include "backends/cpu/kernels/vector_avx512.h"
#include "backends/cpu/depthwise_columns/kernels.h"
#include "backends/cpu/kernels/fetch.h"
#include "backends/cpu/kernels/tile.h"
// clang-format on

namespace twite::cpu::avx512 {
namespace {

template <int Window, int Stride, int Columns>
class Strip {
 public:
  static void run(const ColumnsArgs& given) {
    const ColumnsArgs args = given;  // The stores cannot change a copy.
    for (size_t next = 0; next < args.channels; next += kLanes) {
      // What is fetched meanwhile is the next vector of channels, or the next strip's first.
      const bool last = next + kLanes >= args.channels;
      const size_t channel = last ? args.channels - kLanes : next;
      slide(args, channel, args.weights + next * Window * Window,
            last ? Columns * Stride * args.channels - channel : kLanes,
            last ? Columns * args.finish.stride - channel : kLanes);
    }
  }

 private:
  static constexpr int kInputs = (Columns - 1) * Stride + Window;
  static constexpr int kOpenRows = (Window + Stride - 1) / Stride;
  using Row = Tile<Columns, 1>;

  // Addresses are integers, since those of padding lie outside the image.
  TWITE_INLINE static const float* at(uintptr_t address) {
    return __builtin_bit_cast(const float*, address);
  }

  // Adds an input row that is `phase` rows into the youngest window. Open rows go from young to
  // old.
  TWITE_INLINE static void take_row(Row (&open)[kOpenRows], int phase, const ColumnsArgs& args,
                                    uintptr_t pixel, const float* weights, size_t ahead) {
    Vec x[kInputs];
    TWITE_UNROLL
    for (int i = 0; i < kInputs; ++i) {
      const bool inside = (i >= Window / 2 || args.left + i >= 0) &&
                          (i < kInputs - Window / 2 || args.left + i < args.width);
      x[i] = inside ? load(at(pixel)) : zero();
      __builtin_prefetch(at(pixel + ahead * sizeof(float)), 0, 2);
      pixel += args.channels * sizeof(float);
      __asm__ volatile("" : "+r"(pixel));
    }
    __asm__ volatile("" : "+r"(weights));  // Or they would all be given registers, and spill.
    TWITE_UNROLL
    for (int age = kOpenRows - 1; age >= 0; --age) {
      const int y = age * Stride + phase;
      TWITE_UNROLL
      for (int k = 0; k < Window; ++k) {
        if (y >= Window) break;
        const Vec w = load(weights + (y * Window + k) * kLanes);
        TWITE_UNROLL
        for (int c = 0; c < Columns; ++c) {
          __asm__("vfmadd231ps %2, %1, %0"
                  : "+v"(open[age].sums[c][0].v)
                  : "v"(w.v), "v"(x[c * Stride + k].v));
        }
      }
    }
  }

  TWITE_INLINE static void slide(const ColumnsArgs& args, size_t channel, const float* weights,
                                 size_t input_ahead, size_t result_ahead) {
    const Finish& finish = args.finish;
    const float* bias = finish.bias != nullptr ? finish.bias + channel : nullptr;
    const auto rows = static_cast<ptrdiff_t>(args.rows);
    const ptrdiff_t reach = args.top + (rows - 1) * Stride + Window;
    const ptrdiff_t end = reach < args.height ? reach : args.height;
    const size_t row_bytes = static_cast<size_t>(args.width) * args.channels * sizeof(float);
    uintptr_t pixel =
        __builtin_bit_cast(uintptr_t, args.image + channel) +
        static_cast<size_t>(args.top * args.width + args.left) * args.channels * sizeof(float);
    Row open[kOpenRows];
    TWITE_UNROLL
    for (Row& row : open) row.start_from_bias(bias, AllColumns{});
    size_t offset = channel;
    ptrdiff_t y = args.top;
    for (ptrdiff_t done = 1 - kOpenRows; done != rows; ++done) {
      TWITE_UNROLL
      for (int phase = 0; phase < Stride; ++phase, ++y, pixel += row_bytes) {
        if (y >= 0 && y < end) take_row(open, phase, args, pixel, weights, input_ahead);
      }
      if (done >= 0) {
        uintptr_t line = __builtin_bit_cast(uintptr_t, finish.out + offset);
        line += result_ahead * sizeof(float);
        TWITE_UNROLL
        for (int c = 0; c < Columns; ++c, line += finish.stride * sizeof(float)) {
          __builtin_prefetch(at(line), 0, 2);
          __asm__ volatile("" : "+r"(line));
        }
        open[kOpenRows - 1].finish_at(finish, offset, AllColumns{});
        offset += args.row_stride;
      }
      TWITE_UNROLL
      for (int age = kOpenRows - 1; age > 0; --age) open[age] = open[age - 1];
      open[0].start_from_bias(bias, AllColumns{});
    }
  }
};

template <int Window, int Stride, int Columns>
constexpr ColumnsKernel kStrip{Window, Stride, Columns, Strip<Window, Stride, Columns>::run};

}  // namespace
}  // namespace twite::cpu::avx512

constinit const twite::cpu::ColumnsKernels twite::cpu::kAvx512Columns = {
    {avx512::kStrip<3, 1, 7>, avx512::kStrip<3, 1, 4>, avx512::kStrip<3, 2, 7>,
     avx512::kStrip<3, 2, 4>, avx512::kStrip<5, 1, 4>, avx512::kStrip<5, 2, 4>}};

#endif
