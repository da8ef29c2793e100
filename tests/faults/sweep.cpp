#include "faults/sweep.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <array>
#include <cstdio>

#include "base/text.h"
#include "faults/process.h"

namespace twite::test {
namespace {

constexpr int64_t kNoCall = INT64_MAX;
constexpr int64_t kShortFormPoints = 40;
constexpr int kMostReports = 3;  // For one fault.
constexpr unsigned kHangSeconds = 60;

constexpr std::array kFaultNames = {"allocation", "open",   "read",         "status",
                                    "write",      "rename", "interruption", "thread start"};

constexpr std::array<Way, 3> kWays = {
    {{"alone", false, false}, {"and onward", true, false}, {"and onward, giving up", true, true}}};

// What the children tell their parent.
struct Ledger {
  // Of a pass with no fault.
  int64_t calls = 0;
  uint64_t notes = 0;
  Holdings kept;

  int64_t next = 0;  // The trial under way. They are numbered by point, and then by way.
  int64_t errors = 0;
  int64_t fallbacks = 0;
};

class Sweep {
 public:
  Sweep(Fault fault, Scenario scenario, Process process)
      : fault_(fault), scenario_(scenario), fresh_(process == Process::kFresh) {}

  void run() {
    const char* name = kFaultNames.at(static_cast<size_t>(fault_));
    ASSERT_EQ(in_child([&] { measure(); }), "") << "with no fault";
    ASSERT_GT(ledger_.calls, 0) << "the scenario has no " << name;
    points_ = in_full() ? ledger_.calls : std::min(ledger_.calls, kShortFormPoints);
    for (int reports = 0; ledger_.next < trials() && reports < kMostReports;) {
      const std::string ending = in_child([&] { go_on(); });
      if (ending.empty()) continue;
      ADD_FAILURE() << "failing " << name << ' ' << index() << " of " << ledger_.calls << ' '
                    << way().name << ": the process " << ending;
      ++reports;
      ++ledger_.next;
    }
    EXPECT_GT(ledger_.errors + ledger_.fallbacks, 0) << "no " << name << " failed";
    if (!in_full()) return;
    std::puts(str(name, ": ", ledger_.calls, " calls, ", ledger_.errors, " errors, ",
                  ledger_.fallbacks, " fallbacks")
                  .c_str());
  }

 private:
  int64_t trials() const { return points_ * std::ssize(kWays); }
  const Way& way() const { return kWays[ledger_.next % kWays.size()]; }

  // In the short form each way has other points, and the last call is among them.
  int64_t index() const { return ((ledger_.next + 1) * ledger_.calls - 1) / trials(); }

  Trial pass(int64_t failing, const Way& how) const {
    alarm(kHangSeconds);
    Trial trial(fault_, how);
    plan_fault(fault_, failing, how.onward);
    try {
      scenario_(trial);
    } catch (const Trial::GaveUp&) {
      trial.diverge();
    }
    end_fault();
    return trial;
  }

  Trial calm_pass() const { return pass(kNoCall, kWays[0]); }

  Holdings begin() const {
    if (!fresh_) calm_pass();
    return Holdings::now();
  }

  void measure() const {
    const Holdings before = begin();
    ledger_.notes = calm_pass().notes();
    ledger_.calls = calls_counted();
    ledger_.kept = Holdings::now() - before;
    Trial::require(calm_pass().notes() == ledger_.notes, "the scenario is not repeatable");
    const Holdings leaked = Holdings::now() - before - ledger_.kept;
    Trial::require(leaked == Holdings(), "a pass leaks " + leaked.text());
  }

  void go_on() const {
    const Holdings before = begin();
    do {
      const Trial trial = pass(index(), way());
      if (faults_struck() > 0) ++(trial.failed() ? ledger_.errors : ledger_.fallbacks);
      Trial::require(trial.diverged() || trial.notes() == ledger_.notes, "the results differ");
      if (fresh_) Trial::require(calm_pass().notes() == ledger_.notes, "later results differ");
      const Holdings leaked = Holdings::now() - before - ledger_.kept;
      Trial::require(leaked == Holdings(), "it leaks " + leaked.text());
    } while (++ledger_.next < trials() && !fresh_);
  }

  Fault fault_;
  Scenario scenario_;
  bool fresh_;
  int64_t points_ = 0;
  Ledger& ledger_ = shared_with_children<Ledger>();
};

}  // namespace

void sweep(std::initializer_list<Fault> faults, Scenario scenario, Process process) {
  for (const Fault fault : faults) Sweep(fault, scenario, process).run();
}

}  // namespace twite::test
