#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "conebeam/images.hpp"
#include "io/images/pixels.hpp"
#include "io/images/staged.hpp"

namespace conebeam::images {

/// The path, grid and encoding of a volume that is to be written.
struct Destination {
  Path path;
  Grid grid;
  VolumeOptions options;
  Encoding encoding;
  Ticket ticket;
  Index channels = 1;  ///< A slice holds one whole plane for each channel, one after another.
  /// The length of a fourth axis, if there is one. Slices are numbered consecutively through all
  /// phases.
  std::optional<Index> phases{};

  [[nodiscard]] Index slices() const { return phases.value_or(1) * grid.size[2]; }
  [[nodiscard]] bool has_several_phases() const { return phases > 1; }

  [[nodiscard]] Index slice_bytes() const {
    return channels * grid.slice_voxels() * bytes_of(encoding.type);
  }

  /// The number of threads that fit in the options' memory if each takes `bytes_each`. It is at
  /// least 1.
  [[nodiscard]] Index workers(Index bytes_each) const;

  /// Runs `work` on the items from 0 to `count` in parallel, within the options' memory. Each
  /// thread has its own buffer of `floats` values. Throws Cancelled between items if the job is
  /// cancelled.
  void for_each_in_parallel(
      Index count, Index floats,
      const std::function<void(Index item, std::span<float> buffer)>& work) const;
};

/// The base of all volume writers. It checks the size of each slice, that no slice is missing, and
/// the order of calls. Until complete(), a writer has nothing on disk but the temporary file or
/// folder that the destination's ticket names.
class SliceWriter : public VolumeFile {
 public:
  void write(Index z, std::span<const float> slice) final;
  void prepare() final;
  void commit() final;
  void discard() final;
  [[nodiscard]] std::optional<Quantisation> quantisation() const override { return {}; }

  [[nodiscard]] std::string ticket() const final { return to_.ticket.id; }
  [[nodiscard]] std::string hand_over() final;
  void accept(std::string_view receipt) final;

  /// The most disk space that the output takes at any time.
  [[nodiscard]] virtual Index disk_bytes() const = 0;

 protected:
  explicit SliceWriter(Destination to);

  [[nodiscard]] const Destination& to() const { return to_; }
  [[nodiscard]] const Grid& grid() const { return to_.grid; }

 private:
  friend class Quantiser;

  virtual void store(Index z, std::span<const float> slice) = 0;

  /// Ends the writing of a guest process. The values that it returns are passed to the owner's
  /// merge().
  virtual std::vector<double> finish_as_guest() { return {}; }
  virtual void merge(std::span<const double> /*summary*/) {}

  /// Does all that is slow or likely to fail, so that publish() has only to rename.
  virtual void complete() = 0;
  virtual void publish() = 0;

  enum class State { writing, closed, prepared };
  void close(bool as_guest);

  Destination to_;
  std::vector<std::atomic<bool>> written_;
  std::atomic<State> state_ = State::writing;
};

using Creator = std::unique_ptr<SliceWriter>(const Destination&);

}  // namespace conebeam::images
