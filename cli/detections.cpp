#include "detections.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "array.h"
#include "text.h"

namespace twite::cli {

std::optional<Detections> find_detections(const ModelInfo& model, const Tensors& outputs) {
  const bool detects = std::ranges::any_of(model.operators, [](const OperatorUse& use) {
    return use.name.find("TFLite_Detection_PostProcess") != std::string::npos;
  });
  if (!detects || outputs.size() != 4 || model.outputs.size() != 4) return std::nullopt;

  // They are [1, n, 4], [1, n] twice, and [1], in an order that depends on the converter.
  std::vector<size_t> by_rank[4];
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Span<const int64_t> shape = outputs[i].shape();
    if (shape.empty() || shape.size() > 3 || shape[0] != 1) return std::nullopt;
    by_rank[shape.size()].push_back(i);
  }
  if (by_rank[1].size() != 1 || by_rank[2].size() != 2) return std::nullopt;
  Detections places{by_rank[3][0], by_rank[2][0], by_rank[2][1], by_rank[1][0]};
  const size_t most = element_count(outputs[places.classes]);
  if (element_count(outputs[places.scores]) != most ||
      element_count(outputs[places.boxes]) != 4 * most) {
    return std::nullopt;
  }
  const auto likeness_to_classes = [&](size_t place) {
    const std::vector<float> values = outputs[place].to_floats();
    const bool whole = std::ranges::all_of(values, [](float x) { return x == std::floor(x); });
    return std::tuple(model.outputs[place].labels_name_values, whole, place > places.boxes);
  };
  if (likeness_to_classes(places.scores) > likeness_to_classes(places.classes)) {
    std::swap(places.classes, places.scores);
  }
  return places;
}

void print_detections(const Tensors& outputs, const Detections& places, size_t top,
                      const Labels& labels) {
  const std::vector<float> boxes = outputs[places.boxes].to_floats();
  const std::vector<float> classes = outputs[places.classes].to_floats();
  const std::vector<float> scores = outputs[places.scores].to_floats();
  const double count = outputs[places.count].to_floats()[0];
  std::vector<size_t> order;
  for (size_t i = 0; i < scores.size() && static_cast<double>(i) < count; ++i) {
    if (!std::isnan(scores[i])) order.push_back(i);
  }
  std::ranges::stable_sort(order, [&](size_t a, size_t b) { return scores[a] > scores[b]; });
  print_line(count_of(order.size(), "detection") +
             (order.size() > top ? format(", of which these are the best %zu", top) : "") +
             (order.empty() ? "" : "; x and y go from 0 to 1, from the top left corner"));
  order.resize(std::min(order.size(), top));

  Rows table;
  for (const size_t i : order) {
    const double index = classes[i];
    const auto edge = [&](size_t side) { return double{boxes[4 * i + side]}; };
    const bool named = index >= 0 && index < static_cast<double>(labels.size());
    table.push_back({format("%.3f", double{scores[i]}), format("class %g", index),
                     named ? labels[static_cast<size_t>(index)] : "",
                     format("x %.3f to %.3f", edge(1), edge(3)),
                     format("y %.3f to %.3f", edge(0), edge(2))});
  }
  print_table(table);
}

}  // namespace twite::cli
