#include "runtime/model.h"

#include "base/checked.h"
#include "base/cpu.h"
#include "base/log.h"
#include "base/name_lists.h"
#include "base/source_names.h"
#include "capi/guard.h"
#include "capi/handles.h"
#include "formats/caffe2/caffe2_file.h"
#include "formats/folder.h"

using namespace twite;
using namespace twite::capi;

namespace {

void log_load(const Model& model, int64_t nanoseconds) {
  const std::string& name = model.source().name;
  const ModelOptions& options = model.source().options;
  const Report choice = model.placement();
  log_line(Severity::kInfo, [&] {
    const Description& file = model.description();
    const int threads = thread_count(options);
    return str(options.lazy ? "opened " : "loaded ", name, " in ", ceil_div(nanoseconds, 1'000'000),
               " ms: ", file.format, ", ", file.parameter_count, " parameters, on ", choice.backend,
               choice.device ? str(", ", *choice.device, ',') : "",
               choice.backend == "cpu" ? str(" (", isa_name(default_isa()), ')') : "", " with ",
               threads, threads == 1 ? " thread" : " threads");
  });
  if (choice.fallback.empty()) return;
  log_line(Severity::kWarning, [&] {
    return str(name, " runs on ", choice.backend,
               options.backend == BackendKind::kCpu ? " in f32" : "", ", because ",
               choice.fallback);
  });
}

std::unique_ptr<twite_model> load_nets(const ModelSources& nets, const twite_options& options) {
  const std::string name = options.name.empty() ? str("the pair of ", nets.first->description(),
                                                      " and ", nets.second->description())
                                                : quote(options.name);
  const CancelToken* token = options.token.get();
  auto file = in_context([&] { return str(name); },
                         [&] {
                           if (!options.model.signature.empty()) {
                             fail(Code::kInvalidArgument,
                                  "Caffe2 nets name no signatures, so leave the signature out");
                           }
                           return caffe2::open_pair(nets.first, nets.second, {token});
                         });
  return std::make_unique<twite_model>(ModelSource{name, std::move(file), options.model}, token);
}

twite_status load(const twite_options* options, twite_model** model,
                  FunctionRef<ModelSources(twite_options&)> open) {
  const twite_status status = guard([&] {
    result(model, "model");
    const int64_t start = now_ns();
    twite_options chosen = options == nullptr ? twite_options() : *options;
    if (!chosen.model.data_folder.empty()) chosen.resolver = nullptr;
    chosen.file = chosen.name;
    const ModelSources sources = open(chosen);
    const SourcePtr source =
        chosen.name.empty() ? sources.first : named(sources.first, quote(chosen.name));
    auto loaded =
        sources.second ? load_nets(sources, chosen) : std::make_unique<twite_model>(source, chosen);
    if (is_logged(Severity::kWarning)) log_load(loaded->model, now_ns() - start);
    *model = loaded.release();
  });
  if (status != TWITE_OK && status != TWITE_ERROR_CANCELLED) {
    log_line(Severity::kError, [] { return std::string(twite_last_error()); });
  }
  return status;
}

const void* need_bytes(const void* data, size_t bytes) {
  return bytes == 0 ? data : &need(static_cast<const char*>(data), "data");
}

twite_status load_pair_from_memory(SourcePtr (*open)(const void*, size_t), const void* first,
                                   size_t first_bytes, const void* second, size_t second_bytes,
                                   const twite_options* options, twite_model** model) {
  return load(options, model, [&](twite_options&) {
    return ModelSources{
        named(open(need_bytes(first, first_bytes), first_bytes), "the first buffer"),
        named(open(need_bytes(second, second_bytes), second_bytes), "the second buffer")};
  });
}

}  // namespace

twite_status twite_model_load(const char* path, const twite_options* options, twite_model** model) {
  return load(options, model, [&](twite_options& chosen) {
    const std::string file(need_text(path, "path"));
    chosen.file = file;
    if (chosen.model.data_folder.empty()) chosen.model.data_folder = folder_of(file);
    return open_file_or_folder(file, {chosen.token.get()});
  });
}

twite_status twite_model_load_memory(const void* data, size_t bytes, const twite_options* options,
                                     twite_model** model) {
  return load(options, model, [&](twite_options&) {
    return ModelSources{copy_memory(need_bytes(data, bytes), bytes)};
  });
}

