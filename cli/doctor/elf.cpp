// An ELF file, read as a loader reads it: through its segments and its dynamic table. The names of
// the constants and the offsets of the fields are those of the System V ABI.

#include <algorithm>
#include <map>

#include "doctor/binary.h"
#include "doctor/names.h"

namespace twite::cli {
namespace {

enum SegmentType : uint8_t { kPtLoad = 1, kPtDynamic = 2, kPtNote = 4, kPtTls = 7 };

enum DynamicTag : uint32_t {
  kDtNeeded = 1,
  kDtHash = 4,
  kDtStrtab = 5,
  kDtSymtab = 6,
  kDtSoname = 14,
  kDtTextrel = 22,
  kDtFlags = 30,
  kDtRelr = 36,
  kDtAndroidRelr = 0x6FFFE000,
  kDtGnuHash = 0x6FFFFEF5,
  kDtVersym = 0x6FFFFFF0,
  kDtVerneed = 0x6FFFFFFE,
};

// Far beyond any real library, and low enough to keep a damaged one from costing much.
constexpr uint64_t kMostSegments = 256;
constexpr uint64_t kMostDynamicEntries = 1024;
constexpr uint64_t kMostVersions = 1 << 15;
constexpr int kMostNotes = 64;

struct Segment {
  uint64_t type, flags, offset, address, size, alignment;
};

Processor elf_processor(uint64_t machine, bool wide) {
  if (machine == 183 && wide) return Processor::kArm64;
  if (machine == 40 && !wide) return Processor::kArm;
  if (machine == 62 && wide) return Processor::kX64;
  if (machine == 3 && !wide) return Processor::kX86;
  return Processor::kOther;
}

uint64_t lowest_bit(uint64_t value) { return value == 0 ? UINT64_MAX : value & (~value + 1); }

class ElfReader {
 public:
  explicit ElfReader(Bytes file) : file_(file), names_(file), wide_(file.u8(4) == 2) {}

  Binary read() {
    constexpr uint64_t kHexagon = 164;
    const bool little_endian = file_.u8(5) == 1;
    const bool linux_abi = file_.u8(7) == 0 || file_.u8(7) == 3;
    binary_.built_for = {linux_abi ? System::kLinux : System::kOther,
                         little_endian ? elf_processor(file_.u16(18), wide_) : Processor::kOther};
    binary_.for_coprocessor = file_.u16(18) == kHexagon;
    if (binary_.built_for.processor == Processor::kOther) return binary_;
    if (file_.u16(16) != 3) {
      binary_.kind = file_.u16(16) == 2 ? Binary::Kind::kFixedProgram : Binary::Kind::kObject;
    }
    if (binary_.kind == Binary::Kind::kObject) return binary_;
    read_segments();
    read_dynamic_table();
    read_symbols(read_versions());
    name_c_library();
    return std::move(binary_);
  }

 private:
  size_t word_size() const { return wide_ ? 8 : 4; }
  // A field as wide as an address, at one offset in 32-bit files and another in 64-bit ones.
  uint64_t word(Bytes record, uint64_t narrow, uint64_t wide) const {
    return record.number(wide_ ? wide : narrow, word_size());
  }

  // From an address to the end of its segment.
  Bytes at(uint64_t address) const {
    for (const Segment& each : segments_) {
      if (each.type == kPtLoad && address >= each.address && address - each.address < each.size) {
        return file_.part(each.offset, each.size).from(address - each.address);
      }
    }
    refuse_file();
  }

  std::string name(uint64_t offset) { return names_.read(strings_.from(offset)); }

