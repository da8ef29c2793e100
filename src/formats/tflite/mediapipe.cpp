// MediaPipe's custom operators, as its own kernels compute them.
#include <algorithm>
#include <array>
#include <cstring>
#include <limits>

#include "formats/lowering/formulas.h"
#include "formats/lowering/interpolation.h"
#include "formats/lowering/margins.h"
#include "formats/tflite/call.h"
#include "formats/tflite/flexbuffer.h"
#include "formats/tflite/window.h"

namespace twite::tflite {
namespace {

// ---- Windows. Their options are the bytes of a C struct, which names the width first.

struct PackedWindow {
  int32_t padding = 0;
  std::array<int32_t, 2> stride{};
  std::array<int32_t, 2> kernel{};  // A pooling has these two more.
  int32_t activation = 0;

  bool pads() const { return padding == 1; }
};

PackedWindow packed_window(const std::string& bytes, size_t size) {
  expect(bytes.size() >= size, "its options have ", bytes.size(), " bytes, but need ", size);
  PackedWindow window{.kernel = {1, 1}};
  std::memcpy(static_cast<void*>(&window), bytes.data(), size);
  expect(window.padding == 1 || window.padding == 2, "its padding is neither SAME nor VALID");
  for (std::array<int32_t, 2>* pair : {&window.stride, &window.kernel}) {
    expect((*pair)[0] > 0 && (*pair)[1] > 0, "its strides and its window must be positive");
    std::swap((*pair)[0], (*pair)[1]);
  }
  return window;
}

Window window_over(Value x, const PackedWindow& packed, const Dims& kernel) {
  Window window{kernel, {packed.stride[0], packed.stride[1]}, {1, 1}};
  for (int axis = 0; axis < 2; ++axis) {
    const Size padding = packed.pads() ? same_padding(window, axis, x.size(1 + axis)) : 0;
    window.pad_begin.push_back(floor_div(padding, 2));
    window.pad_end.push_back(padding - window.pad_begin.back());
  }
  return window;
}

Results transposed_convolution_with_bias(const Call& call) {
  constexpr size_t kSize = offsetof(PackedWindow, kernel);
  const std::string bytes = call.custom_options();
  const PackedWindow packed = packed_window(bytes, kSize);
  if (bytes.find_first_not_of('\0', kSize) != std::string::npos) {
    fail(Code::kUnsupported, "its options go on after the strides");
  }
  const Value x = call.floats(0, 4, 4);
  const Value weights = call.floats(1, 4, 4);
  const Dims kernel{call.builder().constant_size(weights.size(1), "the kernel's size"),
                    call.builder().constant_size(weights.size(2), "the kernel's size")};
  return {call.builder().add(op::ConvTranspose{window_over(x, packed, kernel), 1, {.bias = true}},
                             {x, make::move_axis(weights, 3, 0), call.floats(2, 1, 1)})};
}

// An index counts within its window, and is a float with 0.1 added. It is found by comparing the
// largest element with each place in the window, from the last to the first.
Results max_pool_with_argmax(const Call& call) {
  const PackedWindow packed = packed_window(call.custom_options(), sizeof(PackedWindow));
  const Value x = call.floats(0, 4, 4);
  const Window window = window_over(x, packed, {packed.kernel[0], packed.kernel[1]});
  const Value largest = call.builder().add(op::Pool{op::Pool::Kind::kMax, window}, {x});
  Margins margins(4);
  std::ranges::copy(window.pad_begin, margins.begin.begin() + 1);
  std::ranges::copy(window.pad_end, margins.end.begin() + 1);
  const Value image = grow(x, margins, op::Pad::Mode::kConstant,
                           make::scalar_like(x, -std::numeric_limits<double>::infinity()));
  const int64_t width = window.kernel[1];
  const int64_t places = window.kernel[0] * width;
  call.walk().spend(places);
  const auto index_of = [&](int64_t place) {
    return make::scalar_like(x, static_cast<double>(place) + 0.1);
  };
  Value index = make::broadcast(index_of(places - 1), largest.shape());
  for (int64_t place = places - 2; place >= 0; --place) {
    const op::Slice there{{0, place / width, place % width, 0},
                          {1, window.stride[0], window.stride[1], 1},
                          largest.shape()};
    const Value found = make::binary(BinaryFn::kEqual, call.builder().add(there, {image}), largest);
    index = make::select(found, index_of(place), index);
  }
  return {activated(largest, packed.activation), index};
}

Results max_unpool(const Call& call) {
  const PackedWindow packed = packed_window(call.custom_options(), sizeof(PackedWindow));
  if (packed.stride != packed.kernel || packed.activation != 0) {
    fail(Code::kUnsupported, "it has an activation, or strides that differ from its window");
  }
  const Value x = call.floats(0, 4, 4);
  const auto [height, width] = packed.kernel;
  const Shape spread{x.size(0) * x.size(1), 1, x.size(2), 1, x.size(3)};
  const Value index = make::map(make::reshape(call.floats(1, 4, 4), spread), UnaryFn::kFloor);
  const Value places = make::reshape(iota_like(x, Size(height) * width), {height, 1, width, 1});
  const Value y =
      zero_unless(make::binary(BinaryFn::kEqual, index, places), make::reshape(x, spread));
  return {make::reshape(y, {x.size(0), x.size(1) * height, x.size(2) * width, x.size(3)})};
}

// ---- Crops that follow landmarks. A point is (x, y), and a matrix of 4 by 4 maps a crop's points
// to the image's.

Value bilinear_at(Value images, Value x, Value y) {
  const auto taps = [&](Value coordinate, int axis) {
    return confine(taps_at(coordinate, Filter::kLinear), images.size(axis), Outside::kZeros);
  };
  return sample(images, positions(images.builder(), images.size(0), 0, 3),
                {taps(y, 1), taps(x, 2)});
}

Results resampler(const Call& call) {
  const Value images = call.floats(0, 4, 4);
  const Value points = call.floats(1, 4, 4);
  call.builder().require_equal(points.size(0), images.size(0), "the batches differ");
  call.builder().require_equal(points.size(3), 2, "a point must have two coordinates");
  return {bilinear_at(images, component(points, 0), component(points, 1))};
}

Value mapped_points(Value points, Value matrix) {
  const Value rows = make::slice(make::reshape(matrix, {4, 4}), 0, 0, 2);
  return make::matmul(points, make::transpose(make::slice(rows, 1, 0, 2), {1, 0})) +
         component(rows, 3);
}

Size positive_option(const FlexMap& options, const char* key) {
  const int64_t size = options.integer(key);
  expect(size > 0, "its option ", key, " is ", size, ", but must be positive");
  return size;
}

Results transform_tensor(const Call& call) {
  const std::string bytes = call.custom_options();
  const FlexMap options(bytes);
  options.allow_only("output_height output_width");
  const Value image = call.floats(0, 4, 4);
  call.builder().require_equal(image.size(0), 1, "it takes one image");
  const Shape shape{1, positive_option(options, "output_height"),
                    positive_option(options, "output_width"), 1};
  const auto centres = [&](int axis) {
    return make::broadcast(make::along_axis(iota_like(image, shape[axis]) + 0.5, axis, 4), shape);
  };
  const Value points =
      mapped_points(make::concat(std::array{centres(2), centres(1)}, 3), call.floats(1)) - 0.5;
  const Value x = component(points, 0);
  const Value y = component(points, 1);
  const Value inside =
      make::binary(BinaryFn::kAnd, make::binary(BinaryFn::kEqual, x, clamped(x, image.size(2))),
                   make::binary(BinaryFn::kEqual, y, clamped(y, image.size(1))));
  return {zero_unless(make::unsqueeze(inside, {3}), bilinear_at(image, x, y))};
}

// A third coordinate stays as it is.
Results transform_landmarks(const Call& call) {
  FlexMap(call.custom_options()).allow_only("");
  const Value points = call.floats(0, 3, 3);
  const Value moved = mapped_points(make::slice(points, 2, 0, 2), call.floats(1));
  return {make::concat(std::array{moved, make::slice(points, 2, 2, points.size(2) - 2)}, 2)};
}

// The crop is the box around some of the landmarks, turned so that two of them lie at an angle.
Results landmarks_to_matrix(const Call& call) {
  Builder& builder = call.builder();
  const std::string bytes = call.custom_options();
  const FlexMap options(bytes);
  options.allow_only(
      "left_rotation_idx output_height output_width right_rotation_idx scale_x scale_y subset_idxs "
      "target_rotation_radians");
  const Value all = call.floats(0, 3, 3);
  const Value points = make::slice(make::reshape(all, {all.size(1), 3}), 1, 0, 2);
  const auto chosen = [&](const Ints& indices) {
    const Tensor list = Tensor::from_ints(DType::kI64, {std::ssize(indices)}, indices);
    return builder.add(op::Gather{.from_end = false}, {points, make::constant(builder, list)});
  };
  const auto numbers = [&](const Dims& shape, std::initializer_list<double> elements) {
    return make::constant(builder, Tensor::from_floats(all.dtype(), shape, elements));
  };

  const Value line = chosen({options.integer("right_rotation_idx")}) -
                     chosen({options.integer("left_rotation_idx")});
  const Value angle = make::binary(BinaryFn::kAtan2, component(line, 1), component(line, 0)) -
                      options.real("target_rotation_radians");
  const Value turn = make::map(angle, UnaryFn::kCos) * numbers({2, 2}, {1, 0, 0, 1}) +
                     make::map(angle, UnaryFn::kSin) * numbers({2, 2}, {0, -1, 1, 0});
  const Value upright = make::matmul(chosen(options.integers("subset_idxs")), turn);
  const Value low = make::reduce(upright, Reduction::kMin, {0});
  const Value high = make::reduce(upright, Reduction::kMax, {0});
  const Value sides =
      (high - low) * numbers({2}, {options.real("scale_x"), options.real("scale_y")});
  const Value pixels = make::cast(make::sizes(builder, {positive_option(options, "output_width"),
                                                        positive_option(options, "output_height")}),
                                  all.dtype());
  const Value corner = make::matmul(turn, make::reshape((low + high - sides) * 0.5, {2, 1}));
  const Value rows =
      make::concat(std::array{turn * (sides / pixels), numbers({2, 1}, {0, 0}), corner}, 1);
  return {make::with_rank(
      make::concat(std::array{rows, numbers({2, 4}, {0, 0, 1, 0, 0, 0, 0, 1})}, 0), 3)};
}

constexpr Operator kMediaPipeOperators[] = {
    {"custom:Convolution2DTransposeBias", transposed_convolution_with_bias, 3},
    {"custom:Landmarks2TransformMatrix", landmarks_to_matrix, 1},
    {"custom:MaxPoolingWithArgmax2D", max_pool_with_argmax, 1},
    {"custom:MaxUnpooling2D", max_unpool, 2},
    {"custom:Resampler", resampler, 2},
    {"custom:TransformLandmarks", transform_landmarks, 2},
    {"custom:TransformTensorBilinear", transform_tensor, 2},
};

}  // namespace

std::span<const Operator> mediapipe_operators() { return kMediaPipeOperators; }

}  // namespace twite::tflite
