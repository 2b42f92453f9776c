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
  /// The most host memory that a rank's messages take.
  static constexpr Index buffer_bytes = Index{2} << 20;

  explicit Ring(Cluster& cluster) : cluster_(cluster) {}

  /// Returns this rank's share of `layers` layers. It may be empty if there are more ranks than
  /// layers.
  [[nodiscard]] Range share(Index layers) const;
  [[nodiscard]] Index largest_share(Index layers) const;

  /// Gives every rank the root's value.
  template <class T>
  [[nodiscard]] T from_root(const T& own) const {
    return unpack<T>(broadcast(pack(own)));
  }

  /// Completes an array on every rank, when each rank has computed its share() of the layers. The
  /// array is in the memory of the queue `holder` or, if that is null, on the host.
  void all_gather(float* array, Index layers, Index layer_floats, Queue* holder) const;

  /// Every rank must call this last. On the root it returns only when all ranks have called it, so
  /// the root may then end the job.
  void close() const;

 private:
  enum class Call : char { value, piece, close };

  [[nodiscard]] std::string broadcast(std::string bytes) const;
  void send(Call call, std::string bytes) const;
  [[nodiscard]] std::string receive(Call call) const;

  Cluster& cluster_;
};

}  // namespace conebeam::cluster
