#include "runtime/control.h"

#include <algorithm>
#include <cstring>

#include "base/checked.h"
#include "base/error.h"
#include "base/tensor.h"

namespace twite {

ControlState::ControlState(const Control& control)
    : control_(control), operands_(control.inputs.size()), results_(control.outputs.size()) {
  for (const Program& region : control.regions) frames_.push_back(std::make_unique<Frame>(region));
}

// It never shrinks, or a value that grows from trip to trip would be allocated again in each run.
void* ControlState::Result::prepare(const TensorView& value) {
  shape = value.shape;
  Buffer& buffer = buffers[side];
  if (buffer.data() == nullptr || buffer.size() < value.bytes) {
    buffer = Buffer();
    buffer = Buffer(value.bytes);
  }
  return data();
}

// The place for a trip's item, at the end of the stack.
void* ControlState::Result::append(const TensorView& item, int64_t trip) {
  if (trip == 0) {
    if (dtype_bits(item.dtype) < 8 && element_count(item.shape) % 2 != 0) {
      fail(Code::kUnsupported, "a loop cannot stack items that end in half a byte");
    }
    shape = {0};
    for (const int64_t size : item.shape) shape.push_back(size);
  } else if (!std::equal(item.shape.begin(), item.shape.end(), shape.begin() + 1)) {
    fail(Code::kInvalidInput, "trip ", trip, " gives an item of shape ", item.shape,
         ", which does not fit the stack ", shape);
  }
  const int64_t used = checked_mul(trip, checked_cast<int64_t>(item.bytes));
  const auto needed = checked_cast<size_t>(checked_add(used, checked_cast<int64_t>(item.bytes)));
  if (needed > buffers[0].size()) {
    Buffer larger(std::max(needed, checked_cast<size_t>(checked_mul(used, 2))));
    std::memcpy(larger.data(), data(), static_cast<size_t>(used));
    buffers[0] = std::move(larger);
  }
  shape[0] = trip + 1;
  return data() + used;
}

void ControlState::run(const Frame& outer, RunState& state) {
  for (size_t i = 0; i < operands_.size(); ++i) operands_[i] = outer.address(control_.inputs[i]);
  switch (control_.kind) {
    case Control::Kind::kMeasure:
      measure(outer, state);
      break;
    case Control::Kind::kIf:
      choose(state);
      break;
    case Control::Kind::kLoop:
      loop(outer, state);
      break;
  }
  bind_sizes(control_.open_results, state);
}

void ControlState::bind_sizes(const std::vector<OpenSize>& sizes, const RunState& state) const {
  for (const OpenSize& open : sizes) {
    state.bind_symbol(open.symbol, results_[open.index].shape[open.axis]);
  }
}

void ControlState::measure(const Frame& outer, const RunState& state) const {
  const TensorView& sizes = outer.value(control_.inputs[0]);
  for (int i = 0; i < element_count(sizes.shape); ++i) {
    state.bind_symbol(control_.first_symbol + i, load_int(sizes.dtype, operands_[0], i));
  }
}

void ControlState::choose(RunState& state) {
  Frame& branch = *frames_[load_int(DType::kBool, operands_[0], 0) != 0 ? 0 : 1];
  const auto sink = [&](size_t index, const TensorView& output) {
    return results_[index].prepare(output);
  };
  branch.run(std::span(operands_).subspan(1), sink, state);
}

void ControlState::loop(const Frame& outer, RunState& state) {
  const size_t carried = control_.carried;
  const Program& body = control_.regions[0];
  for (size_t i = 0; i < results_.size(); ++i) {
    results_[i].side = 0;
    if (i < carried) {
      const TensorView& start = outer.value(control_.inputs[2 + i]);
      void* copy = results_[i].prepare(start);
      if (start.bytes != 0) std::memcpy(copy, operands_[2 + i], start.bytes);
    } else {
      // After no trips, the sizes that only a trip could tell are 0.
      const int rank = body.types[body.outputs[1 + i]].rank() + 1;
      results_[i].prepare({.shape = Dims::filled(rank, 0)});
    }
  }

  const int64_t most_trips = load_int(DType::kI64, operands_[0], 0);
  auto go_on = static_cast<uint8_t>(load_int(DType::kBool, operands_[1], 0));
  const uint8_t went_on = 1;
  int64_t trip = 0;
  operands_[0] = &trip;
  operands_[1] = &went_on;
  const auto sink = [&](size_t index, const TensorView& output) -> void* {
    if (index == 0) return &go_on;
    Result& result = results_[index - 1];
    if (index > carried) return result.append(output, trip);
    result.side ^= 1;
    return result.prepare(output);
  };
  if (control_.counted && go_on != 0 && most_trips > 0) {
    state.trips.require_room(static_cast<uint64_t>(most_trips));
  }
  for (; trip < most_trips && go_on != 0; ++trip) {
    state.trips.add(1);
    for (size_t i = 0; i < carried; ++i) operands_[2 + i] = results_[i].data();
    bind_sizes(control_.open_carried, state);
    frames_[0]->run(operands_, sink, state);
  }
}

void ControlState::add_memory_to(Report& report) const {
  for (const auto& frame : frames_) frame->add_memory_to(report);
  for (const Result& result : results_) {
    const size_t bytes = result.buffers[0].size() + result.buffers[1].size();
    report.arena_bytes += bytes;
    report.peak_live_bytes += bytes;
  }
}

}  // namespace twite
