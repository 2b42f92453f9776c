// Opens a file, folder or pattern as one stack of images.

#include <fnmatch.h>
#include <tbb/parallel_for.h>

#include <algorithm>
#include <map>
#include <set>

#include "io/images/dicom.hpp"
#include "io/images/format.hpp"
#include "io/images/series.hpp"
#include "io/images/stamp.hpp"
#include "io/images/whole_volume.hpp"
#include "io/text.hpp"

namespace conebeam {
namespace images {
namespace {

namespace fs = std::filesystem;

/// The names of the files in a folder that match a pattern in any letter case.
std::vector<std::string> list_folder(const Path& folder, std::string_view pattern,
                                     bool folders_too = false) {
  std::string glob;
  for (const char c : pattern) {
    if (c == '[' || c == '\\') glob += '\\';
    glob += c;
  }
  std::vector<std::string> names;
  std::error_code error;
  std::error_code ignored;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    std::string name = entry->path().filename();
    if (::fnmatch(glob.c_str(), name.c_str(), FNM_CASEFOLD) == 0 &&
        (folders_too || !entry->is_directory(ignored))) {
      names.push_back(std::move(name));
    }
  }
  if (error == std::errc::no_such_file_or_directory) {
    throw NoImages(folder.string() + ": there is no such folder");
  }
  if (error) refuse(folder, "cannot be listed: {}", error.message());
  return names;
}

/// Returns the names of those `files` that lie directly in a folder.
std::set<std::string> names_within(const Path& folder, const std::vector<Path>& files) {
  std::set<std::string> names;
  std::error_code ignored;
  for (const Path& file : files) {
    if (fs::equivalent(fs::absolute(file, ignored).parent_path(), folder, ignored)) {
      names.insert(file.filename());
    }
  }
  return names;
}

/// Picks the images of a folder or pattern.
Selection select(const Path& path, const Path& folder, const std::string& pattern,
                 const ImageOptions& options) {
  const std::vector<std::string> names = list_folder(folder, pattern);
  const auto stem = [](const std::string& name) { return name.substr(0, name.rfind('.')); };
  std::set<std::string> headers;
  for (const std::string& name : names) {
    if (lower(name).ends_with(".mhd") || lower(name).ends_with(".nhdr")) headers.insert(stem(name));
  }
  const auto is_image = [&](const std::string& name) {
    if (const Format* format = find_format(name)) {
      return format->name != "raw" || !headers.contains(stem(name));
    }
    const std::string extension = lower(Path(name).extension().native());
    return options.raw &&
           (pattern != "*" || extension == ".bin" || extension == ".dat" || extension == ".img");
  };

  const std::set<std::string> excluded = names_within(folder, options.exclude);
  std::vector<Candidate> candidates;
  std::vector<std::string> hidden;
  for (const std::string& name : names) {
    if (!is_image(name)) continue;
    if (name.starts_with('.') && !pattern.starts_with('.')) {
      hidden.push_back(name);
    } else {
      candidates.push_back({name, excluded.contains(name)});
    }
  }
  if (std::ranges::all_of(candidates, &Candidate::excluded)) {
    throw NoImages(
        fmt::format("{}: {} no image files{}", path.string(), pattern == "*" ? "holds" : "matches",
                    candidates.empty() ? " (subfolders are not searched)"
                                       : " but those that are left out, such as flats and darks"));
  }
  Selection selection = options.series ? select_series(folder, candidates) : select_all(candidates);
  if (!hidden.empty()) {
    selection.notes.push_back(fmt::format("passed over {} hidden file(s), such as {}",
                                          hidden.size(), std::ranges::min(hidden)));
  }
  return selection;
}

/// Returns the DICOM files of a folder or pattern, or none if it holds at least as many other
/// images.
std::vector<Path> select_dicom(const Path& folder, const std::string& pattern) {
  std::vector<Path> files;
  Index others = 0;
  Index previews = 0;
  for (const std::string& name : list_folder(folder, pattern)) {
    if (name.starts_with('.')) continue;
    if (const Format* format = find_format(name)) {
      ++(format->for_previews ? previews : others);
    } else if (dicom::is_dicom(folder / name)) {
      files.push_back(folder / name);
    }
  }
  if (std::ssize(files) <= others || preview_ratio * std::ssize(files) < previews) files.clear();
  return files;
}

std::string describe(const ImageInfo& info) {
  return fmt::format("{} x {} {}", info.size[0], info.size[1], to_string(info.type));
}

/// A stack of image files. In a series of single images, only the first file and any headers that
/// could name a data file are opened at the start. The others are opened and checked by the thread
/// that reads them, so a long series opens quickly.
class FileStack final : public ImageStack {
 public:
  FileStack(std::vector<Path> files, std::vector<std::string> notes, const ImageOptions& options)
      : files_(std::move(files)),
        notes_(std::move(notes)),
        options_{.raw = options.raw, .phases = options.phases && files_.size() == 1} {
    opened_.push_back(open_file(files_[0], options_));
    require_memory(files_[0], opened_[0]->pixels_at_once());
    info_ = opened_[0]->info;
    notes_.insert(notes_.end(), opened_[0]->notes.begin(), opened_[0]->notes.end());
    lacks_slice_spacing_ = opened_[0]->lacks_slice_spacing;
    if (options.series && info_.size[2] == 1) {
      info_.size[2] = std::ssize(files_);
      follow_origins();
    } else {
      count_images();
    }
    checked_size(files_[0], info_.size);
    if (lacks_slice_spacing()) info_.spacing->z = info_.spacing->x;
    find_data_files();
  }

