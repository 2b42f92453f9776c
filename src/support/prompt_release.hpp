#pragma once

namespace conebeam {

/// While any PromptRelease exists, large blocks go back to the system as soon as they are freed.
///
/// Otherwise glibc keeps up to 64 MiB of freed blocks for each thread. That is harmless for a job
/// that allocates once, but a job that repeatedly makes new tiles on new threads would go far over
/// its budget. The setting holds for the whole process.
class PromptRelease {
 public:
  PromptRelease();
  PromptRelease(const PromptRelease&) = delete;
  PromptRelease& operator=(const PromptRelease&) = delete;
  ~PromptRelease();
};

}  // namespace conebeam
