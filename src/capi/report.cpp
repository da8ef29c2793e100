#include <new>

#include "capi/devices.h"
#include "capi/guard.h"
#include "capi/handles.h"

using namespace twite;
using namespace twite::capi;

void twite_report::fill(Report content) {
  info = {.table = "", .backend = ""};  // What stays if memory runs out.
  report = std::move(content);
  table = to_table(report);
  const auto or_null = [](const std::string& text) {
    return text.empty() ? nullptr : text.c_str();
  };
  steps.clear();
  step_pointers.clear();
  for (const Report::Row& row : report.steps) {
    steps.push_back({row.name.c_str(), row.op.c_str(), row.backend, row.kernel.c_str(),
                     row.precision.c_str(), or_null(row.fallback), row.output.c_str(), row.seconds,
                     row.multiply_adds});
  }
  for (const twite_step& step : steps) step_pointers.push_back(&step);
  if (report.device) device = view_of(report.backend.c_str(), *report.device);
  info = {steps.size(),
          step_pointers.data(),
          report.weight_bytes,
          report.arena_bytes,
          report.peak_live_bytes,
          table.c_str(),
          report.backend.c_str(),
          report.device ? &device : nullptr,
          or_null(report.fallback),
          or_null(report.choice),
          report.traffic.dispatches,
          report.traffic.bytes_moved};
}

void twite_report::fill_if_possible(Report content) {
  try {
    fill(std::move(content));
  } catch (const std::bad_alloc&) {
    info.table = "there was no memory for this profile\n";
  }
}

twite_status twite_report_create(twite_report** report) { return create(report, "report"); }

void twite_report_destroy(twite_report* report) { delete report; }

twite_status twite_report_get_info(const twite_report* report, const twite_report_info** info) {
  return guard([&] {
    result(info, "info");
    *info = &need(report, "report").info;
  });
}
