// What the files that parse a model share.
#pragma once

#include "formats/tflite/model.h"

#include "base/limits.h"

namespace twite::tflite {

// Tables may share their lists, so a small file could describe a vast model. All that is copied
// out of the file counts against a multiple of its size, and against the limit on its structure.
class Allowance {
 public:
  Allowance(const Source& source, const Cancellation& cancellation);

  void spend(uint64_t bytes);

  std::string text(const Table& table, int field);
  Ints ints(const Table& table, int field, size_t element_bytes = 4);
  std::vector<float> floats(const Table& table, int field);
  std::vector<Table> tables(const Table& table, int field);

 private:
  uint64_t left_;
  Tally structure_{LimitKind::kStructureSize};
  Cancellation cancellation_;
};

// The tensors of a subgraph. An error names the tensor.
std::vector<TensorInfo> parse_tensors(const SourcePtr& source, const std::vector<Table>& tensors,
                                      const std::vector<Table>& buffers, Allowance& allowance);

// Where a Buffer's bytes are: in it, or after the FlatBuffer.
Extent buffer_extent(const Source& source, const std::vector<Table>& buffers, int64_t index);

// The elements of a tensor that has SparsityParameters. Those that are left out are 0.
Tensor densified(const SourcePtr& source, const TensorInfo& tensor, const Table& sparsity,
                 Allowance& allowance);

// Sets the coding of `tensors[index]` from its QuantizationParameters.
void parse_coding(std::vector<TensorInfo>& tensors, size_t index, const Table& parameters,
                  Allowance& allowance);

}  // namespace twite::tflite
