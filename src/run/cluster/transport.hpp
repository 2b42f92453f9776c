#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace conebeam::cluster {

struct Message {
  int from = 0;
  int tag = 0;
  std::string bytes;
};

/// The part of MPI that a job needs. It lives in a module, so that a plain run does not load MPI.
/// All calls come from the thread that started it, and a failed one ends the job.
class Transport {
 public:
  virtual ~Transport() = default;

  [[nodiscard]] virtual int rank() const = 0;
  [[nodiscard]] virtual int size() const = 0;

  /// Fills `all` with every rank's `own`, in order.
  virtual void all_gather(std::span<const std::byte> own, std::span<std::byte> all) = 0;

  /// May wait for the receiver, unless the message is short.
  virtual void send(int to, int tag, std::string_view bytes) = 0;

  /// Starts to send a message without waiting. The transfer advances whenever sending() is called,
  /// and no other may start until it has finished.
  virtual void start_sending(int to, int tag, std::string bytes) = 0;
  virtual bool sending() = 0;

  /// Returns a message that has arrived, if there is one. It never waits.
  virtual std::optional<Message> poll() = 0;

  /// Shuts MPI down, and waits for all ranks to do so.
  virtual void finalize() = 0;
};

/// The module's entry point.
extern "C" Transport* conebeam_start_mpi();

}  // namespace conebeam::cluster
