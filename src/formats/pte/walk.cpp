#include "formats/pte/walk.h"

#include <algorithm>

#include "formats/aten/arithmetic.h"
#include "formats/aten/call.h"
#include "formats/lowering/random.h"
#include "formats/pte/free_axes.h"
#include "formats/pte/registers.h"
#include "graph/flow.h"

namespace twite::pte {
namespace {

using aten::Argument;
using Kind = Instruction::Kind;
using lowering::expect;

[[noreturn]] void fail_on_jumps() {
  fail(Code::kUnsupported, "its jumps are not those of a cond, a map or a scan");
}

class Walk {
 public:
  Walk(const Method& method, const ImportOptions& options, Builder& builder)
      : method_(method),
        allowance_(options.cancellation, LimitKind::kNodes),
        registers_(method, builder) {}

  void run(const Survey& survey, std::span<const InputFacts> facts, Builder& builder) {
    const Description& description = survey.description;
    const std::vector<Value> inputs = add_inputs(builder, description.inputs, facts);
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i]) registers_[method_.inputs[i]] = {inputs[i]};
    }
    std::vector<Place> states;
    for (Place place = 0; place < method_.entries.size(); ++place) {
      const Entry& entry = method_.entries[place];
      if (!entry.is_state) continue;
      expect(entry.constant != nullptr, "the buffer ", place, " has an unknown element type");
      states.push_back(place);
      const Type type{entry.dtype, to_shape(entry.constant->shape())};
      registers_[place] = {from_memory(builder.add_input(entry.name, type), entry)};
    }
    if (survey.random) {
      random_.emplace(
          builder.add_input(lowering::kRandomStreamName, lowering::random_stream_type()));
    }

    lower(builder, 0, method_.instructions.size());

