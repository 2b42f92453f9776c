#include "viewer/new_files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "conebeam/error.hpp"

namespace conebeam::viewer {
namespace {

namespace fs = std::filesystem;

/// Claims a name by creating an empty file or folder, which a rename can then replace. Returns
/// false if the name is taken.
bool reserve_name(const fs::path& path, bool is_folder) {
  if (is_folder) return ::mkdir(path.c_str(), 0700) == 0;
  const int file = ::open(path.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600);
  return file >= 0 && ::close(file) == 0;
}

}  // namespace

NewFiles::NewFiles(fs::path folder, const std::string& name)
    : folder_(std::move(folder)), hidden_(folder_ / "conebeam-view") {
  const std::string plain = name.ends_with('/') ? name.substr(0, name.size() - 1) : name;
  const auto is_forbidden = [](unsigned char c) { return c == '/' || c < ' '; };
  if (plain.empty() || plain.starts_with('.') || std::ranges::any_of(plain, is_forbidden)) {
    throw InputError(
        fmt::format("'{}' must be a plain name, for a new file in {}", name, folder_.string()));
  }
  std::error_code error;
  if (fs::exists(fs::symlink_status(folder_ / plain, error))) {
    throw InputError(
        fmt::format("{} exists, and the page never replaces a file; choose another name",
                    (folder_ / plain).string()));
  }
  if (!fs::create_directory(hidden_.path(), error)) {
    throw InputError(fmt::format("{} cannot be written to: {}", folder_.string(), error.message()));
  }
}

std::string NewFiles::with_final_names(std::string message) const {
  const std::string hidden = hidden_.path().filename().string() + "/";
  for (auto at = message.find(hidden); at != message.npos; at = message.find(hidden)) {
    message.erase(at, hidden.size());
  }
  return message;
}

std::vector<fs::path> NewFiles::publish() const {
  const std::vector<fs::path> made(fs::directory_iterator(hidden_.path()), {});
  std::vector<fs::path> places;
  for (const fs::path& file : made) {
    const fs::path place = folder_ / file.filename();
    if (!reserve_name(place, fs::is_directory(file))) break;
    places.push_back(place);
  }
  if (places.size() < made.size()) {
    for (const fs::path& place : places) fs::remove(place);
    const fs::path spare = folder_ / ("conebeam-" + images::Ticket::random_id().substr(0, 12));
    fs::rename(hidden_.path(), spare);
    places.clear();
    for (const fs::path& file : made) places.push_back(spare / file.filename());
  } else {
    for (std::size_t k = 0; k < made.size(); ++k) fs::rename(made[k], places[k]);
  }
  std::ranges::sort(places);
  return places;
}

}  // namespace conebeam::viewer
