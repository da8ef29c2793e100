// A plan's graph, offered as a model file, so that the runtime compiles it as it does any other,
// with variants for the sizes that need them.
#pragma once

#include "train/plan.h"
#include "train/subject.h"

namespace twite::train {

// The inputs are the model's, a tensor for each slot, a key as op::Random's, and the objective's.
// The outputs are the objective's results, and for learning then the next value of each carried
// slot and the gradient of each trained one.
class PlanFile final : public ModelFile {
 public:
  PlanFile(const Subject& subject, Purpose purpose, Objective objective)
      : subject_(subject), purpose_(purpose), objective_(std::move(objective)) {}

  const Description& description() const override { return subject_.description(); }
  Graph import(const ImportOptions& options) const override;

 private:
  Graph import_with_slots(const ImportOptions& options) const;
  Graph add_objective(const Graph& model, const ImportOptions& options) const;

  const Subject& subject_;
  Purpose purpose_;
  Objective objective_;
};

}  // namespace twite::train
