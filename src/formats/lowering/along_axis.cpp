#include "formats/lowering/along_axis.h"

#include "formats/lowering/expect.h"
#include "formats/lowering/formulas.h"

namespace twite::lowering {

Value reversed_prefixes(Value x, Value lengths, int batch, int time) {
  expect(batch != time, "the axes of the batch and of time are the same");
  lengths = make::along_axis(make::reshape(make::cast(lengths, DType::kI64), {x.size(batch)}),
                             batch, x.rank());
  const Value step = positions(x.builder(), x.size(time), time, x.rank());
  const Value source =
      make::select(make::binary(BinaryFn::kLess, step, lengths), lengths - step - 1, step);
  return x.builder().add(op::Gather{time, true}, {x, make::broadcast(source, x.shape())});
}

// The sum is a pooling, in which the later axes serve as channels.
Value local_response(Value x, int axis, int64_t count, double share, double bias, double power) {
  const Shape shape = x.shape();
  const auto place = static_cast<size_t>(axis);
  const Value squares = make::reshape(x * x, {product(std::span(shape).first(place)), shape[place],
                                              product(std::span(shape).subspan(place + 1))});
  const Window window{{count}, {1}, {1}, {(count - 1) / 2}, {count / 2}};
  const Value sums = x.builder().add(op::Pool{op::Pool::Kind::kSum, window}, {squares});
  const Value base = make::reshape(sums, shape) * share + bias;
  return x * make::binary(BinaryFn::kPow, base, make::scalar_like(x, -power));
}

}  // namespace twite::lowering
