#include "formats/pte/method.h"

#include <algorithm>
#include <bit>

#include "base/error.h"
#include "formats/lowering/expect.h"

namespace twite::pte {
namespace {

using lowering::expect;

// The numbers of fields and of a union's members, from program.fbs.
namespace plan_field {
enum : uint8_t { kName, kTrees, kValues, kInputs, kOutputs, kChains, kOperators, kDelegates };
}
namespace tensor_field {
enum : uint8_t {
  kType,
  kOffset,
  kSizes,
  kOrder,
  kGrad,
  kData,
  kMemory,
  kLayout,
  kDynamism,
  kExtra
};
}
namespace value_tag {
enum : uint8_t {
  kNull = 1,
  kInt,
  kBool,
  kDouble,
  kTensor,
  kText,
  kInts,
  kDoubles,
  kBools,
  kTensors,
  kOptionalTensors
};
}
namespace instruction_tag {
enum : uint8_t { kKernel = 1, kDelegate, kMove, kJump, kFree };
}
constexpr int kChainInstructions = 2;

// What an entry or an instruction costs, in items of a list.
constexpr size_t kRecordCost = 32;

class MethodReader {
 public:
  MethodReader(const Table& plan, Storage& storage, Allowance& allowance)
      : plan_(plan), storage_(storage), allowance_(allowance) {}

  Method read() {
    method_.name = name_of(plan_);
    method_.input_tree = text(plan_.table(plan_field::kTrees), 0);
    method_.output_tree = text(plan_.table(plan_field::kTrees), 1);
    const std::vector<Table> values = tables(plan_, plan_field::kValues);
    method_.entries.resize(values.size());
    for (size_t i = 0; i < values.size(); ++i) {
      in_context([&] { return str("value ", i); },
                 [&] { read_entry(values[i], method_.entries[i]); });
    }
    for (const Entry& entry : method_.entries) {
      for (const Place item : entry.items) {
        expect(item == kNowhere || method_.entries[item].kind != Entry::Kind::kList,
               "a list holds a list");
      }
    }
    method_.inputs = places(plan_, plan_field::kInputs);
    method_.outputs = places(plan_, plan_field::kOutputs);
    for (const Table& kernel : tables(plan_, plan_field::kOperators)) {
      method_.kernels.push_back(find_kernel(text(kernel, 0), text(kernel, 1)));
    }
    for (const Table& delegate : tables(plan_, plan_field::kDelegates)) read_delegate(delegate);
    for (const Table& chain : tables(plan_, plan_field::kChains)) {
      const size_t first = method_.instructions.size();
      const std::vector<Table> all = tables(chain, kChainInstructions);
      for (const Table& each : all) {
        method_.instructions.push_back(
            in_context([&] { return str("instruction ", method_.instructions.size()); },
                       [&] { return read_instruction(each, first, all.size()); }));
      }
    }
    method_.missing_weights = storage_.take_missing();
    return std::move(method_);
  }

 private:
  std::vector<Table> tables(const Table& table, int field) {
    allowance_.spend(table.extent(field).size * kRecordCost);
    return table.tables(field);
  }

  std::vector<int64_t> ints(const Table& table, int field, size_t bytes) {
    allowance_.spend(table.extent(field).size);
    return table.ints(field, bytes);
  }

  std::string text(const Table& table, int field) {
    allowance_.spend(table.extent(field).size);
    return table.text(field);
  }

  Place place(int64_t index) const { return index_in(index, method_.entries.size(), "value"); }

  std::vector<Place> places(const Table& table, int field) {
    std::vector<Place> all;
    for (const int64_t index : ints(table, field, 4)) all.push_back(place(index));
    return all;
  }

  void read_entry(const Table& value, Entry& entry) {
    using namespace value_tag;
    const auto tag = value.scalar<uint8_t>(0);
    const Table held = value.table(1);
    aten::Argument::List literals;
    switch (tag) {
      case kNull:
        return;
      case kInt:
        entry.literal = {Size(held.scalar<int64_t>(0))};
        entry.dtype = DType::kI64;
        return;
      case kBool:
        entry.literal = {held.scalar<uint8_t>(0) != 0};
        entry.dtype = DType::kBool;
        return;
      case kDouble:
        entry.literal = {held.scalar<double>(0)};
        entry.dtype = DType::kF64;
        return;
      case kTensor:
        return read_tensor(held, entry);
      case kText:
        entry.literal = {text(held, 0)};
        return;
      case kDoubles:
      case kBools:
        for (const int64_t bits : ints(held, 0, tag == kBools ? 1 : 8)) {
          literals.push_back(tag == kBools ? aten::Argument{bits != 0}
                                           : aten::Argument{std::bit_cast<double>(bits)});
        }
        entry.literal = {std::move(literals)};
        return;
      case kInts:
      case kTensors:
      case kOptionalTensors:
        entry.kind = Entry::Kind::kList;
        for (const int64_t index : ints(held, 0, tag == kInts ? 8 : 4)) {
          entry.items.push_back(index == -1 && tag == kOptionalTensors ? kNowhere : place(index));
        }
        return;
      default:
        fail(Code::kInvalidModel, "it is of the unknown kind ", tag);
    }
  }

