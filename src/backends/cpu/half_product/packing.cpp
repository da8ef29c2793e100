// Rounding a constant into a layer's panels.
#include <cmath>
#include <cstring>

#include "backends/cpu/half_product/layer.h"

namespace twite::cpu {
namespace {

// How much of a constant is read at once: enough to pay for the system call, and still in cache.
constexpr int64_t kPieceFloats = int64_t{1} << 16;
// The largest float16. And where even a layer's largest weight is below the second, the spacing of
// subnormals would be more of an error than rounding the largest is, by far.
constexpr float kLargestF16 = 65504;
constexpr float kLeastUsefulF16 = 0x1p-10F;

// A piece is whole rows of the constant: the columns of one vector, or with `by_input` some steps
// of one chunk.
class HalfPacker {
 public:
  HalfPacker(const HalfLayer& layer, bool by_input, const Constant& weights, Half* packed)
      : layer_(layer), by_input_(by_input), weights_(weights), packed_(packed) {
    const int64_t lanes = layer.half.lanes;
    if (by_input) {
      while (rows_ > kHalfSteps && rows_ * layer.outputs > kPieceFloats) rows_ /= 2;
      for (int64_t k = 0; k < rows_; ++k) steps_.push_back(to_size(k * layer.outputs));
      return;
    }
    // Those of the padding share one row of zeros.
    steps_.assign(to_size(layer.padded_depth()), to_size(layer.depth() * lanes));
    size_t* step = steps_.data();
    for (int64_t tap = 0; tap < layer.taps; ++tap) {
      for (int64_t k = tap; k < layer.depth(); k += layer.taps) *step++ = to_size(k * lanes);
    }
  }

  int64_t pieces() const {
    return by_input_ ? ceil_div(layer_.depth(), rows_) : layer_.groups * layer_.vectors();
  }
  int64_t room_floats() const {
    return by_input_ ? rows_ * layer_.outputs : (2 * layer_.depth() + 1) * layer_.half.lanes;
  }

  // Gives how many floats it has read, which it leaves at the start of `room`.
  int64_t pack(int64_t piece, float* room) const {
    return by_input_ ? pack_steps(piece * rows_, room)
                     : pack_columns(piece / layer_.vectors(), piece % layer_.vectors(), room);
  }

 private:
  int64_t columns_of(int64_t vector) const {
    return std::min<int64_t>(layer_.half.lanes, layer_.outputs - vector * layer_.half.lanes);
  }

  int64_t pack_steps(int64_t first, float* room) const {
    const int64_t count = std::min(rows_, layer_.padded_depth() - first);
    const int64_t floats = std::min(rows_, layer_.depth() - first) * layer_.outputs;
    weights_.read(first * layer_.outputs, floats, room);
    std::fill(room + floats, room + count * layer_.outputs, 0.0F);
    const Split panels = layer_.panels();
    for (int64_t panel = 0, vector = 0; panel < panels.tasks; ++panel) {
      const Place place = place_of(0, first, vector, panels.end(panel));
      for (; vector < place.end_vector; ++vector) {
        put(room + vector * layer_.half.lanes, steps_.data(), count, vector, place);
      }
    }
    return floats;
  }

  int64_t pack_columns(int64_t group, int64_t vector, float* room) const {
    const int64_t lanes = layer_.half.lanes;
    const int64_t depth = layer_.depth();
    const int64_t columns = columns_of(vector);
    float* turned = room + lanes * depth;
    weights_.read((group * layer_.outputs + vector * lanes) * depth, columns * depth, room);
    layer_.kernels.panel_of_columns(room, to_size(depth), to_size(depth), to_size(columns),
                                    to_size(lanes), turned);
    std::fill_n(turned + depth * lanes, lanes, 0.0F);

    const Split panels = layer_.panels();
    int64_t panel = std::max<int64_t>(vector * panels.tasks / panels.items - 1, 0);
    while (panels.end(panel) <= vector) ++panel;
    for (int64_t first = 0; first < depth; first += layer_.chunk()) {
      put(turned, steps_.data() + first, std::min(layer_.chunk(), layer_.padded_depth() - first),
          vector, place_of(group, first, panels.begin(panel), panels.end(panel)));
    }
    return columns * depth;
  }