  explicit FileStack(dicom::Series series)
      : files_(std::move(series.files)),
        notes_(series.images->notes),
        info_(series.images->info),
        starts_{0} {
    require_memory(files_[0], series.images->pixels_at_once());
    opened_.push_back(std::move(series.images));
  }

  [[nodiscard]] const ImageInfo& info() const override { return info_; }
  [[nodiscard]] const std::vector<Path>& files() const override { return files_; }
  [[nodiscard]] const std::vector<std::string>& notes() const override { return notes_; }

  [[nodiscard]] bool lacks_slice_spacing() const {
    return lacks_slice_spacing_ && info_.size[2] > 1;
  }

  void prepare() const {
    for (const auto& file : opened_) file->prepare();
  }

  [[nodiscard]] std::vector<Path> all_files() const override {
    std::vector<Path> all = files_;
    for (const auto& [path, stamp] : data_files_) all.push_back(path);
    return all;
  }

  void read(Index image, Range rows, std::span<float> out) const override {
    read_any(image, rows, std::ssize(out), out);
  }

  void read(Index image, Range rows, std::span<std::uint16_t> out) const override {
    if (info_.type != PixelType::uint8 && info_.type != PixelType::uint16) {
      refuse(files_[0], "its {} pixels cannot be read as uint16", to_string(info_.type));
    }
    read_any(image, rows, std::ssize(out), out);
  }

 private:
  [[nodiscard]] std::unique_ptr<ImageFile> open_like_first(Index index) const {
    auto file = open_file(files_[index], options_);
    const ImageInfo& info = file->info;
    if (info.size[0] != info_.size[0] || info.size[1] != info_.size[1] || info.type != info_.type) {
      refuse(files_[index], "is {}, but {} is {}", describe(info), files_[0].string(),
             describe(info_));
    }
    if (const Index pixels = file->pixels_at_once(); pixels > opened_[0]->pixels_at_once()) {
      require_memory(files_[index], pixels);
    }
    return file;
  }

  /// Takes the slice step from the origins of single images, in preference to any stated thickness.
  /// The middle image shows whether the steps are even.
  void follow_origins() try {
    const Index last = info_.size[2] - 1;
    if (last == 0 || !info_.origin || !info_.spacing) return;
    const Vec3 first = *info_.origin;
    const auto offset = [&](Index k) {
      return open_like_first(k)->info.origin.value_or(first) - first;
    };
    const Vec3 step = offset(last) / double(last);
    const Vec3 normal = unit(cross(info_.axes[0], info_.axes[1]));
    if (std::abs(dot(step, normal)) <= 1e-3 * info_.spacing->x) return;
    const Index middle = last / 2;
    lacks_slice_spacing_ = norm(offset(middle) - double(middle) * step) > 0.05 * norm(step);
    if (lacks_slice_spacing_ || norm(step - info_.spacing->z * info_.axes[2]) < 1e-5 * norm(step)) {
      return;
    }
    info_.spacing->z = norm(step);
    info_.axes[2] = unit(step);
  } catch (const InputError&) {
    return;  // A bad file is reported when it is read.
  }

  /// Each header of a series says for itself whether its pixels are in another file.
  void find_data_files() {
    const auto add = [&](const ImageFile& file) {
      if (file.data_file) data_files_.try_emplace(*file.data_file, *file.data_file);
    };
    for (const auto& file : opened_) add(*file);
    for (const Path& path : std::span(files_).subspan(opened_.size())) {
      const std::string extension = lower(path.extension().native());
      if (extension != ".mhd" && extension != ".mha" && extension != ".nhdr" &&
          extension != ".nrrd") {
        continue;
      }
      try {
        add(*open_file(path, options_));
      } catch (const InputError&) {
        continue;  // A bad file is reported when it is read.
      }
    }
  }

  void count_images() {
    opened_.resize(files_.size());
    tbb::parallel_for(Index{1}, std::ssize(files_),
                      [&](Index i) { opened_[i] = open_like_first(i); });
    info_.size[2] = 0;
    for (const auto& file : opened_) {
      starts_.push_back(info_.size[2]);
      info_.size[2] += file->info.size[2];
    }
  }

