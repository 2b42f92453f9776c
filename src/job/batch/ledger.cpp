#include "job/batch/ledger.hpp"

#include <fmt/format.h>
#include <zlib.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "conebeam/output_file.hpp"
#include "io/text.hpp"
#include "job/batch/names.hpp"

namespace conebeam::job {
namespace {

namespace fs = std::filesystem;

/// A CSV field (RFC 4180). A spreadsheet would take "=A1" for a formula and "007" for a number, so
/// a text that does not start as a word or a path does gets an apostrophe in front.
std::string text_field(const std::string& text) {
  if (text.empty()) return text;
  const auto first = static_cast<unsigned char>(text[0]);
  const bool is_word = std::isalpha(first) != 0 || first >= 128 || first == '/' || first == '_';
  std::string field = is_word ? "\"" : "\"'";
  for (const char c : text) field.append(c == '"' ? 2 : 1, c);
  return field + '"';
}

std::string summary_text(const std::map<std::string, LedgerEntry>& entries) {
  std::vector<BatchRow> rows;
  rows.reserve(entries.size());
  for (const auto& [key, entry] : entries) rows.push_back(entry.row);
  const std::vector<std::string> columns = columns_of(rows);
  std::string text = "name,result,";
  for (const std::string& column : columns) text += column + ',';
  text += "scan,output,message\n";
  for (const BatchRow& row : rows) {
    text += text_field(row.name) + ',' + to_string(row.result) + ',';
    for (const std::string& column : columns) text += row.value(column) + ',';
    text +=
        text_field(row.scan) + ',' + text_field(row.output) + ',' + text_field(row.message) + '\n';
  }
  // Excel reads UTF-8 only after a byte-order mark.
  return std::ranges::any_of(text, [](unsigned char c) { return c >= 128; }) ? "\xef\xbb\xbf" + text
                                                                             : text;
}

}  // namespace

std::string digest_of(std::string text, const std::vector<fs::path>& files) {
  for (const fs::path& file : files) {
    std::error_code ignored;
    text += fmt::format("\n{} {} {}", absolute(file).lexically_normal().string(),
                        file_size(file, ignored),
                        last_write_time(file, ignored).time_since_epoch().count());
  }
  const auto* bytes = reinterpret_cast<const Bytef*>(text.data());
  return fmt::format("{:08x}{:08x}", crc32_z(0, bytes, text.size()),
                     adler32_z(1, bytes, text.size()));
}

Ledger::Ledger(const fs::path& folder, const std::optional<fs::path>& summary)
    : file_(folder / ".conebeam-batch"),
      summary_(summary.value_or(folder / "summary.csv")),
      has_default_summary_(!summary) {
  load();
  if (has_default_summary_ && exists(summary_) &&
      digest_of(read_bytes(summary_, max_list_bytes), {}) != summary_digest_) {
    throw InputError(summary_.string() +
                     " is not as a batch left it, and would be replaced; move it, "
                     "or name another table with --summary");
  }
  const OutputFile writable(summary_);
}

std::string Ledger::key_of(const fs::path& output) const {
  return canonical_place(output).lexically_proximate(canonical_place(file_).parent_path());
}

LedgerEntry Ledger::entry_for(const fs::path& output) const {
  const auto found = entries_.find(key_of(output));
  return found == entries_.end() ? LedgerEntry() : found->second;
}

// The file is CBOR and not JSON, because names need not be UTF-8.
void Ledger::load() try {
  if (!exists(file_)) return;
  const auto stored = nlohmann::json::from_cbor(read_bytes(file_, max_list_bytes));
  summary_digest_ = stored.at("summary");
  for (const auto& [key, item] : stored.at("outputs").items()) {
    const auto text = [&fields = item](const char* name) {
      return fields.at(name).get<std::string>();
    };
    const int result = std::clamp(item.at("result").get<int>(), 0, int(BatchResult::failed));
    entries_[key] = {{text("name"), text("scan"), text("output"), BatchResult(result),
                      item.at("values").get<decltype(BatchRow::values)>(), text("message")},
                     text("origin"),
                     text("inputs"),
                     text("outputs")};
  }
} catch (const nlohmann::json::exception&) {
  throw InputError(file_.string() + " is damaged; remove it, and the batch will redo every scan");
}

void Ledger::record(const LedgerEntry& entry) {
  load();  // Another batch may be writing into the same folder.
  entries_[key_of(entry.row.output)] = entry;
  const std::string table = summary_text(entries_);
  // A table that someone has edited while the batch ran is theirs.
  const bool is_ours = !has_default_summary_ || !exists(summary_) ||
                       digest_of(read_bytes(summary_, max_list_bytes), {}) == summary_digest_;
  if (has_default_summary_ && is_ours) summary_digest_ = digest_of(table, {});

  nlohmann::json stored{{"summary", summary_digest_}};
  for (const auto& [key, known] : entries_) {
    const BatchRow& row = known.row;
    stored["outputs"][key] = {
        {"name", row.name},          {"scan", row.scan.string()}, {"output", row.output.string()},
        {"result", int(row.result)}, {"message", row.message},    {"origin", known.origin},
        {"inputs", known.inputs},    {"outputs", known.outputs}};
    stored["outputs"][key]["values"] = row.values;
  }
  std::string bytes;
  nlohmann::json::to_cbor(stored, bytes);
  OutputFile(file_).commit(bytes);
  if (is_ours) OutputFile(summary_).commit(table);
}

}  // namespace conebeam::job
