#include "conebeam/diagnostic.hpp"

#include <fmt/format.h>

#include "conebeam/error.hpp"

namespace conebeam {

std::vector<Diagnostic> doubts_among(std::vector<Diagnostic> diagnostics) {
  std::erase_if(diagnostics, [](const Diagnostic& d) { return d.severity != Severity::doubt; });
  return diagnostics;
}

void refuse_doubts(const std::vector<Diagnostic>& diagnostics, bool force) {
  const std::vector<Diagnostic> doubts = doubts_among(diagnostics);
  if (force || doubts.empty()) return;
  throw InputError(fmt::format("{}. To go ahead all the same, give --force",
                               fmt::join(texts_of(doubts), ". Also, ")));
}

}  // namespace conebeam
