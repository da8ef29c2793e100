#include "backends/cpu/narrow_weights/matrix.h"

#include <cstring>

#include "backends/cpu/work.h"

namespace twite::cpu {
namespace {

constexpr int64_t kShortestBlock = 4;
// How many weights are read at once: enough to pay for the system call, and still in cache.
constexpr int64_t kPieceWeights = int64_t{1} << 17;

// Reads 4-bit or 8-bit integers as unsigned bytes, with signed ones moved up by half their range.
class UnsignedReader {
 public:
  // For up to `most` at a time.
  UnsignedReader(const Constant& constant, int64_t most)
      : constant_(constant),
        bits_(dtype_bits(constant.dtype())),
        flip_(static_cast<uint8_t>(is_signed(constant.dtype()) ? 1 << (bits_ - 1) : 0)),
        pairs_(bits_ == 4 ? byte_size(constant.dtype(), most + 1) : 0) {}

  void read(int64_t first, int64_t count, uint8_t* to) const {
    if (bits_ == 8) {
      constant_.read(first, count, to);
    } else {
      read_nibbles(first, count, to);
    }
    if (flip_ == 0) return;
    const uint64_t flips = flip_ * uint64_t{0x0101010101010101};
    for (; count >= 8; count -= 8, to += 8) {
      uint64_t eight = 0;
      std::memcpy(&eight, to, sizeof(eight));
      eight ^= flips;
      std::memcpy(to, &eight, sizeof(eight));
    }
    for (int64_t i = 0; i < count; ++i) to[i] ^= flip_;
  }

 private:
  void read_nibbles(int64_t first, int64_t count, uint8_t* to) const {
    const int64_t odd = first % 2;
    constant_.read(first - odd, count + odd, pairs_.data());
    const uint8_t* pairs = pairs_.as<uint8_t>();
    if (odd != 0) *to++ = *pairs++ >> 4;
    for (count -= odd; count >= 8; count -= 8, pairs += 4, to += 8) {
      uint32_t nibbles = 0;
      std::memcpy(&nibbles, pairs, sizeof(nibbles));
      uint64_t spread = (nibbles | uint64_t{nibbles} << 16) & 0x0000FFFF0000FFFF;
      spread = (spread | spread << 8) & 0x00FF00FF00FF00FF;
      spread = (spread | spread << 4) & 0x0F0F0F0F0F0F0F0F;
      std::memcpy(to, &spread, sizeof(spread));
    }
    for (int64_t i = 0; i < count; ++i) to[i] = pairs[i / 2] >> (i % 2 * 4) & 15;
  }

  const Constant& constant_;
  int bits_;
  uint8_t flip_;
  Buffer pairs_;
};

// Along one axis of the matrix, how the entries of the scale and the zero point follow each other.
struct EntryAxis {
  int64_t block = 1;
  int64_t stride = 0;

  int64_t operator()(int64_t index) const { return (block == 1 ? index : index / block) * stride; }
};

EntryAxis entry_axis(const Coded& weights, const Dims& shape, const Dims& entries, int axis) {
  if (entries[axis] == 1) return {shape[axis], 0};
  return {axis == weights.axis ? weights.block : 1, axis == 0 ? entries[1] : 1};
}

void cut_into_segments(NarrowMatrix& matrix, int64_t block) {
  matrix.steps = ceil_div(ceil_div(block, ceil_div(block, kLongestSegment)), kNarrowStep);
  for (int64_t first = 0; first < matrix.depth; first += block) {
    const int64_t end = std::min(first + block, matrix.depth);
    for (int64_t k = first; k < end; k += matrix.steps * kNarrowStep) {
      matrix.starts.push_back(to_size(k));
    }
  }
  matrix.starts.push_back(to_size(matrix.depth));
}

struct NarrowPacker {
  const NarrowMatrix& matrix;
  const Constant& weights;
  bool transposed;
  EntryAxis along_depth;
  EntryAxis along_columns;
  const float* scales;
  const uint8_t* zeros;
  uint32_t* packed;

  int64_t start(int64_t segment) const {
    return static_cast<int64_t>(matrix.starts[to_size(segment)]);
  }

  // A piece is some panels of one segment, or of all if they are stored one after another.
  void pack_all(Team& team) const {
    const int64_t segments = transposed ? matrix.segment_count() : 1;
    const int64_t depth = transposed ? matrix.depth : matrix.steps * kNarrowStep;
    const int64_t panels =
        std::clamp<int64_t>(kPieceWeights / (depth * matrix.width), 1, matrix.panels());
    const int64_t across = ceil_div(matrix.panels(), panels);
    team.parallel_for(across * (matrix.segment_count() / segments), [&](int64_t piece, int) {
      const int64_t column = piece % across * panels * matrix.width;
      pack_piece(piece / across, piece / across + segments, column,
                 std::min(panels * matrix.width, matrix.columns - column));
    });
  }

