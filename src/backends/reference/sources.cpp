#include "backends/random_stream.h"
#include "backends/reference/plan.h"

namespace twite::reference {

Plan plan(const op::Sizes& op, const BindContext& context) {
  std::vector<int64_t> values;
  values.reserve(op.elements.size());
  for (const Size& element : op.elements) values.push_back(context.evaluate(element));
  return {[values = std::move(values)](Call& call) {
    int64_t i = 0;
    for (const int64_t value : values) call.out().set(i++, value);
  }};
}

Plan plan(const op::Iota& /*op*/, const BindContext& /*context*/) {
  return {[](Call& call) {
    const Output y = call.out();
    for (int64_t i = 0, count = y.count(); i < count; ++i, call.tick()) y.set(i, i);
  }};
}

Plan plan(const op::Random& /*op*/, const BindContext& /*context*/) {
  return {[](Call& call) {
    const Output y = call.out();
    const RandomStream stream(call.in(0).get<int64_t>(0), call.in(0).get<int64_t>(1));
    for (int64_t i = 0, count = y.count(); i < count; ++i, call.tick()) {
      y.set(i, double{stream.at(i)});
    }
  }};
}

}  // namespace twite::reference
