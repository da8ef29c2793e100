#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>

#include "system.h"

namespace twite::cli {
namespace {

std::atomic<void (*)()> interrupt_handler = nullptr;

void on_signal(int /*number*/) { interrupt_handler.load()(); }

}  // namespace

std::filesystem::path to_path(std::string_view text) { return text; }
std::FILE* open_to_read(const std::string& path) { return std::fopen(path.c_str(), "rb"); }
std::FILE* open_new(const std::string& path) { return std::fopen(path.c_str(), "wbx"); }
bool sync_to_disk(std::FILE* file) { return fsync(fileno(file)) == 0; }
bool is_terminal(std::FILE* stream) { return isatty(fileno(stream)) != 0; }

void print(std::string_view text, std::FILE* stream) {
  if (!text.empty()) std::fwrite(text.data(), 1, text.size(), stream);
}

double physical_memory() {
  return static_cast<double>(std::max(sysconf(_SC_PHYS_PAGES), 0L)) *
         static_cast<double>(sysconf(_SC_PAGESIZE));
}

void on_interrupts(void (*handler)()) {
  interrupt_handler = handler;
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    // What the caller ignores, as nohup does a hang-up, stays ignored.
    if (std::signal(number, on_signal) == SIG_IGN) std::signal(number, SIG_IGN);
  }
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

}  // namespace twite::cli
