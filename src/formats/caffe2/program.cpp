#include "formats/caffe2/program.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "formats/caffe2/fills.h"
#include "formats/lowering/expect.h"

namespace twite::caffe2 {
namespace {

// Whether only a weight makes sense as that input. An operand with an `axis` is a scale or a bias.
bool takes_weight(const Step& step, size_t index) {
  if (index == 0) return false;
  return step.form.has(kLayer | kPixels) ||
         (step.form.has(kArithmetic) && step.op->find("axis") != nullptr &&
          step.op->find("broadcast") != nullptr);
}

class Linker {
 public:
  Linker(const Net* init, const Net& predict) : predict_(predict), has_init_(init != nullptr) {
    if (has_init_) add_steps(*init);
    program.predict_start = program.steps.size();
    first_blobs_ = latest_;
    add_steps(predict);
  }

  void choose_outputs();
  void mark_needed(size_t first, size_t end);
  void choose_inputs();

  Program program;

 private:
  using Names = std::unordered_map<std::string_view, size_t>;

  size_t add_blob(std::string_view name, size_t producer) {
    latest_[name] = program.blobs.size();
    program.blobs.push_back({name, producer});
    return program.blobs.size() - 1;
  }

  void add_steps(const Net& net) {
    for (const OpDef& op : net.ops) {
      Step step{&op, find_form(op.type)};
      for (const std::string& name : op.inputs) {
        if (!latest_.contains(name)) first_blobs_[name] = add_blob(name, kNone);
        step.inputs.push_back(latest_[name]);
      }
      for (const std::string& name : op.outputs) {
        step.outputs.push_back(add_blob(name, program.steps.size()));
      }
      program.steps.push_back(std::move(step));
    }
  }

  bool is_from_init(size_t blob) const {
    return program.blobs[blob].producer < program.predict_start;
  }

  bool is_side_result(size_t blob, Trait trait) const {
    const size_t producer = program.blobs[blob].producer;
    if (producer == kNone) return false;
    const Step& step = program.steps[producer];
    return step.form.has(trait) && blob != step.outputs[0] && blob == step.outputs.back();
  }

