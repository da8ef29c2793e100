#include "runtime/program.h"

#include <algorithm>
#include <map>

#include "backends/cpu/cpu.h"
#include "base/checked.h"
#include "base/error.h"
#include "base/hash.h"
#include "passes/passes.h"
#include "runtime/backend_choice.h"
#include "runtime/node_kernels.h"
#include "runtime/partition.h"
#include "runtime/rounded_steps.h"

namespace twite {
namespace {

class Compiler {
 public:
  Compiler(Graph graph, const Backend& backend, const CompileContext& context,
           const Offload* offload = nullptr)
      : graph_(std::move(graph)),
        backend_(backend),
        context_(context),
        offload_(offload),
        partition_(offload != nullptr ? partition_for(*offload, graph_) : Partition()),
        uses_(count_uses(graph_)),
        uses_left_(uses_),
        rounded_(rounded_steps(graph_)),
        facts_(graph_.values.size()),
        stage_of_symbol_(graph_.symbols.size()) {}

  // The weights of regions, and those that are left for compile(), come from the stock in use.
  void compile_kernels(PageStock* stock) {
    const auto backend_at = [&](size_t node) -> const Backend& { return backend_of(node); };
    if (offload_ == nullptr) kernels_.compile_ahead(graph_, backend_at, context_, stock);
  }

  Program compile(std::span<const Carry> carries = {}) && {
    program_.symbols = graph_.symbols;
    program_.stages.emplace_back();
    for (const ValueInfo& value : graph_.values) {
      const auto id = static_cast<ValueId>(program_.types.size());
      program_.types.push_back(value.type);
      program_.homes.push_back(id);
      if (value.producer < 0) define(id, nullptr);
    }
    program_.sources.resize(graph_.values.size(), Program::kNoInput);
    for (const Port& port : graph_.inputs) {
      program_.sources[port.value] = static_cast<int>(program_.inputs.size());
      program_.inputs.push_back(port.value);
    }
    auto part = partition_.parts.begin();
    for (size_t next = 0; next < graph_.nodes.size();) {
      context_.team.poll();
      const bool offloaded = part != partition_.parts.end() && part->first == next;
      const std::span<const Node> nodes(&graph_.nodes[next], offloaded ? (part++)->count : 1);
      if (offloaded) {
        add_part(nodes);
      } else {
        in_context([&] { return describe(nodes[0].origin); }, [&] { add(nodes[0]); });
      }
      for (const Node& node : nodes) release_operands(node);
      next += nodes.size();
    }
    add_outputs(carries);
    place_results();
    place_checks();
    return std::move(program_);
  }

 private:
  // A point in the run: a stage, and a step in it.
  struct Time {
    size_t stage = 0;
    int step = 0;
  };
  struct Facts {
    Time defined;
    Time last_read;
    int first_written = 0;           // A step of the stage that defines it.
    bool loaded = false;             // For a constant.
    bool needs_room = false;         // For the result of an instruction, until it has a place.
    ValueId begins_with = kNoValue;  // For a Concat that only appends: its first operand's home.
  };

  size_t index_of(const Node& node) const {
    return static_cast<size_t>(&node - graph_.nodes.data());
  }

  const Backend& backend_of(size_t node) const {
    return rounded_[node] ? backend_.baseline() : backend_;
  }

  NodeInfo info_of(const Node& node, const char* backend) const {
    const bool has_indices = node.as<op::Gather>() != nullptr || node.as<op::Scatter>() != nullptr;
    return {node.origin,
            op_name(node.op),
            node.inputs,
            node.outputs,
            multiply_adds_of(node),
            has_indices ? node.inputs[1] : kNoValue,
            backend,
            offload_ != nullptr ? partition_.reasons[index_of(node)] : ""};
  }

  // A folded weight is freed as soon as it is packed, so that not all are held twice.
  void release_operands(const Node& node) {
    for (const ValueId id : node.inputs) {
      if (--uses_left_[id] == 0) graph_.values[id].constant.reset();
    }
  }

  Stage& stage() { return program_.stages.back(); }
  Time now() { return {program_.stages.size() - 1, static_cast<int>(stage().instructions.size())}; }

