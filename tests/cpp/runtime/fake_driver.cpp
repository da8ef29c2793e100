#include "runtime/fake_driver.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <thread>

#include "backends/driver_thread.h"
#include "backends/reference/reference.h"
#include "formats/model_file.h"

namespace twite::test {
namespace {

FakeDevice* the_fake = nullptr;

void sleep_ms(int count) { std::this_thread::sleep_for(std::chrono::milliseconds(count)); }

void pass_stage(FakeDevice::Stage stage, int64_t patience_ns, FunctionRef<void()> poll) {
  FakeDevice* fake = the_fake;
  if (fake->fails_at == stage) throw DeviceFault{"the fake device was lost", "plug it in"};
  if (fake->hangs_at != stage) return;
  ++fake->hanging;
  ask_driver("fake", patience_ns, poll, [fake, stage] {
    while (fake->hangs_at == stage) sleep_ms(1);
    return --fake->hanging;
  });
}

class FakeKernel final : public PartKernel {
 public:
  struct Piece {
    std::vector<ValueId> inputs;
    std::vector<ValueId> outputs;
    std::unique_ptr<Kernel> kernel;  // None for a Reshape.
  };

  FakeKernel(const Part& part, const CompileContext& context, int64_t patience)
      : inputs(part.inputs), outputs(part.outputs), patience_ns(patience) {
    for (const ValueInfo& value : part.graph.values) types.push_back(value.type);
    constants.resize(types.size());
    used.resize(types.size());
    for (const Node& node : part.nodes) {
      Piece& piece = pieces.emplace_back(Piece{node.inputs, node.outputs});
      if (node.as<op::Reshape>() == nullptr) {
        piece.kernel = reference_backend().compile(part.graph, node, context);
      }
      for (const ValueId id : node.inputs) {
        const bool given = std::ranges::count(inputs, id) == 1;
        if (const auto& constant = part.graph[id].constant) constants[id] = own.plain(*constant);
        EXPECT_TRUE(used[id] || given != (constants[id] != nullptr)) << "value " << id;
        used[id] = true;
      }
      for (const ValueId id : node.outputs) used[id] = true;
    }
    ++the_fake->parts;
    ++the_fake->kernels_alive;
  }
  ~FakeKernel() override { --the_fake->kernels_alive; }

  std::string name() const override { return "fake"; }
  Code code_of(size_t node) const override { return {pieces.at(node).kernel->name(), "f32"}; }
  uint64_t weight_bytes() const override { return 0; }
  std::unique_ptr<PartStep> bind_part(const BindContext& context) const override;

  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  int64_t patience_ns;
  std::vector<Piece> pieces;
  WeightCache own;
  std::vector<Type> types;  // These three are by value.
  std::vector<std::shared_ptr<const Buffer>> constants;
  std::vector<bool> used;
};

class FakeStep final : public PartStep {
 public:
  FakeStep(const FakeKernel& kernel, const BindContext& context)
      : kernel_(kernel),
        given_(context.inputs.begin(), context.inputs.end()),
        wanted_(context.outputs.begin(), context.outputs.end()),
        memory_(kernel.types.size()) {
    std::vector<Dims> shapes(memory_.size());
    for (size_t id = 0; id < shapes.size(); ++id) {
      if (!kernel.used[id]) continue;
      shapes[id] = context.evaluate(kernel.types[id].shape);
      memory_[id] = Buffer(byte_size(kernel.types[id].dtype, element_count(shapes[id])));
      if (kernel.constants[id]) copy(memory_[id].data(), kernel.constants[id]->data(), id);
    }
    for (const FakeKernel::Piece& piece : kernel.pieces) {
      Bound& bound = pieces_.emplace_back();
      std::vector<Dims> operands;
      std::vector<Dims> results;
      bool empty = true;
      for (const ValueId id : piece.inputs) {
        operands.push_back(shapes[id]);
        bound.inputs.push_back(memory_[id].data());
      }
      for (const ValueId id : piece.outputs) {
        results.push_back(shapes[id]);
        bound.outputs.push_back(memory_[id].data());
        empty = empty && memory_[id].size() == 0;
      }
      if (!piece.kernel || empty) continue;
      bound.step = piece.kernel->bind({operands, results, context.symbols, context.threads});
      bound.scratch = Buffer(bound.step->scratch_size().total(context.threads));
    }
  }

  Traffic traffic() const override { return {pieces_.size(), 100}; }

  void run(const RunContext& context) const override {
    ++the_fake->runs;
    if (the_fake->delay_ms > 0) sleep_ms(the_fake->delay_ms);
    if (the_fake->shortcut) {
      the_fake->shortcut({given_, wanted_}, context);
    } else {
      compute(context);
    }
    // Last, so that a fault leaves results half written.
    const float error =
        the_fake->fails_at == FakeDevice::Stage::kRun ? 1e6F : the_fake->error.load();
    for (size_t i = 0; i < kernel_.outputs.size(); ++i) {
      const ValueId id = kernel_.outputs[i];
      if (kernel_.types[id].dtype == DType::kF32 && memory_[id].size() != 0 && error != 0) {
        context.output<float>(i)[0] += error;
      }
    }
    pass_stage(FakeDevice::Stage::kRun, kernel_.patience_ns, [&] { context.team.poll(); });
  }

