// A folder with a subfolder of photos for each class, or with photos of no class.

#include <algorithm>
#include <filesystem>

#include "data/readers.h"
#include "failure.h"
#include "files.h"
#include "system.h"
#include "text.h"

namespace twite::cli {
namespace {

namespace fs = std::filesystem;

struct Listing {
  std::vector<fs::path> folders, files;
};

// Sorted, since the order of a folder differs between systems, and without what they hide in it.
Listing list_folder(const fs::path& folder) {
  Listing listing;
  std::error_code error;
  for (fs::directory_iterator it(folder, error), end; !error && it != end; it.increment(error)) {
    const std::string name = it->path().filename().string();
    if (name.starts_with('.') || name == "__MACOSX" || name == "@eaDir") continue;
    std::error_code unknown;
    (it->is_directory(unknown) ? listing.folders : listing.files).push_back(it->path());
  }
  if (error) throw Failure("cannot read " + quote(folder.string()) + ": " + error.message());
  std::ranges::sort(listing.folders);
  std::ranges::sort(listing.files);
  return listing;
}

void find_photos(const fs::path& folder, int depth, std::vector<fs::path>& photos,
                 std::vector<fs::path>& strays) {
  constexpr int kDeepest = 16;
  if (depth > kDeepest) {
    throw Failure(quote(folder.string()) + " is nested too deeply: does a link lead in a circle?");
  }
  const Listing listing = list_folder(folder);
  for (const fs::path& file : listing.files) {
    (is_meant_as_photo(file.string()) ? photos : strays).push_back(file);
  }
  for (const fs::path& inner : listing.folders) find_photos(inner, depth + 1, photos, strays);
}

void check_class_folders(const std::string& path, const Listing& top) {
  if (top.folders.empty()) {
    throw Failure(quote(path) + " has no subfolders: put the photos of each class into one that " +
                  "has its name, or pass a file of examples");
  }
  for (const fs::path& folder : top.folders) {
    const std::string name = lower_case(folder.filename().string());
    if ((name == "train" || name == "training") && !list_folder(folder).folders.empty()) {
      throw Failure(quote(path) + " is split into parts, not classes: pass --data " +
                    quote(folder.string()) + ", and another part as --validation");
    }
  }
}

// Where memory is promised freely, running out of it ends the process with no message.
void reserve_photos(size_t count, size_t each, std::string& bytes) {
  auto most = static_cast<double>(bytes.max_size());
  if (const double memory = physical_memory(); memory > 0) most = std::min(most, memory * 0.8);
  const double needed = static_cast<double>(count) * static_cast<double>(each);
  if (needed > most) {
    throw Failure(
        format("%zu photos take %.1f GB at the model's size, and there is room for %.1f: "
               "use fewer photos, or a smaller --size",
               count, needed / 1e9, most / 1e9));
  }
  bytes.reserve(count * each);
}

void load_photos(const std::vector<fs::path>& files, const Spec& input, const PhotoOptions& options,
                 Dataset& data) {
  constexpr size_t kMostNamed = 10;
  Array& all = data.inputs.emplace_back();
  std::vector<std::string> broken;
  for (const fs::path& file : files) {
    std::optional<Photo> photo;
    try {
      const std::string bytes =
          read_file(file.string(), [](auto start) { return photo_format(start) != nullptr; });
      photo = about_file(file.string(), [&] {
        if (bytes.empty()) throw Failure("the file is empty");
        if (!photo_format(bytes)) throw Failure("it is not a JPEG, PNG or BMP photo: convert it");
        return decode_photo(bytes, options.signed_levels);
      });
    } catch (const Failure& failure) {
      broken.emplace_back(failure.what());
      if (broken.size() == kMostNamed) break;
      continue;
    }
    PreparedPhoto pixels = prepare_pixels(*photo, input, options);
    pixels.array.shape[0] = static_cast<int64_t>(files.size());
    if (all.shape.empty()) {
      all = {DType::kUint8, pixels.array.shape, {}};
      reserve_photos(files.size(), pixels.array.bytes.size(), all.bytes);
      data.notes.push_back("the first is a " + pixels.steps);
      data.channels_first = pixels.channels_first;
    } else if (pixels.array.shape != all.shape) {
      throw Failure(quote(file.string()) + " differs in size from the photos before it, and the " +
                    "model takes any size: choose one with --size WxH");
    }
    all.bytes += pixels.array.bytes;
  }
  if (broken.empty()) return;
  throw Failure(format("%s cannot be used: mend or remove %s\n  ",
                       broken.size() == 1 ? "a photo" : "some photos",
                       broken.size() == 1 ? "it" : "them") +
                join(broken, "\n  ") + (broken.size() == kMostNamed ? "\n  and perhaps more" : ""));
}

Dataset read_unlabelled(const std::string& path, const Spec& input, const DataOptions& options) {
  std::vector<fs::path> found;
  std::vector<fs::path> strays;
  std::error_code error;
  if (fs::is_directory(to_path(path), error)) {
    find_photos(to_path(path), 0, found, strays);
  } else {
    found.push_back(to_path(path));
  }
  if (found.empty()) throw Failure(quote(path) + " has no photos: add some, or name a file");
  std::vector<fs::path> photos;
  const uint64_t wanted = std::min(found.size(), options.most_photos);
  for (uint64_t i = 0; i < wanted; ++i) {
    photos.push_back(found[static_cast<size_t>(i * found.size() / wanted)]);
  }
  Dataset data{.kind = DataKind::kPhotos, .path = path};
  load_photos(photos, input, options.photo, data);
  if (!strays.empty()) {
    data.notes.push_back("passed over " + count_of(strays.size(), "file") +
                         ", not photos, such as " + quote(strays[0].string()));
  }
  return data;
}

}  // namespace

bool is_meant_as_photo(const std::string& path) {
  const fs::path file = to_path(path);
  constexpr std::string_view kEndings[] = {".jpg", ".jpeg", ".png",  ".bmp",  ".gif", ".webp",
                                           ".tif", ".tiff", ".heic", ".heif", ".avif"};
  if (std::ranges::count(kEndings, lower_case(file.extension().string())) > 0) return true;
  std::error_code error;
  if (!fs::is_regular_file(file, error)) return false;
  const std::string start = read_file(path, [](std::string_view) { return false; });
  return photo_format(start) != nullptr && !is_table(start);
}

Dataset read_photo_folder(const std::string& path, const Spec& input, const DataOptions& options) {
  if (!options.has_targets) return read_unlabelled(path, input, options);
  const Listing top = list_folder(to_path(path));
  check_class_folders(path, top);
  std::vector<fs::path> photos;
  std::vector<fs::path> strays = top.files;
  std::vector<std::string> names;
  for (const fs::path& folder : top.folders) {
    const std::string name = clean_name(folder.filename().string());
    if (name.empty() || !is_utf8(name)) {
      throw Failure("the name of " + quote(folder.string()) + " is blank or not UTF-8: rename it");
    }
    find_photos(folder, 0, photos, strays);
    if (photos.size() == names.size()) {
      throw Failure(quote(folder.string()) + " has no photos: add some, or remove the folder");
    }
    names.resize(photos.size(), name);
  }

  Dataset data{.kind = DataKind::kPhotos, .path = path};
  load_photos(photos, input, options.photo, data);
  data.set_text_targets(names, options.named_classes);
  if (!strays.empty()) {
    data.notes.push_back("passed over " + count_of(strays.size(), "file") +
                         ", not photos or in no class's folder, such as " +
                         quote(strays[0].string()));
  }
  return data;
}

}  // namespace twite::cli