  void read_segments() {
    const Bytes counts = file_.from(wide_ ? 54 : 42);
    const uint64_t entry_size = wide_ ? 56 : 32;
    const uint64_t count = counts.u16(2);
    if (counts.u16(0) != entry_size || count == 0 || count > kMostSegments) refuse_file();
    // The section headers come last, so this also notices a file that is cut short.
    binary_.has_sections =
        file_.part(word(file_, 32, 40), counts.u16(4) * counts.u16(6)).size() > 0;
    for (uint64_t i = 0; i < count; ++i) {
      const Bytes entry = file_.from(word(file_, 28, 32)).part(i * entry_size, entry_size);
      const Segment segment{entry.u32(0),       entry.u32(wide_ ? 4 : 24), word(entry, 4, 8),
                            word(entry, 8, 16), word(entry, 16, 32),       word(entry, 28, 48)};
      segments_.push_back(segment);
      if (segment.type == kPtNote) read_notes(segment);
      if (segment.type == kPtTls) binary_.native_tls = true;
      if (segment.type != kPtLoad) continue;
      if (segment.size > 0) file_.part(segment.offset, segment.size);
      constexpr uint64_t kWriteAndExecute = 3;
      if ((segment.flags & kWriteAndExecute) == kWriteAndExecute) binary_.writable_code = true;
      // To raise the field alone, as some patching tools do, moves nothing.
      binary_.alignment = std::min({binary_.alignment, std::max<uint64_t>(segment.alignment, 1),
                                    lowest_bit(segment.address - segment.offset)});
    }
  }

  void read_notes(const Segment& segment) {
    const Bytes notes = file_.part(segment.offset, segment.size);
    const uint64_t unit = segment.alignment == 8 ? 8 : 4;
    const auto padded = [&](uint64_t offset) { return (offset + unit - 1) / unit * unit; };
    uint64_t start = 0;
    for (int i = 0; i < kMostNotes && start + 12 <= notes.size(); ++i) {
      const Bytes note = notes.from(start);
      if (note.u32(0) == 8 && note.u32(8) == 1 && note.from(12).view().starts_with("Android")) {
        binary_.android_api = static_cast<int>(note.u16(20));
      }
      start = padded(padded(start + 12 + note.u32(0)) + note.u32(4));
    }
  }

  void read_dynamic_table() {
    const auto dynamic = std::ranges::find(segments_, uint64_t{kPtDynamic}, &Segment::type);
    if (dynamic == segments_.end()) {
      if (binary_.kind == Binary::Kind::kLibrary) refuse_file();
      return;
    }
    const Bytes table = file_.part(dynamic->offset, dynamic->size);
    std::vector<uint64_t> needed;
    for (uint64_t i = 0;; ++i) {
      if (i == kMostDynamicEntries || needed.size() > kMostNeeds) refuse_file();
      const Bytes entry = table.from(i * 2 * word_size());
      const uint64_t tag = word(entry, 0, 0);
      if (tag == 0) break;
      tags_[tag] = word(entry, 4, 8);
      if (tag == kDtNeeded) needed.push_back(tags_[tag]);
    }
    if (!tags_.contains(kDtStrtab) || !tags_.contains(kDtSymtab)) refuse_file();
    strings_ = at(tags_[kDtStrtab]);
    for (const uint64_t offset : needed) binary_.needs.push_back(name(offset));
    if (tags_.contains(kDtSoname)) binary_.soname = name(tags_[kDtSoname]);
    constexpr uint64_t kDfTextrel = 4;
    binary_.text_relocations = tags_.contains(kDtTextrel) || (tags_[kDtFlags] & kDfTextrel) != 0;
    binary_.relr = tags_.contains(kDtRelr);
    binary_.android_relr = tags_.contains(kDtAndroidRelr);
  }

  // The versions that it asks of other libraries, by the index that its symbols use.
  std::map<uint64_t, std::string> read_versions() {
    std::map<uint64_t, std::string> versions;
    if (!tags_.contains(kDtVerneed)) return versions;
    uint64_t seen = 0;
    for (Bytes library = at(tags_[kDtVerneed]);; library = library.from(library.u32(12))) {
      for (Bytes version = library.from(library.u32(8));; version = version.from(version.u32(12))) {
        if (++seen > kMostVersions) refuse_file();
        const std::string& text = versions[version.u16(6)] = name(version.u32(8));
        constexpr uint64_t kWeak = 2;
        if ((version.u16(4) & kWeak) == 0) note_version(text);
        if (version.u32(12) == 0) break;
      }
      if (library.u32(12) == 0) return versions;
    }
  }

  void note_version(const std::string& version) {
    if (matches_any("LIBC LIBC_*", version)) binary_.c_library = Binary::CLibrary::kBionic;
    if (!version.starts_with("GLIBC_")) return;
    const std::string number = version == "GLIBC_ABI_DT_RELR" ? "2.36" : version.substr(6);
    if (parse_version(number) > parse_version(binary_.glibc)) binary_.glibc = number;
  }

