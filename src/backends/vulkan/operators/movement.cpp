#include <numeric>

#include "backends/accelerator.h"
#include "backends/strides.h"
#include "backends/vulkan/operators/launch.h"
#include "backends/vulkan/operators/records.h"
#include "base/tensor.h"

namespace twite::vulkan {

extern const Shader kGatherShader, kPadShader, kScatterShader, kStridedCopyShader;

namespace {

// Where a copy puts its elements: from `first` on, with a gap after each row.
struct Rows {
  int64_t first = 0;
  int64_t length = 0;  // 0 if the copy is all of the result.
  int64_t gap = 0;
};

void copy_to_rows(Recorder& recorder, const Slot& y, Rows rows, const Slot& x, Walk walk,
                  int64_t first) {
  const int64_t step = walk.step();
  const bool in_fours = walk.is_in_fours() && first % 4 == 0;
  const bool wide =
      (rows.first | rows.length | rows.gap) % 4 == 0 && walk.widen(in_fours && rows.length == 0);
  const int64_t lanes = wide ? 4 : 1;
  Dispatch dispatch = launch(kStridedCopyShader, {y, x}, wide);
  walk.describe(dispatch);
  dispatch.constants({rows.gap != 0, wide && !in_fours})
      .push({first, rows.first / lanes, rows.length / lanes, rows.gap / lanes, step});
  emit(recorder, dispatch, walk.count());
}

Walk dense_walk(int64_t count) {
  Walk walk;
  walk.add(count, 1);
  return walk;
}

void copy_strided(Recorder& recorder, const Dims& strides, int64_t first = 0) {
  const Operand& y = recorder.output();
  Walk walk;
  walk.add(y.shape, strides);
  copy(recorder, y.slot, recorder.input(0).slot, walk, first);
}

// Of what a Gather gives and a Scatter takes: the walk through x, which stands still along the
// indices' axes or leaves them out, and the elements that follow each index.
struct Picking {
  Picking(const Dims& shape, const Operand& indices, int axis, bool elementwise, bool with_picks)
      : table(shape, axis) {
    Dims sizes = elementwise ? indices.shape : shape;
    if (!elementwise) sizes[axis] = indices.slot.count;
    const Lines lines(sizes, axis);
    picks = lines.size;
    inner = lines.inner;
    Dims strides = dense_strides(shape);
    strides[axis] = 0;
    if (!with_picks) sizes[axis] = 1;
    walk.add(sizes, strides);
  }

