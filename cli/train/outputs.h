// The files that training writes.
#pragma once

#include "labels.h"
#include "train/train.h"

namespace twite::cli {

// net.onnx has its classes in net.labels.txt.
std::string labels_path(const std::string& model);

class Outputs {
 public:
  // Fails unless all can be written, and unless --resume and the checkpoint go together.
  explicit Outputs(const TrainArguments& arguments);

  // Fails if writing would replace one of these.
  void spare(const std::vector<std::string>& read) const;
  // Exports under another name, to find out before training whether the model can be written.
  void rehearse(const Trainer& trainer) const;

  const std::string& checkpoint() const { return checkpoint_; }
  // Writes a checkpoint, elsewhere if it must, and says where it is and how to go on.
  std::string rescue(const Trainer& trainer) const;

  // Writes the model that `result` holds, and settles the checkpoint of `trainer`.
  void finish(const Trainer& trainer, const Trainer& result, const Labels& classes) const;

 private:
  std::string model_, labels_, checkpoint_;
  bool keep_checkpoint_;
};

}  // namespace twite::cli