    builder.set_origin(nullptr);
    for (size_t i = 0; i < survey.outputs.size(); ++i) {
      builder.add_output(description.outputs[i].name, registers_.value(builder, survey.outputs[i]));
    }
    for (const Place place : states) {
      const Entry& entry = method_.entries[place];
      const Value next = make::reshape(registers_.value(builder, place), to_shape(entry.sizes));
      builder.add_output(entry.name, as_in_memory(next, entry));
    }
    if (random_) builder.add_output(lowering::kRandomStreamName, random_->next_state());
  }

 private:
  // The loop that is being lowered.
  struct Loop {
    Place counter = kNowhere;
    std::vector<Place> stacks;
    make::TripResults results;
    const Builder* body = nullptr;
  };

  const Instruction& at(size_t index) const { return method_.instructions[index]; }

  // The instructions from `first` up to `end`. A loop's own body is `inside` it.
  void lower(Builder& builder, size_t first, size_t end, bool inside = false) {
    for (size_t i = first; i < end;) {
      allowance_.spend(32);
      const Instruction& instruction = at(i);
      const bool loops = instruction.loop_end != 0 && !(inside && i == first);
      const Kernel* kernel = method_.kernel_of(instruction);
      const char* kind = loops ? "loop" : instruction.kind == Kind::kJump ? "cond" : "call";
      const auto origin = std::make_shared<Origin>(
          str("instruction", i), kernel != nullptr && !loops ? kernel->name : kind);
      builder.set_origin(origin);
      i = in_context([&] { return describe(origin); },
                     [&] {
                       if (loops) return lower_loop(builder, i, end);
                       if (instruction.kind == Kind::kJump) return lower_branches(builder, i, end);
                       lower_call(builder, instruction);
                       return i + 1;
                     });
    }
  }

  void lower_call(Builder& builder, const Instruction& call) {
    if (call.kind == Kind::kNothing) return;
    if (call.kind == Kind::kDelegate) return lower_delegate(builder, call);
    const Kernel* kernel = method_.kernel_of(call);
    if (kernel != nullptr && kernel->kind == Kernel::Kind::kRow)
      return lower_row(builder, *kernel, call);
    const Place result = call.outputs.at(0);
    if (kernel != nullptr && kernel->kind == Kernel::Kind::kArithmetic) {
      std::vector<Argument> operands;
      for (const Place input : call.inputs) operands.push_back(registers_.read(builder, input));
      return write_number(builder, result, aten::calculate(builder, kernel->formula, operands));
    }
    const Value x = registers_.value(builder, call.inputs[0]);
    if (kernel == nullptr || kernel->kind == Kernel::Kind::kItem)
      return registers_.write(result, x);
    if (kernel->kind == Kernel::Kind::kElementCount) {
      return write_number(builder, result, {product(x.shape())});
    }
    if (kernel->kind == Kernel::Kind::kAxisSize) {
      const Argument axis = registers_.read(builder, call.inputs.back());
      expect(axis.as<Size>() != nullptr, "it needs a tensor and an axis");
      return write_number(builder, result,
                          {x.size(builder.constant_size(*axis.as<Size>(), "an axis"))});
    }
    if (loop_.body != &builder || call.inputs.back() != loop_.counter) fail_on_jumps();
    loop_.stacks.push_back(result);
    loop_.results.items.push_back(x);
  }

  void write_number(Builder& builder, Place place, const Argument& number) {
    const Entry& entry = method_.entries[place];
    expect(entry.kind == Entry::Kind::kLiteral, "its result must be a number");
    if (number.as<Size>() != nullptr) {
      registers_[place] = number;
    } else {
      registers_.write(place, aten::to_value(builder, number, entry.dtype), false);
    }
  }

  void lower_row(Builder& builder, const Kernel& kernel, const Instruction& instruction) {
    const aten::Resolved& resolved = kernel.resolved;
    std::vector<aten::Passed> passed;
    for (const Place input : instruction.inputs) {
      const std::string_view name = kernel.parameters[passed.size()];
      Argument argument = registers_.read(builder, input);
      const Size* number = argument.as<Size>();
      if (number != nullptr && name.ends_with("dtype")) {
        argument = {aten::dtype_of_scalar_type(number->constant().value_or(-1))};
      }
      passed.push_back({name, std::move(argument)});
    }
    aten::Site site{&builder, {}, [&] {
                      if (!random_) fail(Code::kUnsupported, "it draws random numbers");
                      return random_->key(builder);
                    }};
    for (const Place output : instruction.outputs) {
      const bool wanted =
          site.results.empty() || method_.entries[method_.owner(output)].last_read > 0;
      site.results.push_back(wanted ? method_.entries[output].dtype : DType::kUnknown);
    }
    const aten::Call call(*resolved.row, resolved.name, std::move(passed), site);
    const auto* trip =
        resolved.name == "select.int" ? call["index"].as<aten::LateNumber>() : nullptr;
    aten::Results results =
        trip != nullptr ? aten::Results{make::gather(call.self(), trip->value, call.integer("dim"))}
                        : resolved.row->lower(call);
    results.resize(instruction.outputs.size());
    for (size_t i = 0; i < results.size(); ++i) {
      if (!call.wants(i)) continue;
      if (!results[i]) fail(Code::kUnsupported, "its result ", i, " is not supported");
      if (instruction.is_in_place) results[i] = make::broadcast(results[i], call.self().shape());
      registers_.write(instruction.outputs[i], results[i]);
    }
  }

  void lower_delegate(Builder& builder, const Instruction& call) {
    const std::optional<xnnpack::Blob>& blob = method_.delegates[call.target].blob;
    if (!blob) fail(Code::kInternal, "the survey let a delegate pass");
    allowance_.spend(blob->contents().operators.size() * 32);
    std::vector<Value> inputs;
    for (const Place input : call.inputs) {
      inputs.push_back(as_in_memory(registers_.value(builder, input), method_.entries[input]));
    }
    const std::vector<Value> results = blob->lower(builder, inputs, allowance_.cancellation());
    for (size_t i = 0; i < call.outputs.size(); ++i) {
      const Entry& entry = method_.entries[call.outputs[i]];
      Value result = results.at(i);
      if (entry.sizes.empty()) result = make::reshape(result, {});
      registers_.write(call.outputs[i], from_memory(result, entry));
    }
  }

  // ---- Control flow

  // The entries that some instructions write, and what they held before.
  class Changes {
   public:
    Changes(Walk& walk, size_t first, size_t end) : registers_(walk.registers_) {
      std::vector<bool> seen(walk.method_.entries.size());
      walk.allowance_.spend(end - first + seen.size() / 256);
      for (size_t i = first; i < end; ++i) {
        for (const Place output : walk.at(i).outputs) {
          const Place owner = walk.method_.owner(output);
          if (seen[owner]) continue;
          seen[owner] = true;
          places.push_back(owner);
          before_.push_back(registers_[owner]);
        }
      }
    }

    // So that no value of a region outlasts it.
    void undo() const {
      for (size_t i = 0; i < places.size(); ++i) registers_[places[i]] = before_[i];
    }

    std::vector<Place> places;

   private:
    Registers& registers_;
    std::vector<Argument> before_;
  };

  bool is_always_taken(const Instruction& jump) const {
    if (jump.kind != Kind::kJump) return false;
    const Entry& condition = method_.entries[jump.inputs[0]];
    const bool* flag = condition.literal.as<bool>();
    return flag != nullptr && !*flag && !condition.is_written;
  }

  // A jump over the first branch, which ends with a jump over the second. Gives the place after
  // both.
  size_t lower_branches(Builder& builder, size_t jump, size_t limit) {
    const size_t second = at(jump).target;
    if (second <= jump + 1 || second > limit || !is_always_taken(at(second - 1))) fail_on_jumps();
    const size_t end = at(second - 1).target;
    if (end < second || end > limit) fail_on_jumps();

    const Changes changes(*this, jump, end);
    std::vector<Place> kept;
    for (const Place place : changes.places) {
      if (method_.entries[place].last_read > end) kept.push_back(place);
    }
    const auto lower_one = [&](Builder& region, size_t from, size_t to) {
      lower(region, from, to);
      std::vector<Value> results;
      for (const Place place : kept) results.push_back(registers_.value(region, place));
      changes.undo();
      return results;
    };
    const Value condition = make::cast(registers_.value(builder, at(jump).inputs[0]), DType::kBool);
    const std::vector<Value> results = make::branch(
        builder, condition,
        [&](Builder& region) { return lower_one(region, jump + 1, second - 1); },
        [&](Builder& region) { return lower_one(region, second, end); });
    for (size_t i = 0; i < kept.size(); ++i) registers_.write(kept[i], results[i]);
    return end;
  }

  bool calculates(size_t index, std::string_view formula) const {
    const Kernel* kernel = method_.kernel_of(at(index));
    return kernel != nullptr && kernel->formula == formula && at(index).inputs.size() == 2;
  }

  bool holds(Place place, int64_t number) {
    const Size* size = registers_[place].as<Size>();
    return size != nullptr && *size == number;
  }

  // A map or a scan. It ends by adding 1 to a counter, and jumps back unless that equals the count.
  size_t lower_loop(Builder& builder, size_t first, size_t limit) {
    const size_t end = at(first).loop_end;
    if (end > limit || end < first + 3 || !calculates(end - 3, "_operator.add") ||
        !calculates(end - 2, "_operator.eq")) {
      fail_on_jumps();
    }
    const Instruction& step = at(end - 3);
    const Instruction& test = at(end - 2);
    const Place counter = step.outputs[0];
    if (step.inputs[0] != counter || test.inputs[0] != counter || !holds(counter, 0) ||
        !holds(step.inputs[1], 1) || test.outputs[0] != at(end - 1).inputs[0]) {
      fail_on_jumps();
    }

    const Changes changes(*this, first, end - 3);
    std::vector<Place> carried;
    std::vector<Value> start;
    for (const Place place : changes.places) {
      if (place == counter || place == test.inputs[1]) fail_on_jumps();
      if (registers_[place].as<Value>() == nullptr) continue;
      carried.push_back(place);
      start.push_back(registers_.value(builder, place));
    }
    const Loop outer = loop_;
    const auto body = [&](const make::Trip& trip) {
      const std::optional<lowering::RandomStream> stream = random_;
      if (random_) random_ = random_->in_trip(trip.number);
      loop_ = {.counter = counter, .body = &trip.builder};
      registers_[counter] = {aten::LateNumber{trip.number}};
      for (size_t i = 0; i < carried.size(); ++i) registers_[carried[i]] = {trip.carried[i]};
      lower(trip.builder, first, end - 3, true);
      for (const Place place : carried) {
        loop_.results.carried.push_back(registers_.value(trip.builder, place));
      }
      changes.undo();
      random_ = stream;
      return loop_.results;
    };
    const Argument count = registers_.read(builder, test.inputs[1]);
    const std::vector<Value> results =
        make::loop(builder, aten::to_value(builder, count, DType::kI64), {}, start, body);
    carried.insert(carried.end(), loop_.stacks.begin(), loop_.stacks.end());
    for (size_t i = 0; i < carried.size(); ++i) registers_.write(carried[i], results.at(i));
    registers_[counter] = count;
    loop_ = outer;
    return end;
  }

  const Method& method_;
  Allowance allowance_;
  Registers registers_;
  std::optional<lowering::RandomStream> random_;
  Loop loop_;
};

}  // namespace

void lower_method(const Method& method, const Survey& survey, const ImportOptions& options,
                  Builder& builder) {
  Walk(method, options, builder).run(survey, options.facts, builder);
}

}  // namespace twite::pte