  // A panel, from one of its steps on.
  struct Place {
    Half* start;
    int64_t first_vector;
    int64_t end_vector;
  };

  Place place_of(int64_t group, int64_t step, int64_t first_vector, int64_t end_vector) const {
    const int64_t first = step - step % layer_.chunk();
    const int64_t steps = std::min(layer_.chunk(), layer_.padded_depth() - first);
    return {packed_ + layer_.offset(group, first, steps, first_vector) +
                (step - first) * (end_vector - first_vector) * layer_.half.lanes,
            first_vector, end_vector};
  }

  void put(const float* from, const size_t* steps, int64_t count, int64_t vector,
           const Place& place) const {
    const int64_t lanes = layer_.half.lanes;
    layer_.half.pack(from, steps, to_size(count), to_size(columns_of(vector)), place.start,
                     to_size((vector - place.first_vector) * lanes),
                     to_size((place.end_vector - place.first_vector) * lanes));
  }

  const HalfLayer& layer_;
  bool by_input_;
  const Constant& weights_;
  Half* packed_;
  int64_t rows_ = kHalfRun;    // With `by_input`, in a piece. It divides every chunk.
  std::vector<size_t> steps_;  // Where each step lies among a piece's floats.
};

// A NaN counts as an infinity.
float largest_magnitude(const Kernels& kernels, const float* x, int64_t count) {
  float least = 0;
  float most = 0;
  kernels.fold_rows[kFoldMin](x, 1, to_size(count), nullptr, 1, &least);
  kernels.fold_rows[kFoldMax](x, 1, to_size(count), nullptr, 1, &most);
  return std::isnan(most) ? HUGE_VALF : std::max(-least, most);
}

}  // namespace

std::shared_ptr<const Buffer> pack_halves(const HalfLayer& layer, DType dtype, bool by_input,
                                          const Constant& weights, const CompileContext& context) {
  // The largest magnitude follows the panels, for whoever finds them packed.
  const size_t bytes = byte_size(dtype, layer.halves());
  const bool has_narrow_range = dtype == DType::kF16;
  const auto fill = [&](std::byte* packed) {
    struct Worker {
      Buffer room;
      float largest = 0;
    };
    const HalfPacker packer(layer, by_input, weights,
                            static_cast<Half*>(static_cast<void*>(packed)));
    std::vector<Worker> workers(to_size(context.team.size()));
    context.team.parallel_for(packer.pieces(), [&](int64_t piece, int index) {
      auto& [room, largest] = workers[to_size(index)];
      if (room.size() == 0) room = Buffer(byte_size(DType::kF32, packer.room_floats()));
      const int64_t floats = packer.pack(piece, room.as<float>());
      if (!has_narrow_range) return;
      largest = std::max(largest, largest_magnitude(layer.kernels, room.as<float>(), floats));
    });
    float largest = 0;
    for (const Worker& worker : workers) largest = std::max(largest, worker.largest);
    std::memcpy(packed + bytes, &largest, sizeof(largest));
  };
  // No other form of a constant starts with this number.
  constexpr int64_t kHalfForm = -1616;
  auto packed = context.weights.get(weights, {kHalfForm, layer.groups, by_input ? 1 : 0},
                                    bytes + sizeof(float), fill);
  float largest = 0;
  std::memcpy(&largest, packed->data() + bytes, sizeof(largest));
  const bool fits = !has_narrow_range || (largest >= kLeastUsefulF16 && largest <= kLargestF16);
  return fits ? packed : nullptr;
}

}  // namespace twite::cpu