 private:
  struct Bound {
    std::vector<const void*> inputs;
    std::vector<void*> outputs;
    std::unique_ptr<Step> step;
    Buffer scratch;
  };

  void copy(void* to, const void* from, size_t id) const {
    if (memory_[id].size() != 0) std::memcpy(to, from, memory_[id].size());
  }

  void compute(const RunContext& context) const {
    for (size_t i = 0; i < kernel_.inputs.size(); ++i) {
      copy(memory_[kernel_.inputs[i]].data(), context.inputs[i], kernel_.inputs[i]);
    }
    for (size_t i = 0; i < pieces_.size(); ++i) {
      const Bound& bound = pieces_[i];
      if (!kernel_.pieces[i].kernel) {
        copy(bound.outputs[0], bound.inputs[0], kernel_.pieces[i].outputs[0]);
      }
      if (!bound.step) continue;
      try {
        bound.step->run({bound.inputs, bound.outputs,
                         Scratch::in(bound.scratch.data(), bound.step->scratch_size()),
                         context.team});
      } catch (const Failure& failure) {
        if (failure.code() != Code::kInvalidInput) throw;
        throw NodeFailure{i, failure.what()};
      }
    }
    for (size_t i = 0; i < kernel_.outputs.size(); ++i) {
      copy(context.outputs[i], memory_[kernel_.outputs[i]].data(), kernel_.outputs[i]);
    }
  }

  const FakeKernel& kernel_;
  std::vector<Dims> given_;
  std::vector<Dims> wanted_;
  std::vector<Buffer> memory_;  // By value.
  std::vector<Bound> pieces_;
};

std::unique_ptr<PartStep> FakeKernel::bind_part(const BindContext& context) const {
  pass_stage(FakeDevice::Stage::kBind, patience_ns, [] {});
  return std::make_unique<FakeStep>(*this, context);
}

class FakeAccelerator final : public Accelerator {
 public:
  explicit FakeAccelerator(int64_t patience_ns) : patience_ns_(patience_ns) {}

  bool wants_pieces(const Graph& graph, const Node& node) const override {
    return !reference_backend().takes_whole(graph, node);
  }

  std::vector<std::string> refusals(const Graph& graph) const override {
    std::vector<std::string> reasons;
    for (const Node& node : graph.nodes) {
      for (const ValueId id : node.outputs) {
        if (the_fake->needs_sizes && !constant_dims(graph.type(id).shape)) {
          throw MissingFacts{.sizes = true};
        }
      }
      const bool refused = the_fake->refuses && the_fake->refuses(graph, node);
      reasons.push_back(refused ? str("the fake has no ", op_name(node.op)) : "");
    }
    return reasons;
  }

  std::unique_ptr<PartKernel> compile(const Part& part,
                                      const CompileContext& context) const override {
    pass_stage(FakeDevice::Stage::kCompile, patience_ns_, [&] { context.team.poll(); });
    return std::make_unique<FakeKernel>(part, context, patience_ns_);
  }

 private:
  int64_t patience_ns_;
};

std::vector<DeviceInfo> list_fakes(const DeviceOptions& options, const Cancellation& cancellation) {
  pass_stage(FakeDevice::Stage::kList, options.patience_ns, [&] { cancellation.poll(); });
  return the_fake->devices;
}

std::shared_ptr<const Accelerator> open_fake(const DeviceInfo& /*device*/,
                                             const DeviceOptions& options,
                                             const Cancellation& cancellation) {
  pass_stage(FakeDevice::Stage::kOpen, options.patience_ns, [&] { cancellation.poll(); });
  ++the_fake->opened;
  return std::make_shared<FakeAccelerator>(options.patience_ns);
}

constexpr std::array<Driver, 1> kFakeDrivers = {{{"vulkan", true, list_fakes, open_fake}}};

}  // namespace

FakeDriverTest::FakeDriverTest() { the_fake = &device_; }

FakeDriverTest::~FakeDriverTest() {
  device_.hangs_at = Stage::kNever;
  while (device_.hanging > 0) sleep_ms(1);
  EXPECT_EQ(device_.kernels_alive, 0);
  the_fake = nullptr;
}

ModelOptions FakeDriverTest::on(BackendKind backend, bool strict) {
  return {.threads = 1,
          .backend = backend,
          .strict = strict,
          .cache_folder = "",
          .drivers = kFakeDrivers};
}

void FakeDriverTest::refuse(std::vector<std::string> ops) {
  device_.refuses = [names = std::move(ops)](const Graph& /*graph*/, const Node& node) {
    return std::ranges::count(names, op_name(node.op)) != 0;
  };
}

void FakeDriverTest::await_hang() const {
  while (device_.hanging == 0) sleep_ms(1);
}

}  // namespace twite::test
