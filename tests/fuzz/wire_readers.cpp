// The library's readers of protobuf, FlatBuffers, JSON and zip, each asked for all that it offers.

#include "base/error.h"
#include "formats/flatbuffer.h"
#include "formats/json.h"
#include "formats/protobuf.h"
#include "formats/zip.h"
#include "harness.h"
#include "targets.h"

namespace twite::fuzz {
namespace {

// The walks stop after so many steps, since a small FlatBuffer can share its tables endlessly.
constexpr int kSteps = 200;

template <class Read>
void attempt(const Read& read) {
  try {
    read();
  } catch (const Failure& failure) {
    if (failure.code() == Code::kInternal) report_fault(failure.what());
  }
}

void require_inside(uint64_t offset, uint64_t size, std::string_view input) {
  if (offset > input.size() || size > input.size() - offset) {
    report_fault("an extent lies outside the file");
  }
}

// There is no schema, so a field's number says how to read it.
void walk(protobuf::Message message, std::string_view input) {
  std::vector<int64_t> integers;
  std::vector<float> reals;
  while (message.next()) {
    require_inside(message.payload().offset, message.payload().size, input);
    const unsigned way = message.field() % 8;
    if (way == 0) message.integer();
    if (way == 1) message.real();
    if (way == 2) message.text();
    if (way == 3) message.append_to(integers);
    if (way == 4) message.append_to(reals);
    if (way == 5) {
      for (auto numbers = message.numbers(protobuf::WireType::kFixed64); !numbers.done();) {
        numbers.take();
      }
    }
    if (way > 5) attempt([&] { walk(message.message(), input); });
  }
}

void walk(const flatbuffer::Table& table, std::string_view input, int& steps) {
  for (int field = 0; field <= table.field_count() && --steps > 0; ++field) {
    attempt([&] {
      if (!table.has(field)) return;
      const size_t width = size_t{1} << (steps % 4);
      const unsigned way = (table.scalar<uint8_t>(field) / 4 + field) % 7;
      if (way == 0) table.scalar<int64_t>(field);
      if (way == 1) table.text(field);
      if (way == 2) table.ints(field, width);
      if (way == 3) table.floats(field);
      if (way == 4) {
        const flatbuffer::Extent extent = table.extent(field, width);
        require_inside(extent.offset, extent.size, input);
      }
      if (way == 5) walk(table.table(field), input, steps);
      if (way == 6) {
        for (const flatbuffer::Table& each : table.tables(field)) walk(each, input, steps);
      }
    });
  }
}

void walk(const Json& json) {
  if (json.is(Json::Kind::kBool)) json.flag();
  if (json.is(Json::Kind::kNumber) || json.is(Json::Kind::kText)) attempt([&] { json.real(); });
  if (json.is(Json::Kind::kNumber)) attempt([&] { json.integer(); });
  if (json.is(Json::Kind::kList)) {
    for (const Json& item : json.items()) walk(item);
  }
  if (!json.is(Json::Kind::kObject)) return;
  for (const Json& member : json.members()) walk(member);
  attempt([&] { json[json.only_member().key()].text(); });
}

SourcePtr source_of(std::string_view input) { return borrow_memory(input.data(), input.size()); }

}  // namespace

void read_protobuf(std::string_view input) {
  attempt([&] {
    protobuf::Stream stream(source_of(input), {});
    walk(protobuf::Message(stream), input);
  });
}

void read_flatbuffer(std::string_view input) {
  int steps = kSteps;
  attempt(
      [&] { walk(flatbuffer::Table::root(source_of(input), {0, input.size()}), input, steps); });
}

void read_json(std::string_view input) {
  attempt([&] { walk(Json::parse(input)); });
}

void read_zip(std::string_view input) {
  attempt([&] {
    const Zip zip(source_of(input));
    for (const auto& member : zip.members()) {
      attempt([&] {
        const Zip::Extent extent = zip.locate(member.first);
        require_inside(extent.offset, extent.size, input);
        if (zip.read(member.first) != input.substr(extent.offset, extent.size)) {
          report_fault("a member is not what lies at its place");
        }
      });
    }
  });
}

}  // namespace twite::fuzz
