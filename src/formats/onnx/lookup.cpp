#include "formats/onnx/lookup.h"

#include "formats/lowering/expect.h"

namespace twite::onnx {

Value never_negative(Value indices, const Size& size) {
  lowering::expect(is_integer(indices.dtype()), "indices must be integers, not ", indices.dtype());
  const Value wide = make::cast(indices, DType::kI64);
  const Value negative = make::binary(BinaryFn::kLess, wide, make::scalar_like(wide, 0));
  return make::select(negative, wide - make::size(wide.builder(), size), wide);
}

Value look_up(Value table, Value indices) {
  return make::gather(table, never_negative(indices, table.size(0)), 0);
}

}  // namespace twite::onnx
