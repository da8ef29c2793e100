#include "formats/caffe2/walk.h"

#include "formats/caffe2/call.h"
#include "formats/lowering/quantization.h"

namespace twite::caffe2 {
namespace {

// With op::Quantize or op::Dequantize.
Value converted(const Op& conversion, Value x, DType integers, float scale, int32_t zero) {
  Builder& builder = x.builder();
  const Dims one = Dims::filled(x.rank(), 1);
  const double number = scale;
  return builder.add(
      conversion, {x, make::constant(builder, Tensor::from_floats(DType::kF32, one, {&number, 1})),
                   builder.add_constant(lowering::filled_constant(integers, zero, one))});
}

Value value_of(const Program& program, std::span<const Value> values, size_t blob) {
  if (values[blob]) return values[blob];
  fail(Code::kUnsupported, "the side result ", quote(program.blobs[blob].name),
       " is not supported");
}

// The lowerings see real numbers, and an Int8 operator's first output is quantized afterwards.
Value operand_of(const Program& program, std::span<const Value> values, const Step& step,
                 size_t index) {
  const Blob& blob = program.blobs[step.inputs[index]];
  const Value x = value_of(program, values, step.inputs[index]);
  if (blob.scale == 0) {
    const bool is_setting = index > 0 && step.form.has(kMoves) && !step.form.has(kArithmetic);
    expect(!step.form.int8 || is_setting || step.form.is("Int8Quantize"), quote(blob.name),
           " must be quantized, but neither net gives its scale");
    return x;
  }
  expect(step.form.int8, quote(blob.name), " is quantized, which only an Int8 operator takes");
  // A bias is added to the integer sums as it is, whatever scale it states.
  const bool is_bias = index == 2 && step.form.has(kLayer);
  const float scale =
      is_bias ? program.blobs[step.inputs[0]].scale * program.blobs[step.inputs[1]].scale
              : blob.scale;
  return converted(op::Dequantize{}, x, x.dtype(), scale, blob.zero_point);
}

void lower_step(const Program& program, const Step& step, Builder& builder,
                std::vector<Value>& values) {
  const Blob& result = program.blobs[step.outputs[0]];
  if (result.constant) {
    values[step.outputs[0]] = builder.add_constant(result.constant, result.label);
    return;
  }
  std::vector<Value> inputs;
  for (size_t i = 0; i < step.inputs.size(); ++i) {
    inputs.push_back(operand_of(program, values, step, i));
  }
  std::vector<Value> outputs = lower(builder, *step.op, step.form, std::move(inputs));
  if (result.scale > 0) {
    outputs[0] = converted(op::Quantize{}, outputs[0], DType::kU8, result.scale, result.zero_point);
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (program.blobs[step.outputs[i]].producer == kNone) continue;  // An input takes its place.
    values[step.outputs[i]] = outputs[i];
    Builder::name_result(outputs[i], step.op->outputs[i]);
  }
}

}  // namespace

std::vector<Value> lower_program(const Program& program, Builder& builder,
                                 std::span<const Value> inputs, const Cancellation& cancellation) {
  std::vector<Value> values(program.blobs.size());
  for (size_t i = 0; i < inputs.size(); ++i) values[program.inputs[i]] = inputs[i];
  for (const Step& step : program.steps) {
    if (!step.needed) continue;
    cancellation.poll();
    builder.set_origin(std::make_shared<Origin>(Origin{step.op->title(), step.op->type}));
    in_context([&] { return describe(*step.op); },
               [&] { lower_step(program, step, builder, values); });
  }
  std::vector<Value> outputs;
  for (const size_t output : program.outputs) outputs.push_back(value_of(program, values, output));
  return outputs;
}

}  // namespace twite::caffe2