  void read_tensor(const Table& tensor, Entry& entry) {
    using namespace tensor_field;
    entry.kind = Entry::Kind::kTensor;
    entry.dtype = aten::dtype_of_scalar_type(tensor.scalar<int8_t>(kType));
    entry.sizes = Dims(ints(tensor, kSizes, 4));
    element_count(entry.sizes);
    const Dims plain = Dims::range(entry.sizes.size());
    entry.order = Dims(ints(tensor, kOrder, 1));
    if (entry.order.empty() || plain.empty()) entry.order = plain;
    expect(std::ranges::is_permutation(entry.order, plain), "its dim order is ", entry.order);
    const auto dynamism = tensor.scalar<uint8_t>(kDynamism);
    expect(dynamism <= 2 && tensor.scalar<int32_t>(kOffset) == 0 &&
               tensor.scalar<int8_t>(kLayout) == 0,
           "its layout is unknown");
    entry.dynamism = static_cast<Entry::Sizes>(dynamism);
    entry.requires_grad = tensor.scalar<uint8_t>(kGrad) != 0;

    const Table extra = tensor.table(kExtra);
    const Table memory = tensor.table(kMemory);
    const auto data = tensor.scalar<uint32_t>(kData);
    const bool external = extra.scalar<uint8_t>(2) != 0;
    entry.name = text(extra, 1);
    entry.is_planned = static_cast<bool>(memory);
    entry.is_stored = external || data > 0;
    if (memory) {
      entry.address = str(memory.scalar<uint32_t>(0), ':', memory.scalar<uint32_t>(2), ':',
                          memory.scalar<uint32_t>(1));
    } else if (!entry.name.empty() || data > 0) {
      entry.address = entry.name.empty() ? str(data) : str('"', entry.name);
    }
    if (!entry.is_stored || entry.dtype == DType::kUnknown) return;
    const Range range = external ? external_range(entry)
                        : memory ? storage_.initial_value(extra.scalar<uint64_t>(0), data)
                                 : storage_.constant(data);
    if (!range.source) return;
    expect(byte_size(entry.dtype, element_count(entry.sizes)) <= range.size, "its ", entry.dtype,
           ' ', entry.sizes, " do not fit the ", range.size, " bytes that are stored for it");
    entry.constant = stored_constant(range.source, range.offset, entry.dtype,
                                     permuted(entry.sizes, entry.order));
  }

  // A view of a weight has its name but other sizes, so those are compared only at its first use.
  Range external_range(const Entry& entry) {
    const Named named = storage_.find(entry.name);
    if (!named.layout) return named.range;
    const DType dtype = aten::dtype_of_scalar_type(named.layout.scalar<int8_t>(named.first_field));
    const Dims sizes(named.layout.ints(named.first_field + 1));
    const bool is_first = checked_.try_emplace(entry.name).second;
    expect(dtype == entry.dtype && (sizes == entry.sizes || !is_first), "the weight ",
           quote(entry.name), " is ", entry.dtype, ' ', entry.sizes, ", but ",
           named.range.source->description(), " has ", dtype, ' ', sizes,
           "; that file belongs to another model");
    return named.range;
  }

  void read_delegate(const Table& table) {
    const std::string name = str("delegate", method_.delegates.size());
    Delegate& delegate = method_.delegates.emplace_back();
    delegate.name = text(table, 0);
    if (delegate.name != xnnpack::kDelegateId) return;
    const auto find = [&](const std::string& key) { return storage_.find(key).range; };
    in_context([&]() -> const std::string& { return name; },
               [&] {
                 delegate.blob.emplace(storage_.blob(table.table(1)), find, name,
                                       allowance_.cancellation());
               });
    const xnnpack::Contents& contents = delegate.blob->contents();
    allowance_.spend((contents.operators.size() + contents.weights.size()) * kRecordCost);
  }

