#include "capi/guard.h"
#include "capi/handles.h"

using namespace twite;
using namespace twite::capi;

void twite_report::fill(Report content) {
  info = {.table = ""};  // What stays if memory runs out.
  report = std::move(content);
  table = to_table(report);
  steps.clear();
  step_pointers.clear();
  for (const Report::Row& row : report.steps) {
    steps.push_back({row.name.c_str(), row.op.c_str(), row.backend, row.kernel.c_str(),
                     row.precision.c_str(), row.fallback.empty() ? nullptr : row.fallback.c_str(),
                     row.output.c_str(), row.seconds, row.multiply_adds});
  }
  for (const twite_step& step : steps) step_pointers.push_back(&step);
  info = {steps.size(),       step_pointers.data(),   report.weight_bytes,
          report.arena_bytes, report.peak_live_bytes, table.c_str()};
}

twite_status twite_report_create(twite_report** report) { return create(report, "report"); }

void twite_report_destroy(twite_report* report) { delete report; }

twite_status twite_report_get_info(const twite_report* report, const twite_report_info** info) {
  return guard([&] {
    result(info, "info");
    *info = &need(report, "report").info;
  });
}
