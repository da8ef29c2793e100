#include "formats/pt2/pt2_file.h"

#include "base/error.h"
#include "formats/pt2/walk.h"

namespace twite::pt2 {
namespace {

class Pt2File final : public ModelFile {
 public:
  explicit Pt2File(Program program) : program_(std::move(program)), survey_(survey(program_)) {}

  const Description& description() const override { return survey_.description; }

  Graph import(const ImportOptions& options) const override {
    if (!survey_.obstacles.empty()) {
      fail(Code::kUnsupported, "the model uses what Twite does not support:\n  ",
           join(survey_.obstacles, "\n  "),
           "\nsave program.run_decompositions() instead, or see docs/pytorch.md");
    }
    return lower_program(program_, survey_, options);
  }

 private:
  Program program_;
  Survey survey_;
};

}  // namespace

std::unique_ptr<ModelFile> open(const SourcePtr& source, const Cancellation& cancellation) {
  try {
    return std::make_unique<Pt2File>(read_program(source, cancellation));
  } catch (const SizeTooComplex&) {
    fail(Code::kLimitExceeded, "the expression of a size is too large");
  }
}

}  // namespace twite::pt2
