// The compiled form is that of androidfw/ResourceTypes.h: a list of chunks, each with a type, the
// size of its header, and its whole size.

#include "doctor/manifest.h"

#include "doctor/bytes.h"
#include "doctor/names.h"

namespace twite::cli {
namespace {

// Android knows an attribute by its resource id. An obfuscator may have blanked its name.
void read_attribute(Bytes attribute, Bytes ids, Manifest& manifest) {
  constexpr uint64_t kMinSdkVersion = 0x0101020C;
  constexpr uint64_t kExtractNativeLibs = 0x010104EA;
  constexpr uint64_t kIsSplitRequired = 0x01010591, kRequiredSplitTypes = 0x0101064E;
  constexpr uint64_t kDecimal = 0x10, kBoolean = 0x12;
  const uint64_t name = attribute.u32(4);
  if (name >= ids.size() / 4) return;
  const uint64_t type = attribute.u8(15);
  if (ids.u32(4 * name) == kMinSdkVersion && type == kDecimal) {
    manifest.min_api = static_cast<int>(attribute.u16(16));
  }
  if (ids.u32(4 * name) == kRequiredSplitTypes ||
      (ids.u32(4 * name) == kIsSplitRequired && attribute.u32(16) != 0)) {
    manifest.needs_splits = true;
  }
  if (ids.u32(4 * name) == kExtractNativeLibs) {
    manifest.extracts_libraries.reset();  // It may refer to a resource.
    if (type == kBoolean) manifest.extracts_libraries = attribute.u32(16) != 0;
  }
}

Manifest read_compiled_manifest(Bytes file) {
  constexpr uint64_t kStartElement = 0x102, kResourceMap = 0x180;
  constexpr uint64_t kChunkHeaderSize = 8, kAttributeSize = 20;
  Manifest manifest{.extracts_libraries = true};
  Bytes ids;
  for (Bytes rest = file.part(0, file.u32(4)).from(file.u16(2)); rest.size() > 0;) {
    if (rest.u32(4) < kChunkHeaderSize) refuse_file();
    const Bytes body = rest.part(0, rest.u32(4)).from(rest.u16(2));
    if (rest.u16(0) == kResourceMap) ids = body;
    for (uint64_t i = 0; rest.u16(0) == kStartElement && i < body.u16(12); ++i) {
      if (body.u16(10) < kAttributeSize) refuse_file();
      read_attribute(body.from(body.u16(8) + i * body.u16(10)), ids, manifest);
    }
    rest = rest.from(rest.u32(4));
  }
  return manifest;
}

Manifest read_text_manifest(std::string_view text) {
  constexpr std::string_view kAttribute = ":minSdkVersion";
  for (size_t at = 0; (at = text.find_first_of("<:", at)) != std::string_view::npos; ++at) {
    if (text.substr(at).starts_with("<!--")) {
      at = text.find("-->", at);
      if (at == std::string_view::npos) break;
    } else if (text.substr(at).starts_with(kAttribute)) {
      const size_t start = text.find_first_not_of("= \t\r\n\"'", at + kAttribute.size());
      const std::string_view value = text.substr(std::min(start, text.size()));
      const std::vector<int> level = parse_version(value.substr(0, value.find_first_of("\"'")));
      return level.empty() ? Manifest() : Manifest{.min_api = level[0]};
    }
  }
  return {};
}

}  // namespace

bool is_compiled_manifest(std::string_view bytes) {
  return bytes.starts_with(std::string_view("\3\0\10\0", 4));
}

Manifest read_manifest(std::string_view bytes) {
  return is_compiled_manifest(bytes) ? read_compiled_manifest(Bytes(bytes))
                                     : read_text_manifest(bytes);
}

}  // namespace twite::cli
