#pragma once

namespace conebeam {

/// While any of these exists, large blocks go back to the system as soon as they are freed.
///
/// Otherwise glibc keeps up to 64 MiB of them for each thread. That does no harm to a job that
/// allocates once, but takes one that makes new tiles on new threads again and again far over its
/// budget. The setting holds for the whole process.
class PromptRelease {
 public:
  PromptRelease();
  PromptRelease(const PromptRelease&) = delete;
  PromptRelease& operator=(const PromptRelease&) = delete;
  ~PromptRelease();
};

}  // namespace conebeam
