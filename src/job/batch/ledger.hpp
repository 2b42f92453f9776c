#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "conebeam/batch.hpp"

namespace conebeam::job {

/// A digest of a text and of the names, sizes and times of some files. It changes when any of them
/// does.
std::string digest_of(std::string text, const std::vector<std::filesystem::path>& files);

/// What is known of one output of a batch.
struct LedgerEntry {
  BatchRow row;
  std::string origin;   ///< The place of the scan that the output on disk was made from.
  std::string inputs;   ///< The digest of that scan's files and of the options.
  std::string outputs;  ///< The digest of the files that were written.
};

/// Remembers what batches have written into a folder, in a hidden file there, and keeps the summary
/// table. The table is not read back, because a spreadsheet may have saved it in another form.
class Ledger {
 public:
  /// Throws InputError if the summary has its default name, and that file holds someone's own work.
  Ledger(const std::filesystem::path& folder, const std::optional<std::filesystem::path>& summary);

  [[nodiscard]] const std::filesystem::path& summary() const { return summary_; }

  /// An output that is not known has an empty entry.
  [[nodiscard]] LedgerEntry entry_for(const std::filesystem::path& output) const;

  /// Writes both files anew, so that they are whole however the batch ends.
  void record(const LedgerEntry& entry);

 private:
  void load();
  [[nodiscard]] std::string key_of(const std::filesystem::path& output) const;

  std::filesystem::path file_;
  std::filesystem::path summary_;
  bool has_default_summary_;
  std::map<std::string, LedgerEntry> entries_;  ///< By the output's path within the folder.
  std::string summary_digest_;  ///< Of the default summary's text, as it was written.
};

}  // namespace conebeam::job
