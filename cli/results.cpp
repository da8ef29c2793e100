#include "results.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>

#include "array.h"
#include "text.h"

namespace twite::cli {

namespace {

// A tensor's elements, dequantized if need be.
class Numbers {
 public:
  explicit Numbers(const TensorView& tensor) : tensor_(tensor) {
    if (tensor.quantization()) reals_ = tensor.to_floats();
  }

  double operator[](size_t index) const {
    return reals_.empty() ? element_at(tensor_, index) : double{reals_[index]};
  }
  std::string text(size_t index) const {
    return reals_.empty() ? element_text(tensor_, index) : format("%.6g", (*this)[index]);
  }

 private:
  TensorView tensor_;
  std::vector<float> reals_;
};

}  // namespace

std::optional<size_t> count_classes(const TensorView& tensor) {
  const Span<const int64_t> shape = tensor.shape();
  const size_t count = element_count(tensor);
  if (count < 2 || tensor.dtype() == DType::kBool) return std::nullopt;
  const int64_t* first = shape.size() == 1 ? shape.begin() : shape.begin() + 1;
  const auto classes = static_cast<size_t>(*std::max_element(first, shape.end()));
  const size_t rows = shape.size() == 1 ? 1 : static_cast<size_t>(shape[0]);
  if (classes < 2 || rows * classes != count) return std::nullopt;
  return classes;
}

void print_classes(const TensorView& scores, size_t classes, size_t top, const Labels& labels) {
  const Numbers numbers(scores);
  const size_t rows = element_count(scores) / classes;
  const size_t shown = std::min(top, classes);
  Rows table;
  std::vector<size_t> order(classes);
  for (size_t row = 0; row < rows; ++row) {
    // NaN goes last, and the lower class wins a tie.
    const auto rank = [&](size_t index) {
      const double score = numbers[row * classes + index];
      return std::tuple(std::isnan(score), std::isnan(score) ? 0 : -score, index);
    };
    std::iota(order.begin(), order.end(), 0);
    std::partial_sort(order.begin(), order.begin() + static_cast<ptrdiff_t>(shown), order.end(),
                      [&](size_t a, size_t b) { return rank(a) < rank(b); });
    for (const size_t index : Span(order.data(), shown)) {
      std::vector<std::string>& line = table.emplace_back();
      if (rows > 1) line.push_back("row " + std::to_string(row));
      line.push_back(numbers.text(row * classes + index));
      line.push_back("class " + std::to_string(index));
      if (!labels.empty()) line.push_back(labels[index]);
    }
  }
  print_table(table);
}

void print_summary(const TensorView& tensor) {
  constexpr size_t kMostShownWhole = 16;
  constexpr size_t kShownOfMore = 8;
  const size_t count = element_count(tensor);
  if (count == 0) return;
  const Numbers elements(tensor);
  const bool whole = count <= kMostShownWhole;
  std::vector<std::string> values(whole ? count : kShownOfMore);
  for (size_t i = 0; i < values.size(); ++i) values[i] = elements.text(i);
  print_line("  " + join(values, " ") + (whole ? "" : " ..."));
  if (whole) return;

  double least = INFINITY;
  double greatest = -INFINITY;
  double sum = 0;
  size_t numbers = 0;
  for (size_t i = 0; i < count; ++i) {
    const double value = elements[i];
    if (std::isnan(value)) continue;
    least = std::min(least, value);
    greatest = std::max(greatest, value);
    sum += value;
    ++numbers;
  }
  std::vector<std::string> facts;
  if (numbers > 0) {
    facts.push_back(format("min %.6g, max %.6g, mean %.6g", least, greatest,
                           sum / static_cast<double>(numbers)));
  }
  if (numbers < count) facts.push_back(format("%zu NaN", count - numbers));
  print_line("  " + join(facts, ", "));
}

}  // namespace twite::cli
