#pragma once

#include <ostream>
#include <string>
#include <vector>

namespace conebeam {

/// Whether the values of a result can be trusted in spite of a diagnostic.
enum class Severity {
  warning,  ///< The values are right.
  doubt,    ///< The values may be wrong, so the job is refused unless it is forced.
};

inline std::string to_string(Severity severity) {
  return severity == Severity::doubt ? "doubt" : "warning";
}

/// Something that the user should know about a result, and what to do about it.
struct Diagnostic {
  std::string cause;  ///< What was found, and what it does to the result.
  std::string cure;   ///< What the user can do about it.
  Severity severity = Severity::warning;

  /// The cause and the cure as one line.
  [[nodiscard]] std::string text() const { return cause + "; " + cure; }

  friend bool operator==(const Diagnostic&, const Diagnostic&) = default;

  friend std::ostream& operator<<(std::ostream& out, const Diagnostic& diagnostic) {
    return out << diagnostic.text();
  }
};

/// Returns the text() of each diagnostic.
inline std::vector<std::string> texts_of(const std::vector<Diagnostic>& diagnostics) {
  std::vector<std::string> texts;
  texts.reserve(diagnostics.size());
  for (const Diagnostic& diagnostic : diagnostics) texts.push_back(diagnostic.text());
  return texts;
}

/// Returns the diagnostics whose severity is Severity::doubt.
std::vector<Diagnostic> doubts_among(std::vector<Diagnostic> diagnostics);

/// Throws InputError if any of the diagnostics is a doubt, unless `force` is set. The message gives
/// the cause and the cure of each doubt. Every job makes this check.
void refuse_doubts(const std::vector<Diagnostic>& diagnostics, bool force);

}  // namespace conebeam
