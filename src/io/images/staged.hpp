#pragma once

// Outputs are written under a hidden temporary name and renamed when they are complete, so that a
// failed job leaves no partial output and keeps any earlier one.

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "io/images/file.hpp"

namespace conebeam::images {

/// Returns the absolute path of an output with links resolved, so that writing does not replace a
/// link.
Path resolve_output(const Path& path);

/// Whether a folder is a mount point or the current folder, which cannot or should not be renamed.
bool is_mount_or_current_folder(const Path& folder);

/// The number in a name such as slice_0012.tif, which has from four to nine digits.
std::optional<Index> number_in_name(std::string_view name, std::string_view prefix,
                                    std::string_view extension);

/// Throws Error if the disk has no room for `bytes`, so that a job fails before a long
/// reconstruction.
void require_space(const Path& output, Index bytes);

/// The random identifier in an output's temporary name. All processes that write one output share
/// it.
struct Ticket {
  /// Returns 128 random bits in hexadecimal, which are also enough for DICOM's UIDs.
  static std::string random_id();

  /// Returns a guest's ticket for `id`, or a new owner's ticket if `id` is empty.
  static Ticket from(const std::string& id);

  std::string id = random_id();
  bool guest = false;  ///< Another process made the output, and will commit or remove it.
};

/// A hidden path beside an output, and so on the same file system. The owner's destructor removes
/// whatever is at that path.
class Temporary {
 public:
  explicit Temporary(const Path& output, const Ticket& ticket = {});
  Temporary(const Temporary&) = delete;
  Temporary& operator=(const Temporary&) = delete;
  ~Temporary();

  [[nodiscard]] const Path& path() const { return path_; }
  [[nodiscard]] const Path& target() const { return target_; }

  /// Moves the temporary to the output's name, with the permissions of any earlier output. The
  /// earlier output is removed by the time this object is destroyed.
  void publish() const;

 private:
  Path output_;
  Path target_;
  Path path_;
  bool guest_;
};

/// A file that is written under a temporary name, and is renamed atomically by commit().
class StagedFile {
 public:
  explicit StagedFile(const Path& path, const Ticket& ticket = {});

  [[nodiscard]] const File& file() const { return file_; }
  void close() { file_.close(); }
  void commit();

  /// Removes the earlier output ahead of commit(), but keeps its permissions for this one.
  void remove_earlier() const;

 private:
  void check_replaceable() const;

  Temporary temporary_;
  File file_;
};

/// A folder that is written under a temporary name, and is renamed by commit().
class StagedFolder {
 public:
  /// Tests whether an entry of an existing folder belongs to an earlier output, and so may be
  /// deleted.
  using IsOurs = std::function<bool(const Path& name, bool is_folder)>;

  /// Makes the IsOurs test for one existing folder.
  using Recogniser = IsOurs(const Path& folder);

  StagedFolder(Path path, const Ticket& ticket, Recogniser* recognise);

  void make_folder(const Path& name) const;

  /// Opens a file within the folder, and creates the file if it does not exist.
  [[nodiscard]] File open(const Path& name) const;

  void commit() const;

 private:
  void check_replaceable() const;

  Path path_;
  Temporary temporary_;
  Recogniser* recognise_;
};

}  // namespace conebeam::images
