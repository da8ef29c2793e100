// Failing the Nth call of a kind, for every N.
#pragma once

#include <initializer_list>

#include "faults/trial.h"

namespace twite::test {

using Scenario = FunctionRef<void(Trial&)>;

enum class Process : uint8_t {
  kShared,  // By all trials, after one pass that has started the threads and made the tables.
  kFresh,   // For each trial, so that those fail too.
};

// For each fault and each N, the scenario runs three times: with the Nth call failing; with all
// from the Nth on failing; and so again, but giving up at the error and destroying all that it has.
// Each must keep the rules of trial.h, and leave the process holding what a pass with no fault
// does.
//
// The short form spreads a few dozen N over a long scenario. A fault that the scenario never meets
// fails the test.
void sweep(std::initializer_list<Fault> faults, Scenario scenario,
           Process process = Process::kShared);

// The faults that a scenario meets if it reads files, and if it also writes them.
inline constexpr std::initializer_list<Fault> kReadingFaults = {
    Fault::kMemory, Fault::kOpen, Fault::kRead, Fault::kStatus, Fault::kInterruption};
inline constexpr std::initializer_list<Fault> kWritingFaults = {
    Fault::kMemory, Fault::kOpen,   Fault::kRead,        Fault::kStatus,
    Fault::kWrite,  Fault::kRename, Fault::kInterruption};

}  // namespace twite::test
