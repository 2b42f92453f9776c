#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string>

namespace conebeam {

/// A file, such as a report, that appears under its name only when it is complete, as a volume
/// does.
class OutputFile {
 public:
  /// Throws InputError if the file cannot be written, so that a job learns of that before it
  /// starts.
  explicit OutputFile(const std::filesystem::path& path);
  ~OutputFile();

  /// Appends raw bytes. They come before the text that commit() adds.
  void append(std::span<const std::byte> bytes);

  /// Writes provisional text, which commit() replaces, so that a full disk is noticed early.
  void draft(const std::string& text);

  /// Appends `text`, and puts the file in place under its name.
  void commit(const std::string& text = {});

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace conebeam