  static void depend_on(Stage& stage, int symbol) {
    stage.symbols = std::max(stage.symbols, static_cast<size_t>(symbol + 1));
  }
  void depend_on_shape(ValueId id) {
    for (const Size& size : graph_.type(id).shape) depend_on(stage(), size.highest_symbol());
  }

  void define(ValueId id, const OriginPtr& origin) {
    facts_[id].defined = facts_[id].last_read = now();
    facts_[id].first_written = now().step;
    const Type& type = graph_.type(id);
    uint64_t hash = hash_combine(program_.stages.size(), static_cast<uint64_t>(type.dtype));
    for (const Size& size : type.shape) hash = hash_combine(hash, size.hash());
    const ValueId first = first_of_type_.emplace(hash, id).first->second;
    const bool alike =
        first != id && facts_[first].defined.stage == now().stage && graph_.type(first) == type;
    stage().values.push_back(
        {id, origin, constant_dims(type.shape).has_value(), alike ? first : kNoValue});
    depend_on_shape(id);
  }

  // Notes that the value's elements are needed now, and gives their home.
  ValueId read(ValueId id) {
    const ValueId home = program_.homes[id];
    facts_[home].last_read = now();
    if (graph_[home].constant && !std::exchange(facts_[home].loaded, true)) {
      program_.constants.emplace_back(home, load_plain(*graph_[home].constant, context_));
    }
    return home;
  }

  void trace_sources(const Node& node) {
    int source = Program::kNoInput;
    for (const ValueId id : node.inputs) {
      const int next = program_.sources[id];
      if (next == Program::kNoInput || next == source) continue;
      source = source == Program::kNoInput ? next : Program::kManyInputs;
    }
    for (const ValueId id : node.outputs) program_.sources[id] = source;
  }

  void add(const Node& node) {
    trace_sources(node);
    if (node.as<op::Reshape>() != nullptr) {
      program_.homes[node.outputs[0]] = read(node.inputs[0]);
      define(node.outputs[0], node.origin);
    } else if (const auto* measure = node.as<op::Measure>()) {
      add_control(node, Control::Kind::kMeasure, measure->first_symbol, {});
    } else if (const auto* choice = node.as<op::If>()) {
      add_control(node, Control::Kind::kIf, choice->first_symbol,
                  {choice->then_branch.get(), choice->else_branch.get()});
    } else if (const auto* loop = node.as<op::Loop>()) {
      add_control(node, Control::Kind::kLoop, loop->first_symbol, {loop->body.get()});
    } else {
      add_instruction(node);
    }
  }

  void add_instruction(const Node& node) {
    const Backend& backend = backend_of(index_of(node));
    Instruction instruction{info_of(node, backend.name()), kernels_.take(index_of(node))};
    if (!instruction.kernel) instruction.kernel = backend.compile(graph_, node, context_);
    instruction.highest_symbol = highest_symbol(node.op);
    depend_on(stage(), instruction.highest_symbol);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      instruction.reads.push_back(instruction.kernel->holds(i) ? kNoValue : read(node.inputs[i]));
      depend_on_shape(node.inputs[i]);
    }
    for (const ValueId id : node.outputs) {
      define(id, node.origin);
      facts_[id].needs_room = true;
    }
    if (&backend == &backend_) host_operands(node, instruction);
    if (instruction.kernel->takes_strips() && !context_.is_off(kStripsOptimization)) {
      instruction.rows = fed_row_rule(node);
    }
    if (appends_bytes(graph_, node) && std::ranges::count(instruction.reads, kNoValue) == 0) {
      facts_[node.outputs[0]].begins_with = instruction.reads[0];
    }
    stage().instructions.push_back(std::move(instruction));
  }

