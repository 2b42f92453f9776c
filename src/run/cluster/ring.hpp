#pragma once

#include "conebeam/cluster.hpp"
#include "device/queue.hpp"
#include "run/cluster/serialise.hpp"

namespace conebeam::cluster {

/// Collective calls for ranks that all take the same steps, each on its own copy of some arrays.
///
/// Every rank must make the same calls in the same order. Each message goes to the next rank and
/// names its call, so a rank that strays gets an Error instead of waiting for ever. All calls throw
/// Cancelled if the job must stop.
class Ring {
 public:
  /// The most that a rank's messages take of the host's memory.
  static constexpr Index buffer_bytes = Index{2} << 20;

  explicit Ring(Cluster& cluster) : cluster_(cluster) {}

  /// This rank's part of so many layers. It is empty if there are too few to go round.
  [[nodiscard]] Range share(Index layers) const;
  [[nodiscard]] Index largest_share(Index layers) const;

  /// Gives every rank the root's value.
  template <class T>
  [[nodiscard]] T from_root(const T& own) const {
    return unpack<T>(broadcast(pack(own)));
  }

  /// Completes an array in which each rank has made its share() of the layers. The array is in the
  /// memory of its `holder` or, if that is null, in the host's.
  void all_gather(float* array, Index layers, Index layer_floats, Queue* holder) const;

  /// The last call. On the root, which may then end the job, it returns once all ranks have made
  /// it.
  void close() const;

 private:
  enum class Call : char { value, piece, close };

  [[nodiscard]] std::string broadcast(std::string bytes) const;
  void send(Call call, std::string bytes) const;
  [[nodiscard]] std::string receive(Call call) const;

  Cluster& cluster_;
};

}  // namespace conebeam::cluster
