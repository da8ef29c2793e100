// Each operation by the formula in NeuralNetworksTypes.h, in the NHWC layout.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <functional>
#include <limits>
#include <map>

#include "double.h"

namespace nnapi_double {
namespace {

using Arrays = std::vector<Array>;
using Index = std::array<int, 4>;  // It ends in zeros for fewer axes.
constexpr double kInfinity = std::numeric_limits<double>::infinity();

int rank(const Array& x) { return static_cast<int>(x.sizes.size()); }

// An axis of size 1 broadcasts.
size_t offset(const Sizes& sizes, const Index& index) {
  size_t place = 0;
  for (size_t i = 0; i < sizes.size(); ++i)
    place = place * sizes[i] + (sizes[i] > 1 ? index[i] : 0);
  return place;
}

double at(const Array& x, const Index& index) { return x.values.at(offset(x.sizes, index)); }

void for_each_index(const Sizes& sizes, const std::function<void(Index)>& visit) {
  Index index{};
  for (size_t left = count_of(sizes); left > 0; --left) {
    visit(index);
    for (size_t i = sizes.size(); i-- > 0 && ++index[i] == sizes[i];) index[i] = 0;
  }
}

Array generate(const Arrays& in, const Sizes& sizes, const std::function<double(Index)>& element) {
  for (const int size : sizes) require(size > 0, "the output would be empty");
  Array y{sizes, {}};
  if (in[0].values.empty()) return y;
  for_each_index(sizes, [&](Index index) { y.values.push_back(element(index)); });
  return y;
}

int integer(const Arrays& in, size_t input, size_t item = 0) {
  require(item < in[input].values.size(), "a parameter is not constant, or is too short");
  return static_cast<int>(in[input].values[item]);
}

int optional(const Arrays& in, size_t input, int otherwise) {
  return input < in.size() ? integer(in, input) : otherwise;
}

int axis_of(int axis, const Array& x) {
  require(axis >= -rank(x) && axis < rank(x), "no such axis");
  return axis < 0 ? axis + rank(x) : axis;
}

Array fused(Array y, int code) {
  require(code >= 0 && code <= 3, "no such FuseCode");
  const double low = std::array{-kInfinity, 0.0, -1.0, 0.0}[code];
  const double high = std::array{kInfinity, kInfinity, 1.0, 6.0}[code];
  for (float& value : y.values) value = std::clamp<double>(value, low, high);
  return y;
}

double dot(const float* a, const float* b, int count) {
  std::array<float, 8> sums{};
  int i = 0;
  for (; i + 8 <= count; i += 8) {
    for (int lane = 0; lane < 8; ++lane) sums[lane] += a[i + lane] * b[i + lane];
  }
  double sum = 0;
  for (; i < count; ++i) sum += static_cast<double>(a[i]) * b[i];
  for (const float each : sums) sum += each;
  return sum;
}

Array broadcast(const Arrays& in, double (*function)(double, double)) {
  Array a = in[0];
  Array b = in[1];
  while (rank(a) < rank(b)) a.sizes.insert(a.sizes.begin(), 1);
  while (rank(b) < rank(a)) b.sizes.insert(b.sizes.begin(), 1);
  Sizes sizes = a.sizes;
  for (int i = 0; i < rank(a); ++i) {
    require(a.sizes[i] == b.sizes[i] || a.sizes[i] == 1 || b.sizes[i] == 1,
            "they do not broadcast");
    sizes[i] = std::max(a.sizes[i], b.sizes[i]);
  }
  return fused(generate(in, sizes, [&](Index i) { return function(at(a, i), at(b, i)); }),
               optional(in, 2, 0));
}

// One spatial axis of a window: 1 is the height, and 2 the width.
struct Slide {
  Slide(const Arrays& in, size_t first, int axis, int taps, int spacing = 1)
      : size(in[0].sizes[axis]),
        before(integer(in, first + (axis == 1 ? 2 : 0))),
        after(integer(in, first + (axis == 1 ? 3 : 1))),
        stride(integer(in, first + (axis == 1 ? 5 : 4))),
        kernel(taps),
        dilation(spacing) {
    require(before >= 0 && after >= 0 && stride > 0 && kernel > 0 && dilation > 0, "bad window");
  }

