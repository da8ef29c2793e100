// What the importer computes is tested from Python, against ONNX Runtime. These tests give it what
// no exporter writes, for the sanitizers to watch.
#include <gtest/gtest.h>

#include <bit>
#include <cmath>

#include "backends/reference/reference.h"
#include "capi/onnx_bytes.h"
#include "formats/model_file.h"
#include "formats/onnx/operators.h"
#include "support/failure.h"
#include "support/interpret.h"
#include "support/tensors.h"

namespace twite {
namespace {

using namespace onnx_bytes;  // NOLINT(google-build-using-namespace)

Graph import(const std::string& file) {
  return open_model_file(copy_memory(file.data(), file.size()), "", {})
      ->import({.evaluator = evaluate_node});
}

// Whether it imports. Anything else must be an orderly refusal.
bool imports(const std::string& file) {
  try {
    import(file);
    return true;
  } catch (const Failure& failure) {
    EXPECT_NE(failure.code(), Code::kInternal) << failure.what();
  } catch (const MissingFacts&) {
    return false;
  } catch (const SizeTooComplex&) {
    return false;
  }
  return false;
}

std::string float_field(size_t field, float value) {
  const auto bits = std::bit_cast<std::array<char, 4>>(value);
  return varint(field << 3 | 5) + std::string(bits.begin(), bits.end());
}

std::string weight(const std::string& name, const Tensor& tensor) {
  std::string body = bytes(8, name) + number(2, tensor.dtype() == DType::kF32 ? kFloat : kInt64);
  for (int64_t size : tensor.shape()) body += number(1, size);
  return bytes(5, body + bytes(9, {tensor.as<char>(), tensor.as<char>() + tensor.bytes()}));
}

std::string untyped_output(const std::string& name) { return bytes(12, bytes(1, name)); }

// Makes the mean of each row of x [n, 3], through a reshape whose sizes are computed.
std::string row_means() {
  const std::string kernel = bytes(5, bytes(1, "kernel_shape") + number(8, 3));
  const std::string axis = bytes(5, bytes(1, "axis") + number(3, 0));
  return model(
      weight("first", test::ints({1}, {0})) + weight("rest", test::ints({2}, {1, -1})) +
      node("Shape", {"x"}, "shape") + node("Gather", {"shape", "first"}, "batch") +
      node("Concat", {"batch", "rest"}, "sizes", axis) + node("Reshape", {"x", "sizes"}, "rows") +
      node("AveragePool", {"rows"}, "y", kernel) + input("x", kFloat, 3) + untyped_output("y"));
}

TEST(Onnx, ImportsWithSymbolicSizes) {
  const Graph graph = import(row_means());
  EXPECT_EQ(str(graph.type(graph.outputs[0].value)), "float32 [n, 1, 1]");
  const std::vector<Tensor> results =
      test::interpret(graph, {test::floats({2, 3}, {1, 2, 3, 4, 6, 8})});
  EXPECT_TRUE(test::near(results[0], test::floats({2, 1, 1}, {2, 6})));
}

TEST(Onnx, AFileThatIsCutAnywhereIsTruncated) {
  const std::string file = row_means();
  for (size_t length = 1; length < file.size(); ++length) {
    test::expect_failure(Code::kInvalidModel, "truncated", [&] { import(file.substr(0, length)); });
  }
}

TEST(Onnx, AFileThatIsDamagedAnywhereImportsOrIsRefused) {
  for (const std::string& file : {row_means(), idle_loop()}) {
    size_t refused = 0;
    for (size_t at = 0; at < file.size(); ++at) {
      for (const int flipped : {0x01, 0x08, 0x80}) {
        std::string damaged = file;
        damaged[at] = static_cast<char>(damaged[at] ^ flipped);
        refused += imports(damaged) ? 0 : 1;
      }
    }
    EXPECT_GT(refused, 2 * file.size());
  }
}

// Nodes with seeded operands and attributes, most of them ordinary and some extreme.
class OddNodes {
 public:
  std::string next(const onnx::Operator& row) {
    const int rank = static_cast<int>(random_.pick<int64_t>({0, 1, 2, 2, 3, 4, 4, 4}));
    std::string graph = data("0", rank);
    std::vector<std::string> operands;
    const int64_t count = random_.integer(0, row.most_inputs < 0 ? 3 : row.most_inputs);
    for (int64_t i = 0; i < count; ++i) {
      operands.push_back(str(i));
      if (i > 0) graph += operand(operands.back(), rank);
    }
    return model(graph + node(row.name, operands, "y", attributes(row, rank)) + untyped_output("y"),
                 random_.pick({7, 10, 13, 23}));
  }

