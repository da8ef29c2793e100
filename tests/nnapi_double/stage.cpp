#include <algorithm>
#include <condition_variable>
#include <cstdlib>
#include <list>
#include <mutex>
#include <sstream>

#include "double.h"

namespace nnapi_double {
namespace {

std::vector<std::string> split(const std::string& text, char separator) {
  std::istringstream stream(text);
  std::vector<std::string> words;
  for (std::string word; std::getline(stream, word, separator);) words.push_back(word);
  return words;
}

struct Setup {
  explicit Setup(const std::string& text) : words(split(text, ' ')) {
    for (const std::string& word : words) {
      if (word.starts_with("version=")) version = word.substr(word.find('=') + 1);
      if (!word.starts_with("device=")) continue;
      const std::vector<std::string> fields = split(word.substr(word.find('=') + 1), ',');
      devices.push_back({fields.at(0),
                         std::stoi(fields.at(1)),
                         std::stoi(fields.at(2)),
                         {fields.begin() + 3, fields.end()}});
    }
  }

  std::vector<std::string> words;
  std::vector<Device> devices;
  std::string version = "1.0";
};

struct Stage {
  Stage() {
    const char* text = std::getenv("NNAPI_DOUBLE");
    setups.emplace_back(text != nullptr ? text : "");
  }

  std::mutex mutex;
  std::condition_variable configured;
  std::list<Setup> setups;  // The last counts. Devices and names last as long as the process.
  std::string log;
};

// Never destroyed, since a thread may still hang in it when the process exits.
Stage& stage() {
  static auto* const kStage = new Stage;
  return *kStage;
}

const Setup& setup() {
  const std::lock_guard lock(stage().mutex);
  return stage().setups.back();
}

}  // namespace

const std::vector<Device>& devices() { return setup().devices; }
const char* driver_version() { return setup().version.c_str(); }
bool is_set(const std::string& word) { return std::ranges::count(setup().words, word) != 0; }

void log(const std::string& line) {
  const std::lock_guard lock(stage().mutex);
  stage().log += line + '\n';
}

int injected_fault(const std::string& function) {
  const Setup& now = setup();
  const std::string failure = "fail=" + function + ',';
  for (const std::string& word : now.words) {
    if (word.starts_with(failure)) return std::stoi(word.substr(failure.size()));
    if (word != "hang=" + function) continue;
    std::unique_lock lock(stage().mutex);
    stage().configured.wait(lock, [&] { return &stage().setups.back() != &now; });
  }
  return 0;
}

NNAPI_DOUBLE_EXPORT void nnapi_double_configure(const char* text) {
  const std::lock_guard lock(stage().mutex);
  stage().setups.emplace_back(text);
  stage().configured.notify_all();
}

// Takes the lines out. The text lasts until the next call.
NNAPI_DOUBLE_EXPORT const char* nnapi_double_log() {
  static std::string taken;
  const std::lock_guard lock(stage().mutex);
  taken = std::move(stage().log);
  stage().log.clear();
  return taken.c_str();
}

}  // namespace nnapi_double
