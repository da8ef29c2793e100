#include "runtime/strips.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "base/checked.h"
#include "base/memory.h"

namespace twite {

Strips::Strips(std::span<const StripLayer> layers, const StripPlan& plan,
               std::span<const int64_t> symbols)
    : images_(layers.back().result.shape[0]), nanoseconds_(layers.size()) {
  size_t first_operand = 0;
  for (const StripLayer& given : layers) {
    Layer layer{first_operand, std::vector<Steps>(given.operands.size())};
    for (size_t k = 0; k < given.operands.size(); ++k) {
      if (!given.rule.is_image[k]) continue;
      const Dims& shape = given.operands[k].shape;
      const size_t image = given.operands[k].bytes / static_cast<size_t>(shape[0]);
      layer.operands[k] = {shape[0] > 1 ? image : 0,
                           shape[1] > 1 ? image / static_cast<size_t>(shape[1]) : 0};
    }
    if (!layers_.empty()) layer.fed = given.rule.fed;
    layer.result = {given.row_bytes() * static_cast<size_t>(given.rows()), given.row_bytes()};
    layers_.push_back(std::move(layer));
    first_operand += given.operands.size();
  }

  const int64_t rows = layers.back().rows();
  for (int64_t band = 0; band < plan.bands; ++band) {
    const RowRange range{rows * band / plan.bands, rows * (band + 1) / plan.bands};
    bands_.push_back(schedule(layers, range, plan.rows, symbols));
  }

  const auto reserve = [&](size_t bytes) {
    const int64_t start = round_up(checked_cast<int64_t>(room_bytes_), kAlignment);
    const int64_t room = round_up(checked_cast<int64_t>(bytes), kAlignment);
    room_bytes_ = checked_cast<size_t>(checked_add(start, room));
    return static_cast<size_t>(start);
  };
  for (const auto& [key, step] : steps_) {
    room_bytes_ = std::max(room_bytes_, step->scratch_size().total(1));
  }
  for (size_t i = 0; i + 1 < layers_.size(); ++i) {
    layers_[i].strip = reserve(layers_[i].most_rows * layers_[i].result.row);
  }
}

// Each strip of the last layer asks the one before for the rows that it lacks, and so on.
std::vector<Strips::Turn> Strips::schedule(std::span<const StripLayer> layers, RowRange band,
                                           int64_t most_rows, std::span<const int64_t> symbols) {
  std::vector<Turn> turns;
  std::vector<RowRange> held(layers.size());
  const int64_t strips = ceil_div(band.size(), most_rows);
  for (int64_t strip = 0; strip < strips; ++strip) {
    const auto earlier = std::ssize(turns);
    RowRange wanted{band.begin + band.size() * strip / strips,
                    band.begin + band.size() * (strip + 1) / strips};
    for (size_t i = layers.size(); i-- > 0;) {
      const RowRange made{std::max(wanted.begin, held[i].end), wanted.end};
      turns.push_back({.layer = i,
                       .step = made.size() > 0 ? step_for(layers[i], i, made, symbols) : nullptr,
                       .row = static_cast<size_t>(made.begin),
                       .window_row = static_cast<size_t>(layers[i].reads(0, made).begin),
                       .dropped_rows = static_cast<size_t>(wanted.begin - held[i].begin),
                       .kept_rows = static_cast<size_t>(made.begin - wanted.begin)});
      layers_[i].most_rows = std::max(layers_[i].most_rows, static_cast<size_t>(wanted.size()));
      held[i] = wanted;
      if (made.size() == 0 || i == 0) break;
      wanted = layers[i].reads(layers[i].rule.fed, made);
    }
    std::reverse(turns.begin() + earlier, turns.end());
  }
  return turns;
}

// Most strips are alike, and share their steps.
const Step* Strips::step_for(const StripLayer& layer, size_t index, RowRange made,
                             std::span<const int64_t> symbols) {
  const int64_t padding = std::max<int64_t>(layer.padding - made.begin * layer.rule.stride, 0);
  std::unique_ptr<Step>& step =
      steps_[{static_cast<int64_t>(index), made.size(), layer.reads(0, made).size(), padding}];
  if (step) return step.get();
  std::vector<Dims> operands;
  for (size_t k = 0; k < layer.operands.size(); ++k) {
    Dims& shape = operands.emplace_back(layer.operands[k].shape);
    if (layer.rule.is_image[k]) shape = {1, layer.reads(k, made).size(), shape[2], shape[3]};
  }
  const Dims result{1, made.size(), layer.result.shape[2], layer.result.shape[3]};
  step = layer.kernel.bind({operands, {&result, 1}, symbols, 1, layer.pitch, padding});
  return step.get();
}

void Strips::run(const RunContext& context) const {
  if (context.timed) std::ranges::fill(nanoseconds_, 0);
  const int64_t bands = std::ssize(bands_);
  context.team.parallel_for(images_ * bands, [&](int64_t task, int worker) {
    const Scratch& scratch = context.scratch;
    std::byte* room = scratch.rooms + scratch.room_stride * static_cast<size_t>(worker);
    const bool timed = context.timed && worker == 0;
    for (const Turn& turn : bands_[static_cast<size_t>(task % bands)]) {
      context.team.poll();
      const int64_t start = timed ? now_ns() : 0;
      take(turn, static_cast<size_t>(task / bands), room, context);
      if (timed) nanoseconds_[turn.layer] += now_ns() - start;
    }
  });
}

void Strips::take(const Turn& turn, size_t image, std::byte* room,
                  const RunContext& context) const {
  const Layer& layer = layers_[turn.layer];
  const size_t row_bytes = layer.result.row;
  void* result = nullptr;
  if (&layer == &layers_.back()) {
    result = context.output<std::byte>() + image * layer.result.image + turn.row * row_bytes;
  } else {
    std::byte* strip = room + layer.strip;
    if (turn.kept_rows != 0) {
      std::memmove(strip, strip + turn.dropped_rows * row_bytes, turn.kept_rows * row_bytes);
    }
    result = strip + turn.kept_rows * row_bytes;
  }
  if (turn.step == nullptr) return;

  std::array<const void*, RowRule::kMostOperands> operands{};
  for (size_t k = 0; k < layer.operands.size(); ++k) {
    if (k == layer.fed) {
      operands[k] = room + layers_[turn.layer - 1].strip;
    } else if (const auto* whole = context.input<std::byte>(layer.first_operand + k)) {
      const Steps& steps = layer.operands[k];
      operands[k] = whole + image * steps.image + (k == 0 ? turn.window_row : turn.row) * steps.row;
    }
  }
  Team alone(1);
  turn.step->run({{operands.data(), layer.operands.size()},
                  {&result, 1},
                  Scratch::in(room, turn.step->scratch_size()),
                  alone});
}

double Strips::share_of_time(size_t layer) const {
  const int64_t total = std::accumulate(nanoseconds_.begin(), nanoseconds_.end(), int64_t{0});
  return static_cast<double>(nanoseconds_[layer] + 1) /
         static_cast<double>(total + std::ssize(nanoseconds_));
}

}  // namespace twite
