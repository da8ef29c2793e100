// A vector that counts against the memory limit, for a table whose length a model's sizes decide.
#pragma once

#include <cstddef>
#include <vector>

namespace twite {

// On the heap. Fails with kOutOfMemory past the limit of memory.h.
void* allocate_within_budget(size_t bytes);
void free_within_budget(void* data) noexcept;

template <class T>
struct BudgetAllocator {
  using value_type = T;

  BudgetAllocator() = default;
  template <class Other>
  BudgetAllocator(const BudgetAllocator<Other>& /*other*/) {}  // NOLINT(*-explicit-*)

  T* allocate(size_t count) { return static_cast<T*>(allocate_within_budget(count * sizeof(T))); }
  void deallocate(T* data, size_t /*count*/) noexcept { free_within_budget(data); }
  bool operator==(const BudgetAllocator& /*other*/) const { return true; }
};

template <class T>
using BudgetVector = std::vector<T, BudgetAllocator<T>>;

}  // namespace twite
