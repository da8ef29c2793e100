// Fresh memory for a model's weights. Getting it costs more than filling it does: a small page is
// a fault for every 4 KB, and few weights fill a huge one. So their buffers are cut from one run of
// huge pages, which threads can fault in ahead of need. Each buffer still goes back by itself.
#pragma once

#include <atomic>

#include "base/memory.h"
#include "base/team.h"

namespace twite {

class PageStock {
 public:
  // It is empty if so few bytes do not pay for it, or if the system refuses.
  explicit PageStock(uint64_t expected_bytes);
  PageStock(const PageStock&) = delete;
  PageStock& operator=(const PageStock&) = delete;
  ~PageStock();  // Gives back what no buffer has taken.

  bool empty() const { return size_ == 0; }

  // Makes one more huge page resident. False once the first `bytes` are, or as many as the memory
  // limit leaves. Safe from many threads, but only before the first buffer is taken.
  bool fault_in_next(uint64_t bytes);

  // Runs `work` on this thread, while another of the team does that for up to `bytes`.
  void fault_in_beside(FunctionRef<void()> work, uint64_t bytes, Team& team);

  // While it lives, this thread's buffers come from `stock`, as far as they are worth whole pages
  // and it has room. Null stands for no stock.
  class Use {
   public:
    explicit Use(PageStock* stock);
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;
    ~Use();

   private:
    PageStock* before_;
  };

 private:
  friend class Buffer;
  static std::byte* take_from_the_one_in_use(size_t bytes);  // Null if it has none to give.
  std::byte* take(size_t bytes);
  void fault_in_at(size_t first, size_t bytes);

  std::byte* pages_ = nullptr;
  size_t size_ = 0;
  std::atomic<size_t> resident_{0};
  std::atomic<size_t> taken_{0};
  // How long the latest huge page took, and as many bytes of small ones, which starts as a guess.
  std::atomic<int64_t> huge_ns_{0};
  std::atomic<int64_t> small_ns_{1'000'000};
};

// Makes all of a large new Buffer resident, which is quicker than a fault for each page.
void fault_in(std::byte* data, size_t bytes, Team& team);

}  // namespace twite
