#include "capi/guard.h"
#include "capi/handles.h"

using namespace twite;
using namespace twite::capi;

twite_status twite_state_create(const twite_model* model, const char* const* inputs,
                                const char* const* outputs, size_t count, twite_state** state) {
  return guard([&] {
    result(state, "state");
    need(model, "model");
    std::vector<StatePair> pairs;
    for (size_t i = 0; i < count; ++i) {
      need(inputs, "inputs");
      need(outputs, "outputs");
      pairs.push_back({std::string(need_text(inputs[i], "inputs[i]")),
                       std::string(need_text(outputs[i], "outputs[i]"))});
    }
    auto made = std::make_unique<twite_state>();
    made->state = model->model.new_state(pairs);
    for (const StateSlot& slot : made->state->wiring().slots) made->specs.add(slot.spec);
    *state = made.release();
  });
}

void twite_state_destroy(twite_state* state) { delete state; }

twite_status twite_state_reset(twite_state* state) {
  return guard([&] { need(state, "state").state->reset(); });
}

twite_status twite_state_get_specs(const twite_state* state, const twite_spec* const** specs,
                                   size_t* count) {
  return guard([&] {
    if (count != nullptr) *count = 0;
    result(specs, "specs");
    need(count, "count");
    *specs = need(state, "state").specs.data();
    *count = state->specs.size();
  });
}

twite_status twite_state_get(const twite_state* state, const char* name, twite_tensors* tensors) {
  return guard([&] {
    const State& held = *need(state, "state").state;
    const std::string wanted(need_text(name, "name"));
    need(tensors, "tensors");
    tensors->change(tensors->views.size() + 1, [&] { held.read(wanted, tensors->list); });
  });
}

twite_status twite_state_set(twite_state* state, const twite_tensors* tensors) {
  return guard([&] { need(state, "state").state->write(need(tensors, "tensors").list); });
}
