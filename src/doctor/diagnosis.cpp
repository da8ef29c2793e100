#include "doctor/diagnosis.h"

#include <algorithm>
#include <cstdlib>

#include "backends/driver_thread.h"
#include "base/cpu.h"
#include "base/error.h"
#include "base/pages.h"
#include "base/system.h"
#include "doctor/trial.h"
#include "runtime/backend_choice.h"
#include "runtime/execution.h"
#include "twite/twite.h"

namespace twite::checkup {
namespace {

// `twite doctor FILE` finds the version of a library that it cannot load by this text. The report's
// version points into it, so that no linker drops it.
constexpr char kStamp[] = "@(#)Twite library " TWITE_VERSION;

constexpr const char* kMemoryCure = "close some models, or raise the memory limit";

// Notes the tier and its cap. If there is no tier to use, says why, but not in the words of
// default_isa(), which repeat what the environment holds.
std::optional<Verdict> find_tier(Findings& findings) {
  const char* cap = std::getenv("TWITE_ISA");
  std::vector<const char*> tiers;
  for (const Isa isa : built_isas()) {
    tiers.push_back(isa_name(isa));
    if (cap != nullptr && std::string_view(cap) == tiers.back()) findings.isa_cap = tiers.back();
  }
  try {
    findings.isa = isa_name(default_isa());
    return std::nullopt;
  } catch (const Failure& failure) {
    if (failure.code() == Code::kInvalidArgument) {
      return Verdict{.health = Health::kFails,
                     .reason = "the environment variable TWITE_ISA names no tier of this build",
                     .cure = str("unset it, or set it to one of: ", join(tiers, ", "))};
    }
    return Verdict{.health = Health::kFails,
                   .reason = str("this processor lacks ", tiers.front()),
                   .cure = "use the reference backend, which is far slower"};
  }
}

Verdict try_backend(BackendKind backend, const std::optional<Verdict>& no_tier) {
  if (no_tier && backend != BackendKind::kReference) return *no_tier;
  std::string cure = "this is a fault in Twite: please report it, with this text";
  if (backend == BackendKind::kCpu) {
    cure += "; until then, cap the tier with TWITE_ISA, or use the reference backend";
  }
  std::string reason;
  try {
    reason = compare_with_known(run_trial(backend));
    if (reason.empty()) return {};
  } catch (const Failure& failure) {
    reason = failure.what();
    if (failure.code() == Code::kOutOfMemory) cure = kMemoryCure;
  }
  return {.health = Health::kFails, .reason = reason, .cure = cure};
}

Verdict try_device(const Driver& driver, const DeviceInfo& device, const DeviceOptions& wishes) {
  Verdict verdict{driver.name, Health::kFails, {}, {}, device};
  try {
    const Offload offload{driver.name, device, driver.open(device, wishes, {}), true};
    const std::optional<std::string> difference = compare_with_reference(offload);
    if (!difference) {
      verdict.health = Health::kAbsent;
      verdict.reason = "it takes none of the doctor's graphs";
      verdict.cure = "see what it takes of your model, with `twite inspect --backend`";
    } else if (difference->empty()) {
      verdict.health = Health::kWorks;
    } else {
      verdict.reason = "it gives wrong numbers: " + *difference;
    }
  } catch (const DeviceFault& fault) {
    verdict.reason = fault.reason;
    verdict.cure = fault.cure;
  } catch (const Failure& failure) {
    verdict.reason = failure.what();
    if (failure.code() == Code::kOutOfMemory) verdict.cure = kMemoryCure;
  } catch (const BadData& bad) {
    verdict.reason = bad.reason;
  }
  if (verdict.cure.empty()) verdict.cure = "update the driver; until then, use cpu or auto";
  return verdict;
}

// The backend is as well as the device that it would choose, unless another one fails.
void try_driver(const Driver& driver, const DeviceOptions& wishes, std::vector<Verdict>& verdicts) {
  const size_t whole = verdicts.size();
  verdicts.push_back({driver.name});
  std::string chosen;
  std::vector<DeviceInfo> devices;
  try {
    devices = driver.devices(wishes, {});
    chosen = pick_device(driver, devices, "").name;
  } catch (const DeviceFault& fault) {
    verdicts[whole] = {driver.name, is_hang(fault) ? Health::kFails : Health::kAbsent, fault.reason,
                       fault.cure.empty() ? "use the cpu backend" : fault.cure};
  }
  for (const DeviceInfo& device : devices) {
    verdicts.push_back(try_device(driver, device, wishes));
    const Verdict& last = verdicts.back();
    const bool decides = device.name == chosen || last.health == Health::kFails;
    if (!decides || verdicts[whole].health == Health::kFails) continue;
    verdicts[whole] = {driver.name, last.health, str("on ", device, ", ", last.reason), last.cure};
  }
}

void add_row(std::string& text, std::string_view label, const std::string& value) {
  constexpr size_t kLabelWidth = 14;
  text += str(label, std::string(kLabelWidth - std::min(label.size(), kLabelWidth - 1), ' '), value,
              '\n');
}

}  // namespace

Findings diagnose(const ModelOptions& options) {
  Findings findings{.version = kStamp + sizeof(kStamp) - sizeof(TWITE_VERSION),
                    .platform = os::platform_name(),
                    .system = os::system_name(),
                    .page_bytes = os::page_bytes(),
                    .cpu_features = os::cpu_features(),
                    .big_cores = big_core_count(),
                    .little_cores = os::little_core_count(),
                    .left_out = left_out_parts()};
  const std::optional<Verdict> no_tier = find_tier(findings);
  for (const BackendKind backend : {BackendKind::kCpu, BackendKind::kReference}) {
    findings.verdicts.push_back(try_backend(backend, no_tier));
    findings.verdicts.back().backend = kBackendNames[static_cast<size_t>(backend)];
  }
  // With no cache, since what a driver compiles today is in question.
  const DeviceOptions wishes{.patience_ns = device_options(options).patience_ns};
  for (const Driver& driver : options.drivers) try_driver(driver, wishes, findings.verdicts);
  findings.ok = std::ranges::count(findings.verdicts, Health::kFails, &Verdict::health) == 0;
  return findings;
}

std::string to_text(const Findings& findings) {
  std::string text;
  add_row(text, "Twite", findings.version);
  add_row(text, "platform", str(findings.platform, " (", findings.system, ')'));
  add_row(text, "page size", str(findings.page_bytes / 1024, " KB"));
  add_row(text, "CPU features",
          findings.cpu_features.empty() ? "none" : join(findings.cpu_features, " "));
  add_row(text, "tier",
          str(findings.isa != nullptr ? findings.isa : "none",
              findings.isa_cap != nullptr ? str(" (TWITE_ISA caps it at ", findings.isa_cap, ')')
                                          : ""));
  add_row(text, "cores", str(findings.big_cores, " big, ", findings.little_cores, " little"));
  if (findings.left_out.empty()) add_row(text, "left out", "nothing");
  for (const LeftOut& part : findings.left_out) {
    add_row(text, "left out", str(part.name, ": ", part.reason));
  }
  text += "\nbackends, each tried on a small graph\n";
  std::string_view given_cure;
  for (const Verdict& verdict : findings.verdicts) {
    const char* health = kHealthNames[static_cast<size_t>(verdict.health)];
    const bool works = verdict.health == Health::kWorks;
    const std::string state = works ? health : str(health, ": ", verdict.reason);
    if (const auto& device = verdict.device) {
      add_row(text, "    device", str(*device, ", ", printable(device->driver), ": ", state));
    } else {
      add_row(text, str("  ", verdict.backend), state);
      given_cure = {};
    }
    if (works || std::exchange(given_cure, verdict.cure) == verdict.cure) continue;
    add_row(text, "", "cure: " + verdict.cure);
  }
  return text;
}

}  // namespace twite::checkup
