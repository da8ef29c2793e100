// The product of two matrices that both change from run to run, as all do in training:
//
//   out[r][c] = sum over k of a[rows(r) + depth(k)] * b[k][c]
//
// The factors of `a` are broadcast one by one from where they lie, so it may as well be transposed,
// or be the windows of an image. `b` is read in place too, or else packed one panel at a time, into
// the level 1 cache and just before use.
#pragma once

#include "backends/cpu/epilogue.h"
#include "backends/cpu/walk.h"

namespace twite::cpu {

class StridedProduct {
 public:
  struct Layout {
    int64_t matrices = 1;  // How many such products there are.
    Walk rows;
    Walk depth;
    int64_t columns = 0;
    int64_t b_stride = 0;
    bool b_by_column = false;  // Whether b[k][c] lies at c * b_stride + k, or at k * b_stride + c.
    int64_t out_stride = 0;
  };

  struct Operands {
    const float* a;
    const float* b;
    Destination destination;
  };
  using OperandsOf = FunctionRef<Operands(int64_t matrix)>;

  // Only the depth may be empty.
  StridedProduct(const Kernels& kernels, const Layout& layout, int threads, ScratchLayout& scratch);

  // One that was made for one thread may run within a task of the team.
  void run(OperandsOf operands, const Scratch& scratch, Team& team) const;

 private:
  struct Range {
    int64_t begin;
    int64_t end;

    int64_t size() const { return end - begin; }
  };
  struct Task;

  void choose_blocks();
  void choose_tasks(int threads);
  void run_task(OperandsOf operands, int64_t index, const Scratch& scratch, int worker,
                const Team& team) const;
  void run_few_rows(const Task& task) const;
  void run_chunk(const Task& task, Range rows, Range steps) const;
  size_t locate_a(const Task& task, Range rows, Range steps, bool strided) const;
  Fetch part_of_a(const Task& task, Range rows, Range steps, int64_t tiles) const;
  Fetch part_of_b(const Task& task, Range steps, int64_t column, int64_t tiles) const;
  void add_slices(const Destination& destination, const float* slices) const;
  void finish_row(const Destination& destination, int64_t row, Range columns) const;

  const Kernels* kernels_;
  Layout layout_;
  bool few_rows_ = false;      // Too few to pay for a register tile.
  bool in_place_ = false;      // Whether `b` is read where it lies.
  bool keeps_panels_ = false;  // Whether a task packs all of `b` once, for all its blocks.
  bool copies_a_ = false;      // Whether its stride would crowd it into few sets of the caches.
  bool fetches_a_ = false;     // Whether it is large enough to be fetched ahead.
  bool fetches_b_ = false;
  int64_t panel_ = 0;  // Columns in a panel.
  int64_t tile_ = 0;   // Rows in a register tile.
  int64_t block_ = 0;  // The most rows that meet a panel in one go.
  int64_t chunk_ = 0;  // The most steps of a panel.
  // A long sum with a small result is cut into slices, which threads can share. They depend only on
  // the sizes, and so does the result.
  Split depth_split_;   // Over chunks.
  Split row_split_;     // Over tiles.
  Split column_split_;  // Over panels.
  Split task_split_;    // Over all parts of all matrices.
  ScratchSlot<const float*> table_;
  ScratchSlot<size_t> steps_;
  ScratchSlot<float> panels_;
  ScratchSlot<float> copy_of_a_;
  ScratchSlot<float> slices_;
};

}  // namespace twite::cpu