  // Only the hash tables tell it.
  uint64_t count_symbols() {
    if (tags_.contains(kDtHash)) return at(tags_[kDtHash]).u32(4);
    if (!tags_.contains(kDtGnuHash)) return 0;
    const Bytes table = at(tags_[kDtGnuHash]);
    const uint64_t first_hashed = table.u32(4);
    const Bytes buckets = table.from(16 + table.u32(8) * word_size());
    const Bytes chains = buckets.from(4 * table.u32(0));
    uint64_t last = 0;
    for (uint64_t i = 0; i < table.u32(0); ++i) last = std::max(last, buckets.u32(4 * i));
    if (last == 0 || last < first_hashed) return std::max(first_hashed, count_in_sections());
    while ((chains.u32(4 * (last - first_hashed)) & 1) == 0) ++last;
    return last + 1;
  }

  // For a library that exports nothing, GNU ld's hash table does not count the imports.
  uint64_t count_in_sections() const {
    constexpr uint64_t kShtDynsym = 11;
    const Bytes counts = file_.from(wide_ ? 58 : 46);
    for (uint64_t i = 0; binary_.has_sections && i < counts.u16(2); ++i) {
      const Bytes section = file_.from(word(file_, 32, 40)).from(i * counts.u16(0));
      if (section.u32(4) == kShtDynsym) return word(section, 20, 32) / symbol_size();
    }
    return 0;
  }

  uint64_t symbol_size() const { return wide_ ? 24 : 16; }

  void read_symbols(const std::map<uint64_t, std::string>& versions) {
    constexpr uint64_t kLocal = 0, kWeak = 2;
    constexpr uint64_t kInternal = 1, kHidden = 2;
    constexpr uint64_t kUndefined = 0, kAbsolute = 0xFFF1;
    const uint64_t count = count_symbols();
    if (count == 0) return;
    const Bytes symbols = at(tags_[kDtSymtab]);
    const Bytes indices = tags_.contains(kDtVersym) ? at(tags_[kDtVersym]) : Bytes();
    for (uint64_t i = 1; i < count; ++i) {
      const Bytes symbol = symbols.part(i * symbol_size(), symbol_size());
      const Bytes traits = symbol.from(wide_ ? 4 : 12);
      const uint64_t binding = traits.u8(0) >> 4;
      const uint64_t visibility = traits.u8(1) & 3;
      const uint64_t section = traits.u16(2);
      if (binding == kLocal || visibility == kInternal || visibility == kHidden) continue;
      if (section != kUndefined) {
        // GNU ld gives each version that a library defines a symbol at the absolute address 0.
        const bool names_version = section == kAbsolute && word(symbol, 4, 8) == 0;
        if (!names_version) binary_.exports.push_back(name(symbol.u32(0)));
      } else if (binding != kWeak) {
        const auto version = versions.find(indices.size() == 0 ? 0 : indices.u16(2 * i) & 0x7FFF);
        binary_.imports.push_back(
            {name(symbol.u32(0)), version == versions.end() ? "" : version->second.substr(0, 64)});
      }
    }
  }

  void name_c_library() {
    using enum Binary::CLibrary;
    const auto needs = [&](const char* patterns) {
      return std::ranges::any_of(binary_.needs,
                                 [&](const auto& need) { return matches_any(patterns, need); });
    };
    if (!binary_.glibc.empty() ||
        needs("libc.so.6 libm.so.6 libdl.so.2 libpthread.so.0 librt.so.1 ld-linux*")) {
      binary_.c_library = kGlibc;
    } else if (needs("libc.musl-* ld-musl-*")) {
      binary_.c_library = kMusl;
    } else if (binary_.android_api || needs("libdl.so libm.so liblog.so libandroid.so")) {
      binary_.c_library = kBionic;
    }
    if (binary_.c_library == kBionic) binary_.built_for.system = System::kAndroid;
  }

  Bytes file_;
  NameReader names_;
  bool wide_;
  std::vector<Segment> segments_;
  std::map<uint64_t, uint64_t> tags_;
  Bytes strings_;
  Binary binary_{.format = "ELF"};
};

}  // namespace

Binary read_elf(Bytes file) { return ElfReader(file).read(); }

}  // namespace twite::cli
