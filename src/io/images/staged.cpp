#include "io/images/staged.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <tbb/parallel_for_each.h>
#include <unistd.h>

#include <cstdio>
#include <random>
#include <vector>

namespace conebeam::images {
namespace {

namespace fs = std::filesystem;

Path hidden_beside(const Path& target, const std::string& id) {
  return target.parent_path() / fmt::format(".conebeam-{}.partial", id);
}

/// Removes a folder on all cores, because freeing its cached pages takes as long as writing them.
void remove_tree(const Path& path) {
  std::error_code error;
  if (fs::is_directory(fs::symlink_status(path, error))) {
    std::vector<Path> entries;
    for (fs::directory_iterator entry(path, error), end; entry != end; entry.increment(error)) {
      entries.push_back(entry->path());
    }
    tbb::parallel_for_each(entries, remove_tree);
  }
  fs::remove_all(path, error);
}

/// Gives an output the owner, group and permissions of the one that it replaces, as far as the user
/// and the file system may.
void copy_permissions(const Path& earlier, const Path& output) {
  struct stat status{};
  if (::stat(earlier.c_str(), &status) != 0) return;
  mode_t mode = status.st_mode & (S_ISDIR(status.st_mode) ? 07777 : 0777);
  if (::chown(output.c_str(), status.st_uid, status.st_gid) != 0 &&
      ::chown(output.c_str(), uid_t(-1), status.st_gid) != 0) {
    mode &= ~mode_t{S_IRWXG} | (mode & S_IRWXO) << 3;  // Another group gets no more than everyone.
  }
  std::vector<char> list(std::size_t{1} << 16);
  for (const char* name : {"system.posix_acl_access", "system.posix_acl_default"}) {
    if (const auto bytes = ::getxattr(earlier.c_str(), name, list.data(), list.size()); bytes > 0) {
      ::setxattr(output.c_str(), name, list.data(), bytes, 0);
    } else {
      ::removexattr(output.c_str(), name);
    }
  }
  ::chmod(output.c_str(), mode);
}

}  // namespace

bool is_mount_or_current_folder(const Path& folder) {
  struct stat self{};
  struct stat parent{};
  std::error_code ignored;
  return fs::equivalent(folder, ".", ignored) ||
         (::stat(folder.c_str(), &self) == 0 &&
          ::stat(folder.parent_path().c_str(), &parent) == 0 && self.st_dev != parent.st_dev);
}

Path resolve_output(const Path& path) {
  std::error_code error;
  Path target = fs::absolute(path, error);
  if (!error) target = fs::weakly_canonical(target, error);
  if (error) refuse(path, "cannot be written: {}", error.message());
  if (!target.has_filename()) target = target.parent_path();
  // weakly_canonical() does not follow a link whose target does not exist yet.
  constexpr int most_links = 40;
  for (int links = 0; fs::is_symlink(target, error); ++links) {
    target = fs::weakly_canonical(target.parent_path() / fs::read_symlink(target), error);
    if (error || links == most_links) refuse(path, "cannot be written: its link leads nowhere");
    if (!target.has_filename()) target = target.parent_path();
  }
  if (!fs::is_directory(target.parent_path(), error)) {
    refuse(path, "cannot be written: there is no folder {}", target.parent_path().string());
  }
  return target;
}

std::optional<Index> number_in_name(std::string_view name, std::string_view prefix,
                                    std::string_view extension) {
  if (!name.starts_with(prefix)) return {};
  name.remove_prefix(prefix.size());
  const std::size_t digits = name.find_first_not_of("0123456789");
  if (digits < 4 || digits > 9 || name.substr(digits) != extension) return {};
  return std::stoll(std::string(name));
}

void require_space(const Path& output, Index bytes) {
  std::error_code error;
  const fs::space_info space = fs::space(resolve_output(output).parent_path(), error);
  // Some network file systems report no capacity at all.
  if (error || space.capacity == 0 || space.available >= std::uintmax_t(bytes)) return;
  throw Error(fmt::format("{}: needs {:.1f} MB, but its disk has {:.1f} MB free", output.string(),
                          1e-6 * double(bytes), 1e-6 * double(space.available)));
}

std::string Ticket::random_id() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random());
}

