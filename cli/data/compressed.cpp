#include "data/compressed.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <memory>
#include <twite/cpp/limits.hpp>

#include "failure.h"
#include "text.h"

namespace twite::cli {
namespace {

[[noreturn]] void refuse_damage() { throw Failure("it is cut short or damaged: copy it again"); }

// Appends one deflate stream to `out`, and takes it off `packed`. The output grows as it comes, so
// that a damaged size asks for no memory.
void inflate_stream(std::string_view& packed, int window_bits, uint64_t most, std::string& out) {
  constexpr size_t kBlock = 1 << 16;
  // A string that grows holds its old bytes and room for twice as many.
  const uint64_t room = get_limit(Limit::kMemory) / 3;
  z_stream stream{};
  if (inflateInit2(&stream, window_bits) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> owner(&stream, inflateEnd);
  for (int status = Z_OK; status != Z_STREAM_END;) {
    const size_t held = out.size();
    const size_t offered = std::min(packed.size(), kBlock);
    out.resize(held + kBlock);
    stream.next_in = reinterpret_cast<const Bytef*>(packed.data());
    stream.avail_in = static_cast<uInt>(offered);
    stream.next_out = reinterpret_cast<Bytef*>(&out[held]);
    stream.avail_out = kBlock;
    status = inflate(&stream, Z_NO_FLUSH);
    packed.remove_prefix(offered - stream.avail_in);
    out.resize(out.size() - stream.avail_out);
    if (status == Z_MEM_ERROR) throw std::bad_alloc();
    if ((status != Z_OK && status != Z_STREAM_END) || out.size() > most) refuse_damage();
    if (out.size() > room) {
      throw Failure("it unpacks to more than " + std::to_string(room) +
                    " bytes, a third of the limit \"memory\"; raise that with --limit memory=N");
    }
  }
}

std::string_view part_of(std::string_view bytes, uint64_t offset, uint64_t size) {
  if (offset > bytes.size() || size > bytes.size() - offset) refuse_damage();
  return bytes.substr(static_cast<size_t>(offset), static_cast<size_t>(size));
}

uint64_t zip_field(std::string_view bytes, uint64_t offset, size_t size) {
  const std::string_view field = part_of(bytes, offset, size);
  uint64_t value = 0;
  for (size_t i = size; i-- > 0;) value = value << 8 | static_cast<uint8_t>(field[i]);
  return value;
}

std::string_view zip_record(std::string_view archive, uint64_t offset, std::string_view signature) {
  if (part_of(archive, offset, signature.size()) != signature) refuse_damage();
  return archive.substr(static_cast<size_t>(offset));
}

// A field that is all ones has its value in the extra block with the tag 1, in this order.
void widen_zip_fields(std::string_view extra, ZipMember& member) {
  while (extra.size() >= 4) {
    const std::string_view block = part_of(extra, 4, zip_field(extra, 2, 2));
    size_t at = 0;
    for (uint64_t* field : {&member.size, &member.packed_size, &member.offset}) {
      if (zip_field(extra, 0, 2) != 1 || *field != UINT32_MAX) continue;
      *field = zip_field(block, at, 8);
      at += 8;
    }
    extra.remove_prefix(4 + block.size());
  }
}

}  // namespace

bool is_gzip(std::string_view bytes) { return bytes.starts_with("\x1F\x8B"); }

std::string gunzip(std::string_view bytes) {
  constexpr int kWithGzipHeader = 16;
  std::string out;
  // Files that were joined are one file, and tapes pad with zeros.
  while (bytes.find_first_not_of('\0') != std::string_view::npos) {
    inflate_stream(bytes, MAX_WBITS + kWithGzipHeader, UINT64_MAX, out);
  }
  return out;
}

bool is_zip(std::string_view bytes) {
  return bytes.starts_with("PK\3\4") || bytes.starts_with("PK\5\6");
}

std::vector<ZipMember> list_zip(std::string_view archive) {
  constexpr size_t kLocatorSize = 20;
  const size_t end = archive.rfind("PK\5\6");
  if (end == std::string_view::npos) refuse_damage();
  uint64_t count = zip_field(archive, end + 10, 2);
  uint64_t offset = zip_field(archive, end + 16, 4);
  if (end >= kLocatorSize && archive.substr(end - kLocatorSize).starts_with("PK\6\7")) {
    const std::string_view wide =
        zip_record(archive, zip_field(archive, end - kLocatorSize + 8, 8), "PK\6\6");
    count = zip_field(wide, 32, 8);
    offset = zip_field(wide, 48, 8);
  }
  std::vector<ZipMember> members;
  while (members.size() < count) {
    constexpr uint64_t kEntrySize = 46;
    const std::string_view entry = zip_record(archive, offset, "PK\1\2");
    const std::string_view name = part_of(entry, kEntrySize, zip_field(entry, 28, 2));
    const std::string_view extra =
        part_of(entry, kEntrySize + name.size(), zip_field(entry, 30, 2));
    members.push_back({.name = std::string(name),
                       .flags = zip_field(entry, 8, 2),
                       .method = zip_field(entry, 10, 2),
                       .checksum = zip_field(entry, 16, 4),
                       .size = zip_field(entry, 24, 4),
                       .packed_size = zip_field(entry, 20, 4),
                       .offset = zip_field(entry, 42, 4)});
    widen_zip_fields(extra, members.back());
    offset += kEntrySize + name.size() + extra.size() + zip_field(entry, 32, 2);
  }
  return members;
}

std::string unzip(std::string_view archive, const ZipMember& member) {
  if ((member.flags & 1) != 0 || (member.method != 0 && member.method != Z_DEFLATED)) {
    throw Failure("it is encrypted, or packed in a rare way: save it with numpy.savez_compressed");
  }
  const std::string_view local = zip_record(archive, member.offset, "PK\3\4");
  std::string_view packed =
      part_of(local, 30 + zip_field(local, 26, 2) + zip_field(local, 28, 2), member.packed_size);
  std::string out;
  if (member.method == 0) {
    out = packed;
  } else {
    inflate_stream(packed, -MAX_WBITS, member.size, out);
  }
  const uLong checksum = crc32_z(0, reinterpret_cast<const Bytef*>(out.data()), out.size());
  if (out.size() != member.size || checksum != member.checksum) refuse_damage();
  return out;
}

}  // namespace twite::cli
