// Makes arguments for any function of the C interface, from its parameters' types and the fuzzer's
// bytes. They are as wild as the headers allow: a handle may be null but is never stale, and an
// array is exactly as long as the first size_t after it says.
#pragma once

#include <fuzzer/FuzzedDataProvider.h>

#include <functional>
#include <map>
#include <memory>
#include <tuple>
#include <typeindex>
#include <vector>

#include "harness.h"

namespace twite::fuzz {

// The interface's handles are the only types that it leaves incomplete.
template <class T>
concept Handle = std::is_class_v<T> && !requires { sizeof(T); };

// The objects of one sequence of calls.
class World {
 public:
  explicit World(std::string_view input)
      : bytes(reinterpret_cast<const uint8_t*>(input.data()), input.size()) {}
  World(const World&) = delete;
  World& operator=(const World&) = delete;
  ~World();

  unsigned below(size_t end) { return bytes.ConsumeIntegral<uint8_t>() % end; }

  template <class T>
  std::vector<void*>& handles() {
    return handles_[typeid(T*)];
  }

  // It lasts as long as the world, since a call may keep what it is lent.
  template <class T>
  T* array(size_t count) {
    const auto block = std::make_shared<std::vector<T>>(count);
    memory_.push_back(block);
    return block->data();
  }

  int64_t integer();
  double real();
  const char* text();

  // What destroys each type of handle, and makes a sound one.
  struct Ways {
    std::function<void(void*)> destroy;
    std::function<void*(World&)> make;
  };
  static std::map<std::type_index, Ways>& ways();

  FuzzedDataProvider bytes;
  const Owner<twite_cancel_token> deadline = short_deadline();

 private:
  std::map<std::type_index, std::vector<void*>> handles_;
  std::vector<std::shared_ptr<void>> memory_;
};

template <class T>
T* sound_handle(World& world) {
  std::vector<void*>& handles = world.handles<T>();
  const auto& make = World::ways()[typeid(T*)].make;
  if (handles.empty() && make) {
    if (void* made = make(world)) handles.push_back(made);
  }
  return handles.empty() ? nullptr : static_cast<T*>(handles.rbegin()[world.below(handles.size())]);
}

template <class T>
T any_value(World& world) {
  if constexpr (std::is_same_v<T, const char*>) {
    return world.text();
  } else if constexpr (std::is_floating_point_v<T>) {
    return static_cast<T>(world.real());
  } else {
    return static_cast<T>(world.integer());
  }
}

template <class T>
T any_argument(World& world, size_t length) {
  using Target = std::remove_const_t<std::remove_pointer_t<T>>;
  if constexpr (!std::is_pointer_v<T> || std::is_same_v<T, const char*>) {
    return any_value<T>(world);
  } else if constexpr (std::is_function_v<Target>) {
    return nullptr;
  } else if (world.below(32) == 31) {
    return nullptr;
  } else if constexpr (Handle<Target>) {
    return sound_handle<Target>(world);
  } else if constexpr (!std::is_const_v<std::remove_pointer_t<T>> && !std::is_void_v<Target>) {
    return world.array<Target>(length);
  } else {
    using Element = std::conditional_t<std::is_void_v<Target>, uint8_t, Target>;
    Element* elements = world.array<Element>(length);
    for (size_t i = 0; i < std::min<size_t>(length, 8); ++i) {
      elements[i] = any_value<Element>(world);
    }
    return elements;
  }
}

template <class... Parameters>
std::tuple<Parameters...> any_arguments(World& world) {
  std::tuple<Parameters...> arguments;
  size_t length = 1;
  const auto fill = [&]<class T>(T& argument) {
    // size_t and uint64_t are one type here, so a seed is small too.
    if constexpr (std::is_same_v<T, size_t>) {
      static constexpr size_t kLengths[] = {3, 1, 2, 0, 4, 5, 6, 8, 12, 13, 16, 24, 48, 64, 192};
      length = argument = kLengths[world.below(std::size(kLengths))];
    } else {
      argument = any_argument<T>(world, length);
    }
  };
  [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
    (fill(std::get<sizeof...(kIndex) - 1 - kIndex>(arguments)), ...);
  }(std::index_sequence_for<Parameters...>());
  return arguments;
}

}  // namespace twite::fuzz
