// Symbolic sizes, as arithmetic on the results of Shape.
#include "base/checked.h"
#include "base/error.h"
#include "formats/onnx_writer/emitter.h"

namespace twite::onnx_writer {

Ref Emitter::find_symbol(int id) const {
  if (const auto found = symbols_.find(id); found != symbols_.end()) return found->second;
  return outer_ == nullptr ? nullptr : outer_->find_symbol(id);
}

void Emitter::bind_symbols_in(Ref x) {
  const Shape& shape = x->shape.value();
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    const Symbol* symbol = shape[axis].as_symbol();
    if (symbol == nullptr || find_symbol(symbol->id) != nullptr) continue;
    bind(symbol->id, add("Shape", DType::kI64, {x}, {{"start", axis}, {"end", axis + 1}}));
  }
}

Ref Emitter::atom(const SizeAtom& atom) {
  if (atom.kind == SizeAtom::Kind::kSymbol) {
    Ref bound = find_symbol(atom.symbol.id);
    if (bound == nullptr) fail(Code::kInternal, "nothing binds the size ", atom.symbol.name);
    return bound;
  }
  Ref a = size(atom.a);
  Ref b = size(atom.b);
  if (atom.kind == SizeAtom::Kind::kMin) return arithmetic("Min", a, b);
  if (atom.kind == SizeAtom::Kind::kMax) return arithmetic("Max", a, b);
  // Div rounds towards zero.
  const bool positive = atom.a.bounds().low >= 0 && atom.b.bounds().low >= 0;
  return arithmetic("Div", positive ? a : arithmetic("Sub", a, arithmetic("Mod", a, b)), b);
}

Ref Emitter::size(const Size& size) {
  if (const auto known = size.constant()) return integers({*known});
  Ref sum = nullptr;
  for (const SizeTerm& term : SizeSum::terms_of(size)) {
    const bool subtracts = sum != nullptr && term.coefficient < 0;
    const int64_t factor = subtracts ? checked_sub(0, term.coefficient) : term.coefficient;
    Ref product = factor == 1 && !term.atoms.empty() ? nullptr : integers({factor});
    for (const SizeAtomPtr& each : term.atoms) {
      product = product == nullptr ? atom(*each) : arithmetic("Mul", atom(*each), product);
    }
    sum = sum == nullptr ? product : arithmetic(subtracts ? "Sub" : "Add", sum, product);
  }
  return shaped(sum, {1});
}

Ref Emitter::sizes(const Shape& sizes) {
  Refs parts;
  Ints run;
  for (const Size& each : sizes) {
    if (const auto known = each.constant()) {
      run.push_back(*known);
      continue;
    }
    if (!run.empty()) parts.push_back(integers(std::exchange(run, {})));
    parts.push_back(size(each));
  }
  if (!run.empty() || parts.empty()) parts.push_back(integers(run));
  if (parts.size() == 1) return parts[0];
  return shaped(add("Concat", DType::kI64, parts, {{"axis", 0}}), {std::ssize(sizes)});
}

}  // namespace twite::onnx_writer