  Lines table;
  Walk walk;
  int64_t picks;
  int64_t inner;
};

// Quantized embeddings are large, and would take a word for each byte.
struct ByteTable final : Packed {
  std::optional<Slot> slot;
};

std::string bad_index(int64_t size, bool from_end) {
  return from_end ? str("index {} is out of range for an axis of size ", size)
                  : str("index {} is outside the table, which has ", size, " entries");
}

}  // namespace

void copy(Recorder& recorder, const Slot& y, const Slot& x, Walk walk, int64_t first) {
  copy_to_rows(recorder, y, {}, x, walk, first);
}

void clear(Recorder& recorder, const Slot& y) {
  const uint32_t zero = 0;
  Walk walk;
  walk.add(y.count, 0);
  copy(recorder, y, recorder.table({&zero, 1}), walk);
}

void record_sizes(Recorder& recorder) {
  const auto& op = recorder.op<op::Sizes>();
  const Tensor sizes(op.dtype, op.shape);
  int64_t i = 0;
  for (const Size& size : op.elements) {
    store_int(op.dtype, sizes.data(), i++, recorder.evaluate(size));
  }
  recorder.alias(recorder.table(op.dtype, i, sizes.data()));
}

void record_iota(Recorder& recorder) {
  const int64_t count = recorder.output().slot.count;
  if (count > recorder.traits().max_binding_bytes / 4) {
    throw DeviceFault{str("the vulkan device cannot hold a range of ", count, " numbers")};
  }
  const Tensor range(DType::kU32, {count});
  std::iota(range.as<uint32_t>(), range.as<uint32_t>() + count, 0U);
  recorder.alias(recorder.table({range.as<uint32_t>(), static_cast<size_t>(count)}));
}

void record_transpose(Recorder& recorder) {
  const Dims& order = recorder.op<op::Transpose>().order;
  copy_strided(recorder, permuted(dense_strides(recorder.input(0).shape), order));
}

void record_broadcast(Recorder& recorder) {
  copy_strided(recorder, broadcast_strides(recorder.input(0).shape));
}

void record_slice(Recorder& recorder) {
  const auto& op = recorder.op<op::Slice>();
  const Dims start = recorder.evaluate(op.start);
  Dims strides = dense_strides(recorder.input(0).shape);
  int64_t first = 0;
  for (int axis = 0; axis < start.size(); ++axis) {
    first += start[axis] * strides[axis];
    // A step that is never taken may be of any size.
    strides[axis] *= recorder.output().shape[axis] > 1 ? op.step[axis] : 0;
  }
  copy_strided(recorder, strides, first);
}

void record_pad(Recorder& recorder) {
  const auto& op = recorder.op<op::Pad>();
  const Operand& x = recorder.input(0);
  const Operand& y = recorder.output();
  const bool constant = op.mode == op::Pad::Mode::kConstant;
  if (!constant && x.slot.count == 0) {
    fail(Code::kInvalidInput, "an empty tensor can be padded only with a constant");
  }
  // From the last axis on. Neighbours that are not padded are one.
  Dims sizes, positions, begins;
  for (int axis = x.shape.size(); axis-- > 0;) {
    if (sizes.empty() || sizes.back() != positions.back() || x.shape[axis] != y.shape[axis]) {
      sizes.push_back(1);
      positions.push_back(1);
      begins.push_back(recorder.evaluate(op.begin[axis]));
    }
    sizes.back() *= x.shape[axis];
    positions.back() *= y.shape[axis];
  }
  if (sizes.size() > 9) throw DeviceFault{"vulkan pads at most 9 axes"};
  const bool wide = !sizes.empty() && (sizes[0] | positions[0] | begins[0]) % 4 == 0 &&
                    (constant || sizes[0] == positions[0]);
  Dispatch dispatch =
      launch(kPadShader, {y.slot, x.slot, constant ? recorder.input(1).slot : Slot{}}, wide);
  const int64_t count = y.slot.count / (wide ? 4 : 1);
  dispatch.constants({sizes.size(), op.mode}).push({count});
  for (int axis = 0; axis < sizes.size(); ++axis) {
    const int64_t lanes = wide && axis == 0 ? 4 : 1;
    dispatch.push({positions[axis] / lanes, sizes[axis] / lanes, begins[axis] / lanes});
  }
  emit(recorder, dispatch, count);
}

void record_concat(Recorder& recorder) {
  const Operand& y = recorder.output();
  const int64_t rows = element_count(y.shape, 0, recorder.op<op::Concat>().axis);
  int64_t column = 0;
  for (size_t k = 0; k < recorder.node().inputs.size(); ++k) {
    const Slot& part = recorder.input(k).slot;
    const int64_t length = part.count / rows;
    if (length == 0) continue;
    const Rows place{column, length, rows > 1 ? y.slot.count / rows - length : 0};
    copy_to_rows(recorder, y.slot, place, part, dense_walk(part.count), 0);
    column += length;
  }
}

void gather(Recorder& recorder, const Slot& y, const Operand& x, const Operand& indices,
            const op::Gather& op, bool in_bytes) {
  Picking picking(x.shape, indices, op.axis, op.elementwise, true);
  const bool wide = !op.elementwise && picking.inner % 4 == 0 && picking.walk.widen(false);
  Dispatch dispatch = launch(kGatherShader, {y, x.slot, indices.slot}, wide);
  const int64_t size = picking.table.size;
  picking.walk.describe(dispatch.report(bad_index(size, op.from_end)));
  dispatch.constants({in_bytes ? number(x.dtype) : 0});
  dispatch.push({op.elementwise ? 1 : picking.inner / (wide ? 4 : 1), indices.slot.count, size,
                 op.from_end ? -size : 0, picking.table.inner});
  emit(recorder, dispatch, picking.walk.count());
}

std::unique_ptr<Packed> pack_table(Packer& packer) {
  auto table = std::make_unique<ByteTable>();
  const ValueInfo& x = packer.graph[packer.node.inputs[0]];
  if (x.constant && (x.type.dtype == DType::kI8 || x.type.dtype == DType::kU8)) {
    table->slot = packer.raw(0);
  }
  return table;
}

void record_gather(Recorder& recorder) {
  const std::optional<Slot>& bytes = recorder.packed<ByteTable>().slot;
  Operand x = recorder.input(0);
  if (bytes) x.slot = *bytes;
  gather(recorder, recorder.output().slot, x, recorder.input(1), recorder.op<op::Gather>(),
         bytes.has_value());
}

void record_scatter(Recorder& recorder) {
  using enum Reduction;
  constexpr Reduction kCombinations[] = {kSum, kSum, kProduct, kMin, kMax};
  const auto& op = recorder.op<op::Scatter>();
  const Operand& y = recorder.output();
  copy(recorder, y.slot, recorder.input(0).slot, dense_walk(y.slot.count));
  const Picking picking(y.shape, recorder.input(1), op.axis, op.elementwise, false);
  for (int64_t first = 0; first < picking.picks; first += kMaxTurns) {
    const int64_t last = std::min(first + kMaxTurns, picking.picks);
    Dispatch dispatch =
        launch(kScatterShader, {y.slot, recorder.input(1).slot, recorder.input(2).slot});
    picking.walk.describe(dispatch.report(bad_index(picking.table.size, true)));
    dispatch
        .constants({number(y.dtype), kCombinations[static_cast<int>(op.combine)],
                    op.combine == op::Scatter::Combine::kReplace, op.elementwise})
        .push({picking.inner, picking.picks, picking.table.size, picking.table.inner, first, last});
    emit(recorder, dispatch, picking.walk.count(), 4 * (last - first));
  }
  round_result(recorder);
}

}  // namespace twite::vulkan
