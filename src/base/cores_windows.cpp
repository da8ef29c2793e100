// The processor's cores and caches, as Windows describes them.

#include <bit>
#include <vector>

#include "base/core_classes.h"
#include "base/function_ref.h"
#include "base/os.h"
#include "base/win32.h"

namespace twite::os {
namespace {

using Relation = SYSTEM_LOGICAL_PROCESSOR_INFORMATION_EX;

void for_each_relation(LOGICAL_PROCESSOR_RELATIONSHIP kind,
                       FunctionRef<void(const Relation&)> visit) {
  DWORD bytes = 0;
  GetLogicalProcessorInformationEx(kind, nullptr, &bytes);
  std::vector<Relation> room(bytes / sizeof(Relation) + 2);
  if (!GetLogicalProcessorInformationEx(kind, room.data(), &bytes)) return;
  // The records differ in size.
  const auto* first = reinterpret_cast<const std::byte*>(room.data());
  for (DWORD offset = 0; offset < bytes;) {
    const auto& relation = *reinterpret_cast<const Relation*>(first + offset);
    if (relation.Size == 0) return;
    if (relation.Relationship == kind) visit(relation);
    offset += relation.Size;
  }
}

// EfficiencyClass follows Flags. Older headers, mingw-w64 10's among them, call that byte reserved.
int efficiency_class(const PROCESSOR_RELATIONSHIP& core) {
  return reinterpret_cast<const BYTE*>(&core)[1];
}

GROUP_AFFINITY allowed_processors() {
  GROUP_AFFINITY allowed{};
  if (!GetThreadGroupAffinity(GetCurrentThread(), &allowed)) allowed.Mask = ~KAFFINITY{0};
  return allowed;
}

}  // namespace

BigCores big_cores() {
  const GROUP_AFFINITY allowed = allowed_processors();
  std::vector<ClassedCore> cores;
  for_each_relation(RelationProcessorCore, [&](const Relation& relation) {
    const GROUP_AFFINITY& place = relation.Processor.GroupMask[0];  // A core is in one group.
    if (place.Group != allowed.Group) return;
    cores.push_back({place.Mask, efficiency_class(relation.Processor)});
  });
  return choose_big_cores(cores, allowed.Group, allowed.Mask);
}

size_t big_core_l2_cache() {
  const GROUP_AFFINITY allowed = allowed_processors();
  const std::vector<int> ids = big_cores().ids;
  const int bit = ids.empty() ? std::countr_zero(allowed.Mask) : ids.front();
  size_t bytes = 0;
  for_each_relation(RelationCache, [&](const Relation& relation) {
    const CACHE_RELATIONSHIP& cache = relation.Cache;
    if (cache.Level == 2 && cache.GroupMask.Group == allowed.Group &&
        (cache.GroupMask.Mask >> (bit % kGroupSize) & 1) != 0) {
      bytes = cache.CacheSize;
    }
  });
  return bytes;
}

void pin_thread(std::span<const int> ids) {
  GROUP_AFFINITY wanted{};
  for (const int id : ids) {
    wanted.Group = static_cast<WORD>(id / kGroupSize);
    wanted.Mask |= KAFFINITY{1} << (id % kGroupSize);
  }
  SetThreadGroupAffinity(GetCurrentThread(), &wanted, nullptr);
}

}  // namespace twite::os