  std::optional<RowRule> fed_row_rule(const Node& node) {
    std::optional<RowRule> rule = row_rule_of(graph_, node);
    if (!rule || stage().instructions.empty() || !stage().instructions.back().rows) return rule;
    const ValueId before = stage().instructions.back().outputs[0];
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] == before && uses_[before] == 1 && rule->is_image[i]) rule->fed = i;
    }
    return rule;
  }

  // Has the kernels before a Concat along the last axis write into its result, where they can.
  void host_operands(const Node& node, Instruction& concat) {
    const auto* op = node.as<op::Concat>();
    const ValueId host = node.outputs[0];
    if (op == nullptr || op->axis != graph_.type(host).rank() - 1 || appends_bytes(graph_, node) ||
        context_.is_off(kConcatOptimization)) {
      return;
    }
    int64_t before = 0;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const ValueId id = node.inputs[i];
      const Type& type = graph_.type(id);
      const std::optional<int64_t> columns = type.shape.back().constant();
      if (!columns) return;
      Facts& facts = facts_[id];
      if (facts.needs_room && facts.defined.stage == now().stage && uses_[id] == 1) {
        Instruction& maker = stage().instructions[facts.defined.step];
        if (maker.kernel->spreads_rows()) {
          maker.host = host;
          maker.host_offset = byte_size(type.dtype, before);
          concat.reads[i] = kNoValue;
          facts.needs_room = false;
          facts_[host].first_written = std::min(facts_[host].first_written, facts.defined.step);
        }
      }
      before = checked_add(before, *columns);
    }
  }

  void add_part(std::span<const Node> nodes) {
    const Part part = part_of(graph_, nodes, uses_);
    std::unique_ptr<PartKernel> kernel = offload_->accelerator->compile(part, context_);
    program_.device_weight_bytes += kernel->weight_bytes();
    Instruction instruction{{nodes[0].origin, "", part.inputs, part.outputs}};
    instruction.part = kernel.get();
    instruction.kernel = std::move(kernel);
    for (const ValueId id : part.inputs) {
      instruction.reads.push_back(read(id));
      depend_on_shape(id);
    }
    for (const Node& node : nodes) {
      trace_sources(node);
      depend_on(stage(), highest_symbol(node.op));
      for (const ValueId id : node.outputs) define(id, node.origin);
      if (node.as<op::Reshape>() != nullptr) continue;
      instruction.members.push_back(
          {info_of(node, offload_->backend), index_of(node) - index_of(nodes[0])});
    }
    instruction.highest_symbol = static_cast<int>(stage().symbols) - 1;
    for (const ValueId id : part.outputs) facts_[id].needs_room = true;
    stage().instructions.push_back(std::move(instruction));
  }

  void add_control(const Node& node, Control::Kind kind, int first_symbol,
                   std::initializer_list<const Graph*> regions) {
    Control control{info_of(node, backend_.name()), kind};
    control.first_symbol = first_symbol;
    // The Builder limits how deep regions nest.
    for (const Graph* region : regions) {
      control.regions.push_back(Compiler(*region, backend_, context_).compile());
    }
    for (const ValueId id : node.inputs) read(id);

    const size_t next_stage = program_.stages.size();
    if (kind == Control::Kind::kMeasure) {
      const Size count = product(graph_.type(node.inputs[0]).shape);
      std::fill_n(stage_of_symbol_.begin() + first_symbol, count.constant().value_or(0),
                  next_stage);
    }
    for (size_t index = 0; index < node.outputs.size(); ++index) {
      const Type& type = graph_.type(node.outputs[index]);
      for (int axis = 0; axis < type.rank(); ++axis) {
        const Symbol* symbol = type.shape[axis].as_symbol();
        if (symbol == nullptr || symbol->id < first_symbol) continue;
        control.open_results.push_back({index, axis, symbol->id});
        stage_of_symbol_[symbol->id] = next_stage;
      }
    }
    if (const auto* loop = node.as<op::Loop>()) describe_loop(*loop, control);

    stage().control = std::move(control);
    program_.stages.emplace_back();
    for (const ValueId id : node.outputs) define(id, node.origin);
  }

  static void describe_loop(const op::Loop& loop, Control& control) {
    control.carried = static_cast<size_t>(loop.carried);
    control.counted = loop.trips || loop.body->outputs[0].value == loop.body->inputs[1].value;
    for (const OpenSize& open : control.open_results) {
      if (open.index >= control.carried) continue;
      const Type& type = loop.body->type(loop.body->inputs[2 + open.index].value);
      control.open_carried.push_back(
          {open.index, open.axis, type.shape[open.axis].as_symbol()->id});
    }
  }

  // Whether an instruction can write it straight into the memory that is given for it.
  bool add_output(size_t index) {
    const ValueId id = program_.outputs[index];
    Facts& home = facts_[read(id)];
    // That memory can be had only once the output's shape is known.
    const bool direct = home.needs_room && home.defined.stage == facts_[id].defined.stage;
    if (direct) {
      home.needs_room = false;
      program_.stages[home.defined.stage].outputs.push_back(index);
    } else {
      program_.copied_outputs.push_back(index);
    }
    return direct;
  }

  // Whether the output can share the input's memory.
  bool add_carried_output(const Carry& carry) {
    const ValueId input = program_.inputs[carry.input];
    const ValueId home = program_.homes[program_.outputs[carry.output]];
    const Facts& facts = facts_[home];
    if (!add_output(carry.output) || facts.begins_with != input) return home == input;
    Stage& maker = program_.stages[facts.defined.stage];
    maker.instructions[facts.defined.step].kernel = make_append_kernel(graph_.type(home).dtype);
    maker.extended.emplace_back(input, home);
    return true;
  }

  void add_outputs(std::span<const Carry> carries) {
    for (const Port& port : graph_.outputs) program_.outputs.push_back(port.value);
    // Of two outputs with one value, the first is written directly.
    for (const Carry& carry : carries) program_.in_place.push_back(add_carried_output(carry));
    std::vector<bool> carried(program_.outputs.size());
    for (const Carry& carry : carries) carried[carry.output] = true;
    for (size_t index = 0; index < carried.size(); ++index) {
      if (!carried[index]) add_output(index);
    }
  }

  void place_results() {
    for (ValueId id = 0; id < std::ssize(facts_); ++id) {
      const Facts& facts = facts_[id];
      if (!facts.needs_room) continue;
      Stage& maker = program_.stages[facts.defined.stage];
      if (facts.last_read.stage == facts.defined.stage) {
        maker.temporaries.push_back({id, facts.first_written, facts.last_read.step});
      } else {
        maker.kept.push_back(id);
      }
    }
  }

  void place_checks() {
    // A check may mention any symbol up to its highest.
    for (size_t id = 1; id < stage_of_symbol_.size(); ++id) {
      stage_of_symbol_[id] = std::max(stage_of_symbol_[id], stage_of_symbol_[id - 1]);
    }
    for (const Check& check : graph_.checks) {
      const int symbol = std::max(check.left.highest_symbol(), check.right.highest_symbol());
      Stage& first_able = program_.stages[symbol < 0 ? 0 : stage_of_symbol_[symbol]];
      first_able.checks.push_back(check);
      depend_on(first_able, symbol);
    }
  }

  Graph graph_;
  const Backend& backend_;
  const CompileContext& context_;
  const Offload* offload_;
  const Partition partition_;
  Program program_;
  NodeKernels kernels_;
  const std::vector<int> uses_;
  std::vector<int> uses_left_;
  std::vector<bool> rounded_;                  // By node.
  std::map<uint64_t, ValueId> first_of_type_;  // By a hash of the stage and the type.
  std::vector<Facts> facts_;                   // By value.
  std::vector<size_t> stage_of_symbol_;        // The first one in which it is bound.
};

}  // namespace

Program compile_program(Graph graph, const Backend& backend, const CompileContext& context,
                        std::span<const Carry> carries, const Offload* offload, PageStock* stock) {
  const auto takes_whole = [&](const Graph& owner, const Node& node) {
    const bool may_leave = offload != nullptr && &owner == &graph;  // Regions stay on the CPU.
    return backend.takes_whole(owner, node) &&
           !(may_leave && offload->accelerator->wants_pieces(owner, node));
  };
  remove_dead_code(graph);
  graph = decompose_composites(std::move(graph), takes_whole);
  Compiler compiler(std::move(graph), backend, context, offload);
  compiler.compile_kernels(stock);
  const PageStock::Use use(stock);
  return std::move(compiler).compile(carries);
}

}  // namespace twite
