// What the importer computes is tested from Python, against LiteRT. These tests give it what no
// converter writes, for the sanitizers to watch.
#include <gtest/gtest.h>

#include <bit>
#include <map>

#include "backends/reference/reference.h"
#include "formats/model_file.h"
#include "formats/tflite/model.h"
#include "formats/tflite/operators.h"
#include "support/failure.h"
#include "support/tensors.h"

namespace twite {
namespace {

// A FlatBuffer's value. Offsets are relative, so it can be put anywhere after its parent.
struct Flat {
  std::string bytes;
  size_t start = 0;  // Where an offset to it points.
  bool is_scalar = false;
};

std::string flat_word(int64_t value, size_t width = 4) {
  const auto bytes = std::bit_cast<std::array<char, 8>>(value);
  return {bytes.data(), width};
}

Flat flat_int(int64_t value) { return {flat_word(value), 0, true}; }
Flat flat_text(const std::string& text) { return {flat_word(std::ssize(text)) + text}; }

Flat flat_ints(const std::vector<int64_t>& values, size_t width = 4) {
  Flat list{flat_word(std::ssize(values))};
  for (const int64_t value : values) list.bytes += flat_word(value, width);
  return list;
}

// Appends a word for each item, and then those that are not scalars.
void append_words(std::string& bytes, const std::vector<Flat>& items) {
  std::string rest;
  for (size_t i = 0; i < items.size(); ++i) {
    const Flat& item = items[i];
    const size_t distance = 4 * (items.size() - i) + rest.size() + item.start;
    bytes += item.is_scalar ? item.bytes : flat_word(static_cast<int64_t>(distance));
    if (!item.is_scalar) rest += item.bytes;
  }
  bytes += rest;
}

Flat flat_list(const std::vector<Flat>& tables) {
  Flat list{flat_word(std::ssize(tables))};
  append_words(list.bytes, tables);
  return list;
}

Flat flat_table(const std::map<int, Flat>& fields) {
  const int count = fields.empty() ? 0 : fields.rbegin()->first + 1;
  Flat table{flat_word(4 + 2 * count, 2) + flat_word(4 + 4 * std::ssize(fields), 2)};
  std::vector<Flat> present;
  for (int field = 0; field < count; ++field) {
    if (fields.contains(field)) present.push_back(fields.at(field));
    table.bytes += flat_word(fields.contains(field) ? 4 * std::ssize(present) : 0, 2);
  }
  table.start = table.bytes.size();
  table.bytes += flat_word(std::ssize(table.bytes));
  append_words(table.bytes, present);
  return table;
}

class TfliteWriter {
 public:
  enum Type : uint8_t { kFloat = 0, kInt32 = 2, kUint8 = 3, kBool = 6, kComplex = 8, kInt8 = 9 };

  // With `content` it is a constant, and otherwise an input.
  void add(Type type, const std::vector<int64_t>& shape, const std::string& content = {},
           std::map<int, Flat> fields = {}) {
    if (content.empty()) inputs_.push_back(std::ssize(tensors_));
    fields[2] = flat_int(std::ssize(buffers_));
    buffers_.push_back(flat_table({{0, flat_text(content)}}));
    add_tensor(type, shape, std::move(fields));
  }

  // With one operator, which reads all the tensors so far.
  std::string finish(int64_t code, int tag, const std::map<int, Flat>& options, Type result) {
    std::vector<int64_t> operands;
    for (int64_t i = 0; i < std::ssize(tensors_); ++i) operands.push_back(i);
    const Flat outputs = flat_ints({std::ssize(tensors_)});
    add_tensor(result, {}, {});
    const int place = tag < tflite::kOptions2 ? 3 : 11;
    const Flat node = flat_table({{1, flat_ints(operands)},
                                  {2, outputs},
                                  {place, flat_int(tag % tflite::kOptions2)},
                                  {place + 1, flat_table(options)}});
    const Flat graph = flat_table(
        {{0, flat_list(tensors_)}, {1, flat_ints(inputs_)}, {2, outputs}, {3, flat_list({node})}});
    const Flat model = flat_table({{0, flat_int(3)},
                                   {1, flat_list({flat_table({{3, flat_int(code)}})})},
                                   {2, flat_list({graph})},
                                   {4, flat_list(buffers_)}});
    return flat_word(8 + static_cast<int64_t>(model.start)) + "TFL3" + model.bytes;
  }

 private:
  void add_tensor(Type type, const std::vector<int64_t>& shape, std::map<int, Flat> fields) {
    fields[0] = flat_ints(shape);
    fields[1] = flat_int(type);
    if (type == kInt8 || type == kUint8) {
      const Flat scales = flat_ints({std::bit_cast<int32_t>(0.5F)});
      fields[4] = flat_table({{2, scales}, {3, flat_ints({3}, 8)}});
    }
    tensors_.push_back(flat_table(fields));
  }

