#include "runtime/report.h"

#include <algorithm>
#include <cmath>

#include "base/name_lists.h"
#include "base/text.h"
#include "runtime/backend_choice.h"
#include "runtime/program.h"

namespace twite {
namespace {

// The type that the node computes in: its first float, or else its first result's.
DType arithmetic_of(const Program& program, const NodeInfo& node) {
  for (const auto* ids : {&node.inputs, &node.outputs}) {
    for (const ValueId id : *ids) {
      if (is_float(program.types[id].dtype)) return program.types[id].dtype;
    }
  }
  return program.types[node.outputs.empty() ? node.inputs[0] : node.outputs[0]].dtype;
}

// A product also names weights that are narrower than its arithmetic, and are widened on the way.
std::string precision_of(const Program& program, const NodeInfo& node, const Instruction* step) {
  const std::optional<DType> stated = step != nullptr ? step->kernel->arithmetic() : std::nullopt;
  const DType dtype = stated.value_or(arithmetic_of(program, node));
  std::string text = dtype == DType::kF32 ? "f32" : dtype_name(dtype);
  if (stated == DType::kF16) text = "f16";
  if (stated == DType::kBF16) text = "bf16";
  if (step == nullptr || step->multiply_adds == nullptr) return text;
  const DType weights = program.types[node.inputs[1]].dtype;
  const bool widened = is_integer(weights) && dtype_bits(weights) < dtype_bits(dtype);
  return widened ? str(text, ", ", weights, " weights") : text;
}

Report::Row row_of(const Program& program, const NodeInfo& node, PartKernel::Code code) {
  std::vector<Type> outputs;
  for (const ValueId id : node.outputs) outputs.push_back(program.types[id]);
  return {node.origin ? printable(node.origin->name) : "",
          node.op,
          std::move(code.kernel),
          std::move(code.precision),
          join(outputs, "; "),
          node.backend,
          node.fallback};
}

// With `decimals` from 1 to 3, and `number` not negative.
std::string fixed(double number, int decimals) {
  const auto scale = static_cast<int64_t>(std::pow(10.0, decimals));
  const int64_t scaled = std::llround(std::min(number, 1e15) * static_cast<double>(scale));
  return str(scaled / scale, '.', str(scale + (scaled % scale)).substr(1));
}

std::string in_units(uint64_t bytes) {
  const auto number = static_cast<double>(bytes);
  return bytes < 1'000'000 ? fixed(number * 1e-3, 1) + " kB" : fixed(number * 1e-6, 1) + " MB";
}

// The first `numeric` columns are flush right. The last one is not padded.
std::string align(const std::vector<std::vector<std::string>>& lines, size_t numeric) {
  constexpr size_t kWidestPadded = 48;  // One long cell does not widen its whole column.
  std::vector<size_t> widths(lines[0].size());
  for (const auto& cells : lines) {
    for (size_t i = 0; i + 1 < cells.size(); ++i) {
      if (cells[i].size() <= kWidestPadded) widths[i] = std::max(widths[i], cells[i].size());
    }
  }
  std::string text;
  for (const auto& cells : lines) {
    for (size_t i = 0; i < cells.size(); ++i) {
      const std::string padding(widths[i] - std::min(widths[i], cells[i].size()), ' ');
      text += i < numeric ? str(padding, cells[i], "  ") : str(cells[i], padding, "  ");
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

// Each reason once, with the steps that it concerns.
std::string explain_fallbacks(const Report& report) {
  std::vector<std::string_view> reasons;
  std::vector<std::vector<std::string>> steps;
  for (size_t i = 0; i < report.steps.size(); ++i) {
    const std::string& reason = report.steps[i].fallback;
    if (reason.empty() || reason == report.fallback) continue;
    const auto place = static_cast<size_t>(std::ranges::find(reasons, reason) - reasons.begin());
    if (place == reasons.size()) {
      reasons.emplace_back(reason);
      steps.emplace_back();
    }
    steps[place].push_back(str(i));
  }
  std::string text;
  if (!report.fallback.empty() && report.fallback != report.choice) {
    text = str("\nfallback: ", report.fallback);
  }
  for (size_t i = 0; i < reasons.size(); ++i) {
    text += str("\nfallback of ", steps[i].size() == 1 ? "step " : "steps ",
                join_some(steps[i], ", "), ": ", reasons[i]);
  }
  return text;
}

}  // namespace

void Report::set_fallback(const std::string& reason) {
  fallback = reason;
  for (Row& row : steps) row.fallback = reason;
}

size_t Report::count_on(std::string_view backend_name) const {
  return static_cast<size_t>(
      std::ranges::count_if(steps, [&](const Row& row) { return backend_name == row.backend; }));
}

std::vector<Report::Row> list_steps(const Program& program) {
  std::vector<Report::Row> rows;
  for (const Stage& stage : program.stages) {
    for (const Instruction& instruction : stage.instructions) {
      if (const PartKernel* part = instruction.part) {
        for (const Member& member : instruction.members) {
          rows.push_back(row_of(program, member, part->code_of(member.node)));
        }
      } else {
        const std::string precision = precision_of(program, instruction, &instruction);
        rows.push_back(row_of(program, instruction, {instruction.kernel->name(), precision}));
      }
    }
    if (!stage.control) continue;
    const std::string precision = precision_of(program, *stage.control, nullptr);
    rows.push_back(row_of(program, *stage.control, {"runtime", precision}));
  }
  return rows;
}

std::string to_table(const Report& report) {
  double total = 0;
  for (const Report::Row& row : report.steps) total += row.seconds;

  std::vector<std::vector<std::string>> lines = {{"step"}};
  if (report.profiled) lines[0].insert(lines[0].end(), {"ms", "%", "GFLOP/s"});
  const size_t numeric = lines[0].size();
  lines[0].insert(lines[0].end(), {"backend", "op", "kernel", "precision", "output", "node"});
  for (const Report::Row& row : report.steps) {
    std::vector<std::string> cells = {str(lines.size() - 1)};
    if (report.profiled) {
      const bool has_rate = row.multiply_adds != 0 && row.seconds > 0;
      cells.push_back(fixed(row.seconds * 1e3, 3));
      cells.push_back(fixed(total > 0 ? 100 * row.seconds / total : 0, 1));
      cells.push_back(
          has_rate ? fixed(2e-9 * static_cast<double>(row.multiply_adds) / row.seconds, 1) : "");
    }
    cells.insert(cells.end(),
                 {row.backend, row.op, row.kernel, row.precision, row.output, row.name});
    lines.push_back(std::move(cells));
  }

  std::string text = report.steps.empty() ? "" : align(lines, numeric);
  const size_t count = report.count_on(report.backend);
  text += str(count, count == 1 ? " step on " : " steps on ", report.backend);
  if (report.device) text += str(", on ", *report.device, ',');
  if (report.device) text += str(" and ", report.steps.size() - count, " on cpu");
  if (report.profiled) text += str(" in ", fixed(total * 1e3, 3), " ms");
  text += str("; weights ", in_units(report.weight_bytes));
  if (report.profiled) {
    text += str("; arena ", in_units(report.arena_bytes), ", for a peak of ",
                in_units(report.peak_live_bytes), " live");
  }
  if (report.profiled && report.device) {
    text += str("; ", report.traffic.dispatches, " dispatches, ",
                in_units(report.traffic.bytes_moved), " moved");
  }
  if (!report.compiled) text += "\nthe model is compiled at its first run, for that call's inputs";
  if (!report.choice.empty()) text += str('\n', report.choice);
  return text + explain_fallbacks(report) + '\n';
}

}  // namespace twite