  void pack_piece(int64_t first_segment, int64_t end_segment, int64_t first_column,
                  int64_t columns) const {
    const int64_t first = start(first_segment);
    const int64_t depth = start(end_segment) - first;
    const Buffer room(byte_size(DType::kU8, depth * columns));
    auto* bytes = room.as<uint8_t>();
    const UnsignedReader reader(weights, depth * columns);
    if (transposed || columns == matrix.columns) {
      reader.read(transposed ? first_column * depth : first * columns, depth * columns, bytes);
    } else {
      for (int64_t k = 0; k < depth; ++k) {
        reader.read((first + k) * matrix.columns + first_column, columns, bytes + k * columns);
      }
    }
    for (int64_t column = 0; column < columns; column += matrix.width) {
      const int64_t present = std::min(matrix.width, columns - column);
      for (int64_t segment = first_segment; segment < end_segment; ++segment) {
        uint32_t* words = packed + matrix.offset((first_column + column) / matrix.width, segment);
        std::fill_n(words, matrix.segment_words(), 0);
        put_header(start(segment), first_column + column, present, words);
        words += matrix.header_words();
        const int64_t length = start(segment + 1) - start(segment);
        if (transposed) {
          put_columns(bytes + column * depth + start(segment), depth, length, present, words);
        } else {
          put_rows(bytes + column, columns, length, present, words);
        }
      }
    }
  }

  void put_header(int64_t k, int64_t first_column, int64_t columns, uint32_t* words) const {
    const int64_t row = along_depth(k);
    for (int64_t c = 0, shift = 0; c < columns; shift += 8) {
      for (int64_t lane = 0; lane < matrix.lanes && c < columns; ++lane, ++c) {
        const int64_t entry = row + along_columns(first_column + c);
        std::memcpy(words + c, scales + entry, sizeof(float));
        if (!matrix.zero) words[matrix.width + lane] |= uint32_t{zeros[entry]} << shift;
      }
    }
  }

  // The words that weight k of a segment goes to, and the first bit of its group of four.
  std::pair<uint32_t*, int> place(uint32_t* words, int64_t k) const {
    if (matrix.bits == 8) return {words + k / 4 * matrix.width, 0};
    return {words + k / kNarrowStep * matrix.width, static_cast<int>(k & 4)};
  }

  void put_rows(const uint8_t* from, int64_t stride, int64_t length, int64_t columns,
                uint32_t* words) const {
    for (int64_t k = 0; k < length; ++k, from += stride) {
      const auto [to, group] = place(words, k);
      const int shift = group + static_cast<int>(k % 4) * 8;
      for (int64_t c = 0; c < columns; ++c) to[c] |= uint32_t{from[c]} << shift;
    }
  }

  void put_columns(const uint8_t* from, int64_t stride, int64_t length, int64_t columns,
                   uint32_t* words) const {
    for (int64_t k = 0; k < length; k += 4) {
      const auto [to, shift] = place(words, k);
      for (int64_t c = 0; c < columns; ++c) {
        uint32_t four = 0;
        if (k + 4 <= length) {
          std::memcpy(&four, from + c * stride + k, sizeof(four));
        } else {
          std::memcpy(&four, from + c * stride + k, to_size(length - k));
        }
        to[c] |= four << shift;
      }
    }
  }
};

}  // namespace

std::optional<NarrowMatrix> pack_narrow(const Coded& weights, bool transposed, int vectors,
                                        const Request& request) {
  const Constant& stored = *request.graph[weights.value].constant;
  const Constant& scale = *request.graph[weights.scale].constant;
  const Constant& zero = *request.graph[weights.zero_point].constant;
  if (stored.count() == 0) return std::nullopt;
  const int depth_axis = transposed ? 1 : 0;
  const EntryAxis along_depth = entry_axis(weights, stored.shape(), scale.shape(), depth_axis);
  const EntryAxis along_columns =
      entry_axis(weights, stored.shape(), scale.shape(), 1 - depth_axis);
  if (along_depth.block < kShortestBlock) return std::nullopt;

  NarrowMatrix matrix{.bits = dtype_bits(stored.dtype()),
                      .depth = stored.shape()[depth_axis],
                      .columns = stored.shape()[1 - depth_axis],
                      .lanes = request.kernels.lanes,
                      .width = int64_t{vectors} * request.kernels.lanes};
  cut_into_segments(matrix, std::min(along_depth.block, matrix.depth));

  const Buffer zero_bytes(byte_size(DType::kU8, zero.count()));
  auto* zeros = zero_bytes.as<uint8_t>();
  UnsignedReader(zero, zero.count()).read(0, zero.count(), zeros);
  if (std::equal(zeros + 1, zeros + zero.count(), zeros)) matrix.zero = zeros[0];

  const std::vector<int64_t> form{static_cast<int64_t>(scale.fingerprint()),
                                  static_cast<int64_t>(zero.fingerprint()),
                                  along_depth.block,
                                  along_columns.block,
                                  depth_axis,
                                  matrix.lanes,
                                  matrix.width};
  const size_t bytes =
      byte_size(DType::kU32,
                element_count({matrix.panels(), matrix.segment_count(), matrix.segment_words()}));
  matrix.packed = request.context.weights.get(stored, form, bytes, [&](std::byte* packed) {
    const Tensor scales = scale.load();
    NarrowPacker{matrix,        stored,
                 transposed,    along_depth,
                 along_columns, scales.as<float>(),
                 zeros,         static_cast<uint32_t*>(static_cast<void*>(packed))}
        .pack_all(request.context.team);
  });
  return matrix;
}

}  // namespace twite::cpu