  std::vector<Flat> tensors_;
  std::vector<Flat> buffers_{flat_table({})};
  std::vector<int64_t> inputs_;
};

std::unique_ptr<ModelFile> open_tflite(const std::string& file) {
  return open_model_file(copy_memory(file.data(), file.size()), "", {});
}

// Whether it imports. Anything else must be an orderly refusal.
bool tflite_imports(const std::string& file) {
  try {
    open_tflite(file)->import({.evaluator = evaluate_node});
    return true;
  } catch (const Failure& failure) {
    EXPECT_NE(failure.code(), Code::kInternal) << failure.what();
  } catch (const MissingFacts&) {
    return false;
  } catch (const SizeTooComplex&) {
    return false;
  }
  return false;
}

// An int8 FULLY_CONNECTED whose weights [2, 4] are two blocks of two in compressed rows.
std::string sparse_layer() {
  const auto dense = [](int size) { return flat_table({{1, flat_int(size)}}); };
  const Flat rows = flat_table({{0, flat_int(1)},
                                {2, flat_int(3)},
                                {3, flat_table({{0, flat_ints({0, 1, 2}, 1)}})},
                                {4, flat_int(2)},
                                {5, flat_table({{0, flat_ints({1, 0}, 2)}})}});
  const Flat sparsity = flat_table(
      {{0, flat_ints({0, 1, 2})}, {1, flat_ints({1})}, {2, flat_list({dense(2), rows, dense(2)})}});
  TfliteWriter model;
  model.add(TfliteWriter::kInt8, {1, 4});
  model.add(TfliteWriter::kInt8, {2, 4}, "\1\2\3\4", {{6, sparsity}});
  model.add(TfliteWriter::kInt32, {2}, flat_word(-5, 8));
  return model.finish(9, 8, {{0, flat_int(1)}}, TfliteWriter::kInt8);
}

TEST(Tflite, AFileThatIsCutAnywhereIsTruncated) {
  const std::string file = sparse_layer();
  ASSERT_TRUE(tflite_imports(file));
  for (size_t length = 8; length < file.size(); ++length) {
    test::expect_failure(Code::kInvalidModel, "truncated",
                         [&] { open_tflite(file.substr(0, length)); });
  }
}

TEST(Tflite, AFileThatIsDamagedAnywhereImportsOrIsRefused) {
  const std::string file = sparse_layer();
  size_t refused = 0;
  for (size_t at = 0; at < file.size(); ++at) {
    for (const int flipped : {0x01, 0x84}) {
      std::string damaged = file;
      damaged[at] = static_cast<char>(damaged[at] ^ flipped);
      refused += tflite_imports(damaged) ? 0 : 1;
    }
  }
  EXPECT_GT(refused, file.size());
}

// A node with seeded operands and options, most of them ordinary and some extreme.
std::string odd_tflite_node(test::Random& random, int64_t code, const tflite::Operator& row) {
  using enum TfliteWriter::Type;
  const auto integer = [&] {
    return random.chance(0.9) ? random.pick<int64_t>({0, 0, 1, 1, 1, 2, 3, -1})
                              : random.pick<int64_t>({INT32_MIN, INT32_MAX, 1000});
  };
  const auto type = random.pick({kFloat, kFloat, kFloat, kInt8, kUint8, kInt32, kBool, kComplex});
  const int rank = random.pick({0, 1, 2, 2, 3, 4, 4, 4});
  TfliteWriter model;
  const int most = row.most_inputs < 0 ? 3 : row.most_inputs;
  for (int64_t i = random.chance(0.7) ? most : random.integer(0, most), at = 0; at < i; ++at) {
    std::vector<int64_t> shape;
    if (random.chance(at == 0 ? 0.9 : 0.4)) {
      shape.resize(random.chance(0.8) ? rank : random.pick({0, 1, 2}));
      for (int64_t& size : shape) size = random.pick({-1, 0, 1, 2, 2, 2, 2, 4});
      model.add(type, shape);
      continue;
    }
    const int count = random.pick({1, 2, std::max(rank, 1), std::max(2 * rank, 1)});
    std::string content;
    for (int j = 0; j < count; ++j) content += flat_word(integer());
    if (count > 1 || random.chance(0.5)) shape.push_back(count);
    model.add(kInt32, shape, content);
  }
  std::map<int, Flat> options;
  for (int field = 0; field < row.option_count; ++field) {
    if (random.chance(0.8)) options[field] = flat_int(integer());
  }
  return model.finish(code, row.options_tag, options,
                      random.chance(0.8) ? type : random.pick({kInt32, kBool, kFloat}));
}

TEST(Tflite, AnOddNodeImportsOrIsRefused) {
  constexpr int kTries = 20;
  test::Random random(1);
  size_t imported = 0;
  size_t tried = 0;
  for (int64_t code = 0; code < 256; ++code) {
    const std::string empty = TfliteWriter().finish(code, 0, {}, TfliteWriter::kFloat);
    const std::string name = open_tflite(empty)->description().operators[0].name;
    const tflite::Operator* row = tflite::find_operator({.kind = name});
    SCOPED_TRACE(name);
    for (int i = 0; i < kTries && row != nullptr; ++i, ++tried) {
      imported += tflite_imports(odd_tflite_node(random, code, *row)) ? 1 : 0;
    }
  }
  EXPECT_GT(imported, tried / 10);
}

}  // namespace
}  // namespace twite