 private:
  int64_t integer() {
    if (random_.chance(0.8)) return random_.pick<int64_t>({0, 1, 1, 2, 2, 3, -1});
    return random_.pick<int64_t>({INT64_MIN, INT64_MAX, INT32_MAX, -INT32_MAX, int64_t{1} << 40});
  }
  float real() { return random_.pick({0.0F, 0.5F, 1.0F, 1.0F, 2.0F, -1.0F, 1e30F, INFINITY, NAN}); }
  int length(int rank) {
    return random_.pick({0, 1, 2, rank, rank, 2 * rank, std::max(rank - 2, 0)});
  }

  std::string data(const std::string& name, int rank) {
    std::string shape;
    for (int axis = 0; axis < rank; ++axis) {
      const int size = random_.pick({-1, 0, 1, 2, 2, 2, 4, 4});
      shape += bytes(1, size < 0 ? bytes(2, "n") : number(1, size));
    }
    const std::string type = number(1, random_.chance(0.9) ? kFloat : kInt64) + bytes(2, shape);
    return bytes(11, bytes(1, name) + bytes(2, bytes(1, type)));
  }

  std::string operand(const std::string& name, int rank) {
    if (random_.chance(0.35)) return data(name, random_.pick({rank, rank, 1, 2, 3}));
    const int count = length(rank);
    const Dims shape = count == 1 && random_.chance(0.5) ? Dims{} : Dims{count};
    std::vector<int64_t> integers;
    std::vector<double> reals;
    for (int i = 0; i < count; ++i) {
      integers.push_back(integer());
      reals.push_back(real());
    }
    return weight(name,
                  random_.chance(0.7) ? test::ints(shape, integers) : test::floats(shape, reals));
  }

  // The table gives no types, so they are guessed from the names.
  std::string attribute_value(const std::string& name, int rank) {
    const auto among = [&](std::string_view names) { return names.find(name) != names.npos; };
    if (name == "equation") {
      return bytes(4, random_.pick({"ii", "...a,...a", "ab,bc->ca", "a...->", ",", "->a", "...."}));
    }
    if (among("alpha beta bias epsilon gamma lambd max min momentum spatial_scale value")) {
      return float_field(2, real());
    }
    if (!name.ends_with("shape") && !among("axes border dilations ends output_padding pads perm "
                                           "split starts strides")) {
      return number(3, integer());
    }
    std::string list = number(20, 7);
    for (int i = length(rank); i > 0; --i) list += number(8, integer());
    return list;
  }

  std::string attributes(const onnx::Operator& row, int rank) {
    std::string fields;
    for (std::string rest = str(row.attributes, ' '); rest.size() > 1;) {
      const std::string entry = rest.substr(0, rest.find(' '));
      rest.erase(0, entry.size() + 1);
      if (entry.find('=') != std::string::npos || random_.chance(0.6)) continue;
      const std::string value =
          entry == "auto_pad" ? bytes(4, "SAME_LOWER") : attribute_value(entry, rank);
      fields += bytes(5, bytes(1, entry) + value);
    }
    return fields;
  }

  test::Random random_{1};
};

TEST(Onnx, AnOddNodeImportsOrIsRefused) {
  constexpr int kTries = 40;
  OddNodes nodes;
  size_t imported = 0;
  for (const std::string& name : supported_operators("onnx")) {
    SCOPED_TRACE(name);
    for (int i = 0; i < kTries; ++i)
      imported += imports(nodes.next(*onnx::find_operator(name))) ? 1 : 0;
  }
  EXPECT_GT(imported, supported_operators("onnx").size() * kTries / 10);
}

}  // namespace
}  // namespace twite