  void read_any(Index image, Range rows, Index count, Pixels out) const {
    const auto [columns, height, images] = info_.size;
    if (image < 0 || image >= images || rows.begin < 0 || rows.end < rows.begin ||
        rows.end > height || count != rows.size() * columns) {
      refuse(files_[0], "rows {} to {} of image {} of a {} x {} x {} stack are not {} pixels",
             rows.begin, rows.end, image, columns, height, images, count);
    }
    std::unique_ptr<ImageFile> fresh;
    Index index = image;
    const ImageFile* file = opened_[0].get();
    if (!starts_.empty()) {
      index = std::ranges::upper_bound(starts_, image) - starts_.begin() - 1;
      file = opened_[index].get();
      image -= starts_[index];
    } else if (image > 0) {
      fresh = open_like_first(image);
      if (fresh->info.size[2] != 1) {
        refuse(files_[image], "holds {} images, but {} holds one", fresh->info.size[2],
               files_[0].string());
      }
      file = fresh.get();
      image = 0;
    }
    if (rows.empty()) return;
    file->read(image, rows, out);
    // A DICOM series is one ImageFile with a file for each image, or one for them all.
    if (opened_.size() == 1 && std::ssize(files_) == images) index += image;
    stamps_[index].check(files_[index]);
    if (const auto data = data_files_.find(file->data_file.value_or(Path()));
        data != data_files_.end()) {
      data->second.check(data->first);
    }
  }

  std::vector<Path> files_;
  std::vector<FileStamp> stamps_ = std::vector<FileStamp>(files_.begin(), files_.end());
  std::map<Path, FileStamp> data_files_;
  std::vector<std::string> notes_;
  ImageOptions options_;
  ImageInfo info_;
  bool lacks_slice_spacing_ = false;
  std::vector<std::unique_ptr<ImageFile>> opened_;
  std::vector<Index> starts_;  ///< The first image of each file, if all of them are open.
};

}  // namespace

bool lacks_slice_spacing(const ImageStack& stack) {
  const auto* files = dynamic_cast<const FileStack*>(&stack);
  return files != nullptr && files->lacks_slice_spacing();
}

void prepare_to_read(const ImageStack& stack) {
  if (const auto* files = dynamic_cast<const FileStack*>(&stack)) files->prepare();
}

std::vector<Path> separate_volumes(const Path& path) {
  std::error_code ignored;
  const bool is_folder = fs::is_directory(path, ignored) && !find_format(path.native());
  if (!is_folder && fs::exists(path, ignored)) return {path};
  const Path folder = is_folder ? path : path.parent_path();
  const Path listed = folder.empty() ? "." : folder;
  if (!fs::is_directory(listed, ignored)) return {path};

  std::vector<Candidate> candidates;
  const std::string pattern = is_folder ? "*" : path.filename().string();
  for (const std::string& name : list_folder(listed, pattern, true)) {
    // Previews lie beside volumes, and a file with no header can only be a header's data file.
    const Format* format = find_format(name);
    const bool is_volume =
        format ? format->create || format->name == "nrrd"
               : dicom::names_series(name) && fs::is_directory(folder / name, ignored);
    if (is_volume && !name.starts_with('.')) candidates.push_back({name});
  }
  if (candidates.size() < 2) return {path};
  std::vector<Path> files;
  for (const std::string& name : select_all(candidates).names) files.push_back(folder / name);
  return open_images(files[0], {.phases = true})->info().size[2] > 1 ? files : std::vector{path};
}

std::shared_ptr<const ImageStack> open_series(std::vector<Path> files) {
  return std::make_shared<FileStack>(std::move(files), std::vector<std::string>{}, ImageOptions{});
}

}  // namespace images

std::shared_ptr<const ImageStack> open_images(const std::filesystem::path& path,
                                              const ImageOptions& options) {
  using images::Path;
  std::error_code error;
  const auto status = std::filesystem::status(path, error);
  const images::Format* format = images::find_format(path.native());
  const bool is_folder = is_directory(status) && !(format && format->folder);
  const std::string pattern = is_folder ? "*" : path.filename().string();
  std::vector<Path> files;
  images::Selection selection;
  if (!is_folder && exists(status)) {
    if (!format && !options.raw && images::dicom::is_dicom(path)) {
      return std::make_shared<images::FileStack>(images::dicom::open_series(path, {path}));
    }
    files.push_back(path);
  } else if (pattern.find_first_of("*?") == pattern.npos) {
    throw NoImages(path.string() + ": cannot be opened: " + error.message());
  } else {
    const Path folder = is_folder ? path : path.parent_path();
    const Path listed = folder.empty() ? "." : folder;
    if (!options.raw) files = images::select_dicom(listed, pattern);
    if (!files.empty()) {
      return std::make_shared<images::FileStack>(images::dicom::open_series(path, files));
    }
    selection = images::select(path, listed, pattern, options);
    for (const std::string& name : selection.names) files.push_back(folder / name);
  }
  return std::make_shared<images::FileStack>(std::move(files), std::move(selection.notes), options);
}

std::shared_ptr<const ImageStack> open_image_files(std::vector<std::filesystem::path> files) {
  if (files.empty()) throw NoImages("the list of image files is empty");
  return images::open_series(std::move(files));
}

bool names_image_with_header(const std::filesystem::path& path) {
  const images::Format* format = images::find_format(path.native());
  return format && format->name != "raw";
}

}  // namespace conebeam
