#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "io/images/file.hpp"

namespace conebeam::images {

/// Where an output really goes: an absolute path with links followed, so that a link stays one.
Path resolve_output(const Path& path);

/// Whether renaming a folder would fail, or pull it from under the user's shell.
bool is_pinned(const Path& folder);

/// The number in a name such as slice_0012.tif, which has from four to nine digits.
std::optional<Index> number_in_name(std::string_view name, std::string_view prefix,
                                    std::string_view extension);

/// Fails now, rather than after a long reconstruction, if the disk cannot take so many bytes.
void require_space(const Path& output, Index bytes);

/// Picks a temporary name. Processes that write one output share it.
struct Ticket {
  /// 128 bits in hexadecimal, which are enough for DICOM's UIDs too.
  static std::string random_id();

  /// A guest's ticket or, if `id` is empty, a new one.
  static Ticket from(const std::string& id);

  std::string id = random_id();
  bool guest = false;  ///< Another process made the output, and will commit or remove it.
};

/// A hidden name beside an output, and so on its file system. Whatever has the name at the end is
/// removed.
class Temporary {
 public:
  explicit Temporary(const Path& output, const Ticket& ticket = {});
  Temporary(const Temporary&) = delete;
  Temporary& operator=(const Temporary&) = delete;
  ~Temporary();

  [[nodiscard]] const Path& path() const { return path_; }
  [[nodiscard]] const Path& target() const { return target_; }

  /// Gives it the output's name and permissions. An earlier output goes when this object does.
  void publish() const;

 private:
  Path output_;
  Path target_;
  Path path_;
  bool guest_;
};

/// A file that takes its name, in one step, only on commit().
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

/// The same for a folder.
class StagedFolder {
 public:
  /// Whether the file or folder at a path within an existing folder is from an earlier output, and
  /// so may be lost.
  using IsOurs = std::function<bool(const Path& name, bool is_folder)>;

  /// Makes that test for one folder.
  using Recogniser = IsOurs(const Path& folder);

  StagedFolder(Path path, const Ticket& ticket, Recogniser* recognise);

  void make_folder(const Path& name) const;

  /// Opens a file within it, and creates that if need be.
  [[nodiscard]] File open(const Path& name) const;

  void commit() const;

 private:
  void check_replaceable() const;

  Path path_;
  Temporary temporary_;
  Recogniser* recognise_;
};

}  // namespace conebeam::images
