// twite._native: its errors, and the calls that concern the library as a whole.

#include "native.h"

namespace twite_python {
namespace {

void raise_error(const char* status, const char* message) {
  const nb::object type = nb::module_::import_("twite._errors").attr("BY_STATUS")[status];
  PyErr_SetObject(type.ptr(), to_text(message).ptr());
}

void translate_error(const std::exception_ptr& failure, void* /*unused*/) {
  try {
    std::rethrow_exception(failure);
  } catch (const twite::Error& error) {
    raise_error(twite::name_of(error.code()), error.what());
  } catch (const std::bad_alloc&) {
    raise_error(twite::name_of(twite::Status::kOutOfMemory), "out of memory");
  }
}

nb::dict run_doctor(std::optional<double> driver_timeout) {
  twite::Diagnosis diagnosis;
  without_gil([&] { diagnosis = twite::doctor(driver_timeout); });
  return describe_diagnosis(diagnosis);
}

nb::tuple list_devices() {
  std::vector<twite::Device> devices;
  without_gil([&] { devices = twite::devices(); });
  return to_tuple(devices, describe_device);
}

nb::dict dtype_codes() {
  nb::dict codes;
  for (twite_dtype code = TWITE_DTYPE_FLOAT32; twite_dtype_bits(code) != 0; ++code) {
    if (twite_dtype_bits(code) >= 8) codes[twite_dtype_name(code)] = code;
  }
  return codes;
}

}  // namespace
}  // namespace twite_python

NB_MODULE(_native, module) {
  using namespace twite_python;

  // A model that a daemon thread still holds at exit is no leak that a user could act on.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate_error);

  module.def("version", &twite::version);
  module.def("doctor", &run_doctor, nb::arg("driver_timeout").none());
  module.def("devices", &list_devices);
  module.def("isa", &twite::isa);
  module.def("set_limit", [](const nb::str& name, uint64_t value) {
    twite::set_limit(twite::limit_from_name(from_name(name)), value);
  });
  module.def("get_limit", [](const nb::str& name) {
    return twite::get_limit(twite::limit_from_name(from_name(name)));
  });
  module.def("dtype_codes", &dtype_codes);
  module.def("supported_operators", [](const nb::str& format) {
    return to_tuple(twite::supported_operators(from_name(format)), to_text);
  });

  nb::class_<Canceller>(module, "Canceller")
      .def(nb::init<>())
      .def("cancel", &Canceller::cancel)
      .def("cancelled", &Canceller::cancelled);

  define_models(module);
  define_agents(module);
  define_benchmarks(module);
  define_conversion(module);
  define_networks(module);
  define_quantizers(module);
  define_trainers(module);
}
