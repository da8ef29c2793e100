#include "runtime/audition.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <thread>

#include "base/cache_files.h"
#include "base/hash.h"
#include "twite/twite.h"

namespace twite {
namespace {

constexpr double kLeastGain = 1.1;  // Less than this may be noise, and is not worth the memory.
constexpr int kLeastRounds = 3;
constexpr int kMostRounds = 20;
constexpr int64_t kTimingNs = 500'000'000;

// What is remembered of a device is one of these letters, and then the words for it.
constexpr char kAdopted = 'A';
constexpr char kRejected = 'R';
// A digit counts the trials that failed or never ended: their driver may have ended the process.
constexpr char kMostFailures = '3';

std::string in_ms(int64_t nanoseconds) {
  return str(std::round(static_cast<double>(nanoseconds) * 1e-4) / 100, " ms");
}

uint64_t hash_text(uint64_t seed, const std::string& text) {
  return hash_bytes(seed, text.data(), text.size());
}

// A process holds one trial at a time. Two would spoil each other's times, and copies of one model
// would each take the others' trials for ones that had never ended.
class TrialTurn {
 public:
  explicit TrialTurn(const Cancellation& cancellation) {
    for (const int ours = process::forks; holder_.exchange(ours) == ours;) {
      cancellation.poll();
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
  }
  TrialTurn(const TrialTurn&) = delete;
  TrialTurn& operator=(const TrialTurn&) = delete;
  ~TrialTurn() { holder_ = kNobody; }

 private:
  static constexpr int kNobody = -1;
  // The holder's count of forks, so that a child does not wait for a thread of its parent's.
  static inline std::atomic<int> holder_{kNobody};
};

}  // namespace

class Audition::Judge {
 public:
  explicit Judge(Audition& audition, const Sample& sample)
      : audition_(audition),
        recipe_(audition.recipe_),
        sample_(sample),
        wishes_(audition.wishes_),
        cancellation_{&process::exiting, &audition.closing_},
        model_key_(model_key()) {}

  std::unique_ptr<Variants> winner;
  std::vector<std::string> findings;

  void try_all() {
    for (const Driver& driver : recipe_.options.drivers) {
      try {
        const std::vector<DeviceInfo> devices = driver.devices(wishes_, cancellation_);
        process::guard_exit();
        for (const DeviceInfo& device : devices) {
          findings.push_back(str(driver.name, " on ", device, ' ', consider(driver, device)));
        }
      } catch (const DeviceFault& fault) {
        findings.push_back(fault.reason);
      }
    }
  }

 private:
  // Of all that bears on the outcome. A few elements stand for the weights, since a device that is
  // remembered as adopted must still agree with the CPU.
  uint64_t model_key() const {
    constexpr int64_t kElements = 16;
    uint64_t key = hash_text(0, str(TWITE_VERSION, ' ', audition_.threads_, ' ',
                                    static_cast<int>(wishes_.precision), list(audition_.shapes_)));
    for (const Report::Row& row : list_steps(audition_.on_cpu_->program)) {
      key = hash_text(key, str(row.name, row.kernel, row.output));
    }
    const std::vector<NamedWeight>& weights = recipe_.file.description().weights;
    if (weights.empty()) return key;
    std::array<double, kElements> elements{};
    const Constant& last = *weights.back().constant;
    last.read(0, std::min(kElements, last.count()), elements.data());
    return hash_bytes(key, elements.data(), sizeof(elements));
  }

  // A variant is found by the file's shapes, and the sample holds a state as it is stored.
  std::vector<TensorView> as_declared() const {
    std::vector<TensorView> inputs = sample_.inputs;
    for (size_t i = 0; i < recipe_.carries.size(); ++i) {
      Dims& shape = inputs[recipe_.carries[i].input].shape;
      for (int axis = 0; axis < audition_.on_cpu_->outer_axes[i]; ++axis) {
        std::swap(shape[axis], shape[axis + 1]);
      }
    }
    return inputs;
  }

  // Gives the words for what it found.
  std::string consider(const Driver& driver, const DeviceInfo& device) {
    if (device.kind == DeviceKind::kSoftware) return "is not hardware";
    if (!answers_to(device, recipe_.options.device)) return "is not the device that was named";
    const TrialTurn turn(cancellation_);
    const CacheFile memory{wishes_.cache_folder, "choice",
                           hash_text(model_key_, str(driver.name, device, device.driver))};
    const std::string known = memory.read();
    const char state = known.empty() ? '0' : known[0];
    if (state == kRejected || state == kMostFailures) return known.substr(1) + ", as remembered";

    const char failures = state == kAdopted ? '1' : static_cast<char>(state + 1);
    memory.write(str(failures, "has ended the process"));
    try {
      std::string finding = try_device(driver, device, state == kAdopted ? known.substr(1) : "");
      memory.write(finding);
      return str(finding.substr(1),
                 state == kAdopted && finding[0] == kAdopted ? ", as remembered" : "");
    } catch (const DeviceFault& fault) {
      std::string finding = str("failed: ", fault.reason);
      memory.write(failures + finding);
      return finding;
    } catch (...) {
      memory.write(known);
      throw;
    }
  }

