// What the files of twite._native share. The module deals in tuples, bytes and ready arrays; the
// Python files beside it check arguments, convert inputs and give the results their classes.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/unique_ptr.h>

#include <list>
#include <optional>
#include <string>

#include "calls.h"
#include "twite/twite.hpp"

namespace twite_python {

namespace nb = nanobind;

// Each adds its classes to the module.
void define_agents(nb::module_& module);
void define_benchmarks(nb::module_& module);
void define_conversion(nb::module_& module);
void define_models(nb::module_& module);
void define_networks(nb::module_& module);
void define_quantizers(nb::module_& module);
void define_trainers(nb::module_& module);

// ---- Text --------------------------------------------------------------------------------------

// A file's names need not be UTF-8. Their stray bytes become surrogates, and so find their way
// back.
nb::object to_name(const char* name);
std::string from_name(nb::handle name);

// For text that is only ever shown.
nb::object to_text(const std::string& text);

// From the result of os.fsencode.
inline std::string from_path(const nb::bytes& path) { return {path.c_str(), path.size()}; }

// ---- Descriptions, in the field order of the classes in _descriptions.py -----------------------

template <typename Items, typename Convert>
nb::tuple to_tuple(const Items& items, const Convert& convert) {
  nb::list list;
  for (const auto& item : items) list.append(convert(item));
  return nb::tuple(list);
}

nb::tuple describe_spec(const twite::Spec& spec);
nb::tuple describe_model(const twite::ModelInfo& info);
nb::tuple describe_device(const twite::Device& device);
nb::tuple describe_report(const twite::Report& report);
nb::tuple describe_seeded(const twite::BenchmarkInput& input);

// By the field names of Diagnosis in _doctor.py.
nb::dict describe_diagnosis(const twite::Diagnosis& diagnosis);

// ---- Arrays ------------------------------------------------------------------------------------

// From a dict of inputs' names and their sizes.
using NamedShapes = decltype(twite::BenchmarkOptions::shapes);
NamedShapes to_shapes(nb::handle by_name);

// Holds an array's memory in place.
class Buffer {
 public:
  explicit Buffer(nb::handle array, int flags = PyBUF_C_CONTIGUOUS) {
    if (PyObject_GetBuffer(array.ptr(), &view_, flags) != 0) throw nb::python_error();
  }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { PyBuffer_Release(&view_); }

  const Py_buffer& view() const { return view_; }

 private:
  Py_buffer view_{};
};

// The caller's arrays as the library's inputs. Only an unaligned one is copied.
class Inputs {
 public:
  // From what Binder.bind gives.
  explicit Inputs(const nb::dict& arrays) { add_bound(arrays); }

  // From what a caller passed. An array that is ready, or a flat dict of such, is taken as it is,
  // which saves a microsecond for each. Anything else goes through `bind` first.
  Inputs(nb::handle given, nb::handle bind);

  const twite::Tensors& tensors() const { return tensors_; }

 private:
  bool add_if_ready(const std::string& name, nb::handle array);
  bool add_all_if_ready(nb::handle given);
  void add_bound(const nb::dict& arrays);
  void add_array(const std::string& name, twite::DType dtype, const Py_buffer& view);
  void add_value(const std::string& name, nb::handle value);

  std::list<Buffer> buffers_;
  twite::Tensors tensors_;
};

// Arrays over the tensors' own memory, which is freed with the last of them. Tiny ones are copied,
// and then the list goes to `spare`, if there is one.
nb::dict to_arrays(twite::Tensors tensors, std::optional<twite::Tensors>* spare = nullptr);

// ---- Models ------------------------------------------------------------------------------------

class Model : public Closable<twite::Model> {
 public:
  Model(twite::Model model, nb::object lent)
      : Closable("the model is closed: load it again", std::move(model), std::move(lent)) {}

  // A list of tiny outputs, for the next run to fill again. The GIL guards it.
  std::optional<twite::Tensors> spare_outputs;
};

class Trainer : public Closable<twite::Trainer> {
 public:
  Trainer(twite::Trainer trainer, nb::object lent, nb::object bind_inputs, nb::object bind_targets)
      : Closable("the trainer is closed: make another", std::move(trainer), std::move(lent)),
        bind_inputs_(std::move(bind_inputs)),
        bind_targets_(std::move(bind_targets)) {}

  // From what the caller passed.
  Inputs inputs(nb::handle given) const { return {given, bind_inputs_}; }
  Inputs targets(nb::handle given) const { return {given, bind_targets_}; }

 private:
  nb::object bind_inputs_;
  nb::object bind_targets_;
};

// How to compile a model, from the fields of `Loading` in _loading.py.
twite::Options to_options(const nb::tuple& loading);

}  // namespace twite_python
