#include "rl/options.h"

#include <algorithm>
#include <cmath>
#include <variant>

#include "base/error.h"
#include "base/team.h"
#include "train/checkpoint.h"

namespace twite::rl {
namespace {

struct OptionRow {
  const char* name;
  std::variant<double Options::*, int64_t Options::*, bool Options::*> field;
  Kind first;  // It serves this kind, and those after it.
  double least = 0;
  double most = 1;
};

constexpr double kMostSteps = 1e15;  // A double holds every count up to here.
constexpr double kMostAtOnce = 1 << 20;
constexpr double kLargest = 1e30;
constexpr int64_t kMostLayers = 64;

constexpr Kind kAny = Kind::kTabular;
constexpr Kind kAnyDqn = Kind::kDqnOnModel;
constexpr OptionRow kOptionRows[] = {
    {"discount", &Options::discount, kAny},
    {"learning_rate", &Options::learning_rate, kAny},
    {"decay_updates", &Options::decay_updates, kAny, 0, kMostSteps},
    {"exploration_start", &Options::exploration_start, kAny},
    {"exploration_end", &Options::exploration_end, kAny},
    {"exploration_steps", &Options::exploration_steps, kAny, 0, kMostSteps},
    {"double_q", &Options::double_q, kAnyDqn},
    {"n_steps", &Options::n_steps, kAnyDqn, 1, kMostAtOnce},
    {"batch_size", &Options::batch_size, kAnyDqn, 1, kMostAtOnce},
    {"replay_capacity", &Options::replay_capacity, kAnyDqn, 2, 1 << 30},
    {"prioritized", &Options::prioritized, kAnyDqn},
    {"priority_exponent", &Options::priority_exponent, kAnyDqn},
    {"importance_exponent", &Options::importance_exponent, kAnyDqn},
    {"warmup_steps", &Options::warmup_steps, kAnyDqn, 0, kMostSteps},
    {"update_every", &Options::update_every, kAnyDqn, 1, kMostSteps},
    {"update_count", &Options::update_count, kAnyDqn, 1, kMostAtOnce},
    {"target_every", &Options::target_every, kAnyDqn, 0, kMostSteps},
    {"target_rate", &Options::target_rate, kAnyDqn, 1e-6},
    {"averaged_updates", &Options::averaged_updates, kAnyDqn, 0, kMostAtOnce},
    {"huber_delta", &Options::huber_delta, kAnyDqn, 0, kLargest},
    {"clip_norm", &Options::clip_norm, kAnyDqn, 0, kLargest},
    {"threads", &Options::threads, kAnyDqn, 0, kMaxThreads},
    {"layer_norm", &Options::layer_norm, Kind::kDqn},
    {"dueling", &Options::dueling, Kind::kDqn},
};

const OptionRow& option_row(const std::string& name) {
  for (const OptionRow& row : kOptionRows) {
    if (name == row.name) return row;
  }
  fail(Code::kInternal, "an agent has no option ", quote(name));
}

void check_range(const OptionRow& row, double value) {
  const bool whole = !std::holds_alternative<double Options::*>(row.field);
  if (whole && std::trunc(value) != value) {
    fail(Code::kInvalidArgument, row.name, " must be a whole number, but got ", value);
  }
  if (value >= row.least && value <= row.most) return;
  const auto shown = [&](double number) {
    const bool count = whole && std::abs(number) <= kMostSteps;
    return count ? str(static_cast<int64_t>(number)) : str(number);
  };
  fail(Code::kInvalidArgument, row.name, " must be from ", shown(row.least), " to ",
       shown(row.most), ", but got ", shown(value));
}

void check_hidden(const std::vector<int64_t>& sizes) {
  const auto fits = [](int64_t size) { return size >= 1 && size <= (1 << 20); };
  if (std::ssize(sizes) <= kMostLayers && std::all_of(sizes.begin(), sizes.end(), fits)) return;
  fail(Code::kInvalidArgument, "hidden must be at most ", kMostLayers, " sizes, each from 1 to ",
       1 << 20, ", but got ", printable(list(sizes)));
}

void assign(Options& options, const OptionRow& row, double value) {
  std::visit([&]<class T>(T Options::* field) { options.*field = static_cast<T>(value); },
             row.field);
}

[[noreturn]] void refuse_option(std::string_view name, Kind kind) {
  fail(Code::kInvalidArgument, name,
       kind == Kind::kTabular ? " is an option of a DQN agent, not of a tabular one"
                              : " shapes an agent's own network, and cannot change a given model");
}

Options defaults_of(Kind kind) {
  Options options;
  if (kind == Kind::kTabular) {
    options.learning_rate = 1;
    options.decay_updates = 20;
    options.exploration_end = 0.1;
    options.exploration_steps = 100000;
  }
  return options;
}

std::string option_key(std::string_view name) { return str("option.", name); }

}  // namespace

double Options::exploration_after(int64_t steps) const {
  if (steps >= exploration_steps) return exploration_end;
  const double done = static_cast<double>(steps) / static_cast<double>(exploration_steps);
  return exploration_start + (exploration_end - exploration_start) * done;
}

double Options::learning_rate_after(int64_t updates) const {
  constexpr double kLeastFactor = 0.05;  // So that an agent never stops following a changing world.
  if (decay_updates == 0) return learning_rate;
  const double done = static_cast<double>(updates) / static_cast<double>(decay_updates);
  return learning_rate * std::max(1 / (1 + done), kLeastFactor);
}

void Choices::set(const std::string& name, double value) {
  check_range(option_row(name), value);
  numbers_[name] = value;
}

void Choices::set_hidden(std::vector<int64_t> sizes) {
  check_hidden(sizes);
  hidden_ = std::move(sizes);
}

Options Choices::resolve(Kind kind) const {
  Options options = defaults_of(kind);
  options.seed = seed_;
  for (const auto& [name, value] : numbers_) {
    const OptionRow& row = option_row(name);
    // Turning off what this kind never has asks for nothing.
    const bool off = value == 0 && std::holds_alternative<bool Options::*>(row.field);
    if (kind < row.first && !off) refuse_option(name, kind);
    assign(options, row, value);
  }
  if (hidden_) {
    if (kind != Kind::kDqn) refuse_option("hidden", kind);
    options.hidden = *hidden_;
  }
  if (options.target_every > 0 && numbers_.contains("target_rate")) {
    fail(Code::kInvalidArgument, "the target network is either copied (target_every) or follows ",
         "bit by bit (target_rate); set only one of the two");
  }
  for (const char* name : {"priority_exponent", "importance_exponent"}) {
    if (options.prioritized || !numbers_.contains(name)) continue;
    fail(Code::kInvalidArgument, name, " has no effect unless prioritized is set");
  }
  return options;
}

void save_options(const Options& options, Kind kind, safetensors::Contents& contents) {
  for (const OptionRow& row : kOptionRows) {
    if (kind < row.first) continue;
    const auto read = [&](auto field) { return static_cast<double>(options.*field); };
    train::put_real(contents, option_key(row.name), std::visit(read, row.field));
  }
  contents.tensors.push_back({"twite.agent.seed", DType::kU64, {}, &options.seed});
  if (kind != Kind::kDqn) return;
  train::put_integer(contents, option_key("hidden"), std::ssize(options.hidden));
  for (size_t i = 0; i < options.hidden.size(); ++i) {
    train::put_integer(contents, option_key(str("hidden.", i)), options.hidden[i]);
  }
}

Options saved_options(const safetensors::File& file, Kind kind) {
  Options options;
  for (const OptionRow& row : kOptionRows) {
    if (kind < row.first) continue;
    const double value = train::saved_real(file, option_key(row.name));
    check_range(row, value);
    assign(options, row, value);
  }
  train::saved_tensor(file, "twite.agent.seed", DType::kU64, {}).read(0, 1, &options.seed);
  if (kind != Kind::kDqn) return options;
  options.hidden.resize(train::saved_integer(file, option_key("hidden"), 0, kMostLayers));
  for (size_t i = 0; i < options.hidden.size(); ++i) {
    options.hidden[i] = train::saved_integer(file, option_key(str("hidden.", i)));
  }
  check_hidden(options.hidden);
  return options;
}

}  // namespace twite::rl