  // Gives what is to be remembered. A device that was adopted before is not timed against the CPU.
  std::string try_device(const Driver& driver, const DeviceInfo& device,
                         const std::string& adopted_for) {
    BackendChoice choice = host_backend(recipe_.options);
    choice.offload = {driver.name, device, driver.open(device, wishes_, cancellation_)};
    auto variants = std::make_unique<Variants>(recipe_, choice);
    const int threads = audition_.threads_;
    variants->prepare(threads, cancellation_);
    const VariantPtr variant = variants->find(as_declared(), sample_.known, threads, cancellation_);
    process::guard_exit();
    if (variant->outer_axes != audition_.on_cpu_->outer_axes) {
      return str(kRejected, "stores the state otherwise, and so cannot be compared");
    }
    if (variants->placement_of(variant.get()).count_on(driver.name) == 0) {
      return str(kRejected, "takes none of the model");
    }

    Rehearsal on_cpu(sample_, recipe_.carries, audition_.on_cpu_);
    Rehearsal on_device(sample_, recipe_.carries, variant);
    int64_t cpu_ns = INT64_MAX;
    int64_t device_ns = INT64_MAX;
    const int64_t start = now_ns();
    for (int round = 0; round < kMostRounds; ++round) {
      if (round >= kLeastRounds && (!adopted_for.empty() || now_ns() - start > kTimingNs)) break;
      cpu_ns = std::min(cpu_ns, on_cpu.run(threads, cancellation_));
      device_ns = std::min(device_ns, on_device.run(threads, cancellation_));
      if (const auto difference = on_device.difference_from(on_cpu, wishes_.precision)) {
        return str(kRejected, "gives wrong numbers: ", *difference);
      }
    }
    audition_.sample_was_finite_ = on_cpu.is_finite();
    cpu_ns = std::min(cpu_ns, audition_.best_call_ns_.load());
    const std::string times = str("takes ", in_ms(device_ns), " against the cpu's ", in_ms(cpu_ns));
    const bool faster = static_cast<double>(device_ns) * kLeastGain < static_cast<double>(cpu_ns);
    if (!faster && adopted_for.empty()) return kRejected + times;
    if (device_ns < winner_ns_) {
      winner_ns_ = device_ns;
      winner = std::move(variants);
    }
    return kAdopted + (adopted_for.empty() ? times : adopted_for);
  }

  Audition& audition_;
  const Recipe& recipe_;
  const Sample& sample_;
  const DeviceOptions& wishes_;
  const Cancellation cancellation_;
  const uint64_t model_key_;
  int64_t winner_ns_ = INT64_MAX;
};

Audition::Audition(const Recipe& recipe, const CancelToken& closing, Conclude conclude)
    : recipe_(recipe),
      closing_(closing),
      conclude_(std::move(conclude)),
      wishes_(device_options(recipe.options)) {}

bool Audition::take_sample(std::span<const TensorView> inputs, const VariantPtr& variant) noexcept {
  Phase waiting = Phase::kWaiting;
  if (!phase_.compare_exchange_strong(waiting, Phase::kSampling)) return false;
  try {
    sample_.emplace(inputs, variant->known);
    for (const TensorView& input : inputs) shapes_.push_back(input.shape);
    on_cpu_ = variant;
    return true;
  } catch (const std::exception&) {
    withdraw();
    return false;
  }
}

void Audition::withdraw() noexcept {
  sample_.reset();
  shapes_.clear();
  on_cpu_.reset();
  phase_ = Phase::kWaiting;
}

void Audition::begin(int threads) noexcept {
  threads_ = threads;
  work_.emplace();
  process::guard_exit();
  try {
    thread_ = os::Thread::start(judge, this);
  } catch (const std::bad_alloc&) {
    thread_.reset();
  }
  if (!thread_) {  // A later call tries again.
    work_.reset();
    withdraw();
    return;
  }
  Phase sampling = Phase::kSampling;
  phase_.compare_exchange_strong(sampling, Phase::kTrying);
}

void Audition::watch(std::span<const TensorView> inputs, const VariantPtr& variant, int threads,
                     FunctionRef<void()> run) {
  const bool sampled = take_sample(inputs, variant);
  const int64_t start = now_ns();
  try {
    run();
  } catch (...) {
    if (sampled) withdraw();
    throw;
  }
  const int64_t time = now_ns() - start;
  if (sampled) begin(threads);
  if (phase_ != Phase::kTrying || time >= best_call_ns_) return;
  if (std::ranges::equal(inputs, shapes_, {}, &TensorView::shape)) best_call_ns_ = time;
}

bool Audition::disown() {
  if (phase_ == Phase::kWaiting) return false;
  // Joining it might never end.
  [[maybe_unused]] const os::Thread* parents = thread_.release();
  return phase_.exchange(Phase::kOver) != Phase::kOver;
}

void Audition::await(const Cancellation& cancellation) const {
  for (Phase phase = phase_; phase == Phase::kSampling || phase == Phase::kTrying; phase = phase_) {
    cancellation.poll();
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

void* Audition::judge(void* self) {
  Audition& audition = *static_cast<Audition*>(self);
  const auto give_up = [&](const char* reason) noexcept {
    try {
      audition.conclude_(nullptr, str("auto could not try the accelerators: ", reason));
    } catch (const std::bad_alloc&) {
      return;
    }
  };
  try {
    Judge judge(audition, *audition.sample_);  // NOLINT(bugprone-unchecked-optional-access)
    judge.try_all();
    const std::string chosen =
        judge.winner ? judge.winner->placement_of(nullptr).backend : "the cpu";
    audition.conclude_(std::move(judge.winner),
                       str("auto chose ", chosen, ": ", join(judge.findings, "; ")));
  } catch (const Misfit& misfit) {
    give_up(misfit.reason.c_str());
  } catch (const BadData& bad) {
    give_up(bad.reason.c_str());
  } catch (const std::exception& error) {
    if (!audition.closing_.cancelled() && !process::exiting.cancelled()) give_up(error.what());
  } catch (...) {
    give_up("a driver threw an exception of its own");
  }
  audition.sample_.reset();
  audition.on_cpu_.reset();
  audition.work_.reset();
  audition.phase_ = Phase::kOver;
  return nullptr;
}

}  // namespace twite