twite_status twite_model_load_lent_memory(const void* data, size_t bytes,
                                          const twite_options* options, twite_model** model) {
  return load(options, model, [&](twite_options&) {
    return ModelSources{borrow_memory(need_bytes(data, bytes), bytes)};
  });
}

twite_status twite_model_load_fd(int fd, int64_t offset, int64_t length,
                                 const twite_options* options, twite_model** model) {
  return load(options, model,
              [&](twite_options&) { return ModelSources{open_descriptor(fd, offset, length)}; });
}

twite_status twite_model_load_pair(const char* first_path, const char* second_path,
                                   const twite_options* options, twite_model** model) {
  return load(options, model, [&](twite_options&) {
    return ModelSources{open_file(std::string(need_text(first_path, "first_path"))),
                        open_file(std::string(need_text(second_path, "second_path")))};
  });
}

twite_status twite_model_load_pair_memory(const void* first, size_t first_bytes, const void* second,
                                          size_t second_bytes, const twite_options* options,
                                          twite_model** model) {
  return load_pair_from_memory(copy_memory, first, first_bytes, second, second_bytes, options,
                               model);
}

twite_status twite_model_load_pair_lent_memory(const void* first, size_t first_bytes,
                                               const void* second, size_t second_bytes,
                                               const twite_options* options, twite_model** model) {
  return load_pair_from_memory(borrow_memory, first, first_bytes, second, second_bytes, options,
                               model);
}

twite_status twite_model_load_pair_fd(int first_fd, int64_t first_offset, int64_t first_length,
                                      int second_fd, int64_t second_offset, int64_t second_length,
                                      const twite_options* options, twite_model** model) {
  return load(options, model, [&](twite_options&) {
    return ModelSources{open_descriptor(first_fd, first_offset, first_length),
                        open_descriptor(second_fd, second_offset, second_length)};
  });
}

void twite_model_destroy(twite_model* model) { delete model; }

twite_status twite_model_get_info(const twite_model* model, const twite_model_info** info) {
  return guard([&] {
    result(info, "info");
    *info = need(model, "model").info.get();
  });
}

twite_status twite_model_read_attached_file(const twite_model* model, const char* name, void* data,
                                            size_t bytes) {
  return guard([&] {
    const auto open = need(model, "model").keep_open();
    const std::vector<AttachedFile>& files = model->model.description().files;
    const std::string_view wanted = need_text(name, "name");
    std::vector<std::string> names;
    for (const AttachedFile& file : files) {
      names.push_back(quote(file.name));
      if (file.name != wanted) continue;
      if (file.size != bytes) {
        fail(Code::kInvalidArgument, names.back(), " has ", file.size, " bytes, but got ", bytes);
      }
      if (bytes != 0)
        file.source->read(file.offset, &need(static_cast<char*>(data), "data"), bytes);
      return;
    }
    fail(Code::kInvalidArgument, "the model has no attached file ", quote(wanted), "; it has ",
         names.empty() ? "none" : join_some(names, ", "));
  });
}

twite_status twite_model_get_placement(const twite_model* model, twite_report* report) {
  return guard([&] {
    need(model, "model");
    need(report, "report").fill(model->model.placement());
  });
}

twite_status twite_model_await_backend(const twite_model* model, const twite_cancel_token* token) {
  return guard([&] { need(model, "model").model.await_backend(token_inside(token)); });
}

twite_status twite_model_run(const twite_model* model, const twite_tensors* inputs,
                             twite_tensors* outputs, const twite_run_options* options) {
  return guard([&] {
    const Model& loaded = need(model, "model").model;
    need(inputs, "inputs");
    need(outputs, "outputs");
    const CancelToken* token = options == nullptr ? nullptr : options->token.get();
    twite_report* profile = options == nullptr ? nullptr : options->profile;
    const twite_state* state = options == nullptr ? nullptr : options->state;
    Report report;
    outputs->change(loaded.description().outputs.size(), [&] {
      loaded.run(inputs->list, outputs->list, token, profile == nullptr ? nullptr : &report,
                 state == nullptr ? nullptr : state->state.get());
    });
    if (profile != nullptr) profile->fill_if_possible(std::move(report));
  });
}