  const Net& predict_;
  bool has_init_;
  Names latest_;
  Names first_blobs_;  // What the predict net finds when it starts.
};

// A net that declares none gives what nothing reads, but for the side results of Concat and its
// like.
void Linker::choose_outputs() {
  std::vector<size_t> chosen;
  for (const std::string& name : predict_.outputs) {
    lowering::expect(latest_.contains(name), "no operator makes the output ", quote(name));
    chosen.push_back(latest_[name]);
  }
  if (chosen.empty()) {
    std::vector<size_t> readers(program.blobs.size());
    for (const Step& step : program.steps) {
      for (const size_t input : step.inputs) ++readers[input];
    }
    for (const Step& step : std::span(program.steps).subspan(program.predict_start)) {
      if (step.outputs.empty()) continue;
      const size_t result = step.outputs[0];
      if (readers[result] == 0 && latest_[step.op->outputs[0]] == result) chosen.push_back(result);
    }
  }
  // mobile_exporter lists every blob that nothing reads. The results come first here.
  for (const bool takes_sizes : {false, true}) {
    for (const size_t blob : chosen) {
      if (is_side_result(blob, kScratch) || is_side_result(blob, kNotesSizes) != takes_sizes)
        continue;
      if (!std::exchange(program.blobs[blob].needed, true)) program.outputs.push_back(blob);
    }
  }
  lowering::expect(!program.outputs.empty(), "the predict net has no output");
}

void Linker::mark_needed(size_t first, size_t end) {
  while (end-- > first) {
    Step& step = program.steps[end];
    for (const size_t output : step.outputs) {
      step.needed |= program.blobs[output].needed && program.blobs[output].producer == end;
    }
    for (const size_t input : step.inputs) program.blobs[input].needed |= step.needed;
  }
}

// Nothing in the files says which blobs the caller feeds: a predict net lists its weights among its
// inputs, and an init net often fills the input too. So an input is what cannot be a weight, and is
// not filled, or only with a stand-in. If there is none such it is the first, as in Predictor.
void Linker::choose_inputs() {
  enum Use : uint8_t { kUnread, kAsData, kAsWeight, kListed };
  std::vector<uint8_t> uses(program.blobs.size());
  std::vector<size_t> outer;  // What the predict net needs and does not make: first what it lists.
  for (const std::string& name : predict_.inputs) {
    const auto found = first_blobs_.find(name);
    if (found != first_blobs_.end()) {
      outer.push_back(found->second);
    } else if (has_init_ && !latest_.contains(name)) {
      latest_[name] = kNone;
      program.unused_inputs.push_back(name);
    }
  }
  for (const Step& step : std::span(program.steps).subspan(program.predict_start)) {
    for (size_t i = 0; step.needed && i < step.inputs.size(); ++i) {
      const size_t blob = step.inputs[i];
      const bool is_unfilled = program.blobs[blob].producer == kNone;
      if (!is_unfilled && !is_from_init(blob)) continue;
      const bool is_weight = takes_weight(step, i);
      uses[blob] = std::max<uint8_t>(uses[blob], is_weight ? kAsWeight : kAsData);
      outer.push_back(blob);
      if (is_weight && is_unfilled && program.missing_weight.empty()) {
        program.missing_weight = program.blobs[blob].name;
      }
    }
  }
  size_t first = kNone;
  for (const size_t blob : outer) {
    if (uses[blob] != kAsData) continue;
    uses[blob] = kListed;
    if (first == kNone) first = blob;
    if (!is_from_init(blob) || is_stand_in(*program.steps[program.blobs[blob].producer].op)) {
      program.inputs.push_back(blob);
    }
  }
  if (program.inputs.empty() && first != kNone) program.inputs.push_back(first);
  if (!has_init_ && program.inputs.size() > 1) {
    if (program.missing_weight.empty()) {
      program.missing_weight = program.blobs[program.inputs[1]].name;
    }
    program.inputs.resize(1);
  }

  for (const size_t input : program.inputs) {
    program.blobs[input].producer = kNone;
    uses[input] = kUnread;
  }

  // Such a blob would carry its value into the next run.
  for (size_t blob = 0; blob < uses.size(); ++blob) {
    const std::string_view name = program.blobs[blob].name;
    if (uses[blob] == kUnread || latest_[name] == blob) continue;
    program.obstacles.push_back(str("the predict net overwrites the weight ", quote(name)));
  }
}

// An operator that only moves values keeps its input's grid, unless it states another.
void find_grid(Program& program, const Step& step) {
  if (!step.form.int8 || step.outputs.empty() || step.form.is("Int8Dequantize")) return;
  Blob& result = program.blobs[step.outputs[0]];
  if (step.form.has(kMoves) && !step.inputs.empty() && step.op->find("Y_scale") == nullptr) {
    result.scale = program.blobs[step.inputs[0]].scale;
    result.zero_point = program.blobs[step.inputs[0]].zero_point;
    return;
  }
  result.scale = step.op->real("Y_scale", 1);
  const int64_t zero = step.op->integer("Y_zero_point");
  lowering::expect(
      result.scale > 0 && std::isfinite(result.scale) && zero >= 0 && zero <= UINT8_MAX,
      "its scale is ", result.scale, " and its zero point ", zero);
  result.zero_point = static_cast<int32_t>(zero);
}

}  // namespace

bool takes_input(const Net& net) {
  const Linker linker(nullptr, net);
  return std::ranges::count(linker.program.blobs, kNone, &Blob::producer) != 0;
}

Program link(const Net* init, const Net& predict) {
  Linker linker(init, predict);
  Program& program = linker.program;
  linker.choose_outputs();
  linker.mark_needed(program.predict_start, program.steps.size());
  linker.choose_inputs();
  linker.mark_needed(0, program.predict_start);

  // The fill of an input is not needed, but it tells that input's type and grid.
  for (const Step& step : program.steps) {
    const bool fills_input =
        !step.outputs.empty() && program.blobs[step.outputs[0]].producer == kNone;
    if ((!step.needed && !fills_input) || !refusals(*step.op, step.form).empty()) continue;
    in_context([&] { return describe(*step.op); },
               [&] {
                 find_grid(program, step);
                 if (!step.form.has(kFill) || !step.inputs.empty()) return;
                 if (fills_input && is_stand_in(*step.op)) return;
                 program.blobs[step.outputs[0]].constant = fill_constant(*step.op, step.form);
               });
  }
  return std::move(program);
}

std::string describe(const OpDef& op) {
  return twite::describe(std::make_shared<Origin>(Origin{op.title(), op.type}));
}

}  // namespace twite::caffe2
