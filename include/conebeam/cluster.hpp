#pragma once

#include <array>
#include <chrono>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace conebeam {

namespace cluster {
class Transport;
}

/// How a process ends: its exit code and, unless it is empty, an error message.
struct ExitStatus {
  int code = 0;
  std::string error;
};

/// Where a rank (an MPI process) stands among the ranks on the same host.
struct LocalRank {
  int index = 0;
  int on_host = 1;   ///< The ranks on the host, itself included.
  int on_cores = 1;  ///< The ranks that may run on the same cores, itself included.
};

/// The MPI processes, or ranks, that share one job. There is a single rank unless join() finds an
/// MPI launcher.
///
/// Rank 0 is the root. Only the root commits the outputs and decides the exit status. Once work has
/// begun, no rank blocks inside MPI while it waits for another, so a failure or a signal is always
/// noticed. All calls must come from one thread.
class Cluster {
 public:
  /// `interrupted` says whether this process has had a signal to stop.
  explicit Cluster(std::function<bool()> interrupted = [] { return false; });
  Cluster(const Cluster&) = delete;
  Cluster& operator=(const Cluster&) = delete;
  ~Cluster();

  /// Starts MPI, if mpirun or srun started this process as one of several. Throws InputError if the
  /// processes cannot reach one another. Every rank must call finish() before it exits.
  void join();

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return int(processes_.size()); }
  [[nodiscard]] bool is_root() const { return rank() == 0; }
  [[nodiscard]] std::string host(int rank) const { return processes_[rank].host.data(); }
  [[nodiscard]] LocalRank local_rank() const;

  /// When this object was constructed. The job's wall clock starts then.
  [[nodiscard]] std::chrono::steady_clock::time_point started() const { return started_; }

  /// Whether a signal or another rank's failure has ended the job. It does not wait.
  bool must_stop();

  /// Returns the root's `bytes` on every rank. This function and gather() throw Cancelled if the
  /// job must stop.
  std::string broadcast(std::string bytes);

  /// On the root, returns the `bytes` of all other ranks, in order of rank. On the other ranks,
  /// returns an empty list.
  std::vector<std::string> gather(const std::string& bytes);

  /// The ranks also form a ring, in which the root follows the last one. Messages keep their order,
  /// and all ranks may send before they receive. Both calls throw Cancelled if the job must stop.
  void send_to_next(std::string bytes);
  std::string receive_from_previous();

  /// Ends the job. Call it after this rank has cleaned up. The root passes the first error of any
  /// rank to `report`. Returns this rank's exit code.
  int finish(ExitStatus own, void (*report)(const std::string&));

 private:
  /// The kinds of message. The root ends a job by sending `stop`. Each rank acknowledges that once
  /// it has nothing left to send, and the root then sends `finalize`. After a signal the root sends
  /// `abandon` instead, and the ranks exit without finalizing MPI.
  enum Tag { data, ring, failure, stop, finalize, abandon, acknowledgement };

  struct Process {
    Process();

    std::array<char, 256> host{};
    int first_core = 0;
  };

  void receive();
  void wait_until(const std::function<bool()>& done);
  void send_to_others(Tag tag, std::string_view bytes = {});
  int finish_on_other_rank(const ExitStatus& own);

  std::function<bool()> interrupted_;
  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  std::unique_ptr<cluster::Transport> transport_;
  int rank_ = 0;
  std::vector<Process> processes_{Process()};
  std::map<int, std::string> data_;  ///< The `data` messages that have arrived, by sender.
  std::deque<std::string> from_previous_;
  std::optional<ExitStatus> failure_;  ///< The first failure that another rank reported.
  std::optional<Tag> last_order_;
  int acknowledgements_ = 0;
};

}  // namespace conebeam
