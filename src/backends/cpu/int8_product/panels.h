// Weights of bytes, in the order in which the tiles read them.
//
// A window is read in runs: a whole row of it where its taps lie one after another, and otherwise
// each tap. A run is padded to the tier's step with weights that equal their zero point, so it does
// not matter what they meet. A panel has all the runs of some columns, and the whole is
// [group][panel].
#pragma once

#include <memory>
#include <vector>

#include "backends/cpu/int8_product/table.h"
#include "backends/cpu/packing.h"

namespace twite::cpu::int8_product {

struct PanelLayout {
  PanelLayout(const Table& table, int64_t group_count, int64_t group_outputs, int64_t group_inputs,
              int64_t taps, int64_t taps_in_run);

  int64_t groups;
  int64_t outputs;  // For each group, as are the inputs.
  int64_t inputs;
  int64_t run_taps;
  int64_t run_depth;  // With its padding.
  int64_t runs;
  int64_t padded_outputs = 0;
  int64_t panel = 0;  // Columns in each panel but a group's last.
  int64_t group_panels = 0;

  int64_t depth() const { return runs * run_depth; }
  int64_t panels() const { return groups * group_panels; }
  // With the padding of each group. Whatever is by column has this many entries.
  int64_t columns() const { return groups * padded_outputs; }
  int64_t panel_width(int64_t output) const { return std::min(panel, padded_outputs - output); }
};

class Panels {
 public:
  // Reads and packs the constant piece by piece, or finds it packed already. Unsigned weights are
  // moved down by 128; `zero_points` has those of the outputs, after that move.
  Panels(const Table& table, const PanelLayout& layout, const WeightOrder& order,
         const Constant& weights, const std::vector<int32_t>& zero_points,
         const CompileContext& context);

  const PanelLayout& layout() const { return layout_; }

  // Each is for the panel that starts at this column.
  const int8_t* weights(int64_t column) const {
    return packed_->as<int8_t>() + column * layout_.depth();
  }
  const int8_t* zeros(int64_t column) const { return zeros_.data() + column * group_; }

  // By column: the sum of the weights less their zero point, and that of the products of their
  // pairs.
  const uint32_t* sums() const { return packed_->as<uint32_t>() + sums_offset_; }
  const uint32_t* pair_sums() const { return sums() + layout_.columns(); }

  // Whether the table takes all the weights.
  bool are_taken() const { return pair_sums()[layout_.columns()] == 0; }

 private:
  void add_up(const Table& table, const int8_t* packed, uint32_t* sums, Team& team) const;

  PanelLayout layout_;
  int64_t group_;
  int64_t sums_offset_;
  std::vector<int8_t> zeros_;
  std::shared_ptr<const Buffer> packed_;
};

}  // namespace twite::cpu::int8_product