  int outputs() const { return (size + before + after - (kernel - 1) * dilation - 1) / stride + 1; }
  int transposed_outputs() const { return (size - 1) * stride + kernel - before - after; }

  // -1 where a tap reads nothing.
  int source(int output, int tap, bool transposed = false) const {
    int place = output * stride - before + tap * dilation;
    if (transposed) {
      place = output + before - tap;
      place = place % stride == 0 ? place / stride : -1;
    }
    return place >= 0 && place < size ? place : -1;
  }

  int size, before, after, stride, kernel, dilation;
};

Array convolution(const std::string& name, const Arrays& in) {
  const Array& x = in[0];
  const Array& filter = in[1];
  require(rank(x) == 4 && rank(filter) == 4, "the input and the filter have 4 axes");
  const bool depthwise = name == "DEPTHWISE_CONV_2D";
  const bool grouped = name == "GROUPED_CONV_2D";
  const bool transposed = name == "TRANSPOSE_CONV_2D";
  const size_t activation = depthwise || grouped ? 10 : 9;
  require(optional(in, activation + 1, 0) == 0, "the double has no NCHW");
  const Slide rows(in, 3, 1, filter.sizes[1], optional(in, activation + 3, 1));
  const Slide columns(in, 3, 2, filter.sizes[2], optional(in, activation + 2, 1));
  const int channels = filter.sizes[depthwise ? 3 : 0];
  const int groups = depthwise ? x.sizes[3] : grouped ? integer(in, 9) : 1;
  const int depth = depthwise ? 1 : filter.sizes[3];
  require(depth * groups == x.sizes[3] && channels % groups == 0, "the channels do not match");
  require(!depthwise || (filter.sizes[0] == 1 && integer(in, 9) * groups == channels),
          "wrong depth multiplier");
  require(in[2].sizes == Sizes{channels}, "the bias has one element for each channel");
  const Sizes sizes = {x.sizes[0], transposed ? rows.transposed_outputs() : rows.outputs(),
                       transposed ? columns.transposed_outputs() : columns.outputs(), channels};
  const auto element = [&](Index index) {
    const auto [image, row, column, channel] = index;
    const int first = channel / (channels / groups) * depth;
    double sum = in[2].values[channel];
    for (int i = 0; i < rows.kernel; ++i) {
      const int y = rows.source(row, i, transposed);
      for (int j = 0; y >= 0 && j < columns.kernel; ++j) {
        const int place = columns.source(column, j, transposed);
        if (place < 0) continue;
        sum += dot(&x.values[offset(x.sizes, {image, y, place, first})],
                   &filter.values[offset(filter.sizes, {channel, i, j, depthwise ? channel : 0})],
                   depth);
      }
    }
    return sum;
  };
  return fused(generate(in, sizes, element), integer(in, activation));
}

Array pooling(bool largest, const Arrays& in) {
  const Array& x = in[0];
  require(rank(x) == 4 && optional(in, 10, 0) == 0, "the input is NHWC");
  const Slide rows(in, 1, 1, integer(in, 8));
  const Slide columns(in, 1, 2, integer(in, 7));
  const auto element = [&](Index index) {
    double most = -kInfinity;
    double sum = 0;
    int count = 0;
    for (int tap = 0; tap < rows.kernel * columns.kernel; ++tap) {
      const int row = rows.source(index[1], tap / columns.kernel);
      const int column = columns.source(index[2], tap % columns.kernel);
      if (row < 0 || column < 0) continue;
      const double value = at(x, {index[0], row, column, index[3]});
      most = std::max(most, value);
      sum += value;
      ++count;
    }
    return largest ? most : sum / count;
  };
  return fused(generate(in, {x.sizes[0], rows.outputs(), columns.outputs(), x.sizes[3]}, element),
               integer(in, 9));
}

Array fully_connected(const Arrays& in) {
  require(rank(in[0]) >= 2 && rank(in[1]) == 2, "wrong rank");
  const int units = in[1].sizes[0];
  const int depth = in[1].sizes[1];
  const auto count = static_cast<int>(count_of(in[0].sizes));
  require(count % depth == 0 && in[2].sizes == Sizes{units}, "the sizes do not match");
  const auto element = [&](Index i) {
    return dot(&in[0].values[i[0] * depth], &in[1].values[i[1] * depth], depth) +
           in[2].values[i[1]];
  };
  return fused(generate(in, {count / depth, units}, element), integer(in, 3));
}

Array batch_matmul(const Arrays& in) {
  const int last = rank(in[0]) - 1;
  require(last >= 1 && rank(in[1]) == last + 1, "wrong rank");
  const int a_inner = last - optional(in, 2, 0);
  const int b_inner = last - 1 + optional(in, 3, 0);
  const int a_outer = 2 * last - 1 - a_inner;
  const int b_outer = 2 * last - 1 - b_inner;
  Sizes sizes = in[0].sizes;
  require(std::equal(sizes.begin(), sizes.end() - 2, in[1].sizes.begin()) &&
              sizes[a_inner] == in[1].sizes[b_inner],
          "the sizes do not match");
  sizes[last - 1] = in[0].sizes[a_outer];
  sizes[last] = in[1].sizes[b_outer];
  return generate(in, sizes, [&](Index index) {
    Index a = index;
    Index b = index;
    a[a_outer] = index[last - 1];
    b[b_outer] = index[last];
    double sum = 0;
    for (int k = 0; k < in[0].sizes[a_inner]; ++k) {
      a[a_inner] = b[b_inner] = k;
      sum += at(in[0], a) * at(in[1], b);
    }
    return sum;
  });
}

Array softmax(bool logarithm, const Arrays& in) {
  const Array& x = in[0];
  const double beta = in[1].values.at(0);
  require(beta > 0, "beta is positive");
  const int axis = axis_of(optional(in, 2, -1), x);
  return generate(in, x.sizes, [&](Index index) {
    const double own = at(x, index);
    double sum = 0;
    for (index[axis] = 0; index[axis] < x.sizes[axis]; ++index[axis]) {
      sum += std::exp((at(x, index) - own) * beta);
    }
    return logarithm ? -std::log(sum) : 1 / sum;
  });
}

Array reduction(const std::string& name, const Arrays& in) {
  require(integer(in, 2) > 0, "the double always keeps the axes");
  Sizes sizes = in[0].sizes;
  Sizes window(sizes.size(), 1);
  for (size_t i = 0; i < count_of(in[1].sizes); ++i) {
    const int axis = axis_of(integer(in, 1, i), in[0]);
    window[axis] = in[0].sizes[axis];
    sizes[axis] = 1;
  }
  return generate(in, sizes, [&](Index origin) {
    double sum = 0;
    double product = 1;
    double least = kInfinity;
    double most = -kInfinity;
    for_each_index(window, [&](Index index) {
      for (int i = 0; i < 4; ++i) index[i] += origin[i];
      const double value = at(in[0], index);
      sum += value;
      product *= value;
      least = std::min(least, value);
      most = std::max(most, value);
    });
    if (name == "MEAN") return sum / static_cast<double>(count_of(window));
    if (name == "REDUCE_SUM") return sum;
    return name == "REDUCE_PROD" ? product : name == "REDUCE_MIN" ? least : most;
  });
}

Array resize(bool nearest, const Arrays& in) {
  const Array& x = in[0];
  require(rank(x) == 4 && optional(in, 3, 0) == 0, "the input is NHWC");
  const bool corners = optional(in, 4, 0) != 0;
  const bool centers = optional(in, 5, 0) != 0;
  require(!corners || !centers, "corners are aligned or pixels are centered, but not both");
  const Sizes sizes = {x.sizes[0], integer(in, 2), integer(in, 1), x.sizes[3]};
  const auto source = [&](int axis, float place) {
    const float from = x.sizes[axis];
    const float to = sizes[axis];
    place =
        (centers ? place + 0.5F : place) * (corners && to > 1 ? (from - 1) / (to - 1) : from / to);
    if (nearest) place = corners ? std::round(place) : std::floor(place);
    return std::clamp(centers && !nearest ? place - 0.5F : place, 0.F, from - 1);
  };
  return generate(in, sizes, [&](Index index) {
    const float row = source(1, index[1]);
    const float column = source(2, index[2]);
    const auto along = [&](int y) {
      return std::lerp(at(x, {index[0], y, static_cast<int>(column), index[3]}),
                       at(x, {index[0], y, static_cast<int>(std::ceil(column)), index[3]}),
                       column - std::floor(column));
    };
    return std::lerp(along(row), along(std::ceil(row)), row - std::floor(row));
  });
}

Array concatenation(const Arrays& in) {
  const int axis = axis_of(integer(in, in.size() - 1), in[0]);
  Sizes sizes = in[0].sizes;
  for (size_t i = 1; i + 1 < in.size(); ++i) {
    Sizes other = in[i].sizes;
    require(other.size() == sizes.size(), "wrong rank");
    other[axis] = sizes[axis] += other[axis];
    require(other == sizes, "the sizes do not match");
  }
  return generate(in, sizes, [&](Index index) {
    size_t part = 0;
    for (; index[axis] >= in[part].sizes[axis]; ++part) index[axis] -= in[part].sizes[axis];
    return at(in[part], index);
  });
}

Array pad(const Arrays& in) {
  const Array& x = in[0];
  require(in[1].sizes == Sizes{rank(x), 2}, "the paddings are [rank, 2]");
  Sizes sizes = x.sizes;
  for (int i = 0; i < 2 * rank(x); ++i) {
    require(integer(in, 1, i) >= 0, "negative padding");
    sizes[i / 2] += integer(in, 1, i);
  }
  return generate(in, sizes, [&](Index index) -> double {
    for (int i = 0; i < rank(x); ++i) {
      index[i] -= integer(in, 1, 2 * i);
      if (index[i] < 0 || index[i] >= x.sizes[i]) return in.size() > 2 ? in[2].values.at(0) : 0;
    }
    return at(x, index);
  });
}

Array strided_slice(const Arrays& in) {
  const Array& x = in[0];
  require(integer(in, 6) == 0, "the double shrinks no axis");
  for (int list = 1; list <= 3; ++list) require(in[list].sizes == Sizes{rank(x)}, "wrong length");
  Sizes begin;
  Sizes sizes;
  for (int i = 0; i < rank(x); ++i) {
    const int step = integer(in, 3, i);
    require(step != 0, "a stride is not 0");
    const int low = step > 0 ? 0 : -1;
    const int high = low + x.sizes[i];
    const auto limit = [&](int list, int fullest) {
      const int place = integer(in, list, i);
      if ((integer(in, list + 3) >> i & 1) != 0) return fullest;
      return std::clamp(place < 0 ? place + x.sizes[i] : place, low, high);
    };
    begin.push_back(limit(1, step > 0 ? low : high));
    sizes.push_back(
        std::ceil(static_cast<double>(limit(2, step > 0 ? high : low) - begin[i]) / step));
  }
  return generate(in, sizes, [&](Index index) {
    for (int i = 0; i < rank(x); ++i) index[i] = begin[i] + index[i] * integer(in, 3, i);
    return at(x, index);
  });
}

Array transpose(const Arrays& in) {
  const Array& x = in[0];
  require(in[1].sizes == Sizes{rank(x)}, "wrong length");
  Sizes sizes;
  for (int i = 0; i < rank(x); ++i) {
    require(std::ranges::count(in[1].values, static_cast<float>(i)) == 1, "not a permutation");
    sizes.push_back(x.sizes.at(integer(in, 1, i)));
  }
  return generate(in, sizes, [&](Index index) {
    Index source{};
    for (int i = 0; i < rank(x); ++i) source[integer(in, 1, i)] = index[i];
    return at(x, source);
  });
}

template <class T>
T element_of(const void* data, size_t index) {
  T value{};
  std::memcpy(&value, static_cast<const char*>(data) + index * sizeof(T), sizeof(T));
  return value;
}

}  // namespace

size_t count_of(const Sizes& sizes) {
  size_t count = 1;
  for (const int size : sizes) count *= size;
  return count;
}

size_t Operand::bytes() const {
  return count_of(sizes) * (is_quantized() || type == kPerChannel || type == kBool ? 1 : 4);
}

Array decode(const Operand& operand, const void* data) {
  Array x{operand.sizes, std::vector<float>(count_of(operand.sizes))};
  const size_t run = operand.scales.empty()
                         ? 1
                         : count_of({x.sizes.begin() + operand.channel_axis + 1, x.sizes.end()});
  for (size_t i = 0; i < x.values.size(); ++i) {
    float& value = x.values[i];
    if (operand.type == kFloat32 || operand.type == kTensorFloat32) {
      value = element_of<float>(data, i);
    } else if (operand.type == kInt32 || operand.type == kTensorInt32) {
      value = element_of<int32_t>(data, i);
    } else {
      value = operand.type == kQuant8 ? element_of<uint8_t>(data, i) : element_of<int8_t>(data, i);
    }
    if (operand.is_quantized()) value = (value - operand.zero_point) * operand.scale;
    if (operand.type == kPerChannel) value *= operand.scales[i / run % operand.scales.size()];
  }
  return x;
}

void encode(const Operand& operand, const Array& array, void* data) {
  if (!operand.is_quantized()) {
    std::memcpy(data, array.values.data(), operand.bytes());
    return;
  }
  const float lowest = operand.type == kQuant8 ? 0 : -128;
  for (size_t i = 0; i < array.values.size(); ++i) {
    const float steps = std::round(array.values[i] / operand.scale) + operand.zero_point;
    static_cast<uint8_t*>(data)[i] =
        static_cast<int>(std::fmin(std::fmax(steps, lowest), lowest + 255));
  }
}

Array evaluate(const std::string& name, const Arrays& in) {
  static const std::map<std::string, double (*)(double)> kUnary = {
      {"ABS", [](double x) { return std::abs(x); }},
      {"DEQUANTIZE", [](double x) { return x; }},
      {"EXP", [](double x) { return std::exp(x); }},
      {"FLOOR", [](double x) { return std::floor(x); }},
      {"HARD_SWISH", [](double x) { return x * std::clamp(x + 3, 0.0, 6.0) / 6; }},
      {"LOG", [](double x) { return std::log(x); }},
      {"LOGISTIC", [](double x) { return 1 / (1 + std::exp(-x)); }},
      {"NEG", [](double x) { return -x; }},
      {"QUANTIZE", [](double x) { return x; }},
      {"RELU", [](double x) { return std::max(x, 0.0); }},
      {"RELU1", [](double x) { return std::clamp(x, -1.0, 1.0); }},
      {"RELU6", [](double x) { return std::clamp(x, 0.0, 6.0); }},
      {"SIN", [](double x) { return std::sin(x); }},
      {"SQRT", [](double x) { return std::sqrt(x); }},
      {"TANH", [](double x) { return std::tanh(x); }},
  };
  static const std::map<std::string, double (*)(double, double)> kBinary = {
      {"ADD", [](double a, double b) { return a + b; }},
      {"DIV", [](double a, double b) { return a / b; }},
      {"MAXIMUM", [](double a, double b) { return std::max(a, b); }},
      {"MINIMUM", [](double a, double b) { return std::min(a, b); }},
      {"MUL", [](double a, double b) { return a * b; }},
      {"POW", [](double a, double b) { return std::pow(a, b); }},
      {"PRELU", [](double a, double b) { return a < 0 ? a * b : a; }},
      {"SUB", [](double a, double b) { return a - b; }},
  };
  const Array& x = in[0];
  if (const auto found = kUnary.find(name); found != kUnary.end()) {
    return generate(in, x.sizes, [&](Index index) { return found->second(at(x, index)); });
  }
  if (kBinary.contains(name)) return broadcast(in, kBinary.at(name));
  if (name == "ELU") {
    return generate(in, x.sizes, [&](Index index) {
      const double value = at(x, index);
      return std::max(0.0, value) + std::min(0.0, in[1].values.at(0) * std::expm1(value));
    });
  }
  if (name.ends_with("CONV_2D")) return convolution(name, in);
  if (name.ends_with("POOL_2D")) return pooling(name == "MAX_POOL_2D", in);
  if (name.ends_with("SOFTMAX")) return softmax(name == "LOG_SOFTMAX", in);
  if (name.starts_with("REDUCE") || name == "MEAN") return reduction(name, in);
  if (name.starts_with("RESIZE")) return resize(name != "RESIZE_BILINEAR", in);
  if (name.starts_with("PAD")) return pad(in);
  if (name == "FULLY_CONNECTED") return fully_connected(in);
  if (name == "BATCH_MATMUL") return batch_matmul(in);
  if (name == "CONCATENATION") return concatenation(in);
  if (name == "STRIDED_SLICE") return strided_slice(in);
  if (name == "TRANSPOSE") return transpose(in);
  Array reshaped{Sizes(in[1].values.begin(), in[1].values.end()), x.values};
  require(count_of(reshaped.sizes) == count_of(x.sizes), "a reshape keeps the count of elements");
  return reshaped;
}

}  // namespace nnapi_double