  Instruction read_instruction(const Table& table, size_t chain_start, size_t chain_length) {
    using namespace instruction_tag;
    using Kind = Instruction::Kind;
    const auto tag = table.scalar<uint8_t>(0);
    const Table call = table.table(1);
    const auto first = call.scalar<int32_t>(0);
    if (tag == kFree) return {};
    if (tag == kMove) return {Kind::kMove, 0, {place(first)}, {place(call.scalar<int32_t>(1))}};
    if (tag == kJump) {
      const size_t target = index_in(call.scalar<int32_t>(1), chain_length + 1, "instruction");
      return {Kind::kJump, chain_start + target, {place(first)}};
    }
    expect(tag == kKernel || tag == kDelegate, "it is of the unknown kind ", tag);
    Instruction made{tag == kKernel ? Kind::kKernel : Kind::kDelegate, 0, places(call, 1)};
    if (tag == kKernel) {
      made.target = index_in(first, method_.kernels.size(), "operator");
      part_kernel_arguments(made);
    } else {
      made.target = index_in(first, method_.delegates.size(), "delegate");
      part_delegate_arguments(made);
    }
    return made;
  }

  static void move_to_outputs(Instruction& call, size_t count) {
    call.outputs.assign(call.inputs.end() - static_cast<ptrdiff_t>(count), call.inputs.end());
    call.inputs.resize(call.inputs.size() - count);
  }

  void part_delegate_arguments(Instruction& call) const {
    const std::optional<xnnpack::Blob>& blob = method_.delegates[call.target].blob;
    if (!blob) return;
    const xnnpack::Contents& contents = blob->contents();
    expect(call.inputs.size() == contents.input_count + contents.output_count,
           "its arguments do not fit its delegate");
    move_to_outputs(call, contents.output_count);
  }

  // The last argument is the result. An out variant has the same just before it, to write to.
  void part_kernel_arguments(Instruction& call) {
    const Kernel& kernel = method_.kernels[call.target];
    std::vector<Place>& inputs = call.inputs;
    if (kernel.kind == Kernel::Kind::kMissing) return;
    expect(inputs.size() >= 2, "it has too few arguments");
    if (kernel.kind == Kernel::Kind::kStack) {
      call.outputs = {inputs[0]};
      inputs.erase(inputs.begin());
      return;
    }
    move_to_outputs(call, 1);
    call.is_in_place = kernel.resolved.in_place;
    if (kernel.kind != Kernel::Kind::kRow || call.is_in_place) return;
    const Entry& result = method_.entries[call.outputs[0]];
    if (result.kind != Entry::Kind::kList) {
      if (inputs.back() == call.outputs[0]) inputs.pop_back();
      return;
    }
    allowance_.spend(result.items.size());
    call.outputs = result.items;
    expect(std::ranges::count(call.outputs, kNowhere) == 0, "a result is None");
    const Entry& before = method_.entries[inputs.back()];
    if (before.kind == Entry::Kind::kList && before.items == call.outputs) {
      inputs.pop_back();
    } else if (inputs.size() > call.outputs.size() &&
               std::equal(call.outputs.rbegin(), call.outputs.rend(), inputs.rbegin())) {
      inputs.resize(inputs.size() - call.outputs.size());
    }
  }

  const Table& plan_;
  Storage& storage_;
  Allowance& allowance_;
  Method method_;
  std::unordered_map<std::string, Place> checked_;
};

}  // namespace

Allowance::Allowance(Cancellation cancellation, LimitKind kind)
    : cancellation_(cancellation), kind_(kind) {}

void Allowance::spend(uint64_t items) {
  cancellation_.poll();
  bytes_ += items * sizeof(int64_t);
  require_within(kind_, kind_ == LimitKind::kNodes ? bytes_ / kBytesLikeANode : bytes_);
}

std::string name_of(const Table& method) { return method.text(plan_field::kName); }

bool is_constant(const Table& method) {
  if (method.extent(plan_field::kChains).size > 1 || method.extent(plan_field::kInputs).size > 0) {
    return false;
  }
  return std::ranges::all_of(method.tables(plan_field::kChains), [](const Table& chain) {
    return chain.extent(kChainInstructions).size == 0;
  });
}

Method read_method(const Table& table, Storage& storage, Allowance& allowance) {
  return MethodReader(table, storage, allowance).read();
}

}  // namespace twite::pte
