// Makes a picture into a tensor in one pass over its rows, as they are stored.
//
// No picture is turned. The filters are planned for the upright one and laid along the stored axes,
// and only the small result is written sideways. Nothing is held but the rows of one run.
#pragma once

#include <vector>

#include "base/memory.h"
#include "image/settings.h"

namespace twite::image {

class Converter {
 public:
  // Fails with kInvalidArgument or kOutOfMemory, before it writes.
  void convert(const Settings& settings, const Picture& picture, void* data, size_t bytes);

 private:
  void tabulate(const Settings& settings);
  void plan(const Settings& settings, const View& view);
  void pad(std::byte* tensor) const;
  void resize(const Picture& picture, std::byte* tensor);

  // What the tables and the plan were made for.
  std::optional<Settings> settings_;
  std::optional<View> view_;

  Buffer elements_;  // For each channel, the element that each of 256 levels becomes.
  Placement placement_;
  Axes<Filter> filters_;  // Along the stored axes.
  bool across_first_ = true;
  Buffer scratch_;
  std::vector<const uint8_t*> rows_;
};

}  // namespace twite::image
