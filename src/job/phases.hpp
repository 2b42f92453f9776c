#pragma once

#include <deque>
#include <vector>

#include "conebeam/breathing.hpp"
#include "conebeam/open.hpp"
#include "job/finishing.hpp"

// The steps of a job that has the option `phases`.

namespace conebeam::job {

/// The file that --signal names, unless the signal is left to be found.
std::optional<std::filesystem::path> signal_file(const ScanOptions& options);

/// Returns the breathing options for a scan that has `views` views after any --every. Throws
/// InputError, naming the file, if the signal does not have a phase for each view.
BreathingOptions breathing_options(const ScanOptions& options, const ScanInfo& scan, Index views);

/// Applies Finishing to the slices of each phase, and stacks the phases along z in one sink.
class PhaseFinishing {
 public:
  PhaseFinishing(VolumeSink& stack, const ScanOptions& options, const Geometry& geometry,
                 const Grid& grid, Range slices);

  [[nodiscard]] std::span<VolumeSink* const> sinks() const { return sinks_; }

 private:
  class OffsetSink final : public VolumeSink {
   public:
    OffsetSink(VolumeSink& stack, Index first) : stack_(stack), first_(first) {}

    void write(Index z, std::span<const float> slice) override { stack_.write(first_ + z, slice); }

   private:
    VolumeSink& stack_;
    Index first_;
  };

  std::deque<OffsetSink> offset_sinks_;
  std::deque<Finishing> finishing_;
  std::vector<VolumeSink*> sinks_;
};

}  // namespace conebeam::job
