// A Windows DLL or program. The offsets are those of Microsoft's "PE Format".

#include <algorithm>

#include "doctor/binary.h"

namespace twite::cli {
namespace {

constexpr uint64_t kMostSections = 96;      // The loader's own limit.
constexpr uint64_t kMostExports = 1 << 16;  // Each has an ordinal of 16 bits.

Processor pe_processor(uint64_t machine) {
  if (machine == 0xAA64) return Processor::kArm64;
  if (machine == 0x1C4) return Processor::kArm;
  if (machine == 0x8664) return Processor::kX64;
  if (machine == 0x14C) return Processor::kX86;
  return Processor::kOther;
}

class PeReader {
 public:
  explicit PeReader(Bytes file) : file_(file), names_(file) {}

  Binary read() {
    const Bytes header = file_.from(file_.u32(0x3C));
    if (header.u32(0) != 0x4550) refuse_file();  // "PE\0\0"
    const Bytes optional = header.part(24, header.u16(20));
    read_sections(header.from(24 + optional.size()), header.u16(6));
    constexpr uint64_t kWideMagic = 0x20B;
    directories_ = optional.from(optional.u16(0) == kWideMagic ? 108 : 92);

    Binary binary{.format = "PE", .built_for = {System::kWindows, pe_processor(header.u16(4))}};
    constexpr uint64_t kIsDll = 0x2000;
    if ((header.u16(22) & kIsDll) == 0) binary.kind = Binary::Kind::kFixedProgram;
    if (const uint64_t address = directory(0)) binary.exports = read_exports(at(address));
    if (const uint64_t address = directory(1)) binary.needs = read_imports(at(address));
    return binary;
  }

 private:
  struct Section {
    uint64_t address;
    Bytes content;
  };

  void read_sections(Bytes table, uint64_t count) {
    constexpr uint64_t kEntrySize = 40;
    if (count > kMostSections) refuse_file();
    for (uint64_t i = 0; i < count; ++i) {
      const Bytes entry = table.part(i * kEntrySize, kEntrySize);
      if (entry.u32(16) == 0) continue;
      sections_.push_back({entry.u32(12), file_.part(entry.u32(20), entry.u32(16))});
    }
  }

  // The address of a table, or 0 if there is none.
  uint64_t directory(uint64_t index) const {
    return index < directories_.u32(0) ? directories_.u32(4 + 8 * index) : 0;
  }

  // From an address to the end of its section.
  Bytes at(uint64_t address) const {
    for (const Section& section : sections_) {
      if (address >= section.address && address - section.address < section.content.size()) {
        return section.content.from(address - section.address);
      }
    }
    refuse_file();
  }

  std::vector<std::string> read_exports(Bytes table) {
    std::vector<std::string> exports;
    if (table.u32(24) == 0) return exports;
    if (table.u32(24) > kMostExports) refuse_file();
    const Bytes addresses = at(table.u32(32)).part(0, 4 * table.u32(24));
    for (uint64_t offset = 0; offset < addresses.size(); offset += 4) {
      exports.push_back(names_.read(at(addresses.u32(offset))));
    }
    return exports;
  }

  std::vector<std::string> read_imports(Bytes table) {
    constexpr uint64_t kEntrySize = 20;
    std::vector<std::string> dlls;
    for (size_t count = 0; table.u32(12) != 0; table = table.from(kEntrySize)) {
      if (++count > kMostNeeds) refuse_file();
      std::string dll = names_.read(at(table.u32(12)));
      if (std::ranges::count(dlls, dll) == 0) dlls.push_back(std::move(dll));
    }
    return dlls;
  }

  Bytes file_;
  NameReader names_;
  Bytes directories_;  // Starts with their count.
  std::vector<Section> sections_;
};

}  // namespace

Binary read_pe(Bytes file) { return PeReader(file).read(); }

}  // namespace twite::cli