Ticket Ticket::from(const std::string& id) {
  if (id.find_first_not_of("0123456789abcdef") != id.npos)
    throw InputError("the ticket is not one that a volume gave");
  return id.empty() ? Ticket() : Ticket{id, true};
}

Temporary::Temporary(const Path& output, const Ticket& ticket)
    : output_(output),
      target_(resolve_output(output)),
      path_(hidden_beside(target_, ticket.id)),
      guest_(ticket.guest) {
  if (std::error_code ignored; guest_ && !fs::exists(path_, ignored)) {
    refuse(output, "is not on a file system that all processes share: there is no {}",
           path_.string());
  }
}

Temporary::~Temporary() {
  if (guest_) return;
  // Renaming the temporary first stops guests from adding files to it while it is removed.
  const Path doomed = hidden_beside(target_, Ticket::random_id());
  remove_tree(std::rename(path_.c_str(), doomed.c_str()) == 0 ? doomed : path_);
}

void Temporary::publish() const {
  copy_permissions(target_, path_);

  // An exchange replaces even a folder atomically. It also avoids the full flush to disk that ext4
  // makes when a file is renamed over another.
  if (::renameat2(AT_FDCWD, path_.c_str(), AT_FDCWD, target_.c_str(), RENAME_EXCHANGE) == 0) return;

  // There is nothing to replace, or the file system cannot exchange. An existing folder is moved
  // aside.
  std::error_code error;
  std::error_code ignored;
  const Temporary old(output_);
  if (fs::is_directory(target_, ignored)) fs::rename(target_, old.path(), error);
  if (!error) fs::rename(path_, target_, error);
  if (!error) return;
  fs::rename(old.path(), target_, ignored);
  throw Error(fmt::format("{}: cannot be put in place: {}", output_.string(), error.message()));
}

StagedFile::StagedFile(const Path& path, const Ticket& ticket)
    : temporary_(path, ticket), file_(temporary_.path(), path, /*create=*/!ticket.guest) {
  check_replaceable();
}

void StagedFile::check_replaceable() const {
  std::error_code ignored;
  const fs::file_status status = fs::status(temporary_.target(), ignored);
  if (fs::exists(status) && !fs::is_regular_file(status)) {
    refuse(file_.path(), "cannot be written: it exists and is not a regular file");
  }
}

void StagedFile::commit() {
  close();
  check_replaceable();
  temporary_.publish();
}

void StagedFile::remove_earlier() const {
  check_replaceable();
  copy_permissions(temporary_.target(), temporary_.path());
  std::error_code ignored;
  fs::remove(temporary_.target(), ignored);
}

StagedFolder::StagedFolder(Path path, const Ticket& ticket, Recogniser* recognise)
    : path_(std::move(path)), temporary_(path_, ticket), recognise_(recognise) {
  if (ticket.guest) return;
  check_replaceable();
  make_folder({});
}

void StagedFolder::make_folder(const Path& name) const {
  if (::mkdir((temporary_.path() / name).c_str(), 0777) != 0) creation_failed(path_ / name);
}

File StagedFolder::open(const Path& name) const {
  return {temporary_.path() / name, path_ / name, /*create=*/true};
}

void StagedFolder::check_replaceable() const {
  const Path& target = temporary_.target();
  std::error_code error;
  if (!fs::exists(fs::symlink_status(target, error))) return;
  fs::recursive_directory_iterator entry(target, error);
  const IsOurs is_ours = error ? IsOurs() : recognise_(target);
  for (; !error && entry != fs::end(entry); entry.increment(error)) {
    const Path name = entry->path().lexically_relative(target);
    const bool is_folder = entry->is_directory(error);
    if (!entry->is_symlink(error) && (is_folder || entry->is_regular_file(error)) &&
        is_ours(name, is_folder)) {
      continue;
    }
    refuse(path_,
           "is not replaced, because it holds {}, which is not from an earlier output; move that "
           "away, or name another output",
           name.string());
  }
  if (error) refuse(path_, "cannot be written: {}", error.message());
  if (is_mount_or_current_folder(target)) {
    refuse(path_, "is the current folder or a mount point; name a new folder inside it");
  }
}

void StagedFolder::commit() const {
  check_replaceable();
  temporary_.publish();
}

}  // namespace conebeam::images
