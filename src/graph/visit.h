// std::visit for an Op, in far less code.
#pragma once

#include <cstddef>
#include <type_traits>
#include <variant>

namespace twite {

// libc++ visits through a table, with a function, its unwind entry and a relocation for each of the
// alternatives, though most visitors treat most of them alike. These tests become one switch.
template <size_t Index = 0, class Visitor, class Variant>
decltype(auto) visit_op(const Visitor& visitor, Variant& op) {
  if constexpr (Index + 1 < std::variant_size_v<std::remove_const_t<Variant>>) {
    if (op.index() != Index) return visit_op<Index + 1>(visitor, op);
  }
  return visitor(std::get<Index>(op));
}

}  // namespace twite
